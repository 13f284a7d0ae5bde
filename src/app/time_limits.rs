//! Containers that are warned at their time limit, and ended after a grace.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::AppActor;
use crate::model::{ContainerId, Exit, Time};
use crate::protocol::{Context, Demand, Error, Threat};

#[derive(Default)]
pub(super) struct TimeLimits {
    /// Also of those that have only a least run time.
    of: FxHashMap<ContainerId, Clock>,
    by_time: BTreeSet<(Time, ContainerId)>,
}

#[derive(Clone, Copy)]
struct Clock {
    started: Time,
    due: Time,
    is_warned: bool,
}

impl TimeLimits {
    pub(super) fn next_deadline(&self) -> Time {
        self.by_time.first().map_or(Time::NEVER, |&(due, _)| due)
    }

    pub(super) fn start_of(&self, id: ContainerId) -> Option<Time> {
        self.of.get(&id).map(|clock| clock.started)
    }

    pub(super) fn start(&mut self, id: ContainerId, started: Time, due: Time) {
        self.of.insert(id, Clock { started, due, is_warned: false });
        self.by_time.extend(due.finite().map(|due| (due, id)));
    }

    pub(super) fn remove(&mut self, id: ContainerId) {
        self.of.remove(&id).inspect(|clock| _ = self.by_time.remove(&(clock.due, id)));
    }
}

impl AppActor {
    /// For a container that has just been granted.
    pub(super) fn limit_time(&mut self, id: ContainerId, demand: &Demand, cx: &mut Context<'_>) {
        let ends = demand.ends(cx.now);
        if ends < Time::NEVER || demand.tenure.counts_time() {
            self.time_limits.start(id, cx.now, ends);
            cx.out.wake_at(ends);
        }
    }

    /// Begins the grace of a container that has reached its limit at `due`.
    pub(super) fn warn_of_limit(&mut self, id: ContainerId, due: Time, cx: &mut Context<'_>) {
        let (TimeLimits { of, by_time }, ends) = (&mut self.time_limits, due + cx.plan.grace());
        of.entry(id).and_modify(|clock| (clock.due, clock.is_warned) = (ends, true));
        by_time.remove(&(due, id));
        by_time.insert((ends, id));
        self.threaten(id, Threat::TimeLimit, cx);
    }

    pub(super) fn enforce_time_limits(&mut self, cx: &mut Context<'_>) {
        while let Some(&(due, id)) =
            self.time_limits.by_time.first().filter(|(due, _)| *due <= cx.now)
        {
            self.time_limits.by_time.pop_first();
            if !self.time_limits.of[&id].is_warned && !cx.plan.is_forecast {
                self.warn_of_limit(id, due, cx);
            } else if let Some(lease) = self.lease_of(id) {
                self.end_lease(lease, Exit::TimeLimit, Error::TimedOut, cx);
            } else {
                self.release(id, Exit::TimeLimit, cx);
            }
        }
    }
}
