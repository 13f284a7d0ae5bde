//! The simulated nodes and masters, and the steps from which the workloads are made.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::layout::{Layout, MASTER, Size};
use super::{BenchError, Figures, check, wait_all};
use crate::{
    Allocate, App, AppSpec, Ask, Constraint, ContainerId, Engine, Exit, Heartbeat, Node, NodeId,
    Resources,
};

const COMPLETIONS_PER_NODE: usize = 5;
const FULL_PERCENT: u64 = 95;

pub(super) struct Cluster<'l> {
    layout: &'l Layout,
    pub(super) engine: Engine,
    nodes: Vec<SimNode>,
    /// From a node's index in the engine to its position here.
    positions: Vec<usize>,
    apps: Vec<SimApp>,
    /// The node and the application of each running container.
    oldest_first: VecDeque<(u32, u32)>,
    used_vcores: u64,
    completed: u64,
    told: u64,
}

struct SimNode {
    handle: Node,
    /// Masters, and then the others, oldest first.
    running: Vec<ContainerId>,
    masters: usize,
    /// How many of the others have exited since the last heartbeat.
    exited: usize,
    used: Size,
}

struct SimApp {
    handle: App,
    ask: Ask,
    shape: Size,
    /// Collected, less the completions that it has been told of.
    held: u32,
}

impl<'l> Cluster<'l> {
    /// Registers the nodes, and brings every application to running.
    pub(super) fn start(engine: Engine, layout: &'l Layout) -> Result<Self, BenchError> {
        let size = |(memory, vcores)| Resources::new(memory, vcores);
        let node_size = size(layout.node_size);
        let nodes = wait_all(
            (0..layout.nodes).map(|n| engine.add_node(&format!("n{n}"), node_size.clone()).send()),
        )?;
        let mut positions =
            vec![0; nodes.iter().map(|node| node.id().index() + 1).max().unwrap_or(0)];
        nodes
            .iter()
            .enumerate()
            .for_each(|(position, node)| positions[node.id().index()] = position);
        let idle =
            |handle| SimNode { handle, running: Vec::new(), masters: 0, exited: 0, used: (0, 0) };

        let spec = |app| {
            AppSpec::new(&layout.queue_of(app)).user(&*layout.user_of(app)).master(size(MASTER))
        };
        let apps = wait_all((0..layout.apps).map(|app| engine.submit(spec(app)).send()))?;
        let masters = wait_all(apps.iter().map(|app| app.master().send()))?;
        wait_all(apps.iter().map(|app| app.register().send()))?;
        let empty = |(index, handle)| {
            let shape = layout.shape_of(index);
            SimApp { handle, ask: Ask::new(size(shape)), shape, held: 0 }
        };

        let mut cluster = Self {
            layout,
            engine,
            nodes: nodes.into_iter().map(idle).collect(),
            positions,
            apps: apps.into_iter().enumerate().map(empty).collect(),
            oldest_first: VecDeque::new(),
            used_vcores: 0,
            completed: 0,
            told: 0,
        };
        for master in masters {
            let position = cluster.launch(master.id, master.node, MASTER)?;
            cluster.nodes[position].masters += 1;
        }
        Ok(cluster)
    }

    pub(super) fn running(&self) -> usize {
        self.oldest_first.len()
    }

    /// How many containers the fullest node runs, besides masters.
    pub(super) fn most_on_one_node(&self) -> usize {
        self.nodes.iter().map(|node| node.running.len() - node.masters).max().unwrap_or(0)
    }

    /// Every node reports the next `part` of its memory as really in use.
    pub(super) fn report_use(&self, mut part: impl FnMut() -> f64) -> Result<(), BenchError> {
        for node in &self.nodes {
            let in_use = Resources::new((self.layout.node_size.0 as f64 * part()) as u64, 0);
            node.handle.heartbeat(Heartbeat::new().utilization(in_use))?;
        }
        Ok(self.engine.settle().wait()?)
    }

