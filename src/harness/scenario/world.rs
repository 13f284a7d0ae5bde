//! Carries out commands, from the first setting on.

use std::fmt;

use super::Driver;
use super::cluster::Cluster;
use super::command::Command;
use super::draft::Draft;
use super::error::Halt;
use crate::{Checkpoint, Engine, EngineBuilder, Error, Problem, Settings};

/// Builds the engine, once its settings are known.
pub(crate) type Starter = Box<dyn Fn(EngineBuilder, Settings) -> Result<Engine, Error>>;

pub(crate) struct World {
    start: Starter,
    written: Draft,
    in_force: Draft,
    cluster: Option<Cluster>,
    /// Those of all settings that were applied, each once.
    pub(super) warnings: Vec<Problem>,
}

impl World {
    pub(crate) fn new(driver: Driver) -> Self {
        Self::starting_with(Box::new(move |builder, settings| {
            let builder = builder.settings(settings).seed(driver.seed);
            match driver.threads {
                None => builder.simulate(),
                Some(threads) => builder.threads(threads).manual_clock().start(),
            }
        }))
    }

    pub(crate) fn starting_with(start: Starter) -> Self {
        Self {
            start,
            written: Draft::new(),
            in_force: Draft::new(),
            cluster: None,
            warnings: Vec::new(),
        }
    }

    /// Carries out one command, lets the cluster come to rest and audits it. Returns what the
    /// command prints.
    pub(crate) fn execute(&mut self, command: &Command) -> Result<Vec<String>, Halt> {
        if let Command::Setting(setting) = command {
            self.written.write(setting, self.cluster.is_some()).map_err(Halt::Mistake)?;
            return Ok(Vec::new());
        }
        self.cluster()?;
        let printed = self.perform(command);
        if matches!(printed, Ok(_) | Err(Halt::Refused(_))) && !command.is_question() {
            let cluster = self.cluster()?;
            // Whatever did go well has come to rest already.
            if printed.is_err() {
                cluster.settle()?;
            }
            cluster.audit()?;
        }
        printed
    }

    /// The cluster, which is started if it has not been yet.
    pub(crate) fn cluster(&mut self) -> Result<&mut Cluster, Halt> {
        let cluster = match self.cluster.take() {
            Some(cluster) => cluster,
            None => self.start()?,
        };
        Ok(self.cluster.insert(cluster))
    }

    /// The next cluster then has a new engine, with the settings that were in force.
    pub(crate) fn take_cluster(&mut self) -> Result<Cluster, Halt> {
        self.written = self.in_force.clone();
        self.cluster.take().ok_or_else(|| Halt::Refused("nothing runs yet".into()))
    }

    /// Puts the cluster around a new engine. What has left it or has ended stays with the old one.
    pub(crate) fn restore(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let Some(cluster) = &mut self.cluster else { return Ok(()) };
        let engine = (self.start)(
            Engine::builder().restore(checkpoint),
            Settings::clone(&cluster.settings),
        )?;
        for machine in cluster.machines.values_mut() {
            machine.node = engine.node_by_id(machine.node.id()).unwrap_or(machine.node.clone());
        }
        for client in cluster.clients.iter_mut().filter(|it| it.report.ended_at.is_none()) {
            client.app = engine.app(client.app.id());
        }
        cluster.engine = engine;
        Ok(())
    }

    fn start(&mut self) -> Result<Cluster, Halt> {
        let settings = self.written.settings()?;
        self.note_warnings(&settings);
        let engine = (self.start)(Engine::builder(), settings.clone())?;
        self.in_force = self.written.clone();
        Ok(Cluster::new(engine, settings))
    }

    fn note_warnings(&mut self, settings: &Settings) {
        let new = settings.warnings().iter().filter(|it| !self.warnings.contains(it));
        self.warnings.extend(Vec::from_iter(new.cloned()));
    }

    fn perform(&mut self, command: &Command) -> Result<Vec<String>, Halt> {
        match command {
            Command::Show(show) => return show.lines(self.cluster()?),
            Command::Why { app } => return super::why::lines(self.cluster()?, app),
            Command::Forecast { app } => return super::why::forecasts(self.cluster()?, app),
            Command::Refresh => {
                self.apply_settings()?;
                self.cluster()?.settle()?;
            }
            Command::Advance(by) => self.cluster()?.advance(*by)?,
            _ => {
                let cluster = self.cluster()?;
                for act in cluster.acts(command)? {
                    let sent = cluster.send(act)?;
                    cluster.receive(sent)?;
                    cluster.settle()?;
                }
            }
        }
        Ok(Vec::new())
    }

    /// A refresh that is refused forgets all that was written since the last good one.
    pub(crate) fn apply_settings(&mut self) -> Result<(), Halt> {
        let draft = std::mem::replace(&mut self.written, self.in_force.clone());
        let settings = draft.settings()?;
        self.note_warnings(&settings);
        self.cluster()?.engine.refresh(&settings).wait()?;
        self.cluster()?.settings = settings.into();
        (self.written, self.in_force) = (draft.clone(), draft);
        Ok(())
    }
}

/// All of its state but the engine's.
impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents = self.cluster.as_ref().map(|it| (&it.machines, &it.clients, it.asks));
        f.debug_struct("World").field("written", &self.written).field("agents", &agents).finish()
    }
}
