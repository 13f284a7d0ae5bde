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

impl Stripe {
    /// The gap shuffle: one of the best `gap` nodes that fit, each as likely as the others.
    pub(super) fn pick(
        &mut self,
        search: Search<'_>,
        racks: &[Name],
        worst_rank: u8,
        gap: usize,
        dice: &mut Rng,
    ) -> Found {
        // Walking to a random one of the first `gap` needs no list. If there turn out to be fewer,
        // a second walk is made to a random one of those, which keeps the choice even.
        let mut wanted = dice.usize(..gap);
        while let Some((ranking, among)) = self.candidates(search, racks) {
            let (mut fitting, mut misses) = (0, 0);
            let walked = ranking.walk(&among, |rank, index| {
                if !search.accepts(self.slot(index)) {
                    misses += usize::from(fitting > 0);
                    return if misses > PATIENCE { Break(None) } else { Continue(()) };
                }
                fitting += 1;
                match fitting {
                    1 if rank > worst_rank => Break(Some(Found::Outranked(rank))),
                    _ if fitting > wanted => Break(Some(Found::Node(index))),
                    _ => Continue(()),
                }
            });
            if let Break(Some(found)) = walked {
                return found;
            }
            if fitting == 0 {
                break;
            }
            wanted = dice.usize(..fitting);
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
