//! A cluster as irregular as real ones: 200 shapes, three sizes of node, GPUs, four partitions,
//! locality, fair leaves, preemption, applications that come and go, and exits in random order.

use fastrand::Rng;

use super::{BenchError, check, wait_all};
use crate::{
    Allocate, App, AppId, AppOrder, AppSpec, Ask, ContainerId, Engine, Exit, Heartbeat, Label,
    Node, NodeSpec, Outcome, Preemption, Queue, Resources, Settings,
};

/// The default partition has half of the nodes and applications.
const LABELS: [&str; 10] = ["", "", "", "", "", "ssd", "ssd", "gpu", "gpu", "highmem"];
const SHAPES: usize = 200;
const NODES_A_RACK: usize = 40;
const COMPLETIONS_PER_NODE: usize = 5;
/// Each round, one application in so many ends and another starts.
const TURNOVER: usize = 100;
/// What an application wants of each of its asks: together about 170% of the cluster.
const WANTED: [u32; 3] = [200, 100, 20];

/// Memory in MB, vcores, and thousandths of a GPU.
type Amounts = [i64; 3];

pub(super) struct Mixed {
    pub(super) engine: Engine,
    dice: Rng,
    pub(super) leaves: usize,
    pub(super) nodes: Vec<SimNode>,
    positions: Vec<usize>,
    pub(super) apps: Vec<SimApp>,
    /// Exits that no application has been told of yet.
    untold: i64,
}

pub(super) struct SimNode {
    handle: Node,
    free: Amounts,
    ids: Vec<ContainerId>,
    /// For each of `ids`: its application's place, and its ask.
    owners: Vec<(u32, u8)>,
}

pub(super) struct SimApp {
    handle: App,
    asks: [(Ask, Amounts); 3],
    held: [u32; 3],
    /// What it has been warned of, and gives back in its next call.
    yielding: Vec<ContainerId>,
}

fn resources([memory, vcores, gpus]: Amounts) -> Resources {
    Resources::new(memory as u64, vcores as u64).with("gpu", gpus as f64 / 1000.0)
}

pub(super) fn settings(parents: usize) -> Settings {
    let leaf =
        |n: usize| Queue::new(&format!("q{n}")).weight(1 + n as u32 % 3).order(AppOrder::Fair);
    let parent =
        |p: usize| (p * 10..p * 10 + 10).map(leaf).fold(Queue::new(&format!("p{p}")), Queue::child);
    (0..parents).map(parent).fold(Settings::new(), Settings::queue).preemption(Preemption::new())
}

impl Mixed {
    pub(super) fn start(
        engine: Engine,
        nodes: usize,
        leaves: usize,
        apps: usize,
    ) -> Result<Self, BenchError> {
        let hardware = |n: usize| -> (Label, Amounts) {
            let label = LABELS[n % LABELS.len()];
            let vcores = [48, 96, 128][n / LABELS.len() % 3];
            let memory = vcores * if label == "highmem" { 8192 } else { 3072 };
            (
                label.parse().unwrap_or_default(),
                [memory, vcores, if label == "gpu" { 8000 } else { 0 }],
            )
        };
        let handles = wait_all((0..nodes).map(|n| {
            let (label, size) = hardware(n);
            let spec = NodeSpec::new(&format!("n{n}"), resources(size))
                .rack(&format!("/r{}", n / NODES_A_RACK));
            engine.register_node(spec.label(label)).send()
        }))?;
        let mut positions =
            vec![0; handles.iter().map(|node| node.id().index() + 1).max().unwrap_or(0)];
        handles
            .iter()
            .enumerate()
            .for_each(|(position, node)| positions[node.id().index()] = position);
        let idle = |(n, handle)| SimNode {
            handle,
            free: hardware(n).1,
            ids: Vec::new(),
            owners: Vec::new(),
        };
        let nodes = handles.into_iter().enumerate().map(idle).collect();
        let mut mixed = Self {
            engine,
            dice: Rng::with_seed(1),
            leaves,
            nodes,
            positions,
            apps: Vec::new(),
            untold: 0,
        };
        for place in 0..apps {
            let app = mixed.new_app(place)?;
            mixed.apps.push(app);
        }
        Ok(mixed)
    }

    pub(super) fn running(&self) -> usize {
        self.nodes.iter().map(|node| node.ids.len()).sum()
    }

    /// Returns how many containers completed.
    pub(super) fn round(&mut self) -> Result<u64, BenchError> {
        let ended = self.replace_some_apps()?;
        let mut completed = 0;
        for position in 0..self.nodes.len() {
            let mut heartbeat = Heartbeat::new();
            for _ in
                0..self.dice.usize(..=2 * COMPLETIONS_PER_NODE).min(self.nodes[position].ids.len())
            {
                let index = self.dice.usize(..self.nodes[position].ids.len());
                heartbeat = heartbeat.completed(self.stop(position, index), 0);
                completed += 1;
            }
            let node = &self.nodes[position];
            node.handle.heartbeat(heartbeat.running(&node.ids[..]))?;
        }
        self.untold += completed;
        self.call_apps(true)?;
        self.engine.settle().wait()?;
        self.call_apps(false)?;
        wait_all(ended.into_iter())?;
        Ok(completed as u64)
    }

