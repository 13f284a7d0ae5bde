use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Terms;
use crate::model::Name;

/// What has happened in a queue since its engine started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueueCounts {
    /// How many containers were preempted.
    pub preempted: u64,
    /// How many were granted after a wait of up to each of the [bounds](Self::WAIT_BOUNDS) and more
    /// than the one before, and last after any longer one. A wait begins when an ask begins to want
    /// more.
    pub grants_by_wait: [u64; 11],
    /// Those waits added up, in seconds.
    pub waited_seconds: f64,
}

impl QueueCounts {
    /// From 10 milliseconds to a day.
    pub const WAIT_BOUNDS: [Duration; 10] = {
        const fn seconds(count: u64) -> Duration {
            Duration::from_secs(count)
        }
        [
            Duration::from_millis(10),
            Duration::from_millis(100),
            seconds(1),
            seconds(10),
            seconds(60),
            seconds(300),
            seconds(900),
            seconds(3600),
            seconds(6 * 3600),
            seconds(24 * 3600),
        ]
    };

    /// How many containers were granted. Those that were adopted or restored do not count.
    pub fn granted(&self) -> u64 {
        self.grants_by_wait.iter().sum()
    }

    #[inline]
    pub(crate) fn count_grant(&mut self, wait_nanos: u64) {
        let is_longer = |bound: &&Duration| wait_nanos > bound.as_nanos() as u64;
        self.grants_by_wait[Self::WAIT_BOUNDS.iter().take_while(is_longer).count()] += 1;
        self.waited_seconds += wait_nanos as f64 * 1e-9;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.preempted += other.preempted;
        self.grants_by_wait.iter_mut().zip(other.grants_by_wait).for_each(|(own, it)| *own += it);
        self.waited_seconds += other.waited_seconds;
    }
}

/// One shard's counts. It keeps them itself, so that the queue lane does nothing for them.
#[derive(Default)]
pub(crate) struct Tallies {
    /// By the slot of the leaf.
    leaves: Vec<Option<Tally>>,
    /// Of the leaves that are gone, by the path of their parent.
    gone: FxHashMap<Name, QueueCounts>,
}

#[derive(Clone)]
pub(crate) struct Tally {
    /// See [`Terms::serial`]. It is `None` for the leaves that are gone.
    pub(crate) serial: Option<u64>,
    pub(crate) parent: Name,
    pub(crate) counts: QueueCounts,
}

impl Tallies {
    #[inline]
    pub(crate) fn of(&mut self, terms: &Terms) -> &mut QueueCounts {
        let slot = terms.serial as u32 as usize;
        if !matches!(self.leaves.get(slot), Some(Some(it)) if it.serial == Some(terms.serial)) {
            self.begin(slot, terms);
        }
        &mut self.leaves[slot].as_mut().expect("it has just been begun").counts
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Tally> {
        let gone = self.gone.iter().map(|(parent, &counts)| Tally {
            serial: None,
            parent: parent.clone(),
            counts,
        });
        self.leaves.iter().flatten().cloned().chain(gone)
    }

    #[cold]
    fn begin(&mut self, slot: usize, terms: &Terms) {
        self.leaves.resize(self.leaves.len().max(slot + 1), None);
        let parent = terms.queue.rsplit_once('.').map_or("", |(parent, _)| parent).into();
        let new = Tally { serial: Some(terms.serial), parent, counts: QueueCounts::default() };
        if let Some(old) = self.leaves[slot].replace(new) {
            self.gone.entry(old.parent).or_default().add(&old.counts);
        }
    }
}
