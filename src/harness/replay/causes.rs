//! Waiting time by cause, from samples of the engine's explanations.
//!
//! Nothing changes between two events, so a sample after each would be exact. But a sample costs a
//! little for every live job, so with many of them it is taken after as many events.

use std::time::Duration;

use super::distribution::hours;
use crate::{AppId, Cause, Wait};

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
    kinds: Vec<Kind>,
    /// What holds now, and since when.
    present: Option<(Cause, Duration)>,
    /// The free room that is held for it now, in containers.
    held_idle: f64,
    /// That room over all of its time so far, in container-hours.
    pub(super) idle_hours: f64,
}

/// The time that is put down to one kind of cause.
struct Kind {
    total: Duration,
    /// The cause that held longest, with its numbers, and for how long.
    example: (Cause, Duration),
}

impl Waiting {
    pub(super) fn begin(&mut self, wait: Wait, now: Duration) {
        self.end(now);
        (self.present, self.held_idle) = (Some((wait.cause, now)), wait.held_idle);
    }

    pub(super) fn end(&mut self, now: Duration) {
        let Some((cause, since)) = self.present.take().filter(|it| it.1 < now) else { return };
        let spell = now - since;
        self.idle_hours += self.held_idle * hours(spell);
        match self.kinds.iter_mut().find(|kind| kind.example.0.name() == cause.name()) {
            None => self.kinds.push(Kind { total: spell, example: (cause, spell) }),
            Some(kind) => {
                kind.total += spell;
                if spell > kind.example.1 {
                    kind.example = (cause, spell);
                }
            }
        }
    }

    pub(super) fn times(&self) -> impl Iterator<Item = (&Cause, Duration)> {
        self.kinds.iter().map(|kind| (&kind.example.0, kind.total))
    }

    pub(super) fn longest(&self) -> Option<&Cause> {
        self.times().max_by_key(|&(_, time)| time).map(|(cause, _)| cause)
    }
}

pub(super) fn explain(cause: &Cause) -> String {
    format!("{cause}; to change that, {}", cause.remedy())
}
