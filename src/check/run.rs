//! One run: an engine, the scenario's nodes and masters around it, and the judges.

use std::rc::Rc;

use parking_lot::MutexGuard;

use super::fault::Targets;
use super::fingerprint::hash;
use super::judge::Reports;
use super::laws::{Ages, Journal, Promises, View};
use super::masters::Masters;
use super::property::Watch;
use super::report::Outcome;
use super::stage::{NOTICES, Stage};
use super::step::Step;
use super::tape::{Mode, Tape, in_mode};
use super::trace::{Line, Setup};
use super::watch::History;
use super::{Check, Violation, judge, restore};
use crate::engine::probe::Recording;
use crate::harness::scenario::act::Sent;
use crate::harness::scenario::error::Halt;
use crate::harness::scenario::world::World;
use crate::{Engine, Snapshot, Subscription, Wait};

/// A cluster that is still changing after so many rounds never comes to rest.
pub(super) const MOST_ROUNDS: usize = 1000;

/// Why a line went no further.
pub(super) enum Stop {
    /// It was turned down or names something that is gone, which faults make normal.
    Skipped,
    Violated(Violation),
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Violated(violation)
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Refused(_) | Halt::Mistake(_) => Self::Skipped,
            Halt::Fault(fault) => Self::Violated(Violation::new(judge::ANSWERS, fault)),
        }
    }
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Halt::from(error).into()
    }
}

pub(super) struct Run<'c> {
    pub(super) check: &'c Check,
    pub(super) stage: Stage,
    pub(super) outcome: Outcome,
    pub(super) watch: Watch<'c>,
    pub(super) world: World,
    /// Once the first command has started it.
    pub(super) started: Option<(Engine, Subscription)>,
    /// Whether the last line has ended in a rest that was judged.
    pub(super) is_at_rest: bool,
    pub(super) is_restore_due: bool,
    /// The records since the last restore.
    pub(super) recording: Option<Recording>,
    /// Calls that were left in flight.
    pub(super) unanswered: Vec<Sent>,
    pub(super) history: History,
    pub(super) journal: Journal,
    /// As of the last rest.
    promises: Promises,
    pub(super) masters: Masters,
    /// The last state at rest, unless a limit may have been lowered since.
    pub(super) baseline: Option<Reports>,
    /// Whether a remedy has changed the cluster into one that the check's invariants are not about.
    pub(super) is_advised: bool,
    leaves: Vec<String>,
}

impl<'c> Run<'c> {
    /// With `threads`, the order of delivery is the operating system's.
    pub(super) fn new(check: &'c Check, setup: Setup, tape: Tape, threads: Option<usize>) -> Self {
        let stage = Stage::new(check, &setup, tape, threads);
        let own = stage.clone();
        Self {
            check,
            stage,
            outcome: Outcome::new(setup),
            watch: Watch::new(&check.properties),
            world: World::starting_with(Box::new(move |builder, settings| {
                own.start(builder, settings)
            })),
            started: None,
            is_at_rest: false,
            is_restore_due: false,
            recording: None,
            unanswered: Vec::new(),
            history: History::default(),
            journal: Journal::default(),
            promises: Promises::default(),
            masters: Masters::default(),
            baseline: None,
            is_advised: false,
            leaves: Vec::new(),
        }
    }

