//! Gathers the events of a Spark application, and makes a job to replay of them.

use std::sync::Arc;
use std::time::Duration;

use super::event::{ApplicationStart, Event};
use super::executors::Roster;
use super::settings::Settings;
use super::stages::Stages;
use crate::harness::trace::history::attempts::MOST_ENTRIES;
use crate::harness::trace::history::notes;
use crate::harness::trace::history::stamp::EARLIEST;
use crate::harness::trace::job::{Job, Observed, Record};

/// The longest that it takes to upload an application and start its master, on a cluster that has
/// room. A longer gap in a log was a wait, which the replay works out for itself.
const LAUNCH: Duration = Duration::from_secs(10);

const UNENDED: &str = "Spark: applications whose logs have no end run until their last event";
const MIXED: &str = "Spark: executors of every resource profile have the size of the default one";

#[derive(Default)]
pub(super) struct Application {
    start: Option<ApplicationStart>,
    settings: Settings,
    /// When the driver could use the cluster, which on YARN is after the master has registered.
    ready: Option<Duration>,
    ended: Option<Duration>,
    /// The latest time in any event.
    latest: Duration,
    roster: Roster,
    stages: Stages,
}

/// Where the driver ran.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// In the master's container.
    Cluster,
    /// Outside the cluster, with a small master inside.
    YarnClient,
    /// Outside a cluster that is not YARN's, and so without a master.
    OtherClient,
}

impl Application {
    pub(super) fn is_too_large(&self) -> bool {
        self.stages.len() > MOST_ENTRIES
    }

    pub(super) fn add(&mut self, event: Event) {
        let time = match event {
            Event::Environment(environment) => {
                self.settings = environment.settings;
                None
            }
            Event::ApplicationStart(start) => self.start.insert(start).time.0,
            Event::ApplicationEnd(end) => {
                self.ended = end.time.0;
                end.time.0
            }
            Event::BlockManagerAdded(added) => {
                self.ready = self.ready.or(added.time.0.filter(|_| added.is_the_drivers()));
                added.time.0
            }
            Event::ExecutorAdded(added) => {
                self.roster.add(&added);
                added.time.0
            }
            Event::ExecutorRemoved(removed) => {
                self.roster.remove();
                removed.time.0
            }
            Event::Stage(stage) => {
                self.stages.add_stage(&stage.info);
                stage.info.submitted.0.max(stage.info.completed.0)
            }
            Event::Task(task) => {
                self.stages.add_task(&task);
                task.info.launched.0.max(task.info.finished.0)
            }
        };
        self.latest = self.latest.max(time.unwrap_or_default());
    }

    pub(super) fn into_records(mut self) -> Vec<Record> {
        let Some((started, start)) = self.start.take().and_then(|it| Some((it.time.0?, it))) else {
            return vec![Record::Skipped(
                "the event log does not say when its application started",
            )];
        };
        let id = start.id.as_deref().unwrap_or(&start.name);
        if self.settings.manager.starts_with("local")
            && !self.settings.manager.starts_with("local-cluster")
        {
            return vec![Record::Skipped("the application ran in local mode, without a cluster")];
        }
        let is_on_yarn =
            self.settings.manager.starts_with("yarn") || id.starts_with("application_");
        let mode = self.mode(&start, is_on_yarn);
        let retry = start.attempt.as_deref().filter(|&attempt| attempt != "1");
        let (submit, wait) = self.arrival(mode, started, retry.is_some());

        let end = self.ended.unwrap_or(self.latest);
        let executors = self.roster.executors(&self.settings, [self.ready.unwrap_or(started), end]);
        let (tasks, last_end) = self.stages.into_tasks([submit + wait.unwrap_or_default(), end]);

        let settings = self.settings;
        let job = Job {
            id: retry.map_or_else(|| id.into(), |attempt| format!("{id}_{attempt}")),
            submit,
            priority: settings.priority.map(|it| it.0),
            label: settings
                .label
                .as_deref()
                .filter(|it| !it.is_empty())
                .and_then(|it| it.parse().ok()),
            master: match mode {
                Mode::Cluster => Some(settings.driver_size()),
                Mode::YarnClient => Some(settings.launcher_size()),
                Mode::OtherClient => None,
            },
            queue: settings.queue.or_else(|| is_on_yarn.then(|| "default".into())),
            user: start.user,
            tasks: tasks.into(),
            executors: Some(Arc::new(executors)),
            tail: end.saturating_sub(last_end),
            observed: Observed { wait, turnaround: self.ended.map(|it| it.saturating_sub(submit)) },
            ..Job::default()
        };
        let notes = notes([(self.ended.is_none(), UNENDED), (self.roster.is_mixed, MIXED)]);
        notes.chain([Record::Job(job, 1)]).collect()
    }

    fn mode(&self, start: &ApplicationStart, is_on_yarn: bool) -> Mode {
        let is_cluster = match self.settings.deploy_mode.as_deref() {
            Some(mode) => mode == "cluster",
            None => self.settings.manager == "yarn-cluster" || start.attempt.is_some(),
        };
        match (is_cluster, is_on_yarn) {
            (true, _) => Mode::Cluster,
            (false, true) => Mode::YarnClient,
            (false, false) => Mode::OtherClient,
        }
    }

    /// When the application was submitted, and how long it waited for its master if the log tells.
    fn arrival(
        &self,
        mode: Mode,
        started: Duration,
        is_retry: bool,
    ) -> (Duration, Option<Duration>) {
        let submitted = self.settings.submit_time.map(|it| Duration::from_millis(it.0));
        let submitted = submitted.filter(|&time| !is_retry && (EARLIEST..=started).contains(&time));
        let (submit, running) = match (mode, submitted) {
            (Mode::Cluster, Some(submit)) => (submit, Some(started)),
            (Mode::YarnClient, _) => (started, self.ready),
            (Mode::Cluster | Mode::OtherClient, _) => (started, None),
        };
        (submit, running.map(|time| time.saturating_sub(submit + LAUNCH)))
    }
}