    /// Every application asks, ahead of its other asks, for shapes that no node will ever suit.
    pub(super) fn ask_for_the_impossible(&self, asks_each: u64) -> Result<(), BenchError> {
        let ask = |app: &SimApp, id: u64| {
            let rare = Constraint::attribute_is("model", &format!("{}-{id}", app.handle.id()));
            app.ask.clone().id(id).count(100).priority(-1).constraint(rare)
        };
        let request =
            |app| (1..=asks_each).map(|id| ask(app, id)).fold(Allocate::new(), Allocate::ask);
        Ok(wait_all(self.apps.iter().map(|app| app.handle.allocate(request(app)).send()))
            .map(drop)?)
    }

    /// How evenly a fill has loaded the nodes, and how a burst of one container for every five nodes
    /// is then spread.
    pub(super) fn balance(&mut self) -> Result<Figures, BenchError> {
        let loads = || {
            self.nodes
                .iter()
                .map(|node| 100.0 * node.used.1 as f64 / self.layout.node_size.1 as f64)
        };
        let mean = loads().sum::<f64>() / self.nodes.len() as f64;
        let deviation = (loads().map(|load| (load - mean).powi(2)).sum::<f64>()
            / self.nodes.len() as f64)
            .sqrt();
        self.drain()?;
        let burst = self.nodes.len() / 5;
        self.apps[0].handle.allocate(self.apps[0].ask.clone().count(burst as u32)).wait()?;
        self.collect_until(|cluster| cluster.running() == burst)?;
        let hottest = 100.0 * self.most_on_one_node() as f64 / burst as f64;
        Ok(Figures::from([
            ("load_deviation_percent", deviation),
            ("hottest_node_percent_of_burst", hottest),
        ]))
    }

    /// Every application asks for all that it wants, and collects until it has it.
    pub(super) fn fill(&mut self) -> Result<u64, BenchError> {
        let total = self.apps.len() * self.layout.wanted as usize;
        self.call_apps(true)?;
        self.collect_until(|cluster| cluster.running() >= total)?;
        check(self.apps.iter().all(|app| app.held == self.layout.wanted), || {
            "after a fill, an application does not hold exactly what it asked for".into()
        })?;
        Ok(total as u64)
    }

    /// Every container completes, and every application is told.
    pub(super) fn drain(&mut self) -> Result<(), BenchError> {
        self.heartbeat_all()?;
        self.complete_oldest(self.running());
        self.heartbeat_all()?;
        self.collect_until(|cluster| cluster.told == cluster.completed)
    }

    /// Every application asks for more than its share, and collects until the cluster is full.
    pub(super) fn saturate(&mut self) -> Result<(), BenchError> {
        self.call_apps(true)?;
        self.collect_until(Self::is_full)
    }

    /// One round: the oldest containers complete, and the cluster fills again.
    pub(super) fn churn(&mut self) -> Result<u64, BenchError> {
        let count = COMPLETIONS_PER_NODE * self.nodes.len();
        self.complete_oldest(count);
        self.heartbeat_all()?;
        self.call_apps(true)?;
        // This waits at least once for the engine to fall quiet, so the heartbeats are processed.
        self.engine.settle().wait()?;
        self.call_apps(false)?;
        self.collect_until(Self::is_full)?;
        Ok(count as u64)
    }

    pub(super) fn running_lists(&self) -> Vec<Arc<[ContainerId]>> {
        self.nodes.iter().map(|node| node.running[..].into()).collect()
    }

    /// Every node lists its containers, none of which is news.
    pub(super) fn repeat_heartbeats(
        &self,
        lists: &[Arc<[ContainerId]>],
    ) -> Result<u64, BenchError> {
        self.send_heartbeats(lists, 0..lists.len())?;
        self.engine.settle().wait()?;
        Ok(self.nodes.len() as u64)
    }

    pub(super) fn send_heartbeats(
        &self,
        lists: &[Arc<[ContainerId]>],
        nodes: Range<usize>,
    ) -> Result<(), BenchError> {
        for (node, list) in self.nodes[nodes.clone()].iter().zip(&lists[nodes]) {
            node.handle.heartbeat(Heartbeat::new().running(Arc::clone(list)))?;
        }
        Ok(())
    }

