//! Carries out the steps of a trace.

use std::time::Duration;

use super::Violation;
use super::crash::crash;
use super::judge::STARTS;
use super::run::{MOST_ROUNDS, Run, Stop};
use super::step::Step;
use super::terms::Terms;
use crate::harness::scenario::act::{Act, Sent};
use crate::harness::scenario::command::{AppOrder, Command};
use crate::{AppState, Ask, Engine, Heartbeat, Label, Node, Resources};

impl Run<'_> {
    pub(super) fn perform(&mut self, step: &Step) -> Result<(), Stop> {
        if let Step::Command(setting @ Command::Setting(_)) = step {
            return Ok(self.world.execute(setting).map(drop)?);
        }
        if matches!(step, Step::Settings) {
            let remedy =
                "this trace needs the settings of its check; give them to `Check::settings`";
            let own = self.check.own_settings();
            return self.perform(&Step::Command(own.ok_or(Violation::new(STARTS, remedy.into()))?));
        }
        if matches!(step, Step::Restore) {
            self.is_restore_due = true;
            return Ok(());
        }
        if !std::mem::take(&mut self.is_at_rest) && self.is_early(step)? {
            self.rest()?;
            self.is_at_rest = false;
        }
        if matches!(step, Step::Crash) {
            crash(self)?;
        }
        let engine = self.engine()?;
        let node = |name: &str| engine.node(name).ok_or(Stop::Skipped);
        if !step.keeps_limits() {
            self.baseline = None;
        }
        if !step.is_harmless() {
            self.journal.disturb();
        }
        match step {
            Step::Command(command) => return self.command(command, &engine),
            Step::Rest => return self.rest(),
            Step::AskAgain => self.masters.ask_again_when_preempted(),
            Step::Settings | Step::Crash | Step::Restore => {}
            Step::Stall(lane) => self.tape().stalled = Some(*lane),
            Step::Resize(name, factor) => self.resize(&node(name)?, *factor)?,
            Step::Relabel(name, label) => self.relabel(&node(name)?, label)?,
            Step::LateHeartbeat(name) => {
                // As it was before the newest container started and the last few ended.
                let node = node(name)?;
                let live = self
                    .history
                    .live
                    .iter()
                    .map(|(&id, &at)| (id, at))
                    .filter(|&(_, at)| at == node.id())
                    .rev()
                    .skip(1);
                let ended =
                    self.history.recently_ended.iter().copied().filter(|&(_, at)| at == node.id());
                self.beat(
                    &node,
                    Heartbeat::new().running(Vec::from_iter(ended.chain(live).map(|(id, _)| id))),
                )?;
            }
            Step::RepeatHeartbeat(name) => {
                let again = self
                    .history
                    .recently_ended
                    .iter()
                    .fold(Heartbeat::new(), |all, &(id, _)| all.completed(id, 0));
                self.beat(&node(name)?, again)?;
            }
            Step::PanicNode(name) => engine.panic_in_node(node(name)?.id())?,
            Step::KillNow(name) => {
                let killed =
                    self.world.cluster()?.client(name).ok_or(Stop::Skipped)?.app.kill().send();
                self.unanswered.push(Sent::Plain(killed));
            }
            Step::PanicApp(name) => engine
                .panic_in_app(self.world.cluster()?.client(name).ok_or(Stop::Skipped)?.app.id())?,
        }
        self.drift()
    }

    /// Whether it is an ask of a master that may be about to start, and would wait for that.
    fn is_early(&mut self, step: &Step) -> Result<bool, Stop> {
        let Step::Command(Command::App { name, order: AppOrder::Ask { .. } }) = step else {
            return Ok(false);
        };
        let client = self.world.cluster()?.client(name);
        Ok(client.is_some_and(|client| client.report.state == AppState::Accepted))
    }

    fn command(&mut self, command: &Command, engine: &Engine) -> Result<(), Stop> {
        match command {
            Command::Refresh => self.world.apply_settings()?,
            Command::Advance(by) => return self.advance(*by, engine),
            _ => {
                let acts = self.world.cluster()?.acts(command)?;
                match command {
                    Command::App { name, order: AppOrder::Ask { ask, .. } } => {
                        let id = self.world.cluster()?.asks;
                        self.follow()?;
                        self.note_ask(name, &ask.clone().id(id))?;
                    }
                    Command::App { name, order: AppOrder::Blacklist { host } } => {
                        self.masters.note_blacklist(name, host);
                    }
                    _ => {}
                }
                for act in acts {
                    match self.world.cluster()?.send(act)? {
                        // Later lines need the names that these bring.
                        sent @ (Sent::Join(..) | Sent::Submit(..) | Sent::Remove(..)) => {
                            self.world.cluster()?.receive(sent)?
                        }
                        sent => self.unanswered.push(sent),
                    }
                    self.drift()?;
                }
                return Ok(());
            }
        }
        self.drift()
    }

    fn advance(&mut self, by: Duration, engine: &Engine) -> Result<(), Stop> {
        let target = engine.now().saturating_add(by);
        let mut is_at_rest = false;
        // A deadline stands until its alarm is handled, so time moves on by a second at least.
        for _ in 0..MOST_ROUNDS {
            let next =
                engine.next_deadline().unwrap_or(target).max(engine.now() + Duration::from_secs(1));
            if next >= target {
                break;
            }
            engine.jump_to(next)?;
            if is_at_rest && self.runs_without_news(engine)? {
                continue;
            }
            is_at_rest = self.stir()?;
            if is_at_rest {
                self.judge_kills()?;
            }
        }
        engine.jump_to(target)?;
        self.drift()
    }

    /// Lets the engine run. Returns whether it came to rest without a notice, as after most rounds
    /// of preemption, so that masters and nodes have nothing to act on.
    fn runs_without_news(&mut self, engine: &Engine) -> Result<bool, Stop> {
        let notices = self.history.notices;
        let is_quiet = self.let_engine_run(engine)?;
        self.follow()?;
        Ok(is_quiet && self.history.notices == notices)
    }

    fn resize(&mut self, node: &Node, factor: f64) -> Result<(), Stop> {
        let cluster = self.world.cluster()?;
        let mut hardware = cluster.machines.get(node.name()).ok_or(Stop::Skipped)?.hardware.clone();
        let scaled = |all: Resources, (kind, amount): (&str, f64)| {
            all.with(kind, (amount * factor).ceil().min(amount.max(64.0) * 4.0))
        };
        hardware.size = hardware.size.iter().fold(Resources::default(), scaled);
        hardware.devices = hardware.devices.filter(|_| factor == 1.0);
        let sent = cluster.send(Act::Join(node.name(), &hardware))?;
        Ok(cluster.receive(sent)?)
    }

    fn relabel(&mut self, node: &Node, label: &Label) -> Result<(), Stop> {
        let cluster = self.world.cluster()?;
        // A machine that joins again keeps the label that it is known by.
        let machine = cluster.machines.get_mut(node.name()).ok_or(Stop::Skipped)?;
        let before = machine.hardware.clone();
        machine.hardware.label = label.clone();
        let sent = cluster.send(Act::Join(node.name(), &before));
        cluster.machines.entry(node.name().into()).and_modify(|it| it.hardware = before);
        Ok(cluster.receive(sent?)?)
    }

    /// Has a master make an ask that no line of the trace has, under the next id.
    pub(super) fn ask_anew(&mut self, app: &str, ask: Ask) -> Result<(), Stop> {
        let cluster = self.world.cluster()?;
        cluster.asks += 1;
        let ask = ask.id(cluster.asks);
        self.ask(app, ask)
    }

    /// Has a master make an ask that no line of the trace has, if its application is still there.
    pub(super) fn ask(&mut self, app: &str, ask: Ask) -> Result<(), Stop> {
        let cluster = self.world.cluster()?;
        if let Some(client) = cluster.clients.iter().position(|client| client.name == app) {
            self.follow()?;
            self.note_ask(app, &ask)?;
            let sent = self.world.cluster()?.send(Act::Allocate(client, ask.into()))?;
            self.unanswered.push(sent);
        }
        Ok(())
    }

    /// Puts an ask on record. The notice of its application must have been followed, and those of
    /// its grants not yet.
    pub(super) fn note_ask(&mut self, app: &str, ask: &Ask) -> Result<(), Stop> {
        self.masters.note_ask(app, ask);
        if ask.gang_size().is_some() {
            let client = self.world.cluster()?.client(app).ok_or(Stop::Skipped)?;
            self.history.gangs.expect(client.app.id(), ask.id, Terms::new(ask.clone()));
        }
        Ok(())
    }

    /// Sends a heartbeat that the node's agent knows nothing of, and passes its orders on.
    fn beat(&mut self, node: &Node, heartbeat: Heartbeat) -> Result<(), Stop> {
        let stopped = node.heartbeat(heartbeat)?.stop;
        if let Some(machine) = self.world.cluster()?.machines.get_mut(node.name()) {
            machine.running.retain(|container| !stopped.contains(container));
        }
        Ok(())
    }
}
