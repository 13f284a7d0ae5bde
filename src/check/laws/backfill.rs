//! Held room is lent to work that ends before its gang could start, and to no work that delays it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::amount::{Amount, GPU};
use super::trial::Trial;
use super::view::{Claim, Hold, View, Work};
use super::{BACKFILLING_DELAYS_NOBODY, Journal};
use crate::check::report::Violation;
use crate::{AppId, AppOrder, NodeId};

type Holder = (AppId, Option<u64>);

/// For each gang that holds room: where, and when it starts at the latest if time limits tell.
#[derive(Debug, Default)]
pub(in crate::check) struct Promises(BTreeMap<Holder, (Vec<(NodeId, Amount)>, Duration)>);

impl Promises {
    pub(in crate::check) fn of(view: &View) -> Self {
        let promise =
            |hold| Some((holder(hold), (seats(view, hold), start_of(&Trial::of(view), hold)?)));
        Self(view.holds().iter().filter_map(promise).collect())
    }

    /// Judges the next rest. Returns how many of the grants since then have passed a gang.
    pub(in crate::check) fn judge(&self, view: &View, journal: &Journal) -> Result<u64, Violation> {
        let mut passed = 0;
        for (id, (promised_seats, promised)) in &self.0 {
            let hold = view.holds().iter().find(|&hold| holder(hold) == *id);
            let Some(hold) = hold.filter(|hold| seats(view, hold) == *promised_seats) else {
                continue;
            };
            // Others may have a right to the room: another leaf's guarantee, or a higher priority.
            let has_passed = |work: &Work| {
                journal.is_fresh(work.id)
                    && promised_seats.iter().any(|&(node, _)| node == work.node.id)
                    && work.tenure().time_limit.is_some()
                    && work.app.shares_leaf_with(&hold.app)
                    && hold.app.leaf.app_order == AppOrder::Fifo
                    && work.app.priority <= hold.app.priority
            };
            let backfilled =
                Vec::from_iter(view.work().iter().filter(|work| has_passed(work)).map(|it| it.id));
            let without = start_of(&Trial::of(view).without_work(has_passed), hold);
            let start = start_of(&Trial::of(view), hold).filter(|start| start > promised);
            if let Some(start) = start.filter(|_| without.is_some_and(|it| it <= *promised)) {
                let detail = format!(
                    "a gang of {} was to start at {promised:?}, and after {backfilled:?} it starts at {start:?}",
                    id.0
                );
                return Err(Violation::new(BACKFILLING_DELAYS_NOBODY, detail));
            }
            passed += backfilled.len() as u64;
        }
        Ok(passed)
    }
}

/// Whether a claim would end before the gang for which a hold is could start.
pub(super) fn is_lent(view: &View, claim: Claim<'_>, hold: &Hold) -> bool {
    let limit = claim.waiter().tenure().time_limit.filter(|_| !claim.borrows());
    limit.is_some_and(|limit| {
        start_of(&Trial::of(view), hold).is_some_and(|it| view.now().saturating_add(limit) <= it)
    })
}

fn holder(hold: &Hold) -> Holder {
    (hold.app.id, hold.ask)
}

fn seats(view: &View, like: &Hold) -> Vec<(NodeId, Amount)> {
    view.holds()
        .iter()
        .filter(|it| holder(it) == holder(like))
        .map(|it| (it.node.id, it.size))
        .collect()
}

/// When the gang for which a hold is has room on all of its nodes. `None` unless that is clear: it
/// must have the nodes to itself, need no GPU, and wait only for work whose end is known.
fn start_of(trial: &Trial<'_>, hold: &Hold) -> Option<Duration> {
    let view = trial.view();
    hold.gang.filter(|need| need[GPU] == 0 && !view.has_queue_tenures())?;
    let is_in_doubt = |it: &Work| it.stands_in.is_some() || it.earliest_start < it.started;
    let ready = |own: &Hold| {
        let holds = || trial.holds().filter(|it| it.node.id == own.node.id);
        let work = || trial.work().filter(|it| it.node.id == own.node.id);
        if holds().any(|it| holder(it) != holder(hold)) || work().any(is_in_doubt) {
            return None;
        }
        let end = |work: &Work| Some(work.started.saturating_add(work.tenure().time_limit?));
        let need: Amount = holds().map(|it| it.size).sum();
        let has_room = |&time: &Duration| {
            let staying = work().filter(|it| end(it).is_none_or(|end| end > time));
            let left = own.node.total - staying.map(|it| it.size).sum();
            need.kinds().all(|kind| need[kind] <= left[kind])
        };
        work().filter_map(end).chain([Duration::ZERO]).filter(has_room).min()
    };
    let mut own = trial.holds().filter(|it| holder(it) == holder(hold));
    own.try_fold(Duration::ZERO, |start, it| Some(start.max(ready(it)?)))
}
