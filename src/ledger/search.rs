//! Finding a node within one stripe. Each search runs under the stripe's lock.

use std::ops::ControlFlow::{Break, Continue};

use fastrand::Rng;

use super::Rules;
use super::bits::{Bits, Ranking};
use super::policy::AskView;
use super::slot::Slot;
use super::stripe::Stripe;
use super::tags::{TagBook, TaggedAt};
use super::ticket::Shape;
use crate::model::Name;

/// Once a node is found, so many that do not fit end the search for more. Without this, a nearly
/// full stripe would be read to its end for every container.
const PATIENCE: usize = 48;

/// What is looked for.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) shape: &'a Shape,
    pub(super) rules: &'a Rules,
    /// Held for shapes with tags.
    pub(super) tags: Option<&'a TagBook>,
}

pub(super) enum Found {
    Node(usize),
    /// The best that fits here has this rank, which is worse than was asked for.
    Outranked(u8),
    Nothing,
}

impl Search<'_> {
    pub(super) fn accepts(&self, slot: &Slot) -> bool {
        slot.fits(&self.shape.size, self.rules) && self.admits(slot)
    }

    #[inline]
    pub(super) fn admits(&self, slot: &Slot) -> bool {
        slot.admits(self.shape, |scope, tag| {
            Some(self.tags?.count(self.shape.tagging()?.app, tag, scope, &TaggedAt::of(slot)))
        })
    }
}

/// The gap shuffle: one of the best `gap` nodes that fit, each as likely as the others.
struct Shuffle<'a> {
    ranking: &'a Ranking,
    among: Bits,
    worst_rank: u8,
    gap: usize,
}

impl Shuffle<'_> {
    /// Walking to a random one of the first `gap` needs no list. If there turn out to be fewer, a
    /// second walk is made to a random one of those, which keeps the choice even.
    fn draw(&self, dice: &mut Rng, fits: impl Fn(usize) -> bool) -> Option<Found> {
        let mut choices = self.gap;
        while choices > 0 {
            let (wanted, mut fitting, mut misses) = (dice.usize(..choices), 0, 0);
            let walked = self.ranking.walk(&self.among, |rank, index| {
                if !fits(index) {
                    misses += usize::from(fitting > 0);
                    return if misses > PATIENCE { Break(None) } else { Continue(()) };
                }
                fitting += 1;
                match fitting {
                    1 if rank > self.worst_rank => Break(Some(Found::Outranked(rank))),
                    _ if fitting > wanted => Break(Some(Found::Node(index))),
                    _ => Continue(()),
                }
            });
            if let Break(Some(found)) = walked {
                return Some(found);
            }
            choices = fitting;
        }
        None
    }
}

impl Stripe {
    /// A node by the gap [`Shuffle`].
    pub(super) fn pick(
        &mut self,
        search: Search<'_>,
        racks: &[Name],
        worst_rank: u8,
        gap: usize,
        dice: &mut Rng,
    ) -> Found {
        // Most shapes need only amounts, and the walk for those is much shorter.
        let Search { shape, rules, .. } = search;
        let is_plain = shape.filter.is_none() && rules.devices_needed(&shape.size).0 == 0;
        let found = self.candidates(search, racks).and_then(|(ranking, among)| {
            let shuffle = Shuffle { ranking, among, worst_rank, gap };
            match is_plain {
                true => shuffle.draw(dice, |it| rules.fits(&shape.size, &self.slot(it).free)),
                false => shuffle.draw(dice, |it| search.accepts(self.slot(it))),
            }
        });
        if let Some(found) = found {
            return found;
        }
        self.found_nothing(search, racks);
        Found::Nothing
    }

    /// The node that the policy scores lowest, with its score and rank.
    pub(super) fn best_scored(
        &mut self,
        search: Search<'_>,
        racks: &[Name],
    ) -> Option<(f64, u8, usize)> {
        let rules = search.rules;
        let ask = AskView { size: &search.shape.size, rules };
        let best = self
            .candidates(search, racks)
            .into_iter()
            .flat_map(|(ranking, among)| ranking.best_first(among))
            .filter(|&(_, index)| search.accepts(self.slot(index)))
            .map(|(rank, index)| {
                (rules.policy.score(&self.slot(index).view(rules), &ask), rank, index)
            })
            .min_by(|one, other| one.0.total_cmp(&other.0));
        if best.is_none() {
            self.found_nothing(search, racks);
        }
        best
    }

    /// The open nodes that may fit, and their ranking. With `racks`, only those in one of them.
    #[inline]
    fn candidates(&self, search: Search<'_>, racks: &[Name]) -> Option<(&Ranking, Bits)> {
        let shape = search.shape;
        let is_full = self.watches.iter().any(|&(watched, _)| watched == shape.id);
        let mut among = if racks.is_empty() { Bits::ALL } else { Bits::default() };
        for rack in racks.iter().filter_map(|rack| self.racks.get(rack)) {
            among = among | *rack;
        }
        let among = among & self.stocked_for(search);
        let ranking =
            self.ranking_of(&shape.partition).filter(|_| !is_full && !among.is_empty())?;
        Some((&self.rankings[ranking].1, among))
    }

    /// The nodes that have some of every type that the shape needs.
    fn stocked_for(&self, Search { shape, rules, .. }: Search<'_>) -> Bits {
        let needed = rules.arithmetic.kinds().filter(|&kind| shape.size[kind] > 0);
        needed.fold(Bits::ALL, |among, kind| among & self.stocked[kind])
    }

    fn found_nothing(&mut self, search: Search<'_>, racks: &[Name]) {
        // Tags change without this stripe's lock, so a failure proves nothing for a later search.
        if racks.is_empty() && search.tags.is_none() {
            self.watch(search.shape);
        }
    }
}
