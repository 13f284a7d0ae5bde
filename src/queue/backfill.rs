//! Lending held room to work whose time limit ends it before the holder could start anyway.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::books::Books;
use super::bulk::Bulk;
use super::ids::{AskId, PartitionId, Pool, QueueId};
use super::layout::{Layout, Seat};
use super::leaf::{AskAt, Position};
use super::rooms::Level;
use super::timeline::start_of;
use super::usage::Usage;
use super::waiting::Blocker;
use super::{grants, obstacle, seating};
use crate::ledger::{Ledger, NodeBooks, ShapeId};
use crate::model::NodeId;
use crate::model::Time;
use crate::protocol::Context;

/// Of the asks that differ only in their time limit, so many are looked at behind the first.
const MOST_PEERS: usize = 128;

/// When the holders of a partition could start, as far as time limits tell.
pub(super) struct Lender {
    partition: PartitionId,
    now: Time,
    /// Only those that lie ahead.
    starts: FxHashMap<AskId, Time>,
    /// The same, each once and in order.
    times: Vec<Time>,
    /// By shape and number of members. Grants only take room, so this stays true of any that follow.
    kinds: FxHashMap<(ShapeId, u32), Kind>,
}

/// What is known of the asks that differ only in their time limit.
struct Kind {
    /// The only nodes that could have room for one.
    nodes: Vec<NodeId>,
    /// No room is lent until this time, or any later one.
    too_late: Time,
}

/// Grants what can be lent. Returns whether there was any, or `None` if that must wait until the
/// tickets in flight have been placed.
pub(super) fn lend(books: &mut Books, cx: &mut Context<'_>) -> Option<bool> {
    let issued = books.tickets.tally().issued;
    for partition in books.holds.gathering_partitions() {
        lend_in(books, partition, cx)?;
    }
    Some(books.tickets.tally().issued != issued)
}

/// Holders go first, since their own holds may have taken their users out of the order. The others
/// follow leaf by leaf, and in each leaf's order.
fn lend_in(books: &mut Books, partition: PartitionId, cx: &mut Context<'_>) -> Option<()> {
    books.read_rooms(cx.ledger);
    books.reorder();
    books.read_backlog();
    let (pool, might) =
        (Pool::own(partition), |bulk: &Bulk| could_borrow(books, partition, bulk, cx.ledger));
    let holders = books.holds.in_partition(partition).filter(|(_, it)| might(&it.terms().bulk));
    let holders = Vec::from_iter(holders.map(|(id, _)| id));
    let mut leaves = Vec::from_iter(
        books.backlog.pending(partition).filter(|&it| might(&books.leaves[it].summary(pool))),
    );
    if holders.is_empty() && leaves.is_empty() {
        return Some(());
    }
    let mut lender = Lender::new(books, partition, cx.now, cx.ledger);
    for id in holders {
        lender.serve(books, books.locate(id), cx)?;
    }
    let use_of = |leaf| {
        books
            .parents
            .account(leaf, partition)
            .utilization(books.parents.total(partition), &books.arithmetic)
    };
    leaves.sort_by_cached_key(|&leaf| (use_of(leaf).to_bits(), leaf));
    leaves.into_iter().try_for_each(|leaf| lender.serve_leaf(books, leaf, (None, None), cx))
}

fn could_borrow(books: &Books, partition: PartitionId, bulk: &Bulk, ledger: &Ledger) -> bool {
    bulk.seconds < u32::MAX && obstacle::fits_without_holds(books, partition, bulk, ledger)
}

impl Lender {
    pub(super) fn new(books: &Books, partition: PartitionId, now: Time, ledger: &Ledger) -> Self {
        let starts =
            books.holds.in_partition(partition).map(|(id, _)| (id, start_of(books, id, ledger)));
        let starts =
            FxHashMap::from_iter(starts.filter(|&(_, start)| now < start && start < Time::NEVER));
        let times = Vec::from_iter(BTreeSet::from_iter(starts.values().copied()));
        Self { partition, now, starts, times, kinds: FxHashMap::default() }
    }

    /// The longest time limit with which one pick of an ask would be lent room.
    pub(super) fn longest_loan(
        &self,
        books: &Books,
        at: AskAt,
        ledger: &Ledger,
    ) -> Option<Duration> {
        let nodes = self.nodes(books, at, ledger)?;
        let fitting =
            self.times.partition_point(|&end| self.seats(books, at, &nodes, end, ledger).is_some());
        Some(self.times[fitting.checked_sub(1)?] - self.now)
    }

    /// A filtered ask stands for its peers, whose limits may be shorter than its own.
    fn might_lend(&self, books: &Books, bulk: &Bulk, ledger: &Ledger) -> bool {
        let ends = self.now + Duration::from_secs(bulk.seconds.into());
        (bulk.is_filtered || self.times.last().is_some_and(|&last| ends <= last))
            && could_borrow(books, self.partition, bulk, ledger)
    }

