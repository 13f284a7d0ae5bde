//! Gathers the events of a MapReduce job, and makes a job to replay of them.

use std::time::Duration;

use super::conf::Conf;
use super::counters::Counters;
use super::event::{Event, Kind, MAPS, REDUCES};
use crate::Resources;
use crate::harness::trace::history::attempts::{Attempts, Ending, MOST_ENTRIES, Run};
use crate::harness::trace::history::notes;
use crate::harness::trace::job::{Job, Observed, Record, Tasks};

/// The longest that a container takes from its ask to its start, on a cluster that has room. A
/// longer gap in a history was a wait, which the replay works out for itself.
const LAUNCH: Duration = Duration::from_secs(3);

const NO_CONF: &str = "MapReduce: without a job's _conf.xml, its master has the default size, \
    as have tasks without counters";
const EARLY_REDUCES: &str =
    "MapReduce: reduces that started before the maps were done count only from then on";
const UNSUCCESSFUL: &str = "MapReduce: jobs that failed or were killed run as far as they got";
const UNENDED: &str = "MapReduce: jobs whose histories have no end run until their last event";

#[derive(Default)]
pub(super) struct History {
    id: Option<String>,
    user: Option<String>,
    queue: Option<String>,
    priority: Option<String>,
    /// Whether its tasks ran inside its master.
    is_uber: bool,
    has_failed: bool,
    submitted: Option<Duration>,
    /// That of its first master.
    master_start: Option<Duration>,
    /// When its master was ready to ask for containers.
    inited: Option<Duration>,
    ended: Option<Duration>,
    /// The latest time in any event.
    latest: Duration,
    counters: Counters,
    attempts: Attempts,
}

impl History {
    pub(super) fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.attempts.len() > MOST_ENTRIES
    }

    pub(super) fn add(&mut self, Event { kind, fields }: Event) {
        let (start, finish) = (fields.start_time.0, fields.finish_time.0);
        self.latest =
            start.max(finish).max(fields.launch_time.0).unwrap_or_default().max(self.latest);
        let mut end_attempt = |ending| {
            if let Some((id, time)) = fields.attempt_id.zip(finish) {
                self.attempts.end(id, time, ending);
            }
        };
        match kind {
            Kind::AmStarted => self.master_start = self.master_start.or(start),
            Kind::JobSubmitted => {
                (self.id, self.user) = (fields.jobid, fields.user_name);
                self.queue = self.queue.take().or(fields.job_queue_name);
                self.submitted = fields.submit_time.0;
            }
            Kind::JobQueueChanged => self.queue = fields.job_queue_name,
            Kind::JobPriorityChanged => self.priority = fields.priority,
            Kind::JobInited => {
                (self.inited, self.is_uber) = (fields.launch_time.0, fields.uberized)
            }
            Kind::JobFinished => (self.ended, self.counters) = (finish, fields.total_counters),
            Kind::JobFailed => (self.ended, self.has_failed) = (finish, true),
            Kind::AttemptStarted => {
                if let Some((id, time)) = fields.attempt_id.zip(start) {
                    self.attempts.start(id, time);
                }
            }
            Kind::AttemptFinished => end_attempt(Ending::Succeeded),
            Kind::AttemptFailed => end_attempt(Ending::Failed),
            Kind::AttemptKilled => end_attempt(Ending::Stopped),
            Kind::Other => {}
        }
    }

    pub(super) fn into_records(self, conf: Option<&Conf>) -> Vec<Record> {
        let Some((id, submit)) = self.id.clone().zip(self.submitted) else {
            return vec![Record::Skipped("the history does not say when its job was submitted")];
        };
        let end = self.ended.unwrap_or(self.latest);
        let wait = self.master_start.or(self.inited).map(|it| it.saturating_sub(submit + LAUNCH));
        let granted = submit + wait.unwrap_or_default();

        // Until the maps are done a reduce mostly waits for them, so that time is not its own.
        let maps_done = self.attempts.completion(MAPS).unwrap_or(Duration::MAX);
        let [maps, reduces] = match self.is_uber {
            true => Default::default(),
            false => [(MAPS, Duration::ZERO), (REDUCES, maps_done)]
                .map(|(stage, from)| self.attempts.runs(stage, from..=end)),
        };
        let ready = self.inited.unwrap_or(granted);
        let leads = [
            maps.first().map(|first| first.start.min(ready + LAUNCH).saturating_sub(granted)),
            reduces.first().map(|first| (first.start - maps_done).min(LAUNCH)),
        ];
        let last_end = maps.iter().chain(&reduces).map(|run| run.end).max();
        let [map_size, reduce_size] = self.task_sizes(conf);
        let tasks =
            stage(0, &maps, leads[0], map_size).chain(stage(1, &reduces, leads[1], reduce_size));

        let setting = |key| conf.and_then(|conf| conf.get(key));
        let job = Job {
            id,
            queue: self.queue,
            user: self.user,
            submit,
            priority: self
                .priority
                .as_deref()
                .or(setting("mapreduce.job.priority"))
                .and_then(priority),
            label: setting("mapreduce.job.node-label-expression").and_then(|it| it.parse().ok()),
            master: Some(conf.map(Conf::master_size).unwrap_or_default()),
            tasks: tasks.collect(),
            tasks_report: true,
            tail: end.saturating_sub(last_end.unwrap_or(granted)),
            observed: Observed { wait, turnaround: self.ended.map(|it| it.saturating_sub(submit)) },
            ..Job::default()
        };
        let notes = notes([
            (conf.is_none(), NO_CONF),
            (reduces.first().is_some_and(|first| first.start == maps_done), EARLY_REDUCES),
            (self.has_failed, UNSUCCESSFUL),
            (self.ended.is_none(), UNENDED),
        ]);
        notes.chain([Record::Job(job, 1)]).collect()
    }

    /// The counters say what was granted, and the settings only what was asked for.
    fn task_sizes(&self, conf: Option<&Conf>) -> [Resources; 2] {
        let [maps, reduces] = self.counters.sizes();
        [("map", maps), ("reduce", reduces)].map(|(kind, granted)| match conf {
            Some(conf) if granted.is_zero() => conf.task_size(kind),
            _ => granted,
        })
    }
}

fn stage(
    stage: u32,
    runs: &[Run],
    lead: Option<Duration>,
    size: Resources,
) -> impl Iterator<Item = Tasks> {
    let like = Tasks { count: 1, size, stage, lead: lead.unwrap_or_default(), ..Tasks::default() };
    runs.iter().map(move |run| Tasks { duration: run.duration, ..like.clone() })
}

/// The number that MapReduce gives YARN for a job's priority.
fn priority(name: &str) -> Option<i32> {
    let names = ["VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];
    let named = (1..).zip(names).find(|&(_, known)| known == name);
    named.map(|(number, _)| number).or_else(|| name.parse().ok())
}
