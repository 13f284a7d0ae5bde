//! For how long each application ran while it could have had no more.
//!
//! The load on the cluster, on a queue and on a user is the sum of their applications' averages. An
//! application was short of room while one of those that it counts toward was near its limit.

use std::collections::HashMap;
use std::hash::Hash;

use super::answer::App;
use super::conf::Conf;
use super::estimate::Amounts;
use super::nodes::Nodes;
use crate::{Label, LabelSelector, QueueShare, Resources};

/// Averages hide peaks, and containers do not fill nodes exactly, so this part of a limit is full.
const LIKELY_FULL: f64 = 0.8;
const POSSIBLY_FULL: f64 = 0.4;
/// A limit that the load passes by this factor was not in force.
const NOT_IN_FORCE: f64 = 2.0;
/// Averages also add up to more than there is, so a cluster of unknown size is taken to be as large
/// as the load that it passed for this part of the time in which applications met.
const FULL_PART_OF_TIME: f64 = 0.05;

/// In seconds of an application's run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Starved {
    pub(super) likely: f64,
    /// At least as long.
    pub(super) possibly: f64,
}

/// An application that held something. Times are seconds.
pub(super) struct Run<'a> {
    app: &'a App,
    start: f64,
    end: f64,
}

/// The load of some runs, in one resource: its level from each time until the next.
struct Load(Vec<Level>);

struct Level {
    time: f64,
    amount: f64,
    runs: i32,
}

impl<'a> Run<'a> {
    pub(super) fn of(app: &'a App) -> Option<Self> {
        let [start, end] =
            [app.launch_time.max(app.started_time), app.end_time()?].map(|it| it as f64 / 1e3);
        (app.memory_seconds > 0 && app.started_time > 0 && start < end).then_some(Self {
            app,
            start,
            end,
        })
    }
}

/// In the order of the runs.
pub(super) fn starved(runs: &[Run<'_>], conf: &Conf, nodes: &Nodes<'_>) -> Vec<Starved> {
    let mut gauges = Gauges { runs, starved: vec![Starved::default(); runs.len()] };
    let types: &[_] = if conf.counts_vcores() { &["memory", "vcores", "gpu"] } else { &["memory"] };
    for (label, pool) in gauges.groups(0..runs.len(), App::label) {
        let mut total = Resources::default();
        for name in types {
            let capacity = gauges.of_cluster(&pool, name, capacity(nodes, label, name));
            total = if capacity > 0.0 { total.with(name, capacity.ceil()) } else { total };
        }
        // The settings' shares are known for the nodes without a label.
        if label.is_none() && total.memory_mb() > 0 {
            let shares = conf.shares(total.with("vcores", total.vcores().max(1.0)));
            for (queue, members) in gauges.groups(pool, |app| &*app.queue) {
                let Some(share) = conf.destination(queue).and_then(|it| shares.get(&it.path))
                else {
                    continue;
                };
                gauges.of_queue(&members, share, &total);
            }
        }
    }
    gauges.starved
}

/// That of the running nodes on which an application with this label may run.
fn capacity(nodes: &Nodes<'_>, label: Option<&str>, name: &str) -> f64 {
    let selector = label.and_then(|label| label.parse::<LabelSelector>().ok());
    let allows = |it: &Label| selector.as_ref().map_or(it.is_default(), |own| own.matches(it));
    let sizes = nodes.running.iter().filter(|node| allows(&node.label));
    sizes.map(|node| Amounts::from(node.size).get(name)).sum()
}

struct Gauges<'a> {
    runs: &'a [Run<'a>],
    starved: Vec<Starved>,
}

impl<'a> Gauges<'a> {
    fn groups<K: Eq + Hash>(
        &self,
        members: impl IntoIterator<Item = usize>,
        key: impl Fn(&'a App) -> K,
    ) -> HashMap<K, Vec<usize>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        members
            .into_iter()
            .for_each(|it| groups.entry(key(self.runs[it].app)).or_default().push(it));
        groups
    }