    /// Compares the engine's books with the driver's.
    pub(super) fn check(&mut self) -> Result<(), BenchError> {
        self.engine.settle().wait()?;
        self.call_apps(false)?;
        let (audit, snapshot) = (self.engine.audit().wait()?, self.engine.snapshot().wait()?);
        check(audit.is_clean(), || format!("the audit found: {audit}"))?;
        check(self.untold == 0, || {
            format!("{} completions never reached their applications", self.untold)
        })?;
        snapshot.nodes.iter().try_for_each(|report| {
            let node = &self.nodes[self.positions[report.id.index()]];
            let free = (report.total.memory_mb() - report.used.memory_mb()) as i64;
            check((report.containers, free) == (node.ids.len(), node.free[0]), || {
                format!("engine and driver disagree on {}", report.name)
            })
        })
    }

    fn new_app(&mut self, place: usize) -> Result<SimApp, BenchError> {
        let label = LABELS[place / self.leaves % LABELS.len()];
        let spec = AppSpec::new(&format!("q{}", place % self.leaves))
            .user(&*format!("u{}", self.dice.u8(..20)));
        let handle = self.engine.submit(spec.label(label.parse().unwrap_or_default())).wait()?;
        let asks = [0, 1, 2].map(|kind| {
            let shape = self.dice.usize(..SHAPES) as i64;
            let gpus = if label == "gpu" && kind == 2 {
                [250, 500, 1000, 2000][shape as usize % 4]
            } else {
                0
            };
            let size = [512 + 32 * shape, [1, 1, 2, 4][shape as usize % 4], gpus];
            let ask = Ask::new(resources(size)).id(kind);
            let near = self.dice.usize(..self.nodes.len() / LABELS.len()) * LABELS.len()
                + place / self.leaves % LABELS.len();
            (if kind == 1 { ask.host(&format!("n{near}")) } else { ask }, size)
        });
        Ok(SimApp { handle, asks, held: [0; 3], yielding: Vec::new() })
    }

    fn replace_some_apps(&mut self) -> Result<Vec<crate::Pending<()>>, BenchError> {
        let mut places: Vec<_> = (0..self.apps.len().div_ceil(TURNOVER))
            .map(|_| self.dice.usize(..self.apps.len()))
            .collect();
        places.sort_unstable();
        places.dedup();
        let mut ending: Vec<AppId> =
            places.iter().map(|&place| self.apps[place].handle.id()).collect();
        ending.sort_unstable();
        for position in 0..self.nodes.len() {
            for index in (0..self.nodes[position].ids.len()).rev() {
                if ending.binary_search(&self.nodes[position].ids[index].app()).is_ok() {
                    self.stop(position, index);
                }
            }
        }
        let ended = places
            .iter()
            .map(|&place| self.apps[place].handle.finish(Outcome::Succeeded).send())
            .collect();
        for place in places {
            self.apps[place] = self.new_app(place)?;
        }
        Ok(ended)
    }

    /// Takes a container off its node.
    fn stop(&mut self, position: usize, index: usize) -> ContainerId {
        let node = &mut self.nodes[position];
        let (container, (place, ask)) = (node.ids.remove(index), node.owners.remove(index));
        let app = &mut self.apps[place as usize];
        app.held[usize::from(ask)] -= 1;
        node.free
            .iter_mut()
            .zip(app.asks[usize::from(ask)].1)
            .for_each(|(free, size)| *free += size);
        container
    }

    fn call_apps(&mut self, asking: bool) -> Result<(), BenchError> {
        let mut answers = Vec::with_capacity(self.apps.len());
        for place in 0..self.apps.len() {
            let mut request = Allocate::new();
            if asking {
                request = self.yield_to_warnings(place, request)?;
                let SimApp { asks, held, .. } = &self.apps[place];
                let lacking =
                    asks.iter().zip(WANTED).zip(held).map(|((ask, wanted), &held)| {
                        ask.0.clone().count(wanted.saturating_sub(held))
                    });
                request = lacking.fold(request, Allocate::ask);
            }
            answers.push(self.apps[place].handle.allocate(request).send());
        }
        for (place, answer) in answers.into_iter().enumerate() {
            let (allocation, app) = (answer.wait()?, &mut self.apps[place]);
            self.untold -=
                allocation.completed.iter().filter(|ended| ended.exit == Exit::SUCCESS).count()
                    as i64;
            app.yielding.extend(allocation.warned);
            for container in allocation.granted {
                let node = &mut self.nodes[self.positions[container.node.index()]];
                node.ids.push(container.id);
                node.owners.push((place as u32, container.ask as u8));
                node.free
                    .iter_mut()
                    .zip(app.asks[container.ask as usize].1)
                    .for_each(|(free, size)| *free -= size);
                app.held[container.ask as usize] += 1;
                check(node.free.iter().all(|&free| free >= 0), || {
                    format!("{} is over capacity", node.handle.name())
                })?;
            }
        }
        Ok(())
    }

    /// A master gives back what it has been warned of, as it should.
    fn yield_to_warnings(
        &mut self,
        place: usize,
        mut request: Allocate,
    ) -> Result<Allocate, BenchError> {
        let warned = std::mem::take(&mut self.apps[place].yielding);
        let held = if warned.is_empty() {
            Vec::new()
        } else {
            self.apps[place].handle.containers().wait()?
        };
        for container in
            held.iter().map(|report| &report.container).filter(|it| warned.contains(&it.id))
        {
            let position = self.positions[container.node.index()];
            if let Some(index) = self.nodes[position].ids.iter().position(|&id| id == container.id)
            {
                request = request.release(self.stop(position, index));
            }
        }
        Ok(request)
    }
}
