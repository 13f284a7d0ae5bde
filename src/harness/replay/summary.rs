//! What a replay has found.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use serde::Serialize;

use super::setup::rooted;
use super::timeline::{Levels, Timeline};
use super::{Distribution, Pace, Pacing};
use crate::harness::trace::{Job, Skipped};

/// The results of one replay.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The names of the trace's files.
    pub trace: String,
    /// The seed.
    pub seed: u64,
    /// The pacing that was used.
    pub pacing: Pacing,
    /// The factor on the number of jobs.
    pub load: f64,
    /// How many nodes there were.
    pub nodes: usize,
    /// How often one failed.
    pub node_failures: u64,
    /// Where the settings, nodes and queues came from.
    pub assumptions: Vec<String>,
    /// When the run ended.
    pub simulated_seconds: f64,
    /// The figures of all queues together.
    #[serde(flatten)]
    pub total: Figures,
    /// The queues that jobs went to, by path.
    pub queues: Vec<QueueSummary>,
    /// The jobs that waited longest, worst first.
    pub slowest_jobs: Vec<JobRecord>,
    /// Why jobs did not finish.
    pub unfinished: Vec<Reason>,
    /// The records of the trace that were left out.
    pub skipped: Vec<Skipped>,
    /// The invariants that the engine's audit found broken. It should be empty.
    pub audit_violations: Vec<String>,
    /// How the server kept up, if this was a load on a real one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    #[serde(skip)]
    pub(crate) capacity: Levels,
    /// The average percentage of each node that was granted.
    #[serde(skip)]
    pub(crate) node_percents: Vec<f64>,
    #[serde(skip)]
    pub(crate) knows_gpu_use: bool,
}

/// The results of one queue.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct QueueSummary {
    /// Its full path, or the name in the trace if there is no such queue.
    pub queue: String,
    /// Its guarantee, as a percentage of the cluster's resource of which it has most.
    pub guarantee_percent: f64,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// What happened to some jobs.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// How they ended.
    pub jobs: JobCounts,
    /// How their tasks did. Masters are not counted.
    pub tasks: TaskCounts,
    /// From submission to the first container, of the jobs that got one.
    pub wait_seconds: Distribution,
    /// From submission to the end, of the jobs that finished.
    pub turnaround_seconds: Distribution,
    /// The waits that the trace records from a real cluster, of the jobs that got a container here.
    #[serde(skip_serializing_if = "Distribution::is_empty")]
    pub observed_wait_seconds: Distribution,
    /// The same for turnarounds, of the jobs that finished here.
    #[serde(skip_serializing_if = "Distribution::is_empty")]
    pub observed_turnaround_seconds: Distribution,
    /// For how long jobs lacked a container that they wanted, by [cause](crate::Cause::name).
    pub waiting_seconds_by_cause: BTreeMap<&'static str, f64>,
    /// What they held on average, as a percentage of the cluster's resource of which they held most.
    pub used_percent: f64,
    #[serde(skip)]
    pub(crate) timeline: Timeline,
}

/// Jobs by [state](JobState).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the states explain them")]
pub struct JobCounts {
    /// The sum of the others.
    pub submitted: u64,
    pub finished: u64,
    pub rejected: u64,
    pub failed: u64,
    pub stuck: u64,
    pub stopped: u64,
}

/// Runs of tasks, by how they ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskCounts {
    /// It ran to its end.
    pub completed: u64,
    /// It was preempted, and had to start again.
    pub preempted: u64,
    /// It went down with its node, its master or its gang, and had to start again.
    pub lost: u64,
}

/// How a job ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// All of its tasks completed.
    Finished,
    /// The engine refused it or one of its asks, or no node has the GPUs that it names.
    Rejected,
    /// It outlived its lifetime or its attempts, or lost its tasks again and again.
    Failed,
    /// It still waited when nothing more could happen.
    Stuck,
    /// A load on a real server ended before it did.
    Stopped,
}

/// One job that has ended. Times are seconds from the start of the run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JobRecord {
    /// Its id in the trace.
    pub id: String,
    /// As in [`QueueSummary::queue`].
    pub queue: String,
    /// Who submitted it.
    pub user: String,
    /// How it ended.
    pub state: JobState,
    /// When it was submitted.
    pub submit_s: f64,
    /// When its first container was granted.
    pub start_s: Option<f64>,
    /// When it finished or failed.
    pub finish_s: Option<f64>,
    /// For how long it lacked a container that it wanted.
    pub waiting_s: f64,
    /// Why it did not finish, or else what it waited for longest.
    pub explanation: String,
}

/// Jobs of one queue that did not finish.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// How many ended like this.
    pub count: u64,
    /// The first of them.
    pub first: JobRecord,
}

