//! Placing a ticket across the stripes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::Ledger;
use super::grip::Grip;
use super::search::{Found, Search};
use super::stripe::Stripe;
use super::tags::TagBook;
use super::ticket::{Refund, Shape, ShapeId, Sink, Ticket};
use crate::model::{Name, NodeId};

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
    routes: FxHashMap<ShapeId, Route>,
    /// How often it found a stripe locked, or a chosen node taken.
    pub(crate) collisions: u64,
}

/// A stripe, and a node's index in it.
type Spot = (usize, usize);

impl Route {
    pub(crate) fn new(ledger: &Ledger, shape: Arc<Shape>) -> Self {
        let stripes = ledger.stripes_in_use();
        let others = (1..stripes).map(|step| Reverse((0, step))).collect();
        Self { shape, current: (stripes > 0).then_some(0), others, stripes }
    }
}

impl Placer {
    pub(crate) fn new(index: usize, pool: usize, gap: usize, seed: u64) -> Self {
        let (gap, dice) = (gap.max(1), Rng::with_seed(seed));
        Self { seat: (index, pool), gap, dice, routes: FxHashMap::default(), collisions: 0 }
    }

    /// Grants the ticket, or says why it must be refunded.
    #[inline]
    pub(crate) fn place(
        &mut self,
        grip: &mut Grip<'_>,
        route: &mut Route,
        ticket: Ticket,
        near: Option<(&Preference, Reach)>,
        sink: &mut impl Sink,
    ) -> Result<(), Refund> {
        let ledger = grip.ledger;
        let mut tags = route.shape.tagging().map(|_| {
            grip.let_go();
            ledger.tags.lock()
        });
        let (stripe, index) = self.find(grip, route, tags.as_deref(), near)?;
        let stripe = grip.lock(stripe, &mut self.collisions);
        stripe.grant(index, ticket, &route.shape, &ledger.rules, sink);
        if let Some((tags, tagging)) = tags.as_mut().zip(route.shape.tagging()) {
            tags.enter(tagging, ticket.container, stripe.slot(index), sink);
        }
        grip.count_ticket();
        Ok(())
    }

    /// The node on which [`place`](Self::place) would grant a ticket. It takes no room there, and
    /// keeps its route until it is told to [look afresh](Self::look_afresh).
    pub(crate) fn choose(
        &mut self,
        ledger: &Ledger,
        shape: &Arc<Shape>,
        near: Option<(&Preference, Reach)>,
    ) -> Option<NodeId> {
        let tags = shape.tagging().map(|_| ledger.tags.lock());
        let (mut grip, known) = (Grip::new(ledger), self.routes.remove(&shape.id));
        // Room may have come free in a stripe that the known route has left behind.
        let fresh = iter::once_with(|| Route::new(ledger, Arc::clone(shape)));
        known.into_iter().chain(fresh).find_map(|mut route| {
            let (stripe, index) = self.find(&mut grip, &mut route, tags.as_deref(), near).ok()?;
            self.routes.insert(shape.id, route);
            Some(grip.lock(stripe, &mut self.collisions).slot(index).id)
        })
    }

    /// Forgets the routes of [`choose`](Self::choose), whose ranks grow stale as containers end.
    pub(crate) fn look_afresh(&mut self) {
        self.routes.clear();
    }

    /// The grip still has the stripe that this returns.
    #[inline]
    fn find(
        &mut self,
        grip: &mut Grip<'_>,
        route: &mut Route,
        tags: Option<&TagBook>,
        near: Option<(&Preference, Reach)>,
    ) -> Result<Spot, Refund> {
        let Route { shape, current, others, stripes } = route;
        let search = Search { shape, rules: &grip.ledger.rules, tags };
        if let Some(near @ (_, reach)) = near {
            match self.find_near(grip, search, near, *stripes) {
                Some(found) => return Ok(found),
                None if reach < Reach::Anywhere => return Err(Refund::NotNear),
                None => {}
            }
        }
        let found = if search.rules.policy.scores() || tags.is_some() {
            self.find_everywhere(grip, search, &[], *stripes)
        } else {
            self.find_along(grip, search, current, others, *stripes)
        };
        found.ok_or(Refund::NoFit)
    }

    fn find_along(
        &mut self,
        grip: &mut Grip<'_>,
        search: Search<'_>,
        current: &mut Option<usize>,
        others: &mut BinaryHeap<Reverse<(u8, usize)>>,
        stripes: usize,
    ) -> Option<Spot> {
        let slack = if self.gap > 1 { SLACK } else { 0 };
        loop {
            let step = (*current)?;
            let worst = others.peek().map_or(u8::MAX, |rival| rival.0.0.saturating_add(slack));
            let number = self.stripe_at(step, stripes);
            let stripe = grip.lock(number, &mut self.collisions);
            match stripe.pick(search, &[], worst, self.gap, &mut self.dice) {
                Found::Node(index) => return Some((number, index)),
                Found::Outranked(rank) => others.push(Reverse((rank, step))),
                Found::Nothing => {}
            }
            *current = others.pop().map(|Reverse((_, step))| step);
        }
    }

    /// Compares all stripes, then goes back to the best.
    fn find_everywhere(
        &mut self,
        grip: &mut Grip<'_>,
        search: Search<'_>,
        racks: &[Name],
        stripes: usize,
    ) -> Option<Spot> {
        if !search.rules.policy.scores() {
            let first = self.dice.usize(..stripes.max(1));
            return (first..first + stripes).find_map(|step| {
                let number = self.stripe_at(step, stripes);
                let stripe = grip.lock(number, &mut self.collisions);
                match stripe.pick(search, racks, u8::MAX, self.gap, &mut self.dice) {
                    Found::Node(index) => Some((number, index)),
                    Found::Outranked(_) | Found::Nothing => None,
                }
            });
        }
        loop {
            let (number, (.., index)) = (0..stripes)
                .filter_map(|step| {
                    let number = self.stripe_at(step, stripes);
                    let stripe = grip.lock(number, &mut self.collisions);
                    Some((number, stripe.best_scored(search, racks)?))
                })
                .min_by(|(_, one), (_, other)| {
                    one.0.total_cmp(&other.0).then(one.1.cmp(&other.1))
                })?;
            if grip.lock(number, &mut self.collisions).can_take(index, search) {
                return Some((number, index));
            }
            self.collisions += 1;
        }
    }

    fn find_near(
        &mut self,
        grip: &mut Grip<'_>,
        search: Search<'_>,
        (preference, reach): (&Preference, Reach),
        stripes: usize,
    ) -> Option<Spot> {
        let on_host = preference.nodes.iter().find_map(|&node| {
            let (number, index) = grip.ledger.address(node);
            let stripe = grip.lock(number, &mut self.collisions);
            (stripe.holds(index, node) && stripe.can_take(index, search)).then_some((number, index))
        });
        if on_host.is_some() || reach == Reach::Hosts || preference.racks.is_empty() {
            return on_host;
        }
        self.find_everywhere(grip, search, &preference.racks, stripes)
    }

    /// The stripe that is `step` after this scheduler's home.
    #[inline]
    fn stripe_at(&self, step: usize, stripes: usize) -> usize {
        (self.seat.0 * stripes / self.seat.1 + step) % stripes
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
