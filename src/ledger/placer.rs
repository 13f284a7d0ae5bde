//! Placing a ticket across the stripes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use fastrand::Rng;

use super::Ledger;
use super::search::{Found, Search};
use super::stripe::Stripe;
use super::tags::TagBook;
use super::ticket::{Refund, Shape, Sink, Ticket};
use crate::model::{Name, NodeId};
use crate::sync::MutexGuard;

/// With a gap, a scheduler stays in a stripe that is this many ranks behind the best.
const SLACK: u8 = 4;

/// The places that an ask would rather run in.
#[derive(Debug, Default)]
pub(crate) struct Preference {
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) racks: Vec<Name>,
}

/// How far from its [`Preference`] a ticket may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Hosts,
    Racks,
    Anywhere,
}

/// One scheduler's way through the stripes for one shape, valid for one batch of tickets.
///
/// It keeps the best rank last seen in each stripe. Grants only make ranks worse, so a stripe that
/// still beats those figures is the best, and the others need not be locked to know it.
#[derive(Debug)]
pub(crate) struct Route {
    shape: Arc<Shape>,
    /// In steps from the scheduler's home stripe.
    current: Option<usize>,
    others: BinaryHeap<Reverse<(u8, usize)>>,
    stripes: usize,
}

/// One scheduler's hand on the ledger.
#[derive(Debug)]
pub(crate) struct Placer {
    /// This scheduler's place in the pool, and the size of the pool.
    seat: (usize, usize),
    gap: usize,
    dice: Rng,
    /// How often it found a stripe locked, or a chosen node taken.
    pub(crate) collisions: u64,
}

impl Route {
    pub(crate) fn new(ledger: &Ledger, shape: Arc<Shape>) -> Self {
        let stripes = ledger.stripes_in_use();
        let others = (1..stripes).map(|step| Reverse((0, step))).collect();
        Self { shape, current: (stripes > 0).then_some(0), others, stripes }
    }
}

impl Placer {
    pub(crate) fn new(index: usize, pool: usize, gap: usize, seed: u64) -> Self {
        Self { seat: (index, pool), gap: gap.max(1), dice: Rng::with_seed(seed), collisions: 0 }
    }

    /// Grants the ticket, or says why it must be refunded.
    #[inline]
    pub(crate) fn place(
        &mut self,
        ledger: &Ledger,
        route: &mut Route,
        ticket: Ticket,
        near: Option<(&Preference, Reach)>,
        sink: &mut impl Sink,
    ) -> Result<(), Refund> {
        let mut tags = route.shape.tagging().map(|_| ledger.tags.lock());
        let (mut stripe, index) = self.find(ledger, route, tags.as_deref(), near)?;
        stripe.grant(index, ticket, &route.shape, &ledger.rules, sink);
        if let Some((tags, tagging)) = tags.as_mut().zip(route.shape.tagging()) {
            tags.enter(tagging, ticket.container, stripe.slot(index), sink);
        }
        Ok(())
    }

    /// The node on which [`place`](Self::place) would grant a ticket. It takes no room there.
    pub(crate) fn choose(
        &mut self,
        ledger: &Ledger,
        route: &mut Route,
        near: Option<(&Preference, Reach)>,
    ) -> Option<NodeId> {
        let tags = route.shape.tagging().map(|_| ledger.tags.lock());
        let (stripe, index) = self.find(ledger, route, tags.as_deref(), near).ok()?;
        Some(stripe.slot(index).id)
    }