    pub(super) fn tape(&self) -> MutexGuard<'_, Tape> {
        self.stage.tape.lock()
    }

    /// Ends a run whose lines came to this.
    pub(super) fn finish(mut self, verdict: Result<(), Violation>) -> Outcome {
        let verdict = verdict.and_then(|()| self.end());
        self.outcome.conclude(verdict, &self.watch, &self.stage);
        self.outcome
    }

    /// Carries out one line, and adds it to the trace with the order that it met.
    pub(super) fn play(&mut self, text: &str) -> Result<(), Violation> {
        if self.tape().is_cut() {
            return Ok(());
        }
        let now = self.started.as_ref().map(|(engine, _)| engine.now()).unwrap_or_default();
        let actor = if self.tape().mode == Mode::Judging { "ending" } else { "scenario" };
        self.tape().show(|timeline| {
            timeline.turn_to(actor, now);
            timeline.tell(text.into());
        });
        let step = self
            .step(text)
            .map_err(|mistake| Violation::new("each line can be read", mistake).into());
        let outcome =
            step.and_then(|step| self.perform(&step)).and_then(|()| self.restore_if_due());
        let order = self.tape().take_recorded();
        self.outcome.trace.lines.push(Line { text: text.into(), order });
        match outcome {
            Ok(()) | Err(Stop::Skipped) => self.follow(),
            Err(Stop::Violated(violation)) => Err(violation),
        }
    }

    /// A scenario's own lines were read with it, when the files that they name were there.
    fn step(&self, text: &str) -> Result<Step, String> {
        let mut known = self.check.scenario().into_iter().flat_map(|scenario| &scenario.steps);
        match known.find(|step| step.text == text) {
            Some(step) => Ok(Step::Command(step.command.clone())),
            None => Step::parse(text, &self.outcome.trace.setup.folder),
        }
    }

    /// Tells an exhaustive search the state, if all is at rest: the engine's, the agents' and the judges'.
    pub(super) fn note_rest(&mut self) {
        let is_still = self.is_at_rest && self.unanswered.is_empty();
        if !is_still || !self.tape().frontier.as_mut().is_some_and(|it| it.comes_to_rest()) {
            return;
        }
        let Some(Ok(checkpoint)) = self.started.as_ref().map(|it| it.0.checkpoint().wait()) else {
            return;
        };
        let own_lines = self.outcome.trace.lines.len()
            - self.outcome.strikes.iter().map(ExactSizeIterator::len).sum::<usize>();
        let Self { history, journal, promises, masters, watch, baseline, .. } = &*self;
        let judges = (&history.live, &history.recently_ended, &history.gangs, journal, promises);
        let state = hash((
            serde_json::to_vec(&(checkpoint, baseline.as_ref().map(|it| &it.snapshot))).ok(),
            format!("{:?}", (&self.world, masters, judges, &watch.notices, &watch.standings)),
            (own_lines, self.tape().stalled, self.recording.is_some(), self.is_restore_due),
        ));
        self.tape().frontier.iter_mut().for_each(|frontier| frontier.rest_in(state));
    }

    pub(super) fn targets(&mut self) -> Option<Targets> {
        let (engine, _) = self.started.as_ref()?;
        let cluster = self.world.cluster().ok()?;
        let nodes =
            cluster.machines.keys().filter(|name| engine.node(name).is_some()).cloned().collect();
        let live = cluster.clients.iter().filter(|client| client.report.ended_at.is_none());
        let Setup { shards, schedulers, .. } = self.outcome.trace.setup;
        let apps = live.map(|client| client.name.clone()).collect();
        Some(Targets {
            nodes,
            apps,
            leaves: self.leaves.clone(),
            lanes: 1 + schedulers + shards,
            may_crash: self.stage.threads.is_none(),
        })
    }

    pub(super) fn engine(&mut self) -> Result<Engine, Stop> {
        if self.started.is_none() {
            self.attach()?;
            self.judge()?;
        }
        self.started.as_ref().map(|(engine, _)| engine.clone()).ok_or(Stop::Skipped)
    }

    /// Begins to follow the cluster's engine, which is new.
    pub(super) fn attach(&mut self) -> Result<Engine, Stop> {
        let engine = self.world.cluster()?.engine.clone();
        self.started = Some((engine.clone(), engine.subscribe(NOTICES)));
        Ok(engine)
    }

    pub(super) fn restore_if_due(&mut self) -> Result<(), Stop> {
        match self.is_at_rest && std::mem::take(&mut self.is_restore_due) {
            true => self.unobserved(|run| restore::restore(run).and_then(|()| run.judge())),
            false => Ok(()),
        }
    }

    /// Lets the cluster go on for as long as the tape says, and judges it if it comes to rest.
    pub(super) fn drift(&mut self) -> Result<(), Stop> {
        self.is_at_rest = self.stir()?;
        if self.is_at_rest { self.judge() } else { Ok(()) }
    }

    /// Returns whether all came to rest.
    pub(super) fn stir(&mut self) -> Result<bool, Stop> {
        let engine = self.engine()?;
        for _ in 0..MOST_ROUNDS {
            if !self.let_engine_run(&engine)? {
                // Masters and nodes may act while mail is still in flight.
                if self.tape().choose_recorded(2) == 1 {
                    self.let_agents_act()?;
                }
                return Ok(false);
            }
            if !self.let_agents_act()? {
                return self.let_engine_run(&engine);
            }
        }
        Err(Violation::new(judge::PROGRESS, "the cluster does not come to rest".into()).into())
    }

    /// Returns whether it ran until it was quiet.
    pub(super) fn let_engine_run(&mut self, engine: &Engine) -> Result<bool, Stop> {
        if self.stage.threads.is_some() {
            let is_judging = self.tape().mode == Mode::Judging;
            let patient = is_judging || self.tape().choose(2, 0.1) == 1;
            return Ok(patient && engine.settle().wait().map(|()| true)?);
        }
        let mode = if self.tape().mode == Mode::Judging { Mode::Judging } else { Mode::Drifting };
        in_mode(&self.stage.tape, mode, || engine.run_on());
        Ok(!std::mem::take(&mut self.tape().interrupted))
    }

    fn let_agents_act(&mut self) -> Result<bool, Stop> {
        let cluster = self.world.cluster()?;
        for sent in self.unanswered.drain(..) {
            if let Err(fault @ Halt::Fault(_)) = cluster.receive(sent) {
                return Err(fault.into());
            }
        }
        let acted = cluster.run_masters()? | cluster.run_nodes()?;
        self.follow()?;
        for (app, ask) in self.masters.replace_victims() {
            self.ask_anew(&app, ask)?;
        }
        Ok(acted || !self.unanswered.is_empty())
    }

    /// Brings everything to rest in the plain order, and judges it.
    pub(super) fn rest(&mut self) -> Result<(), Stop> {
        self.tape().stalled = None;
        self.unobserved(Self::drift)
    }

    /// Does something that is no part of the run's choices.
    pub(super) fn unobserved<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        in_mode(&self.stage.tape.clone(), Mode::Judging, || work(self))
    }

    /// Passes the notices so far to the judges of histories.
    pub(super) fn follow(&mut self) -> Result<(), Violation> {
        while let Some(notice) = self.started.as_mut().and_then(|(_, notices)| notices.try_recv()) {
            let notice = notice.map_err(judge::missed)?;
            if let Some(victim) = self.journal.follow(&notice) {
                self.masters.note_victim(victim);
            }
            self.history.follow(&notice, &mut self.outcome.coverage)?;
            self.watch.follow(notice);
        }
        self.stage.verdict()
    }

    fn judge(&mut self) -> Result<(), Stop> {
        let engine = self.engine()?;
        if self.tape().is_cut() {
            return Ok(());
        }
        let (reports, audit) = self.unobserved(|_| Reports::read(&engine))?;
        let snapshot = &reports.snapshot;
        self.follow()?;
        self.tape().show(|timeline| timeline.see(&reports));
        self.history.gangs.at_rest(snapshot, engine.now())?;
        judge::books(&reports, &audit, &mut self.history)?;
        self.baseline
            .as_ref()
            .map(|before| judge::limits(&before.snapshot, snapshot))
            .transpose()?;
        if !self.is_advised {
            let all = |run: &mut Self| run.watch.sees_all().then(|| reports.all_waits(&engine));
            let waits = self.unobserved(all).transpose()?.unwrap_or_default();
            self.watch.judge(&reports, &waits, None)?;
        }
        self.outcome.coverage.note(&audit, &engine.stats());
        self.leaves = snapshot
            .queues
            .iter()
            .filter(|queue| queue.leaf)
            .map(|queue| queue.path.clone())
            .collect();
        let may_lend =
            self.masters.has_time_limits() && snapshot.nodes.iter().any(|it| !it.holds.is_empty());
        self.baseline = Some(reports);
        let promises = std::mem::take(&mut self.promises);
        if self.journal.has_kills() || may_lend {
            let view = self.view()?;
            self.journal.judge(&view)?;
            self.outcome.coverage.backfills += promises.judge(&view, &self.journal)?;
            self.promises = Promises::of(&view);
        }
        self.journal.turn_page(engine.now());
        self.tape().show(|timeline| timeline.pass());
        Ok(())
    }

    /// Judges a moment at rest only if a kill has led to it or a property looks, which spares most
    /// rounds of preemption the cost of the reports.
    pub(super) fn judge_kills(&mut self) -> Result<(), Stop> {
        self.follow()?;
        if self.journal.has_kills() || self.watch.sees_all() {
            return self.judge();
        }
        self.promises = Promises::default();
        let now = self.engine()?.now();
        self.journal.turn_page(now);
        Ok(())
    }

    pub(super) fn last_rest(&self) -> Option<&Snapshot> {
        self.baseline.as_ref().map(|reports| &reports.snapshot)
    }

    /// Whether anything waited at the last rest.
    pub(super) fn has_waits(&self) -> bool {
        self.baseline.as_ref().is_some_and(|reports| !reports.waits.is_empty())
    }

    /// Every wait of the last rest, which must not be over.
    pub(super) fn all_waits(&mut self) -> Result<Vec<Wait>, Stop> {
        let engine = self.engine()?;
        let all = |run: &mut Self| run.baseline.as_ref().map(|it| it.all_waits(&engine));
        Ok(self.unobserved(all).transpose()?.unwrap_or_default())
    }

    /// The last rest as the laws see it. That rest must not be over.
    pub(super) fn view(&mut self) -> Result<View, Stop> {
        let (waits, now) = (self.all_waits()?, self.engine()?.now());
        let ages = Ages { now, starts: self.journal.starts(), joined: self.history.gangs.joined() };
        let Reports { snapshot, containers, .. } = self.baseline.as_ref().ok_or(Stop::Skipped)?;
        let cluster = self.world.cluster()?;
        let asked = self.masters.asked(&cluster.clients);
        Ok(View::read(Rc::clone(&cluster.settings), snapshot, containers, waits, asked, ages))
    }
}
