//! The simulated nodes, and their failures.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;

use super::Failures;
use super::pacing::Pulse;
use super::timeline::Levels;
use crate::harness::trace::{Machine, Tasks};
use crate::{ContainerId, Departure, Engine, Error, Heartbeat, Label, Node, NodeId};

pub(super) struct Cluster {
    nodes: Vec<SimNode>,
    /// From a node's index in the engine to its position here.
    positions: Vec<usize>,
    /// The positions of the nodes that are up.
    up: Vec<usize>,
    /// The others, each with the time of its return.
    repairs: VecDeque<(Duration, usize)>,
    plan: Failures,
    next_random_failure: Option<Duration>,
    dice: Rng,
    pub(super) failures: u64,
}

struct SimNode {
    machine: Machine,
    handle: Node,
    pulse: Pulse,
    /// The heartbeat that is being put together.
    unsent: Option<Heartbeat>,
    /// What has been granted on it, times seconds.
    granted: Levels,
}

impl Cluster {
    pub(super) fn start(
        engine: &Engine,
        machines: Vec<Machine>,
        interval: Duration,
        mut plan: Failures,
        mut dice: Rng,
    ) -> Result<Self, Error> {
        let answers: Vec<_> =
            machines.iter().map(|it| engine.register_node(it.spec()).send()).collect();
        let mut phases = dice.fork();
        let node = |(machine, answer): (_, crate::Pending<Node>)| {
            let first = Duration::from_millis(phases.u64(..(interval.as_millis() as u64).max(1)));
            let (pulse, granted) = (Pulse { first, interval }, Levels::default());
            Ok(SimNode { machine, handle: answer.wait()?, pulse, unsent: None, granted })
        };
        let nodes: Vec<_> =
            machines.into_iter().zip(answers).map(node).collect::<Result<_, Error>>()?;
        plan.at.sort_unstable_by(|one, other| other.cmp(one));
        let mut cluster = Self {
            up: Vec::new(),
            positions: Vec::new(),
            nodes,
            repairs: VecDeque::new(),
            plan,
            next_random_failure: None,
            dice,
            failures: 0,
        };
        (0..cluster.nodes.len()).for_each(|position| cluster.enrol(position));
        cluster.draw_failure(Duration::ZERO);
        Ok(cluster)
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn capacity(&self) -> Levels {
        let mut total = Levels::default();
        self.nodes.iter().for_each(|node| total += Levels::of(&node.machine.size));
        total
    }

    /// Whether some node has one of the models of GPU that the tasks need, and is large enough.
    pub(super) fn has_model_for(&self, tasks: &Tasks) -> bool {
        let suits = |Machine { model, size, .. }: &Machine| {
            model.as_ref().is_some_and(|model| tasks.models.contains(model))
                && tasks.size.iter().all(|(name, amount)| amount <= size.get(name))
        };
        tasks.models.is_empty() || self.nodes.iter().any(|node| suits(&node.machine))
    }

    pub(super) fn position(&self, node: NodeId) -> usize {
        self.positions[node.index()]
    }

    /// When the node will report something that happens at `time`.
    pub(super) fn report_time(&self, position: usize, time: Duration) -> Duration {
        self.nodes[position].pulse.at_or_after(time)
    }

    /// Sends one heartbeat for each of the nodes at these positions. The engine ignores the exit of a
    /// container that it has already taken back.
    pub(super) fn report_exits(&mut self, exits: Vec<(usize, ContainerId)>) -> Result<(), Error> {
        let mut reporting = Vec::new();
        for (position, container) in exits {
            let unsent = &mut self.nodes[position].unsent;
            reporting.extend(unsent.is_none().then_some(position));
            *unsent = Some(unsent.take().unwrap_or_default().completed(container, 0));
        }
        reporting.into_iter().try_for_each(|position| {
            let node = &mut self.nodes[position];
            node.handle.heartbeat(node.unsent.take().unwrap_or_default()).map(drop)
        })
    }

    pub(super) fn count_use(&mut self, position: usize, size: Levels, time: Duration) {
        self.nodes[position].granted += size * time.as_secs_f64();
    }

    /// The average percentage of each node that was granted.
    pub(super) fn percents(&self, now: Duration) -> Vec<f64> {
        let whole = |node: &SimNode| Levels::of(&node.machine.size) * now.as_secs_f64();
        self.nodes.iter().map(|node| node.granted.percent_of(whole(node))).collect()
    }

    pub(super) fn next_repair(&self) -> Option<Duration> {
        self.repairs.front().map(|&(time, _)| time)
    }

    /// When a node next fails or returns.
    pub(super) fn next_change(&self) -> Option<Duration> {
        let planned = self.plan.at.last().map(|&(time, _)| time);
        [self.next_repair(), planned, self.next_random_failure].into_iter().flatten().min()
    }

    pub(super) fn apply_changes(&mut self, engine: &Engine, now: Duration) -> Result<(), Error> {
        while let Some(&(_, position)) = self.repairs.front().filter(|(time, _)| *time <= now) {
            self.repairs.pop_front();
            let node = &mut self.nodes[position];
            node.handle = engine.register_node(node.machine.spec()).wait()?;
            self.enrol(position);
        }
        let mut count = 0_usize;
        while let Some((_, nodes)) = self.plan.at.pop_if(|(time, _)| *time <= now) {
            count = count.saturating_add(nodes);
        }
        if self.next_random_failure.is_some_and(|time| time <= now) {
            count = count.saturating_add(1);
            self.draw_failure(now);
        }
        for _ in 0..count.min(self.up.len()) {
            let position = self.up.swap_remove(self.dice.usize(..self.up.len()));
            self.nodes[position].handle.remove(Departure::Lost).wait()?;
            self.repairs.push_back((now.saturating_add(self.plan.repair), position));
            self.failures += 1;
        }
        Ok(())
    }

    fn enrol(&mut self, position: usize) {
        let index = self.nodes[position].handle.id().index();
        self.positions.resize(self.positions.len().max(index + 1), 0);
        self.positions[index] = position;
        self.up.push(position);
    }

    /// Failures are independent, so the time between two is exponential.
    fn draw_failure(&mut self, now: Duration) {
        let millis = |mean: Duration| mean.as_millis() as f64 * -(1.0 - self.dice.f64()).ln();
        let gap = self.plan.every.map(millis).map(|millis| Duration::from_millis(millis as u64));
        self.next_random_failure = gap.map(|gap| now + gap);
    }
}

/// Declares the nodes' partitions. If the settings allow none, it takes the labels off the nodes,
/// and returns why.
pub(super) fn declare_partitions(
    engine: &Engine,
    machines: &mut [Machine],
) -> Result<Option<String>, Error> {
    let labelled = machines.iter().filter(|machine| !machine.label.is_default());
    let partitions: BTreeMap<_, _> = labelled.map(|it| (it.label.as_str(), it)).collect();
    let declare = |it: &Machine| engine.add_partition(it.label.clone(), !it.shared).send();
    // Those that come together cost one recalculation of the tree.
    let answers = Vec::from_iter(partitions.into_values().map(declare));
    let declared = answers.into_iter().try_for_each(crate::Pending::wait);
    match declared {
        Err(Error::BadLabel { reason, .. }) => {
            machines.iter_mut().for_each(|machine| machine.label = Label::default());
            Ok(Some(reason))
        }
        declared => declared.map(|()| None),
    }
}