    #[inline]
    fn find<'l>(
        &mut self,
        ledger: &'l Ledger,
        route: &mut Route,
        tags: Option<&TagBook>,
        near: Option<(&Preference, Reach)>,
    ) -> Result<(MutexGuard<'l, Stripe>, usize), Refund> {
        let Route { shape, current, others, stripes } = route;
        let search = Search { shape, rules: &ledger.rules, tags };
        if let Some(near @ (_, reach)) = near {
            match self.find_near(ledger, search, near, *stripes) {
                Some(found) => return Ok(found),
                None if reach < Reach::Anywhere => return Err(Refund::NotNear),
                None => {}
            }
        }
        let found = if ledger.rules.policy.scores() || tags.is_some() {
            self.find_everywhere(ledger, search, &[], *stripes)
        } else {
            self.find_along(ledger, search, current, others, *stripes)
        };
        found.ok_or(Refund::NoFit)
    }

    fn find_along<'l>(
        &mut self,
        ledger: &'l Ledger,
        search: Search<'_>,
        current: &mut Option<usize>,
        others: &mut BinaryHeap<Reverse<(u8, usize)>>,
        stripes: usize,
    ) -> Option<(MutexGuard<'l, Stripe>, usize)> {
        let slack = if self.gap > 1 { SLACK } else { 0 };
        loop {
            let step = (*current)?;
            let worst = others.peek().map_or(u8::MAX, |rival| rival.0.0.saturating_add(slack));
            let mut stripe = self.lock(ledger, step, stripes);
            match stripe.pick(search, &[], worst, self.gap, &mut self.dice) {
                Found::Node(index) => return Some((stripe, index)),
                Found::Outranked(rank) => others.push(Reverse((rank, step))),
                Found::Nothing => {}
            }
            *current = others.pop().map(|Reverse((_, step))| step);
        }
    }

    /// Compares all stripes, then goes back to the best.
    fn find_everywhere<'l>(
        &mut self,
        ledger: &'l Ledger,
        search: Search<'_>,
        racks: &[Name],
        stripes: usize,
    ) -> Option<(MutexGuard<'l, Stripe>, usize)> {
        if !ledger.rules.policy.scores() {
            let first = self.dice.usize(..stripes.max(1));
            return (first..first + stripes).find_map(|step| {
                let mut stripe = self.lock(ledger, step, stripes);
                match stripe.pick(search, racks, u8::MAX, self.gap, &mut self.dice) {
                    Found::Node(index) => Some((stripe, index)),
                    Found::Outranked(_) | Found::Nothing => None,
                }
            });
        }
        loop {
            let (step, (.., index)) = (0..stripes)
                .filter_map(|step| {
                    Some((step, self.lock(ledger, step, stripes).best_scored(search, racks)?))
                })
                .min_by(|(_, one), (_, other)| {
                    one.0.total_cmp(&other.0).then(one.1.cmp(&other.1))
                })?;
            let stripe = self.lock(ledger, step, stripes);
            if stripe.can_take(index, search) {
                return Some((stripe, index));
            }
            self.collisions += 1;
        }
    }

    fn find_near<'l>(
        &mut self,
        ledger: &'l Ledger,
        search: Search<'_>,
        (preference, reach): (&Preference, Reach),
        stripes: usize,
    ) -> Option<(MutexGuard<'l, Stripe>, usize)> {
        let on_host = preference.nodes.iter().find_map(|&node| {
            ledger.lock_node(node).filter(|(stripe, index)| stripe.can_take(*index, search))
        });
        if on_host.is_some() || reach == Reach::Hosts || preference.racks.is_empty() {
            return on_host;
        }
        self.find_everywhere(ledger, search, &preference.racks, stripes)
    }

    /// Locks the stripe that is `step` after this scheduler's home.
    fn lock<'l>(
        &mut self,
        ledger: &'l Ledger,
        step: usize,
        stripes: usize,
    ) -> MutexGuard<'l, Stripe> {
        let home = self.seat.0 * stripes / self.seat.1;
        let stripe = &ledger.stripes[(home + step) % stripes];
        stripe.try_lock().unwrap_or_else(|| {
            self.collisions += 1;
            stripe.lock()
        })
    }
}

impl Stripe {
    fn can_take(&self, index: usize, search: Search<'_>) -> bool {
        self.slots[index].as_ref().is_some_and(|slot| {
            slot.rank.is_some()
                && slot.spec.partition == search.shape.partition
                && search.accepts(slot)
        })
    }
}
