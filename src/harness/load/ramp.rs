//! A synthetic load that rises in steps.

use std::time::Duration;

use super::LoadError;
use crate::Resources;
use crate::harness::trace::{Job, Tasks};

/// No one thread gets near this, and it keeps a master's counts within the wire's.
const HIGHEST_RATE: f64 = 1e7;
const MOST_MASTERS: u32 = 100_000;

/// So many containers a second, shared evenly among some masters.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ramp {
    /// The containers a second of the first step.
    pub rate: f64,
    /// By how much each step multiplies that. At 1 the load is steady.
    pub growth: f64,
    /// How many applications ask for them.
    pub masters: u32,
    /// For how long each container runs.
    pub task_time: Duration,
    /// Its size, in the types in which that is not the default.
    pub task_size: Resources,
}

/// One master's part.
pub(super) struct Portion {
    ramp: Ramp,
    step: Duration,
    interval: Duration,
    /// When it first calls.
    pub(super) first: Duration,
    /// The part of a container that it is owed.
    credit: f64,
}

impl Default for Ramp {
    fn default() -> Self {
        let (task_time, task_size) = (Duration::from_secs(1), Resources::default());
        Self { rate: 500.0, growth: 1.5, masters: 100, task_time, task_size }
    }
}

impl Ramp {
    pub(super) fn check(&self) -> Result<(), LoadError> {
        let Self { rate, growth, masters, .. } = self;
        let sentence = if !(1.0..=HIGHEST_RATE).contains(rate) {
            format!("the rate is {rate}; give from 1 to {HIGHEST_RATE} containers a second")
        } else if !(1.0..=100.0).contains(growth) {
            format!("the growth is {growth}; give a factor from 1 to 100")
        } else if !(1..=MOST_MASTERS).contains(masters) {
            format!("there would be {masters} masters; give from 1 to {MOST_MASTERS}")
        } else if self.task_time > super::run::LONGEST {
            "a task would outlast any run; give a shorter time".into()
        } else {
            return Ok(());
        };
        Err(LoadError::usage(sentence))
    }

    /// The rate at this time.
    pub(super) fn rate_at(&self, time: Duration, step: Duration) -> f64 {
        let steps = (time.as_nanos() / step.as_nanos()) as f64;
        (self.rate * self.growth.powf(steps)).min(HIGHEST_RATE).round()
    }

    /// It has no tasks of its own; its [`Portion`] makes them due.
    pub(super) fn job(&self, index: usize) -> Job {
        let tasks =
            Tasks { duration: self.task_time, size: self.task_size.clone(), ..Tasks::default() };
        Job { id: format!("ramp-{}", index + 1), tasks: [tasks].into(), ..Job::default() }
    }

    pub(super) fn portion(&self, index: usize, step: Duration, interval: Duration) -> Portion {
        // With credits that are spread out, the masters together never round away a container.
        let credit = (index as f64 + 0.5) / f64::from(self.masters);
        Portion { ramp: self.clone(), step, interval, first: interval.mul_f64(credit), credit }
    }
}

impl Portion {
    /// How many to ask for in the call that is due at this time.
    pub(super) fn take(&mut self, due: Duration) -> u32 {
        let all = self.ramp.rate_at(due, self.step) * self.interval.as_secs_f64();
        self.credit += all / f64::from(self.ramp.masters);
        let count = self.credit.floor();
        self.credit -= count;
        count.min(i32::MAX.into()) as u32
    }
}
