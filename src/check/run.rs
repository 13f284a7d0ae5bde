//! One run: an engine, the scenario's nodes and masters around it, and the judges.

use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;

use super::fault::Targets;
use super::laws::{Ages, Journal, Promises, View};
use super::masters::Masters;
use super::step::Step;
use super::tape::{Mode, Source, Tape};
use super::trace::{Line, Setup, Trace};
use super::watch::{History, Sentry, SentryLog};
use super::{Check, Coverage, Violation, judge, restore};
use crate::engine::probe::Recording;
use crate::harness::scenario::act::Sent;
use crate::harness::scenario::error::Halt;
use crate::harness::scenario::world::World;
use crate::{ContainerReport, Engine, EngineBuilder, Settings, Snapshot, Subscription, Wait};

/// Far more than one line of a trace causes.
const NOTICES: usize = 1 << 16;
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
            Halt::Fault(fault) => Self::Violated(Violation::new("the engine answers", fault)),
        }
    }
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Halt::from(error).into()
    }
}

/// The engine's reports at one rest.
pub(super) struct Reports {
    snapshot: Snapshot,
    containers: Vec<ContainerReport>,
    /// The first wait of each application.
    waits: Vec<Wait>,
}

pub(super) struct Run<'c> {
    check: &'c Check,
    pub(super) trace: Trace,
    pub(super) tape: Arc<Mutex<Tape>>,
    pub(super) world: World,
    /// Once the first command has started it.
    pub(super) started: Option<(Engine, Subscription)>,
    threaded: bool,
    /// Whether the last line has ended in a rest that was judged.
    pub(super) is_at_rest: bool,
    pub(super) is_restore_due: bool,
    /// The records since the last restore.
    pub(super) recording: Option<Recording>,
    /// Calls that were left in flight.
    pub(super) unanswered: Vec<Sent>,
    pub(super) sentry: Arc<Mutex<SentryLog>>,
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
    pub(super) coverage: Coverage,
}

