//! What a policy that scores has said of one stripe's nodes, so that it is not asked again until a
//! node has changed.

use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::ticket::ShapeId;
use crate::model::Tournament;

/// How many shapes a stripe keeps the scores of, at about 12 KB for each.
const MOST_SHAPES: usize = 256;

/// How many slots share one summary of their changes.
const BLOCK: usize = 16;

/// The bits at the low end of a key, which decide between equal scores and ranks.
const TIE: u128 = u16::MAX as u128;

#[derive(Debug, Default)]
pub(super) struct Scores {
    boards: FxHashMap<ShapeId, Board>,
    /// A clock that ticks whenever a slot changes or a board is read.
    clock: u64,
    /// When each slot last changed, the latest of each [`BLOCK`], and the latest of all.
    slots: Vec<u64>,
    blocks: [u64; Bits::LIMIT / BLOCK],
    latest: u64,
}

/// The [`key`] of each node that fits one shape.
#[derive(Debug)]
struct Board {
    keys: Tournament,
    read_at: u64,
}

/// A number that orders nodes by score, then by rank, then by `tie`.
pub(super) fn key(score: f64, rank: u8, tie: usize) -> u128 {
    let bits = score.to_bits();
    let ordered = if score.is_sign_negative() { !bits } else { bits | 1 << 63 };
    u128::from(ordered) << 64 | u128::from(rank) << u16::BITS | tie as u128
}

/// The same [`key`] with another `tie`.
pub(super) fn retie(key: u128, tie: usize) -> u128 {
    key & !TIE | tie as u128
}

impl Scores {
    #[inline]
    pub(super) fn note_change(&mut self, index: usize) {
        if !self.boards.is_empty() {
            self.clock += 1;
            (self.slots[index], self.blocks[index / BLOCK]) = (self.clock, self.clock);
            self.latest = self.clock;
        }
    }

    pub(super) fn forget(&mut self) {
        self.boards.clear();
    }

    /// The keys for a shape. `key_of` is asked about each of `slots` that has changed since it last was.
    pub(super) fn read(
        &mut self,
        shape: ShapeId,
        slots: usize,
        key_of: impl Fn(usize) -> Option<u128>,
    ) -> &mut Tournament {
        self.clock += 1;
        self.slots.resize(Bits::LIMIT, 0);
        if self.boards.len() == MOST_SHAPES && !self.boards.contains_key(&shape) {
            let oldest = self.boards.values().map(|board| board.read_at).min();
            self.boards.retain(|_, board| Some(board.read_at) != oldest);
        }
        let new = || Board { keys: (0..slots).map(&key_of).collect(), read_at: self.clock };
        let Board { keys, read_at } = self.boards.entry(shape).or_insert_with(new);
        let since = std::mem::replace(read_at, self.clock);
        if self.latest > since {
            let blocks = (0..self.blocks.len()).filter(|&block| self.blocks[block] > since);
            let slots = blocks.flat_map(|block| block * BLOCK..(block + 1) * BLOCK);
            slots.filter(|&it| self.slots[it] > since).for_each(|it| keys.set(it, key_of(it)));
        }
        keys
    }
}
