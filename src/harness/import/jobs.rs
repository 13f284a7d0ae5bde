//! Chooses the applications that can be replayed, and makes a job of each.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use crate::LabelSelector;

use super::answer::{App, Size};
use super::conf::{Conf, Destination};
use super::crowding::{self, Run, Starved};
use super::estimate::{Amounts, Limits, Shape};
use super::history::History;
use super::nodes::Nodes;
use crate::harness::trace::{DATES_IN_SECONDS, Skipped};

pub(super) const HIDDEN: &str = "Access lists hide the times and the use of other users' \
    applications; ask as an administrator with --user, or with ?user.name= in a saved answer's URL";

/// The limits of a trace.
const LATEST_MS: i64 = 36_525 * 86_400_000;
const MOST_TASKS: u64 = 10_000_000;
const USUAL_MASTER: Size = Size { memory: 1024, vcores: 1, gpus: 0 };

pub(super) struct Jobs<'a> {
    /// In the order of submission. There is at least one.
    pub(super) all: Vec<Job<'a>>,
    pub(super) skipped: Vec<Skipped>,
}

pub(super) struct Job<'a> {
    pub(super) app: &'a App,
    pub(super) queue: String,
    /// In resource-seconds, as the cluster has counted them.
    pub(super) used: Amounts,
    pub(super) run_seconds: f64,
    pub(super) shape: Shape,
}

struct Maker<'a, 'n> {
    history: &'a History,
    conf: &'n Conf,
    nodes: &'n Nodes<'n>,
    since: Option<SystemTime>,
    /// For each type of application, the median of the masters that were seen running.
    usual_masters: HashMap<&'a str, Size>,
}

impl<'a> Jobs<'a> {
    pub(super) fn new(
        history: &'a History,
        conf: &Conf,
        nodes: &Nodes<'_>,
        since: Option<SystemTime>,
    ) -> Result<Self, String> {
        if !history.lists_apps {
            return Err("no answer lists applications; add that of /ws/v1/cluster/apps".into());
        }
        let maker = Maker { history, conf, nodes, since, usual_masters: usual_masters(history) };
        let (mut all, mut skipped) = (Vec::new(), BTreeMap::new());
        let runs = Vec::from_iter(history.apps().filter_map(Run::of));
        let mut starved = crowding::starved(&runs, conf, nodes).into_iter();
        for app in history.apps() {
            match maker.job(app, Run::of(app).and_then(|_| starved.next()).unwrap_or_default()) {
                Ok(job) => all.push(job),
                Err(reason) => {
                    let first = || Skipped { reason, count: 0, first: app.id.clone() };
                    skipped.entry(reason).or_insert_with(first).count += 1;
                }
            }
        }
        if all.is_empty() {
            let reasons = skipped.values().map(|it| format!(", {} as {}", it.count, it.reason));
            let (count, reasons) = (history.apps().count(), String::from_iter(reasons));
            let none = format!("none of the {count} applications can be replayed{reasons}");
            return Err(match history.apps().any(App::is_hidden) {
                true => format!("{none}. {HIDDEN}"),
                false => format!("{none}; import a time in which some have run"),
            });
        }
        all.sort_by_key(|job| job.app.started_time);
        Ok(Self { all, skipped: skipped.into_values().collect() })
    }

    /// The first submission, from which the trace counts, in milliseconds from 1970.
    pub(super) fn origin_ms(&self) -> i64 {
        self.all[0].app.started_time
    }
}

impl<'a> Maker<'a, '_> {
    fn job(&self, app: &'a App, starved: Starved) -> Result<Job<'a>, &'static str> {
        let seconds = self.run_time(app)?;
        let destination =
            self.conf.destination(&app.queue).ok_or("its queue is not in the settings")?;
        if !destination.is_open {
            return Err("its queue is stopped");
        }
        let used = Amounts::used_by(app);
        let seen = self.history.masters.get(&app.id);
        let master =
            seen.or(self.usual_masters.get(&*app.application_type)).unwrap_or(&USUAL_MASTER);
        let master = (!app.unmanaged_application).then(|| Amounts::from(*master));
        let shape =
            Shape::estimate(used, seconds, starved, master, &self.limits(app, &destination)?);
        match shape.tasks < MOST_TASKS {
            true => Ok(Job { app, queue: destination.path, used, run_seconds: seconds, shape }),
            false => Err("it used more than any cluster has"),
        }
    }

    /// In seconds.
    fn run_time(&self, app: &App) -> Result<f64, &'static str> {
        let (start, end) = (app.launch_time.max(app.started_time), app.end_time());
        match () {
            () if !(1..=LATEST_MS).contains(&app.started_time) => Err("its times are missing"),
            () if DATES_IN_SECONDS.contains(&app.started_time) => {
                Err("its times are not in milliseconds")
            }
            () if self.since.is_some_and(|since| date(app.started_time) < since) => {
                Err("it was submitted before --since")
            }
            () if end.is_none() => Err("it is still running or waiting"),
            () if app.memory_seconds <= 0 && !app.was_launched() => Err("it never started"),
            () if app.memory_seconds <= 0 => Err("no use of resources is recorded for it"),
            () => match end.filter(|end| (start.saturating_add(1)..=LATEST_MS).contains(end)) {
                Some(end) => Ok((end - start) as f64 / 1e3),
                None => Err("its times are out of order"),
            },
        }
    }

    fn limits(&self, app: &App, destination: &Destination<'_>) -> Result<Limits, &'static str> {
        const NO_NODE: &str = "no node has its label";
        let label = app.label().map(str::parse::<LabelSelector>).transpose().or(Err(NO_NODE))?;
        let partitions = self.nodes.largest.iter();
        let allowed =
            partitions.filter(|it| label.as_ref().is_none_or(|label| label.matches(it.0)));
        // Without a label it may run in its queue's, so its tasks must fit any partition.
        let node = allowed.map(|(_, size)| Amounts::from(*size)).reduce(|one, other| Amounts {
            memory: one.memory.min(other.memory),
            vcores: one.vcores.min(other.vcores),
            ..one
        });
        if label.is_some() && node.is_none() {
            return Err(NO_NODE);
        }
        let node = node.unwrap_or_else(|| self.conf.node_size());
        let (minimum, maximum) = (&self.conf.minimum, destination.largest_container);
        let bound = |name, of_node: f64| maximum.get(name).min(of_node);
        let (fewest_vcores, most_vcores) = match self.conf.counts_vcores() {
            true => (minimum.vcores().max(1.0), bound("vcores", node.vcores)),
            false => (1.0, 1.0),
        };
        let most_memory = bound("memory", node.memory);
        Ok(Limits {
            smallest: Amounts {
                memory: minimum.get("memory").max(1.0),
                vcores: fewest_vcores,
                gpus: 0.0,
            },
            largest: Amounts { memory: most_memory, vcores: most_vcores, gpus: 1.0 },
        })
    }
}

/// From milliseconds that are not negative.
pub(super) fn date(millis: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs())
}

fn usual_masters(history: &History) -> HashMap<&str, Size> {
    let mut by_type: HashMap<_, Vec<_>> = HashMap::new();
    for app in history.apps() {
        if let Some(&size) = history.masters.get(&app.id) {
            by_type.entry(&*app.application_type).or_default().push(size);
        }
    }
    let median = |mut sizes: Vec<Size>| {
        sizes.sort_unstable();
        sizes[sizes.len() / 2]
    };
    by_type.into_iter().map(|(kind, sizes)| (kind, median(sizes))).collect()
}
