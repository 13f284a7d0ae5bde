//! The attempts that a history records, and the tasks that a replay runs for them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A job with more attempts and stages would take over a gigabyte to replay.
pub(super) const MOST_ENTRIES: usize = 1_000_000;
pub(super) const TOO_MANY: &str = "the job has over 1,000,000 attempts and stages";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AttemptId {
    pub(super) stage: u64,
    pub(super) task: i64,
    /// A later attempt of a task has a higher number.
    pub(super) number: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Succeeded,
    Failed,
    /// Ended from outside, as by preemption or the loss of its node.
    Stopped,
}

#[derive(Default)]
pub(super) struct Attempts(BTreeMap<AttemptId, Attempt>);

struct Attempt {
    start: Duration,
    end: Option<(Duration, Ending)>,
}

/// Attempts of one task that followed each other. A replay runs them as one task.
pub(super) struct Run {
    pub(super) start: Duration,
    pub(super) end: Duration,
    /// The time that counts as the task's own work.
    pub(super) duration: Duration,
}

impl Attempts {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn start(&mut self, id: AttemptId, start: Duration) {
        self.0.entry(id).or_insert(Attempt { start, end: None });
    }

    /// The first end holds: an attempt that succeeded is reported again if its output is lost.
    pub(super) fn end(&mut self, id: AttemptId, end: Duration, ending: Ending) {
        if let Some(attempt) = self.0.get_mut(&id) {
            attempt.end.get_or_insert((end.max(attempt.start), ending));
        }
    }

    /// When every task of a stage had first succeeded. `None` if one never did.
    pub(super) fn completion(&self, stage: u64) -> Option<Duration> {
        let attempts = Vec::from_iter(self.of(stage));
        let mut tasks = attempts.chunk_by(|one, other| one.0.task == other.0.task);
        tasks.try_fold(Duration::ZERO, |latest, task| {
            let ends = task.iter().filter_map(|(_, attempt)| attempt.end);
            let successes = ends.filter(|&(_, ending)| ending == Ending::Succeeded);
            Some(successes.map(|(end, _)| end).min()?.max(latest))
        })
    }

    /// What a stage ran within a span of time, in the order of starting.
    ///
    /// A speculative attempt overlaps another, and so is a run of its own. An attempt that was
    /// stopped and then repeated does not count, as the replay decides anew what is preempted.
    pub(super) fn runs(&self, stage: u64, span: RangeInclusive<Duration>) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        let (mut last_task, mut stopped) = (None, Duration::ZERO);
        for (id, attempt) in self.of(stage) {
            let (end, ending) = attempt.end.unwrap_or((*span.end(), Ending::Stopped));
            let (start, end) = (attempt.start.max(*span.start()), end.min(*span.end()));
            let Some(duration) = end.checked_sub(start) else { continue };
            match runs.last_mut().filter(|run| last_task == Some(id.task) && run.end <= start) {
                Some(run) => (run.end, run.duration) = (end, run.duration - stopped + duration),
                None => runs.push(Run { start, end, duration }),
            }
            last_task = Some(id.task);
            stopped = if ending == Ending::Stopped { duration } else { Duration::ZERO };
        }
        runs.sort_by_key(|run| run.start);
        runs
    }

    fn of(&self, stage: u64) -> impl Iterator<Item = (&AttemptId, &Attempt)> {
        let first = AttemptId { stage, task: i64::MIN, number: 0 };
        self.0.range(first..).take_while(move |(id, _)| id.stage == stage)
    }
}
