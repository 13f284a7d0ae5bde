//! How an exhaustive search knows a state again.
//!
//! At rest, a state is known by what it is. In flight it is known by the last rest and by what has
//! happened since, in a form that is the same for orders that only swap independent steps. Turns all
//! share the ledger, so their order counts; the delivery of mail counts only within its inbox.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::probe::{Piece, Take, Turn};

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[derive(Default)]
pub(super) struct Fingerprint {
    /// The lane that is about to send, which nothing else tells from the moment after it has sent nothing.
    pub(super) flushing: Option<usize>,
    history: u64,
    /// By lane: all that it has been sent, and the history at its last turn.
    lanes: FxHashMap<usize, (u64, u64)>,
}

impl Fingerprint {
    pub(super) fn add(&mut self, step: impl Hash) {
        self.history = hash((self.history, step));
    }

    /// A host may read anything and write to any lane.
    pub(super) fn host_acts(&mut self, task: usize) {
        self.history = hash((self.whole(), task));
    }

    pub(super) fn handles(&mut self, turn: Turn) {
        if turn.take != Take::Nothing {
            let (inbox, stamp) = self.lanes.entry(turn.lane).or_default();
            self.history = hash((self.history, turn, *inbox));
            *stamp = self.history;
        }
    }

    pub(super) fn sends(&mut self, from: usize, pieces: &[Piece]) {
        self.flushing = None;
        let (_, stamp) = *self.lanes.entry(from).or_default();
        for piece in pieces {
            match *piece {
                Piece::Mail(to) => {
                    let (inbox, _) = self.lanes.entry(to).or_default();
                    *inbox = hash((*inbox, stamp));
                }
                Piece::Notices | Piece::Answers(_) => self.add(stamp),
            }
        }
    }

    fn whole(&self) -> u64 {
        let inboxes = self.lanes.iter().filter(|(_, (inbox, _))| *inbox != 0);
        hash((self.history, inboxes.fold(0, |all, (lane, (inbox, _))| all ^ hash((lane, inbox)))))
    }
}

/// A choice that a run met after its last deviation.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) state: u64,
    pub(super) options: usize,
    /// How many rests came before.
    pub(super) rests: usize,
}

/// The part of a run that no other has made.
#[derive(Default)]
pub(super) struct Frontier {
    pub(super) print: Fingerprint,
    pub(super) points: Vec<Point>,
    seen: Arc<FxHashSet<u64>>,
    is_cut: bool,
    rests: usize,
    /// The last rest before its last deviation. The states of earlier ones are not needed.
    first_rest: usize,
}

impl Frontier {
    pub(super) fn new(seen: Arc<FxHashSet<u64>>, first_rest: usize) -> Self {
        Self { seen, first_rest, ..Self::default() }
    }

    pub(super) fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub(super) fn meet(&mut self, options: usize) {
        let state = hash((self.print.whole(), self.print.flushing, options));
        self.is_cut |= self.seen.contains(&state);
        self.points.extend((!self.is_cut).then_some(Point { state, options, rests: self.rests }));
    }

    /// Counts a rest, and returns whether it needs to be [told its state](Self::rest_in).
    pub(super) fn comes_to_rest(&mut self) -> bool {
        self.rests += 1;
        self.rests >= self.first_rest && !self.is_cut
    }

    pub(super) fn rest_in(&mut self, state: u64) {
        self.print = Fingerprint { history: state, ..Fingerprint::default() };
    }
}
