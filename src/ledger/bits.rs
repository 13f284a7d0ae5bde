use std::array;
use std::ops::{BitAnd, BitOr, ControlFlow};

use crate::model::ones;

const WORDS: usize = 8;
const LEVELS: usize = 1 << u8::BITS;

/// A set of numbers below [`Bits::LIMIT`]: one cache line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Bits([u64; WORDS]);

impl Bits {
    pub(super) const LIMIT: usize = WORDS * 64;
    pub(super) const ALL: Self = Self([u64::MAX; WORDS]);

    pub(super) fn set(&mut self, position: usize, member: bool) {
        let word = &mut self.0[position / 64];
        *word = *word & !(1 << (position % 64)) | u64::from(member) << (position % 64);
    }

    pub(super) fn contains(&self, position: usize) -> bool {
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// The members in rising order.
    pub(super) fn iter(self) -> impl Iterator<Item = usize> {
        (0..WORDS).flat_map(move |word| ones(self.0[word]).map(move |bit| word * 64 + bit))
    }
}

impl BitAnd for Bits {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// The open nodes of one partition in one stripe, bucketed by rank. Moving a node is two bit
/// flips, so nothing is ever sorted.
#[derive(Debug)]
pub(super) struct Ranking {
    levels: Vec<Bits>,
    /// How many nodes each level has. Reading a level's bits just after writing one would stall.
    counts: [u16; LEVELS],
    occupied: Bits,
}

impl Ranking {
    pub(super) fn new() -> Self {
        Self {
            levels: vec![Bits::default(); LEVELS],
            counts: [0; LEVELS],
            occupied: Bits::default(),
        }
    }

    /// Adds a node that is not in it, or takes out one that is.
    pub(super) fn set(&mut self, rank: u8, node: usize, member: bool) {
        let rank = usize::from(rank);
        self.levels[rank].set(node, member);
        self.counts[rank] = if member { self.counts[rank] + 1 } else { self.counts[rank] - 1 };
        self.occupied.set(rank, self.counts[rank] > 0);
    }

    /// Visits the nodes of `among` with their ranks, best first.
    #[inline]
    pub(super) fn walk<B>(
        &self,
        among: &Bits,
        mut visit: impl FnMut(u8, usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        for (at, &ranks) in self.occupied.0[..LEVELS / 64].iter().enumerate() {
            for rank in ones(ranks).map(|bit| at * 64 + bit) {
                for (at, (level, among)) in self.levels[rank].0.iter().zip(&among.0).enumerate() {
                    for bit in ones(level & among) {
                        visit(rank as u8, at * 64 + bit)?;
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}
