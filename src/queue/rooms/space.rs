//! One row of the index: the room on a node at each [`Level`], in the types that count.

use super::peaks::BLANK;
use crate::model::Vector;

/// What counts as taken when room is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::queue) enum Level {
    /// Containers and holds: a ticket could have the rest now.
    Open,
    /// Containers alone.
    Unclaimed,
    /// Masters and holds: a new hold could gather the rest. A master may itself wait for that hold.
    Attainable,
    /// Nothing.
    Whole,
}

pub(super) const LEVELS: usize = 4;

/// The largest container that fits a node at each [`Level`]. For several nodes it is the most of
/// each type, so a size that is too large for it fits none of them.
#[derive(Debug, Clone, Copy)]
pub(in crate::queue) struct Space<'a>(pub(super) &'a [i64]);

/// A node's row, being written.
pub(super) struct SpaceMut<'a>(pub(super) &'a mut [i64]);

/// How many cells a row has: the amounts level by level, and then the epoch of the last gain.
pub(super) fn width(kinds: usize) -> usize {
    LEVELS * kinds + 1
}

impl<'a> Space<'a> {
    /// The amount of each type that counts. It is negative where it is overdrawn.
    #[inline]
    pub(in crate::queue) fn at(self, level: Level) -> &'a [i64] {
        let kinds = self.0.len() / LEVELS;
        &self.0[level as usize * kinds..][..kinds]
    }

    #[inline]
    pub(in crate::queue) fn fits(self, size: &Vector, level: Level) -> bool {
        self.at(level).iter().zip(&size.0).all(|(&room, &size)| size <= room.max(0))
    }

    /// The epoch in which the node last gained room.
    #[inline]
    pub(in crate::queue) fn gained(self) -> u64 {
        self.0[self.0.len() - 1] as u64
    }

    /// Whether it stands for no node.
    #[inline]
    pub(super) fn is_blank(self) -> bool {
        self.0[self.0.len() - 1] == BLANK
    }
}

impl SpaceMut<'_> {
    /// Takes the largest container at each [`Level`], and the epoch of the last gain.
    pub(super) fn set(self, largest: &[Vector; LEVELS], gained: u64) {
        let kinds = self.0.len() / LEVELS;
        let amounts = largest.iter().flat_map(|largest| &largest.0[..kinds]).copied();
        self.0.iter_mut().zip(amounts.chain([gained as i64])).for_each(|(cell, it)| *cell = it);
    }

    pub(super) fn set_gained(self, epoch: u64) {
        self.0[self.0.len() - 1] = epoch as i64;
    }

    /// Takes the new amounts of a node on which only tasks and holds have changed. Returns whether it
    /// has gained room.
    #[inline]
    pub(super) fn follow(self, open: &Vector, unclaimed: &Vector, epoch: u64) -> bool {
        let (kinds, mut has_gained) = (self.0.len() / LEVELS, false);
        for kind in 0..kinds {
            let cell = |level: Level| level as usize * kinds + kind;
            let (was_open, was_unclaimed) =
                (self.0[cell(Level::Open)], self.0[cell(Level::Unclaimed)]);
            has_gained |= open[kind] > was_open || unclaimed[kind] > was_unclaimed;
            let (was_held, is_held) = (was_unclaimed - was_open, unclaimed[kind] - open[kind]);
            self.0[cell(Level::Attainable)] += was_held - is_held;
            self.0[cell(Level::Open)] = open[kind];
            self.0[cell(Level::Unclaimed)] = unclaimed[kind];
        }
        if has_gained {
            self.0[LEVELS * kinds] = epoch as i64;
        }
        has_gained
    }
}
