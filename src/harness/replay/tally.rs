//! Adds up the results as they come.

use std::collections::BTreeMap;
use std::time::Duration;

use super::timeline::Levels;
use super::{Figures, JobRecord, JobState, QueueSummary, Reason};
use crate::Snapshot;

const SLOWEST_JOBS: usize = 10;

#[derive(Default)]
pub(super) struct Tally {
    positions: BTreeMap<String, usize>,
    queues: Vec<QueueSummary>,
    pub(super) slowest: Vec<JobRecord>,
    pub(super) unfinished: BTreeMap<(JobState, usize), Reason>,
}

impl Tally {
    pub(super) fn position(&mut self, queue: String) -> usize {
        *self.positions.entry(queue).or_insert_with_key(|queue| {
            let (queue, figures) = (queue.clone(), Figures::default());
            self.queues.push(QueueSummary { queue, guarantee_percent: 0.0, figures });
            self.queues.len() - 1
        })
    }

    pub(super) fn name(&self, queue: usize) -> &str {
        &self.queues[queue].queue
    }

    pub(super) fn figures(&mut self, queue: usize) -> &mut Figures {
        &mut self.queues[queue].figures
    }

    pub(super) fn count(&mut self, queue: usize, job: JobRecord) {
        let jobs = &mut self.figures(queue).jobs;
        jobs.submitted += 1;
        match job.state {
            JobState::Finished => jobs.finished += 1,
            JobState::Rejected => jobs.rejected += 1,
            JobState::Failed => jobs.failed += 1,
            JobState::Stuck => jobs.stuck += 1,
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

    /// The queues by path. Each has the larger of its guarantees in the snapshots, as nodes may be
    /// down at the end, and a queue may have been created after the start.
    pub(super) fn close(
        &mut self,
        now: Duration,
        capacity: Levels,
        snapshots: [&Snapshot; 2],
    ) -> Vec<QueueSummary> {
        for report in snapshots.iter().flat_map(|snapshot| &snapshot.queues) {
            let Some(&position) = self.positions.get(&report.path) else { continue };
            let mut guarantee = Levels::default();
            report.shares.iter().for_each(|share| guarantee += Levels::of(&share.guarantee));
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