impl Summary {
    /// Whether the audit was clean, nothing was stuck or left behind, and not every job was turned
    /// away.
    pub fn is_sound(&self) -> bool {
        let JobCounts { submitted, rejected, stuck, .. } = self.total.jobs;
        let is_swept = self.pace.as_ref().is_none_or(|pace| pace.left_behind.is_empty());
        self.audit_violations.is_empty() && is_swept && stuck == 0 && rejected < submitted.max(1)
    }

    /// The figures of a queue and all below it; `root` has those of all jobs. A leaf is also found
    /// by its last name, so that it can be followed to another parent. `None` if it had no job.
    pub fn figures_of(&self, queue: &str) -> Option<Figures> {
        if queue == "root" {
            return Some(self.total.clone());
        }
        let below = format!("{}.", rooted(queue));
        let is_below = |it: &&QueueSummary| format!("{}.", rooted(&it.queue)).starts_with(&below);
        let mut found: Vec<_> = self.queues.iter().filter(is_below).collect();
        if found.is_empty() {
            let last = queue.rsplit('.').next();
            found.extend(self.queues.iter().filter(|it| it.queue.rsplit('.').next() == last));
            found.truncate(usize::from(found.len() == 1));
        }
        (!found.is_empty()).then(|| Figures::sum(found.iter().map(|it| &it.figures), self.capacity))
    }
}

impl Figures {
    /// Each cause with its seconds, the greatest first.
    pub fn causes(&self) -> Vec<(&'static str, f64)> {
        let mut causes: Vec<_> = self.waiting_seconds_by_cause.clone().into_iter().collect();
        causes.sort_by(|one, other| other.1.total_cmp(&one.1));
        causes
    }

    /// The simulated and observed times side by side, where the trace has the latter.
    pub fn against_observed(&self) -> impl Iterator<Item = (&'static str, [&Distribution; 2])> {
        let waits = ("wait", [&self.wait_seconds, &self.observed_wait_seconds]);
        let turnarounds =
            ("turnaround", [&self.turnaround_seconds, &self.observed_turnaround_seconds]);
        [waits, turnarounds].into_iter().filter(|(_, [_, observed])| !observed.is_empty())
    }

    /// Adds the times of a job that has ended.
    pub(crate) fn count_times(
        &mut self,
        job: &Job,
        started: Option<Duration>,
        finished: Option<Duration>,
    ) {
        if let Some(started) = started {
            self.wait_seconds.add(started.saturating_sub(job.submit));
            job.observed.wait.into_iter().for_each(|it| self.observed_wait_seconds.add(it));
        }
        if let Some(finished) = finished {
            self.turnaround_seconds.add(finished.saturating_sub(job.submit));
            job.observed
                .turnaround
                .into_iter()
                .for_each(|it| self.observed_turnaround_seconds.add(it));
        }
    }

    /// The figures of several queues of one run together.
    pub(crate) fn sum<'a>(parts: impl Iterator<Item = &'a Self>, capacity: Levels) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.jobs.submitted += part.jobs.submitted;
            all.jobs.finished += part.jobs.finished;
            all.jobs.rejected += part.jobs.rejected;
            all.jobs.failed += part.jobs.failed;
            all.jobs.stuck += part.jobs.stuck;
            all.jobs.stopped += part.jobs.stopped;
            all.tasks += part.tasks;
            all.wait_seconds.merge(&part.wait_seconds);
            all.turnaround_seconds.merge(&part.turnaround_seconds);
            all.observed_wait_seconds.merge(&part.observed_wait_seconds);
            all.observed_turnaround_seconds.merge(&part.observed_turnaround_seconds);
            for (cause, seconds) in &part.waiting_seconds_by_cause {
                *all.waiting_seconds_by_cause.entry(cause).or_default() += seconds;
            }
            all.timeline.merge(&part.timeline);
        }
        all.close(capacity);
        all
    }

    pub(super) fn close(&mut self, capacity: Levels) {
        self.used_percent = self.timeline.mean().percent_of(capacity);
        self.waiting_seconds_by_cause.values_mut().for_each(|it| *it = (*it * 1e3).round() / 1e3);
    }
}

impl AddAssign for TaskCounts {
    fn add_assign(&mut self, other: Self) {
        self.completed += other.completed;
        self.preempted += other.preempted;
        self.lost += other.lost;
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let JobRecord { id, queue, state, explanation, .. } = &self.first;
        match self.count {
            1 => write!(f, "job {id} in {queue} is {state}: {explanation}"),
            count => {
                write!(f, "{count} jobs in {queue} are {state}, the first {id}: {explanation}")
            }
        }
    }
}
