//! Containers that are warned at their time limit, and ended after a grace.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::AppActor;
use crate::model::{ContainerId, Exit, Time};
use crate::protocol::{Context, Demand, Error, Threat};

#[derive(Default)]
pub(super) struct TimeLimits {
    /// When each is next due, and whether it has been warned.
    of: FxHashMap<ContainerId, (Time, bool)>,
    by_time: BTreeSet<(Time, ContainerId)>,
}

impl TimeLimits {
    pub(super) fn next_deadline(&self) -> Time {
        self.by_time.first().map_or(Time::NEVER, |&(due, _)| due)
    }

    /// Returns whether it had been warned.
    pub(super) fn remove(&mut self, id: ContainerId) -> bool {
        let Some((due, is_warned)) = self.of.remove(&id) else { return false };
        self.by_time.remove(&(due, id));
        is_warned
    }

    fn set(&mut self, id: ContainerId, due: Time, is_warned: bool) {
        self.of.insert(id, (due, is_warned));
        self.by_time.insert((due, id));
    }
}

impl AppActor {
    /// For a container that has just been granted.
    pub(super) fn limit_time(&mut self, id: ContainerId, demand: &Demand, cx: &mut Context<'_>) {
        let ends = demand.ends(cx.now);
        if ends < Time::NEVER {
            self.time_limits.set(id, ends, false);
            cx.out.wake_at(ends);
        }
    }

    pub(super) fn enforce_time_limits(&mut self, cx: &mut Context<'_>) {
        let grace = cx.plan.grace();
        while let Some(&(due, id)) =
            self.time_limits.by_time.first().filter(|(due, _)| *due <= cx.now)
        {
            if !self.time_limits.remove(id) {
                self.time_limits.set(id, due + grace, true);
                self.threaten(id, Threat::TimeLimit, cx);
            } else if let Some(lease) = self.lease_of(id) {
                self.end_lease(lease, Exit::TimeLimit, Error::TimedOut, cx);
            } else {
                self.release(id, Exit::TimeLimit, cx);
            }
        }
    }
}
