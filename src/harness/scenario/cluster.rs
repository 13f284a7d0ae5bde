//! An engine, with the nodes and masters that a scenario has put around it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::command::Hardware;
use super::error::Halt;
use crate::{
    Allocate, Allocation, App, AppReport, AppSpec, AttemptState, Container, ContainerId, Engine,
    Heartbeat, Identity, Node, Resources, Settings,
};

/// A cluster that is still changing after so many rounds never comes to rest.
const MOST_ROUNDS: usize = 10_000;
/// How many deadlines one `advance` may pass.
const MOST_DEADLINES: usize = 1_000_000;
/// What a container reports that was ordered to stop: 128 and the number of SIGTERM.
const STOPPED: i32 = 143;

pub(crate) struct Cluster {
    pub(crate) engine: Engine,
    /// The settings that are in force.
    pub(crate) settings: Rc<Settings>,
    /// Memory, vcores, then the custom types in alphabetical order.
    pub(super) types: Vec<String>,
    pub(crate) machines: BTreeMap<String, Machine>,
    /// In the order of submission.
    pub(crate) clients: Vec<Client>,
    pub(super) groups: BTreeMap<String, Vec<String>>,
    pub(crate) asks: u64,
}

/// A node's agent.
#[derive(Debug)]
pub(crate) struct Machine {
    pub(super) node: Node,
    pub(crate) hardware: Hardware,
    pub(crate) running: BTreeSet<ContainerId>,
}

/// An application's client and master.
#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) name: String,
    pub(crate) app: App,
    pub(crate) spec: AppSpec,
    /// As of the last round, and for good once it has ended.
    pub(crate) report: AppReport,
    pub(super) warned: BTreeSet<ContainerId>,
    /// The containers that have ended before their work was done, since the last `replace`.
    pub(super) lost: Vec<ContainerId>,
}

impl Cluster {
    pub(super) fn new(engine: Engine, settings: Settings) -> Self {
        let mut types = settings.resource_types();
        types[0] = "memory".into();
        types[2..].sort();
        let (machines, clients, groups) = Default::default();
        Self { engine, settings: Rc::new(settings), types, machines, clients, groups, asks: 0 }
    }

    /// Lets the engine, the masters and the nodes act until none has anything left to do.
    pub(crate) fn settle(&mut self) -> Result<(), Halt> {
        for _ in 0..MOST_ROUNDS {
            self.engine.settle().wait()?;
            let masters_acted = self.run_masters()?;
            let nodes_acted = self.run_nodes()?;
            if !masters_acted && !nodes_acted {
                return Ok(self.engine.settle().wait()?);
            }
        }
        Err(Halt::Fault(format!("the cluster is not at rest after {MOST_ROUNDS} rounds")))
    }

    pub(crate) fn audit(&self) -> Result<(), Halt> {
        let audit = self.engine.audit().wait()?;
        if audit.is_clean() {
            Ok(())
        } else {
            Err(Halt::Fault(format!("the audit found: {audit}")))
        }
    }

    /// Moves the clock from deadline to deadline, so that masters can act after each.
    pub(super) fn advance(&mut self, by: Duration) -> Result<(), Halt> {
        let mut left = by;
        for _ in 0..MOST_DEADLINES {
            let next = self.engine.next_deadline().map(|due| due.saturating_sub(self.engine.now()));
            let stride = next.unwrap_or(left).min(left);
            self.engine.advance(stride).wait()?;
            self.settle()?;
            left -= stride;
            if left.is_zero() {
                return Ok(());
            }
        }
        Err(Halt::Mistake(format!("that passes over {MOST_DEADLINES} deadlines; advance by less")))
    }

    pub(crate) fn client(&self, name: &str) -> Option<&Client> {
        self.clients.iter().find(|client| client.name == name)
    }

    pub(super) fn machine(&self, name: &str) -> Result<&Machine, Halt> {
        let unknown = || Halt::Mistake(format!("no node is called `{name}`; add it with `node`"));
        self.machines.get(name).ok_or_else(unknown)
    }

    /// A user who has been given no groups is in one of the same name.
    pub(super) fn identity(&self, user: &str) -> Identity {
        match self.groups.get(user) {
            Some(groups) => Identity::new(user).groups(groups),
            None => Identity::new(user),
        }
    }