impl<'c> Run<'c> {
    /// With `threads`, the order of delivery is the operating system's.
    pub(super) fn new(
        check: &'c Check,
        setup: Setup,
        source: Source,
        threads: Option<usize>,
    ) -> Self {
        let (tape, sentry) =
            (Arc::new(Mutex::new(Tape::new(source))), Arc::<Mutex<SentryLog>>::default());
        let start = {
            let (tape, log, policy) =
                (Arc::clone(&tape), Arc::clone(&sentry), check.placement.clone());
            let Setup { seed, shards, schedulers, .. } = setup;
            move |builder: EngineBuilder, settings: Settings| {
                let builder =
                    builder.settings(settings.shards(shards).schedulers(schedulers)).seed(seed);
                let builder = builder.wrap_placement(policy.clone(), |policy| Sentry {
                    policy,
                    log: Arc::clone(&log),
                });
                let tape = Arc::clone(&tape);
                match threads {
                    Some(threads) => builder.threads(threads).manual_clock().start(),
                    None => builder.simulate_in_order(Box::new(move |possible| {
                        tape.lock().next_turn(possible)
                    })),
                }
            }
        };
        Self {
            check,
            trace: Trace { setup, lines: Vec::new() },
            tape,
            world: World::starting_with(Box::new(start)),
            started: None,
            threaded: threads.is_some(),
            is_at_rest: false,
            is_restore_due: false,
            recording: None,
            unanswered: Vec::new(),
            sentry,
            history: History::default(),
            journal: Journal::default(),
            promises: Promises::default(),
            masters: Masters::default(),
            baseline: None,
            is_advised: false,
            leaves: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    /// Carries out one line, and adds it to the trace with the order that it met.
    pub(super) fn play(&mut self, text: &str) -> Result<(), Violation> {
        let step = Step::parse(text, &self.trace.setup.folder).map_err(|_| Stop::Skipped);
        let outcome =
            step.and_then(|step| self.perform(&step)).and_then(|()| self.restore_if_due());
        let order = self.tape.lock().take_recorded();
        self.trace.lines.push(Line { text: text.into(), order });
        match outcome {
            Ok(()) | Err(Stop::Skipped) => self.follow(),
            Err(Stop::Violated(violation)) => Err(violation),
        }
    }

    pub(super) fn targets(&mut self) -> Option<Targets> {
        let (engine, _) = self.started.as_ref()?;
        let cluster = self.world.cluster().ok()?;
        let nodes =
            cluster.machines.keys().filter(|name| engine.node(name).is_some()).cloned().collect();
        let live = cluster.clients.iter().filter(|client| client.report.ended_at.is_none());
        let Setup { shards, schedulers, .. } = self.trace.setup;
        let apps = live.map(|client| client.name.clone()).collect();
        Some(Targets {
            nodes,
            apps,
            leaves: self.leaves.clone(),
            lanes: 1 + schedulers + shards,
            may_crash: !self.threaded,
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
                if self.tape.lock().choose_recorded(2) == 1 {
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
        if self.threaded {
            let patient =
                self.tape.lock().mode == Mode::Judging || self.tape.lock().choose(2, 0.1) == 1;
            return Ok(patient && engine.settle().wait().map(|()| true)?);
        }
        let mode = self.tape.lock().mode;
        self.tape.lock().mode = if mode == Mode::Judging { mode } else { Mode::Drifting };
        engine.run_on();
        let mut tape = self.tape.lock();
        tape.mode = mode;
        Ok(!std::mem::take(&mut tape.interrupted))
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
        self.tape.lock().stalled = None;
        self.unobserved(Self::drift)
    }

    /// Does something that is no part of the run's choices.
    pub(super) fn unobserved<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mode = std::mem::replace(&mut self.tape.lock().mode, Mode::Judging);
        let result = work(self);
        self.tape.lock().mode = mode;
        result
    }

    /// Passes the notices so far to the judges of histories.
    pub(super) fn follow(&mut self) -> Result<(), Violation> {
        while let Some(notice) = self.started.as_mut().and_then(|(_, notices)| notices.try_recv()) {
            let notice = notice
                .map_err(|missed| Violation::new("the checker keeps up", missed.to_string()))?;
            if let Some(victim) = self.journal.follow(&notice) {
                self.masters.note_victim(victim);
            }
            self.history.follow(&notice, &mut self.coverage)?;
        }
        self.sentry.lock().violation.take().map_or(Ok(()), Err)
    }

    fn judge(&mut self) -> Result<(), Stop> {
        let engine = self.engine()?;
        let (audit, snapshot, containers, waits) =
            self.unobserved(|_| -> Result<_, crate::Error> {
                Ok((
                    engine.audit().wait()?,
                    engine.snapshot().wait()?,
                    engine.containers().wait()?,
                    engine.waits().wait()?,
                ))
            })?;
        self.follow()?;
        self.history.gangs.at_rest(&snapshot, engine.now())?;
        self.history.at_rest()?;
        judge::totals(&snapshot, &containers, &self.history)?;
        judge::waits(&snapshot, &waits)?;
        self.baseline
            .as_ref()
            .map(|before| judge::limits(&before.snapshot, &snapshot))
            .transpose()?;
        if !audit.is_clean() {
            return Err(Violation::new("the audit is clean", audit.to_string()).into());
        }
        let mut invariants = self.check.invariants.iter().filter(|_| !self.is_advised);
        if let Some((name, _)) = invariants.find(|(_, holds)| !holds(&snapshot)) {
            return Err(Violation::new(name, "it does not hold after the last line".into()).into());
        }
        self.coverage.note(&audit, &engine.stats());
        self.leaves = snapshot
            .queues
            .iter()
            .filter(|queue| queue.leaf)
            .map(|queue| queue.path.clone())
            .collect();
        let may_lend =
            self.masters.has_time_limits() && snapshot.nodes.iter().any(|it| !it.holds.is_empty());
        self.baseline = Some(Reports { snapshot, containers, waits });
        let promises = std::mem::take(&mut self.promises);
        if self.journal.has_kills() || may_lend {
            let view = self.view()?;
            self.journal.judge(&view)?;
            self.coverage.backfills += promises.judge(&view, &self.journal)?;
            self.promises = Promises::of(&view);
        }
        let now = self.engine()?.now();
        self.journal.turn_page(now);
        Ok(())
    }

    /// Judges a moment at rest only if a kill has led to it, which spares most rounds of preemption
    /// the cost of the reports.
    pub(super) fn judge_kills(&mut self) -> Result<(), Stop> {
        self.follow()?;
        if self.journal.has_kills() {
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
        self.unobserved(|run| {
            let mut waits = Vec::new();
            for first in run.baseline.iter().flat_map(|reports| &reports.waits) {
                waits.extend(engine.app(first.app).waits().wait()?);
            }
            Ok(waits)
        })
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
