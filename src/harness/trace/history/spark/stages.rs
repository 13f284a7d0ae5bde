//! Spark's stages, which may overlap, as those of a replay, which follow each other.

use std::collections::BTreeMap;
use std::time::Duration;

use super::event::{StageInfo, TaskEvent};
use crate::harness::trace::history::attempts::{AttemptId, Attempts, Run};
use crate::harness::trace::job::Tasks;

#[derive(Default)]
pub(super) struct Stages {
    /// Each attempt of a stage has an entry of its own.
    times: BTreeMap<u64, Times>,
    attempts: Attempts,
}

#[derive(Default)]
struct Times {
    submitted: Option<Duration>,
    completed: Option<Duration>,
}

impl Stages {
    /// How many stages and attempts it holds.
    pub(super) fn len(&self) -> usize {
        self.times.len() + self.attempts.len()
    }

    pub(super) fn add_stage(&mut self, info: &StageInfo) {
        let times = self.times.entry(key(info.id, info.attempt)).or_default();
        times.submitted = times.submitted.or(info.submitted.0);
        times.completed = times.completed.or(info.completed.0);
    }

    pub(super) fn add_task(
        &mut self,
        TaskEvent { stage, stage_attempt, reason, info }: &TaskEvent,
    ) {
        let Some(launched) = info.launched.0.filter(|_| *stage_attempt >= 0) else { return };
        let id =
            AttemptId { stage: key(*stage, *stage_attempt), task: info.index, number: info.id };
        self.times.entry(id.stage).or_default();
        self.attempts.start(id, launched);
        if let Some((reason, finished)) = reason.as_ref().zip(info.finished.0) {
            self.attempts.end(id, finished, reason.ending());
        }
    }

    /// The tasks of a job that ran from `start` to `end`, and when the last of them ended.
    ///
    /// Stages that overlapped become one, in which each keeps its distance from the first.
    pub(super) fn into_tasks(self, [start, end]: [Duration; 2]) -> (Vec<Tasks>, Duration) {
        let stages = self.into_runs(end);
        let mut tasks = Vec::with_capacity(stages.iter().map(|(_, runs)| runs.len()).sum());
        let (mut like, mut began, mut busy_until) = (Tasks::default(), start, start);
        for (submitted, runs) in stages {
            if submitted >= busy_until {
                (like.stage, began) = (like.stage + 1, busy_until);
            }
            like.lead = submitted.saturating_sub(began);
            busy_until = runs.iter().map(|run| run.end).fold(busy_until, Duration::max);
            let task = |run: &Run| Tasks { count: 1, duration: run.duration, ..like.clone() };
            tasks.extend(runs.iter().map(task));
        }
        (tasks, busy_until)
    }

    /// The submission and the runs of each stage that has any, in the order of submission.
    fn into_runs(self, end: Duration) -> Vec<(Duration, Vec<Run>)> {
        let ran = self.times.iter().filter_map(|(&stage, times)| {
            // Nothing waited for a task that outlived its stage.
            let mut runs =
                self.attempts.runs(stage, Duration::ZERO..=times.completed.unwrap_or(end));
            runs.shrink_to_fit();
            let first_start = runs.first()?.start;
            Some((times.submitted.unwrap_or(first_start), runs))
        });
        let mut stages = Vec::from_iter(ran);
        stages.sort_by_key(|&(submitted, _)| submitted);
        stages
    }
}

fn key(stage: u32, attempt: i32) -> u64 {
    u64::from(stage) << 32 | u64::from(attempt.cast_unsigned())
}