    /// Whether the settings declare this type, under this name or another.
    pub(super) fn has_type(&self, name: &str) -> bool {
        self.types.iter().any(|known| Resources::default().with(known, 1.0).get(name) > 0.0)
    }

    /// A misspelt option looks like an amount of an unknown type.
    pub(super) fn check_types(&self, amounts: &Resources) -> Result<(), Halt> {
        match amounts.iter().find(|(name, _)| !self.has_type(name)) {
            None => Ok(()),
            Some((name, _)) => Err(Halt::Mistake(format!(
                "`{name}` is neither an option nor a resource type (those are {}); correct it, or \
                 declare the type in the settings",
                self.types.join(", ")
            ))),
        }
    }

    /// Launches what a master has collected.
    pub(super) fn take_delivery(&mut self, client: usize, allocation: &Allocation) {
        allocation.granted.iter().for_each(|container| self.launch(container));
        let (client, ended) = (&mut self.clients[client], allocation.completed.iter());
        client.warned.extend(&allocation.warned);
        client.lost.extend(ended.filter(|it| it.exit != crate::Exit::SUCCESS).map(|it| it.id));
    }

    pub(super) fn exit(&mut self, container: &Container, code: i32) -> Result<(), Halt> {
        if let Some(machine) = self.machine_of(container) {
            machine.running.remove(&container.id);
            machine.beat(Heartbeat::new().completed(container.id, code))?;
        }
        Ok(())
    }

    /// Returns whether a master started or was granted something.
    pub(crate) fn run_masters(&mut self) -> Result<bool, Halt> {
        let mut acted = false;
        for index in 0..self.clients.len() {
            match self.run_master(index) {
                Ok(this_one) => acted |= this_one,
                // Its state changed under it. The next round sees the new one.
                Err(error) if !error.is_fatal() => acted = true,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(acted)
    }

    fn run_master(&mut self, index: usize) -> Result<bool, crate::Error> {
        let Client { app, report, .. } = &mut self.clients[index];
        if matches!(
            report.attempt_state,
            AttemptState::Finished | AttemptState::Failed | AttemptState::Killed
        ) {
            return Ok(false);
        }
        *report = app.report().wait()?;
        match (report.attempt_state, report.master.clone()) {
            (AttemptState::Allocated, Some(master)) => {
                app.register().wait()?;
                self.launch(&master);
                Ok(true)
            }
            (AttemptState::Running, _) => {
                let allocation = app.allocate(Allocate::new()).wait()?;
                self.take_delivery(index, &allocation);
                Ok(!allocation.granted.is_empty())
            }
            _ => Ok(false),
        }
    }

    /// Returns whether a node stopped a container. An idle node has nothing to say or to be told.
    pub(crate) fn run_nodes(&mut self) -> Result<bool, Halt> {
        let mut busy = self.machines.values_mut().filter(|machine| !machine.running.is_empty());
        busy.try_fold(false, |acted, machine| Ok(machine.beat(Heartbeat::new())? || acted))
    }

    pub(super) fn launch(&mut self, container: &Container) {
        if let Some(machine) = self.machine_of(container) {
            machine.running.insert(container.id);
        }
    }

    fn machine_of(&mut self, container: &Container) -> Option<&mut Machine> {
        self.machines.get_mut(self.engine.node_by_id(container.node)?.name())
    }
}

impl Machine {
    /// Sends a heartbeat with what runs here, and obeys the answer. Returns whether that stopped
    /// anything.
    pub(super) fn beat(&mut self, mut news: Heartbeat) -> Result<bool, Halt> {
        let mut stopped = false;
        loop {
            let orders = self.node.heartbeat(news.running(Vec::from_iter(self.running.clone())))?;
            if orders.left.is_some() {
                self.running.clear();
            }
            let ended: Vec<_> = orders.stop.iter().filter(|id| self.running.remove(id)).collect();
            if ended.is_empty() {
                return Ok(stopped);
            }
            stopped = true;
            news = ended.into_iter().fold(Heartbeat::new(), |all, &id| all.completed(id, STOPPED));
        }
    }
}
