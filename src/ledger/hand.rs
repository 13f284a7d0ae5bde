//! The gap shuffle: the best `gap` nodes of the best stripe are dealt to the next tickets, one each
//! and in random order. So one search serves many containers, and their nodes are fetched together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dice::Dice;
use super::grip::Grip;
use super::search::{Card, Found};
use super::slot::Slot;
use super::stripe::Stripe;

/// With a gap, a scheduler stays in a stripe that is this many ranks behind the best.
const SLACK: u8 = 4;

/// Nodes that are yet to be dealt, and the way to the next ones.
///
/// It keeps the best rank last seen in each stripe. Grants mostly make ranks worse, so a stripe that
/// still beats those figures is taken for the best, and the others are not locked to make sure.
#[derive(Debug, Default)]
pub(super) struct Hand {
    cards: Vec<Card>,
    /// The stripe that it draws from, in steps from the scheduler's home.
    step: usize,
    /// How many stripes after the home it has come by.
    seen: usize,
    /// Those of them that have a node to draw, but for the present one.
    others: BinaryHeap<Reverse<(u8, usize)>>,
    is_spent: bool,
}

/// The order in which one scheduler deals all its hands.
#[derive(Debug)]
pub(super) struct Shuffle {
    pub(super) dice: Dice,
    /// The step and index of the node that it chose last.
    pub(super) last: Option<(usize, usize)>,
}

impl Shuffle {
    /// Takes any card but that of the last node. Asks that come one by one each get a new hand, and
    /// would otherwise pile up in a small cluster.
    #[inline]
    fn take(&mut self, cards: &mut Vec<Card>, step: usize) -> Card {
        let (count, mut place) = (cards.len(), self.dice.below(cards.len()));
        if count > 1 && self.last == Some((step, cards[place].index.into())) {
            place = (place + 1 + self.dice.below(count - 1)) % count;
        }
        cards.swap_remove(place)
    }
}

impl Hand {
    /// Deals a node that has not become worse since it was drawn, with its index in the stripe that the
    /// grip then has. `draw` gets a stripe, the worst rank that will do, and the cards to add to.
    #[inline]
    pub(super) fn deal<'g>(
        &mut self,
        grip: &'g mut Grip<'_>,
        has_gap: bool,
        shuffle: &mut Shuffle,
        mut draw: impl FnMut(&mut Stripe, u8, &mut Vec<Card>) -> Found,
    ) -> Option<(&'g Slot, usize)> {
        loop {
            if self.cards.is_empty() {
                self.refill(grip, if has_gap { SLACK } else { 0 }, &mut draw)?;
            }
            let card = shuffle.take(&mut self.cards, self.step);
            let index = usize::from(card.index);
            if grip.lock_step(self.step).slots[index].as_ref().is_some_and(|it| card.holds_for(it))
            {
                return Some((grip.held().0.slot(index), index));
            }
        }
    }

    pub(super) fn discard(&mut self) {
        self.cards.clear();
    }

    fn refill(
        &mut self,
        grip: &mut Grip<'_>,
        slack: u8,
        draw: &mut impl FnMut(&mut Stripe, u8, &mut Vec<Card>) -> Found,
    ) -> Option<()> {
        while !self.is_spent && self.step < grip.stripes() {
            // A stripe that has not been seen may have the best rank of all.
            let unseen = (self.seen + 1 < grip.stripes()).then_some(0);
            let rival = unseen.or(self.others.peek().map(|&Reverse((rank, _))| rank));
            let stripe = grip.lock_step(self.step);
            match draw(
                stripe,
                rival.map_or(u8::MAX, |it| it.saturating_add(slack)),
                &mut self.cards,
            ) {
                Found::Nodes => {
                    let slots = || self.cards.iter().map(|it| &stripe.slots[usize::from(it.index)]);
                    slots().for_each(Slot::prefetch);
                    slots().flatten().for_each(|slot| slot.claims.prefetch_next());
                    return Some(());
                }
                Found::Outranked(rank) => self.others.push(Reverse((rank, self.step))),
                Found::Nothing => {}
            }
            self.seen += usize::from(unseen.is_some());
            match unseen.map(|_| self.seen).or_else(|| self.others.pop().map(|it| it.0.1)) {
                Some(step) => self.step = step,
                None => self.is_spent = true,
            }
        }
        None
    }
}
