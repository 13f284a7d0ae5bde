//! Carries out the steps of [`Staged`] changes.

use rustc_hash::FxHashSet;

use super::books::Books;
use super::ids::PartitionId;
use super::refit::{self, Entrances};
use super::{admission, demand};
use crate::model::AppId;
use crate::protocol::{AppCall, AppEvent, Context, Error, Staged};

pub(super) fn handle(
    books: &mut Books,
    entrances: &mut Entrances,
    step: Staged,
    cx: &mut Context<'_>,
) {
    match step {
        Staged::CheckSettings(plan, reply) => reply.now(refit::check_settings(books, &plan)),
        Staged::CheckNodes(nodes, reply) => {
            reply.now(nodes.iter().try_for_each(|node| refit::check_node(books, node).map(drop)));
        }
        Staged::CheckPartitions(labels, reply) => {
            reply.now(refit::check_partitions(books, &labels));
        }
        Staged::CheckMove(id, target, who, reply) => {
            let check = |app| admission::check_move(books, entrances, app, &target, &who);
            reply.now(books.live_app(id).and_then(check).map(|to| books.tree[to].path.clone()));
        }
        Staged::CheckPriority(id, asked, who, reply) => {
            let check = |app| admission::check_priority(books, app, asked, &who);
            reply.now(books.live_app(id).and_then(check));
        }
        Staged::AddPartitions(labels, reply) => {
            let in_use = partitions_in_use(books);
            for (label, is_exclusive) in &labels {
                books.tree.reuse_slot(label, |partition| !in_use.contains(&partition));
                books.tree.declare(label, *is_exclusive);
            }
            redivide(books, entrances, cx);
            cx.out.reply(reply, Ok(()));
        }
        Staged::RemovePartitions(labels, reply) => {
            labels.iter().for_each(|label| books.tree.remove_partition(label));
            redivide(books, entrances, cx);
            cx.out.reply(reply, Ok(()));
        }
        Staged::Move(id, path, reply) => {
            let answer = move_app(books, entrances, id, &path, cx);
            cx.out.reply(reply, answer);
        }
        Staged::SetPriority(id, priority, reply) => {
            let answer =
                books.live_app(id).map(|app| admission::apply_priority(books, app, priority, cx));
            cx.out.reply(reply, answer);
        }
        Staged::Retract(id, reply) => {
            books.live_app(id).into_iter().for_each(|app| books.tree.regret(app.leaf));
            let kill = AppCall::Kill("it could not be stored".into(), reply);
            cx.out.tell_app(id, AppEvent::Call(Box::new(kill)));
        }
    }
}

/// A created leaf may have expired since the check, and is then made again.
fn move_app(
    books: &mut Books,
    entrances: &mut Entrances,
    id: AppId,
    path: &str,
    cx: &mut Context<'_>,
) -> Result<(), Error> {
    let (app, to) = (books.live_app(id)?, books.tree.resume_leaf(path, cx.now)?);
    cx.out.wake_at(books.tree.next_upkeep(cx.now));
    refit::apply_changes(books, entrances, cx);
    admission::apply_move(books, entrances, app, to, cx);
    Ok(())
}

/// The partitions in which something is still asked for or charged, such as a ticket on its way.
fn partitions_in_use(books: &Books) -> FxHashSet<PartitionId> {
    let apps = books.leaves.iter().flat_map(|(_, leaf)| leaf.apps());
    let masters = apps.filter_map(|(_, app)| Some(app.attempt.master?.0));
    books.tickets.shapes().partitions().chain(masters).collect()
}

fn redivide(books: &mut Books, entrances: &mut Entrances, cx: &mut Context<'_>) {
    refit::divide_all(books, entrances, cx);
    demand::rebid_outdated(books, cx.ledger);
}
