//! The executors that an application had, and those that its replay asks for.

use std::time::Duration;

use super::event::ExecutorAdded;
use super::settings::Settings;
use crate::harness::trace::job::{Executors, MOST_NODES};

/// The longest that an executor takes to start. What it took beyond this was a wait for room.
const LONGEST_STARTUP: Duration = Duration::from_secs(30);
/// Spark's default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Spark's default on YARN.
const INSTANCES: u32 = 2;

#[derive(Default)]
pub(super) struct Roster {
    /// When the first came, and its cores.
    first: Option<(Duration, u32)>,
    /// The shortest time from a request to its executor.
    quickest: Option<Duration>,
    present: u32,
    peak: u32,
    has_lost_any: bool,
    /// Whether some had another resource profile than the default.
    pub(super) is_mixed: bool,
}

impl Roster {
    pub(super) fn add(&mut self, ExecutorAdded { time, info }: &ExecutorAdded) {
        self.first = self.first.or(time.0.map(|time| (time, info.cores)));
        let took = time.0.zip(info.requested.0).and_then(|(time, asked)| time.checked_sub(asked));
        self.quickest = self.quickest.into_iter().chain(took).min();
        self.present = self.present.saturating_add(1);
        self.peak = self.peak.max(self.present);
        self.is_mixed |= info.profile != 0;
    }

    pub(super) fn remove(&mut self) {
        (self.present, self.has_lost_any) = (self.present.saturating_sub(1), true);
    }

    /// The application could ask for executors from `ready` until `end`.
    pub(super) fn executors(&self, settings: &Settings, [ready, end]: [Duration; 2]) -> Executors {
        let cores = self.first.map(|(_, cores)| cores).or(settings.executor_cores.map(|it| it.0));
        let cores = cores.unwrap_or(1).max(1);
        let [least, most] = match (settings.is_dynamic.0, settings.instances) {
            (true, _) => [
                settings.least_executors.map_or(0, |it| it.0),
                settings.most_executors.map_or(u32::MAX, |it| it.0),
            ],
            (false, Some(instances)) if instances.0 > 0 => [instances.0; 2],
            (false, _) if self.peak > 0 => [self.peak; 2],
            (false, _) => [INSTANCES; 2],
        };
        let most = most.clamp(1, MOST_NODES);
        let initial =
            [settings.initial_executors, settings.instances].into_iter().flatten().map(|it| it.0);
        let startup = self.quickest.or(self.first.map(|(time, _)| time.saturating_sub(ready)));
        let mut idle_timeout = settings.idle_timeout.map_or(IDLE_TIMEOUT, |it| it.0);
        // Without a shuffle service, an idle executor stays for the sake of its output.
        if !settings.has_shuffle_service.0 && !self.has_lost_any {
            idle_timeout = idle_timeout.max(end.saturating_sub(ready));
        }
        Executors {
            size: settings.executor_size(cores),
            slots: settings.slots(cores),
            least: least.min(most),
            most,
            initial: initial.max().unwrap_or(0),
            startup: startup.unwrap_or_default().min(LONGEST_STARTUP),
            idle_timeout,
        }
    }
}
