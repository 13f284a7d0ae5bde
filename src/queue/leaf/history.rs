//! What is kept of an ask's containers where they are not all alike, or their age matters.

use std::collections::VecDeque;

use crate::model::{ContainerId, Time};
use crate::protocol::Demand;

#[derive(Debug, Default)]
pub(in crate::queue) struct History {
    /// When containers were issued: each time with the first of them, in the order of both.
    starts: VecDeque<(ContainerId, Time)>,
}

impl History {
    /// Starts that no longer matter at `now` are forgotten.
    pub(super) fn note_start(&mut self, first: ContainerId, now: Time, demand: &Demand) {
        let Some(matters) = demand.tenure.time_limit.max(demand.tenure.least_run) else { return };
        while self.starts.get(1).is_some_and(|&(_, next)| next + matters < now) {
            self.starts.pop_front();
        }
        if self.starts.back().is_none_or(|&(_, last)| last < now) {
            self.starts.push_back((first, now));
        }
    }

    /// When a container was issued, or else some time so long ago that it no longer matters.
    pub(in crate::queue) fn start_of(&self, container: ContainerId) -> Time {
        let later = self.starts.partition_point(|&(first, _)| first <= container);
        self.starts.get(later.saturating_sub(1)).map_or(Time::START, |&(_, start)| start)
    }
}