    /// Compares the engine's books with the driver's.
    pub(super) fn check(&mut self) -> Result<(), BenchError> {
        self.engine.settle().wait()?;
        self.call_apps(false)?;
        let (audit, snapshot) = (self.engine.audit().wait()?, self.engine.snapshot().wait()?);
        check(audit.is_clean(), || format!("the audit found: {audit}"))?;
        check(self.told == self.completed, || {
            format!("applications were told of {} of {} completions", self.told, self.completed)
        })?;
        let ours = self.running() + self.apps.len();
        check(audit.containers == ours as u64, || {
            format!("the engine has {} containers, the driver {ours}", audit.containers)
        })?;
        for report in &snapshot.nodes {
            let (memory, vcores) = self.nodes[self.positions[report.id.index()]].used;
            check(report.used == Resources::new(memory, vcores), || {
                format!(
                    "the engine has {} on {}, the driver {memory} MB and {vcores} vcores",
                    report.used, report.name
                )
            })?;
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.used_vcores * 100 >= self.nodes.len() as u64 * self.layout.node_size.1 * FULL_PERCENT
    }

    fn collect_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), BenchError> {
        while !done(self) {
            self.engine.settle().wait()?;
            let before = (self.running(), self.told);
            self.call_apps(false)?;
            check((self.running(), self.told) != before, || {
                "the engine fell quiet with work undone".into()
            })?;
        }
        Ok(())
    }

    /// Every application makes one allocate call, which may set its count to what it lacks.
    fn call_apps(&mut self, asking: bool) -> Result<(), BenchError> {
        let request = |app: &SimApp| match asking {
            true => {
                Allocate::from(app.ask.clone().count(self.layout.wanted.saturating_sub(app.held)))
            }
            false => Allocate::new(),
        };
        let answers: Vec<_> =
            self.apps.iter().map(|app| app.handle.allocate(request(app)).send()).collect();
        for (index, answer) in answers.into_iter().enumerate() {
            let (allocation, app) = (answer.wait()?, &mut self.apps[index]);
            check(allocation.completed.iter().all(|ended| ended.exit == Exit::SUCCESS), || {
                "a container was lost".into()
            })?;
            app.held =
                app.held + allocation.granted.len() as u32 - allocation.completed.len() as u32;
            self.told += allocation.completed.len() as u64;
            let shape = app.shape;
            for container in allocation.granted {
                let position = self.launch(container.id, container.node, shape)?;
                self.oldest_first.push_back((position as u32, index as u32));
            }
        }
        Ok(())
    }

    fn launch(
        &mut self,
        container: ContainerId,
        node: NodeId,
        (memory, vcores): Size,
    ) -> Result<usize, BenchError> {
        let position = self.positions[node.index()];
        let (node, capacity) = (&mut self.nodes[position], self.layout.node_size);
        node.running.push(container);
        node.used = (node.used.0 + memory, node.used.1 + vcores);
        self.used_vcores += vcores;
        check(node.used.0 <= capacity.0 && node.used.1 <= capacity.1, || {
            format!("{} is over capacity", node.handle.name())
        })?;
        Ok(position)
    }

    fn complete_oldest(&mut self, count: usize) {
        for (node, app) in self.oldest_first.drain(..count) {
            let (node, (memory, vcores)) =
                (&mut self.nodes[node as usize], self.apps[app as usize].shape);
            node.exited += 1;
            node.used = (node.used.0 - memory, node.used.1 - vcores);
            self.used_vcores -= vcores;
        }
        self.completed += count as u64;
    }

    /// Every node lists what runs on it, and once each what has completed.
    fn heartbeat_all(&mut self) -> Result<(), BenchError> {
        for node in &mut self.nodes {
            let exited =
                node.running.drain(node.masters..node.masters + std::mem::take(&mut node.exited));
            let heartbeat = exited
                .fold(Heartbeat::new(), |heartbeat, container| heartbeat.completed(container, 0));
            let orders = node.handle.heartbeat(heartbeat.running(&node.running[..]))?;
            check(orders.stop.is_empty(), || {
                format!("{} was told to stop a container", node.handle.name())
            })?;
        }
        Ok(())
    }
}
