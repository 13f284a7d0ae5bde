//! What a master has not collected yet.

use std::collections::BTreeMap;
use std::mem;

use smallvec::SmallVec;

use crate::model::{ContainerId, Exit, prefetch_from};
use crate::protocol::{Allocation, Completion, Container};

#[derive(Default)]
pub(super) struct News {
    /// Grants that are not in `granted` yet. Some may have ended since.
    uncollected: Uncollected,
    granted: Vec<Container>,
    completed: Vec<Completion>,
    /// Whether each is warned now.
    warnings: Option<Box<Warnings>>,
    /// How many ends the master last collected, which the next list is given room for.
    last_ends: u32,
}

type Warnings = BTreeMap<ContainerId, bool>;

/// Runs of containers that are numbered in a row: the first of each, and their number.
#[derive(Default)]
pub(super) struct Uncollected(SmallVec<[(ContainerId, u64); 1]>);

impl News {
    #[inline]
    pub(super) fn grant(&mut self, container: ContainerId) {
        match self.uncollected.0.last_mut() {
            Some((first, count)) if first.later_by(*count) == container => *count += 1,
            _ => self.uncollected.0.push((container, 1)),
        }
    }

    /// Tells of a grant whose container will be gone by the time it is collected.
    pub(super) fn grant_gone(&mut self, container: Container) {
        self.granted.push(container);
    }

    #[inline]
    pub(super) fn end(&mut self, id: ContainerId, exit: Exit) {
        if self.completed.is_empty() {
            self.completed.reserve(self.last_ends as usize * 3 / 2);
        }
        self.completed.push(Completion { id, exit });
    }

    pub(super) fn warn(&mut self, container: ContainerId) {
        self.warnings.get_or_insert_default().insert(container, true);
    }

    pub(super) fn reprieve(&mut self, container: ContainerId) {
        self.warnings.get_or_insert_default().insert(container, false);
    }

    pub(super) fn ends(&self) -> &[Completion] {
        &self.completed
    }

    pub(super) fn uncollected(&self) -> &Uncollected {
        &self.uncollected
    }

    /// Starts to fetch the place of the next end.
    #[inline]
    pub(super) fn prefetch_end(&self) {
        self.completed.last().inspect(|&last| prefetch_from(last, 2 * size_of_val(last)));
    }

    pub(super) fn take(&mut self) -> (Allocation, Uncollected) {
        if !self.completed.is_empty() {
            self.last_ends = self.completed.len() as u32;
        }
        let (granted, completed) = (mem::take(&mut self.granted), mem::take(&mut self.completed));
        let mut news = Allocation { granted, completed, ..Allocation::default() };
        for (container, is_warned) in self.warnings.take().into_iter().flat_map(|all| *all) {
            if is_warned { &mut news.warned } else { &mut news.reprieved }.push(container);
        }
        (news, mem::take(&mut self.uncollected))
    }

    /// Forgets what only the attempt that has ended was to hear.
    pub(super) fn clear(&mut self, keeps_ends: bool) {
        let (Allocation { completed, .. }, _) = self.take();
        if keeps_ends {
            self.completed = completed;
        }
    }
}

impl Uncollected {
    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|&(_, count)| count as usize).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = ContainerId> {
        self.0.iter().flat_map(|&(first, count)| (0..count).map(move |step| first.later_by(step)))
    }
}
