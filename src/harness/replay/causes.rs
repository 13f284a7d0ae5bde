//! Waiting time by cause, from samples of the engine's explanations.
//!
//! Nothing changes between two events, so a sample after each would be exact. But a sample costs a
//! little for every live job, so with many of them it is taken after as many events.

use std::time::Duration;

use crate::{AppId, Cause};

/// A quiet spell of more than this part of the run so far always gets a sample.
const LONG_SPELL: u32 = 100;

#[derive(Default)]
pub(super) struct Sampler {
    /// Those who waited at the last sample.
    pub(super) waiting: Vec<AppId>,
    events: usize,
}

impl Sampler {
    pub(super) fn count_event(&mut self) {
        self.events += 1;
    }

    pub(super) fn is_due(&mut self, live_jobs: usize, now: Duration, next: Duration) -> bool {
        let is_long = next - now > now / LONG_SPELL;
        let is_due = self.events > 0 && (self.events >= live_jobs || is_long);
        if is_due {
            self.events = 0;
        }
        is_due
    }
}

/// What one job has waited for.
#[derive(Default)]
pub(super) struct Waiting {
    /// The latest example of each kind of cause, and the time put down to that kind.
    causes: Vec<(Cause, Duration)>,
    /// Which of them holds now, and since when.
    present: Option<(usize, Duration)>,
}

impl Waiting {
    pub(super) fn begin(&mut self, cause: Cause, now: Duration) {
        self.end(now);
        let known = self.causes.iter().position(|(known, _)| known.name() == cause.name());
        match known {
            Some(index) => self.causes[index].0 = cause,
            None => self.causes.push((cause, Duration::ZERO)),
        }
        self.present = Some((known.unwrap_or(self.causes.len() - 1), now));
    }

    pub(super) fn end(&mut self, now: Duration) {
        if let Some((index, since)) = self.present.take() {
            self.causes[index].1 += now - since;
        }
    }

    pub(super) fn times(&self) -> impl Iterator<Item = (&Cause, Duration)> {
        self.causes.iter().map(|(cause, time)| (cause, *time)).filter(|(_, time)| !time.is_zero())
    }

    pub(super) fn longest(&self) -> Option<&Cause> {
        self.times().max_by_key(|&(_, time)| time).map(|(cause, _)| cause)
    }
}

pub(super) fn explain(cause: &Cause) -> String {
    format!("{cause}; to change that, {}", cause.remedy())
}