    /// Lends all that it can to a leaf's asks between two positions. Returns `None` if that must wait
    /// until the tickets in flight have been placed.
    pub(super) fn serve_leaf(
        &mut self,
        books: &mut Books,
        leaf: QueueId,
        (mut after, before): (Option<Position>, Option<Position>),
        cx: &mut Context<'_>,
    ) -> Option<()> {
        while !self.times.is_empty()
            && let Some(entry) =
                books.leaves[leaf].search(Pool::own(self.partition), after, |_, bulk| {
                    self.might_lend(books, bulk, cx.ledger)
                })
            && before.is_none_or(|before| entry.position < before)
        {
            after = Some(entry.position);
            self.serve(books, AskAt { leaf, slot: entry.ask }, cx)?;
        }
        Some(())
    }

    /// Lends an ask and its peers all that it can.
    fn serve(&mut self, books: &mut Books, first: AskAt, cx: &mut Context<'_>) -> Option<()> {
        while let Some((at, shape, seats)) = self.next_loan(books, first, cx.ledger) {
            books.tickets.are_settled().then_some(())?;
            if !grants::pin_seats(books, at, shape, seats.into_iter(), cx) {
                break;
            }
        }
        Some(())
    }

    /// The first of an ask and its peers that can be lent room.
    fn next_loan(
        &mut self,
        books: &mut Books,
        first: AskAt,
        ledger: &Ledger,
    ) -> Option<(AskAt, ShapeId, Vec<Seat>)> {
        let (pool, user) =
            (Pool::own(self.partition), books.leaves[books.leaves.owner(first)].user);
        let is_listed = books.leaves[first].bid(pool)?.is_listed;
        let holds = books.holds.get(books.leaves[first].id).is_some();
        if !(holds || (is_listed && books.leaves.edit(first.leaf).admits(user, pool))) {
            return None;
        }
        let (books, ask) = (&*books, &books.leaves[first]);
        let bid = ask.bid(pool)?;
        let key = (bid.shape, ask.members());
        let known = self.kinds.remove(&key);
        let mut kind = known.or_else(|| {
            Some(Kind { nodes: self.nodes(books, first, ledger)?, too_late: Time::NEVER })
        })?;
        let peers = Blocker::Peer(first.leaf, books.leaves[first.leaf].peers(first.slot, bid));
        let behind = books.waiting.behind(peers).map(|(id, _)| books.locate(id)).take(MOST_PEERS);
        let most = if kind.nodes.is_empty() { 0 } else { usize::MAX };
        let loan = [first].into_iter().chain(behind).take(most).find_map(|at| {
            let end = self.now.after(books.leaves[at].demand.tenure.time_limit);
            // A holder may use its own room too, so what others have found does not go for it.
            let is_hopeful = self.times.last().is_some_and(|&last| end <= last)
                && (end < kind.too_late || (holds && at == first));
            if !is_hopeful
                || books.leaves[at].outstanding() == 0
                || !self.is_within_limits(books, at, end)
            {
                return None;
            }
            let seats = self.seats(books, at, &kind.nodes, end, ledger);
            kind.too_late = if seats.is_none() { kind.too_late.min(end) } else { kind.too_late };
            Some((at, bid.shape, seats?))
        });
        self.kinds.insert(key, kind);
        loan
    }

    /// What is held does not count against the limits, if the loan ends before any holder starts.
    fn is_within_limits(&self, books: &Books, at: AskAt, end: Time) -> bool {
        let (pool, ask) = (Pool::own(self.partition), &books.leaves[at]);
        let user = books.leaves[books.leaves.owner(at)].user;
        let mut holders = books.holds.in_partition(self.partition);
        obstacle::is_within_limits(books, at, pool, Usage::used)
            && (obstacle::limit(books, at.leaf, user, pool, &ask.bulk()).is_none()
                || holders.all(|(id, _)| id == ask.id || self.lends(id, end)))
    }

    fn lends(&self, holder: AskId, end: Time) -> bool {
        self.starts.get(&holder).is_some_and(|&start| end <= start)
    }

    fn layout<'a>(&self, books: &'a Books, at: AskAt, ledger: &'a Ledger) -> Option<Layout<'a>> {
        let shape = books.tickets.shapes()[books.shape_in(at, self.partition)?].shape();
        Some(Layout::new(shape, books.leaves[at].members(), ledger.rules()))
    }

    fn nodes(&self, books: &Books, at: AskAt, ledger: &Ledger) -> Option<Vec<NodeId>> {
        let (layout, shape) =
            (self.layout(books, at, ledger)?, books.shape_in(at, self.partition)?);
        Some(seating::candidates(books, &layout, shape, Level::Unclaimed, ledger))
    }

    /// Held room is taken before open room, which longer work can use too.
    fn seats(
        &self,
        books: &Books,
        at: AskAt,
        nodes: &[NodeId],
        end: Time,
        ledger: &Ledger,
    ) -> Option<Vec<Seat>> {
        let (own, layout) = (books.leaves[at].id, self.layout(books, at, ledger)?);
        let room = |node: &NodeBooks<'_>| {
            let kept = |holder| holder != own && !self.lends(holder, end);
            (
                seating::beside(node, node.unclaimed(), kept, ledger),
                u64::from(node.holds().is_empty()),
            )
        };
        layout.arrange(seating::sites(&layout, nodes, room, ledger))
    }
}
