//! A backlog of training jobs is worked off: gangs with a launcher, that keep to one rack and have
//! time limits. The engine's clock moves by a minute in each round.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::layout::Layout;
use super::stopwatch::Stopwatch;
use super::{BenchError, Figures, check, wait_all};
use crate::{Domain, Engine, Gang, NodeSpec, Pending, Queue, Resources, Settings};

const RACK: usize = 40;
const WORKERS: [u32; 8] = [1, 2, 2, 4, 4, 8, 16, 32];
const MINUTE: Duration = Duration::from_secs(60);
/// Time limits, in minutes. A gang runs for half of its limit or more.
const LIMITS: [u32; 4] = [10, 30, 60, 240];
/// So many gangs, which are not timed, fill the cluster before the backlog comes.
const FIRST: usize = 800;

pub(super) fn settings(layout: &Layout) -> Settings {
    (0..layout.leaves())
        .map(|n| Queue::new(&format!("q{n}")))
        .fold(Settings::new(), Settings::queue)
}

struct Training<'a> {
    engine: &'a Engine,
    leaves: usize,
    dice: Rng,
    minute: u32,
    waiting: FuturesUnordered<Waiting>,
    /// By the minute in which they end.
    running: BTreeMap<u32, Vec<Gang>>,
    /// The minutes that the workers of all gangs so far run for.
    worker_minutes: u64,
}

/// A gang, and for how many minutes it will run.
type Waiting = futures_util::future::Join<Pending<Gang>, std::future::Ready<u32>>;

pub(super) fn run(
    engine: &Engine,
    layout: &Layout,
    watch: &mut Stopwatch,
) -> Result<Figures, BenchError> {
    let size = Resources::new(layout.node_size.0, layout.node_size.1).with("gpu", 8.0);
    let node = |n| {
        NodeSpec::new(&format!("r{}-n{n}", n / RACK), size.clone()).rack(&format!("/r{}", n / RACK))
    };
    wait_all((0..layout.nodes).map(|n| engine.register_node(node(n)).send()))?;
    let (waiting, running) = Default::default();
    let mut training = Training {
        engine,
        leaves: layout.leaves(),
        dice: Rng::with_seed(1),
        minute: 0,
        waiting,
        running,
        worker_minutes: 0,
    };
    training.submit(FIRST)?;
    watch.time(|| {
        let mut containers = training.submit(layout.apps)?;
        while !training.waiting.is_empty() {
            containers += training.round()?;
        }
        Ok(containers)
    })?;
    let Training { minute, running, worker_minutes, .. } = training;
    let ahead = running.iter().flat_map(|(end, gangs)| {
        gangs.iter().map(move |it| u64::from(end - minute) * (it.len() as u64 - 1))
    });
    let busy =
        (worker_minutes - ahead.sum::<u64>()) as f64 / (layout.nodes as f64 * f64::from(minute));
    let audit = engine.audit().wait()?;
    check(audit.is_clean(), || audit.to_string())?;
    Ok(Figures::from([
        ("gangs_a_second", layout.apps as f64 / watch.elapsed.as_secs_f64()),
        ("gpus_busy_percent", 100.0 * busy),
    ]))
}

impl Training<'_> {
    /// Returns how many containers are granted at once.
    fn submit(&mut self, gangs: usize) -> Result<u64, BenchError> {
        let open = |n| {
            self.engine
                .job(&format!("q{}", n % self.leaves))
                .user(&*format!("u{}", n % 7))
                .open()
                .send()
        };
        for job in wait_all((0..gangs).map(open))? {
            let (workers, limit) = (WORKERS[self.dice.usize(..8)], LIMITS[self.dice.usize(..4)]);
            let gang = job
                .gang()
                .role("launcher", 1, Resources::new(2048, 1))
                .role("worker", workers, Resources::new(131_072, 64).with("gpu", 8.0))
                .within(Domain::Rack)
                .time_limit(MINUTE * limit);
            self.waiting.push(futures_util::future::join(
                gang.send(),
                std::future::ready(self.dice.u32(limit / 2..limit)),
            ));
        }
        self.collect()
    }

    fn round(&mut self) -> Result<u64, BenchError> {
        check(!self.running.is_empty(), || "gangs wait in an empty cluster".into())?;
        self.minute += 1;
        self.engine.advance(MINUTE).wait()?;
        self.running.remove(&self.minute);
        self.collect()
    }

    fn collect(&mut self) -> Result<u64, BenchError> {
        self.engine.settle().wait()?;
        let mut containers = 0;
        while let Some((gang, minutes)) = self.waiting.next().now_or_never().flatten() {
            let gang = gang?;
            let racks =
                BTreeSet::from_iter(gang.iter().map(|lease| lease.node().split('-').next()));
            check(racks.len() == 1, || format!("a gang runs in the racks {racks:?}"))?;
            containers += gang.len() as u64;
            self.worker_minutes += u64::from(minutes) * gang.role("worker").count() as u64;
            self.running.entry(self.minute + minutes).or_default().push(gang);
        }
        Ok(containers)
    }
}
