//! Streaks: the picks for which a leaf is sure to give the same answer.
//!
//! Equal queues take turns at every container, so the parents must be asked each time. The leaf need
//! not be. While its streak lasts only the parents are charged, and the leaf books all of it at the
//! end. The tickets and their order are exactly those of single picks.

use std::mem;

use slotmap::SecondaryMap;

use super::ahead;
use super::books::Books;
use super::ids::{DEFAULT, Pool, QueueId};
use super::leaf::AskAt;
use super::parent::{Bound, Offer, Standing};
use super::tickets::Supply;
use crate::ledger::Ticket;
use crate::model::{Vector, prefetch};
use crate::protocol::Outbox;

/// The streaks in one pool. They must all [end](Self::end_all) before anything reads a node, or
/// reads or changes another leaf than the one that is next.
pub(super) struct Streaks {
    /// The most picks that one stands for.
    longest: u32,
    pool: Pool,
    open: Vec<Streak>,
    /// Where each leaf's streak is in `open`.
    places: SecondaryMap<QueueId, u32>,
}

struct Streak {
    at: AskAt,
    /// Its latest ticket.
    ticket: Ticket,
    /// How many tickets the leaf has yet to book, and how many more there may be.
    issued: u32,
    left: u32,
    /// Whether the leaf's standing is [`Standing::AskingFor`].
    says_for_what: bool,
    /// How far the leaf could grow at the latest pick, before rounding, if the descent says.
    reach: Option<Vector>,
}

impl Streaks {
    pub(super) fn new(longest: u32) -> Self {
        Self { longest, pool: Pool::own(DEFAULT), open: Vec::new(), places: SecondaryMap::new() }
    }

    /// Ends those of another pool.
    pub(super) fn enter(&mut self, books: &mut Books, pool: Pool) {
        if self.pool != pool {
            self.end_all(books);
            self.pool = pool;
        }
    }

    /// Begins a streak after an ask without holds has been sent `ticket`, if it will be picked again.
    #[inline]
    pub(super) fn begin(&mut self, books: &Books, at: AskAt, ticket: Ticket) {
        let leaf = &books.leaves[at.leaf];
        let left = leaf.stays_first(at.slot, self.pool).clamp(0, self.longest.into()) as u32;
        if left > 0 && leaf.ask(at.slot).near.is_none() {
            self.places.insert(at.leaf, self.open.len() as u32);
            let says_for_what = matches!(leaf.standing(self.pool), Standing::AskingFor(_));
            self.open.push(Streak { at, ticket, issued: 0, left, says_for_what, reach: None });
        }
    }

    /// Sends one more ticket for the leaf that is next, if it has a streak and the parents and the
    /// nodes are sure to allow it. Otherwise its streak ends.
    #[inline]
    pub(super) fn extend(
        &mut self,
        books: &mut Books,
        offer: &Offer,
        has_read_rooms: bool,
        out: &mut Outbox,
    ) -> bool {
        let Some(&place) = self.places.get(offer.leaf) else { return false };
        let (streak, pool) = (&mut self.open[place as usize], self.pool);
        let shape = &books.tickets.shapes()[streak.ticket.charge.shape];
        let has_place = match shape.supply() {
            Supply::Counted { left, .. } => left > 0 && has_read_rooms,
            supply => supply == Supply::Plenty,
        };
        if streak.left == 0 || !has_place || !is_allowed(books, offer, pool, shape.size()) {
            self.places.remove(offer.leaf);
            streak.end(books, pool);
            return false;
        }
        (streak.issued, streak.left) = (streak.issued + 1, streak.left - 1);
        streak.ticket.container = streak.ticket.container.later_by(1);
        match &offer.bound {
            Bound::Unsaid => {}
            Bound::AllThatIsFree => {
                streak.reach = Some(books.parents.with_all_free(offer.leaf, pool.partition()));
            }
            Bound::Within(limit) => streak.reach = Some(limit.reach),
        }
        books.parents.charge(offer.leaf, pool, shape.size(), streak.says_for_what);
        books.tickets.issue(&streak.ticket, 1);
        books.tickets.count_workers(pool.partition(), 1);
        books.tickets.send(streak.ticket, None, out);
        true
    }

    /// Starts to fetch a leaf's streak. Returns whether it has one.
    #[inline]
    pub(super) fn prefetch(&self, leaf: QueueId) -> bool {
        self.places.get(leaf).inspect(|&&place| prefetch(&self.open[place as usize])).is_some()
    }

    #[inline]
    pub(super) fn end_all(&mut self, books: &mut Books) {
        if !self.open.is_empty() {
            self.end_each(books);
        }
    }

    fn end_each(&mut self, books: &mut Books) {
        for group in self.open.chunks_mut(ahead::GROUP) {
            ahead::of_asks(books, group.iter().filter(|it| it.issued > 0).map(|it| it.at));
            for streak in group {
                self.places.remove(streak.at.leaf);
                streak.end(books, self.pool);
            }
        }
        self.open.clear();
    }
}

impl Streak {
    fn end(&mut self, books: &mut Books, pool: Pool) {
        let (issued, partition) = (mem::take(&mut self.issued), pool.partition());
        if issued > 0 {
            let leaf = books.leaves.edit(self.at.leaf);
            if let Some(reach) = self.reach.filter(|_| partition == DEFAULT) {
                leaf.see_limit(&books.arithmetic.round_down(reach));
            }
            let first = leaf.issue(self.at.slot, issued, partition, books.tickets.moment());
            debug_assert_eq!(first.later_by((issued - 1).into()), self.ticket.container);
            // The parents have kept its place in this pool, where it may since have been passed over.
            leaf.take_changes();
            books.relist(self.at.leaf, partition, Some(pool));
        }
    }
}

/// Whether the parents allow a container. The last room of a partition is left to a single pick, so
/// that no limit has to be rounded here.
#[inline]
fn is_allowed(books: &Books, offer: &Offer, pool: Pool, size: &Vector) -> bool {
    let (parents, arithmetic) = (&books.parents, &books.arithmetic);
    let is_within_caps =
        || parents.caps(offer.leaf, pool).all(|(_, room)| arithmetic.fits_in(size, &room));
    parents.account(books.tree.root(), pool.partition()).has_minimum_beside(size, arithmetic)
        && match &offer.bound {
            Bound::AllThatIsFree => true,
            Bound::Unsaid => is_within_caps(),
            Bound::Within(limit) => arithmetic.fits_in(size, &limit.headroom) && is_within_caps(),
        }
}

#[cfg(test)]
mod tests;
