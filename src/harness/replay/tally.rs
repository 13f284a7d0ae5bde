//! Adds up the results as they come.

use std::collections::BTreeMap;
use std::time::Duration;

use super::timeline::Levels;
use super::{Figures, JobRecord, JobState, QueueSummary, Reason};

const SLOWEST_JOBS: usize = 10;

#[derive(Default)]
pub(crate) struct Tally {
    positions: BTreeMap<String, usize>,
    queues: Vec<QueueSummary>,
    pub(crate) slowest: Vec<JobRecord>,
    pub(crate) unfinished: BTreeMap<(JobState, usize), Reason>,
}

impl Tally {
    pub(crate) fn position(&mut self, queue: String) -> usize {
        *self.positions.entry(queue).or_insert_with_key(|queue| {
            let (queue, figures) = (queue.clone(), Figures::default());
            self.queues.push(QueueSummary { queue, guarantee_percent: 0.0, figures });
            self.queues.len() - 1
        })
    }

    pub(crate) fn name(&self, queue: usize) -> &str {
        &self.queues[queue].queue
    }

    pub(crate) fn figures(&mut self, queue: usize) -> &mut Figures {
        &mut self.queues[queue].figures
    }

    pub(crate) fn count(&mut self, queue: usize, job: JobRecord) {
        let jobs = &mut self.figures(queue).jobs;
        jobs.submitted += 1;
        match job.state {
            JobState::Finished => jobs.finished += 1,
            JobState::Rejected => jobs.rejected += 1,
            JobState::Failed => jobs.failed += 1,
            JobState::Stuck => jobs.stuck += 1,
            JobState::Stopped => jobs.stopped += 1,
        }
        if job.state != JobState::Finished {
            let first = || Reason { count: 0, first: job.clone() };
            self.unfinished.entry((job.state, queue)).or_insert_with(first).count += 1;
        }
        let rank = self.slowest.partition_point(|slow| slow.waiting_s >= job.waiting_s);
        if rank < SLOWEST_JOBS && job.waiting_s > 0.0 {
            self.slowest.insert(rank, job);
            self.slowest.truncate(SLOWEST_JOBS);
        }
    }

    /// What all queues hold now.
    #[cfg(feature = "server")]
    pub(crate) fn level(&self) -> Levels {
        let mut all = Levels::default();
        self.queues.iter().for_each(|queue| all += queue.figures.timeline.level);
        all
    }

    /// The queues by path. Each has the largest of the guarantees that are given for it.
    pub(crate) fn close<'a>(
        &mut self,
        now: Duration,
        capacity: Levels,
        guarantees: impl Iterator<Item = (&'a str, Levels)>,
    ) -> Vec<QueueSummary> {
        for (path, guarantee) in guarantees {
            let Some(&position) = self.positions.get(path) else { continue };
            let percent = &mut self.queues[position].guarantee_percent;
            *percent = percent.max(guarantee.percent_of(capacity));
        }
        let mut queues = std::mem::take(&mut self.queues);
        for QueueSummary { figures, .. } in &mut queues {
            figures.timeline.extend(now);
            figures.close(capacity);
        }
        queues.sort_by(|one, other| one.queue.cmp(&other.queue));
        queues
    }
}