    /// Returns the capacity. If that is not `known`, it is told from the load, or is 0.
    fn of_cluster(&mut self, pool: &[usize], name: &str, known: f64) -> f64 {
        let load = self.load(pool, name);
        if known > 0.0 {
            self.against(pool, name, &load, |level| level.amount / known);
            return known;
        }
        let capacity = load.usual_peak();
        self.against(pool, name, &load, |level| match level.runs {
            ..=1 => POSSIBLY_FULL,
            _ => (level.amount / capacity).max(POSSIBLY_FULL),
        });
        capacity
    }

    fn of_queue(&mut self, members: &[usize], share: &QueueShare, total: &Resources) {
        let users = self.groups(members.iter().copied(), |app| &*app.user);
        let each_user =
            users.values().filter_map(|it| Some((&**it, share.lone_user_limit.as_ref()?)));
        for (group, limit) in each_user.chain([(members, &share.maximum)]) {
            for (name, _) in
                total.iter().filter(|&(name, all)| (1.0..all).contains(&limit.get(name)))
            {
                let part = |level: &Level| {
                    Some(level.amount / limit.get(name)).filter(|&it| it < NOT_IN_FORCE)
                };
                self.against(group, name, &self.load(group, name), |it| {
                    part(it).unwrap_or(POSSIBLY_FULL)
                });
            }
        }
    }

    fn load(&self, members: &[usize], name: &str) -> Load {
        let mut levels = Vec::new();
        for &Run { app, start, end } in members.iter().map(|&it| &self.runs[it]) {
            let amount = Amounts::used_by(app).get(name) / (end - start);
            if amount > 0.0 {
                levels.push(Level { time: start, amount, runs: 1 });
                levels.push(Level { time: end, amount: -amount, runs: -1 });
            }
        }
        levels
            .sort_by(|one, other| one.time.total_cmp(&other.time).then(one.runs.cmp(&other.runs)));
        for next in 1..levels.len() {
            levels[next].amount += levels[next - 1].amount;
            levels[next].runs += levels[next - 1].runs;
        }
        Load(levels)
    }

    /// Notes for how long each member that uses this resource ran while its `fullness` was high.
    fn against(
        &mut self,
        members: &[usize],
        name: &str,
        load: &Load,
        fullness: impl Fn(&Level) -> f64,
    ) {
        let [likely, possibly] =
            [LIKELY_FULL, POSSIBLY_FULL].map(|it| load.clock(|level| fullness(level) >= it));
        for &member in members {
            let (run, starved) = (&self.runs[member], &mut self.starved[member]);
            if Amounts::used_by(run.app).get(name) > 0.0 {
                let [from, to] =
                    [run.start, run.end].map(|time| load.0.partition_point(|it| it.time < time));
                starved.likely = starved.likely.max(likely[to] - likely[from]);
                starved.possibly = starved.possibly.max(possibly[to] - possibly[from]);
            }
        }
    }
}

impl Load {
    /// 0 if no runs have met.
    fn usual_peak(&self) -> f64 {
        let met = self.0.windows(2).filter(|pair| pair[0].runs > 1);
        let mut levels =
            Vec::from_iter(met.map(|pair| (pair[0].amount, pair[1].time - pair[0].time)));
        levels.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut left = FULL_PART_OF_TIME * levels.iter().map(|(_, seconds)| seconds).sum::<f64>();
        let reached = levels.into_iter().find(|(_, seconds)| {
            left -= seconds;
            left < 0.0
        });
        reached.map_or(0.0, |(amount, _)| amount)
    }

    /// At each level, the seconds for which `counts` has held so far.
    fn clock(&self, counts: impl Fn(&Level) -> bool) -> Vec<f64> {
        let steps = self.0.windows(2).scan(0.0, |sum, pair| {
            *sum += if counts(&pair[0]) { pair[1].time - pair[0].time } else { 0.0 };
            Some(*sum)
        });
        [0.0].into_iter().chain(steps).collect()
    }
}
