//! One run of a host: its tasks and the engine's lanes take steps in the tape's order, faults strike
//! between them, and time passes when nothing else can happen.

mod cue;
mod sim;
mod strike;
mod tasks;

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;

pub(super) use self::cue::Cue;
pub(super) use self::sim::Lasting;
pub use self::sim::{Sim, Task};
use self::strike::{Harm, Strike};
use self::tasks::MAIN;
use super::dice::Actor;
use super::judge::{self, Reports};
use super::property::{Watch, with_reason};
use super::report::Outcome;
use super::stage::{NOTICES, Stage};
use super::tape::{Mode, Next, Source, Tape, in_mode};
use super::trace::{Line, Setup, Trace};
use super::watch::History;
use super::{Check, Fault, Violation, panics};
use crate::{Engine, Error, NodeReport, Settings, Subscription, Wait};

const SUCCEEDS: &str = "the host succeeds";
const RETURNS: &str = "the host returns";

const MOST_STEPS: usize = 200_000;
/// A host is stuck when only the queues' periodic work is left, so many times in a row.
const MOST_IDLE_DEADLINES: usize = 1000;
/// How many faults a random run has on average, and at most.
const FAULTS: (f64, u64) = (1.5, 3);
/// How often a random run has a fault between two deadlines, if they are so far apart.
const PAUSE_CHANCE: f64 = 0.15;
const LEAST_PAUSED: Duration = Duration::from_secs(2);
/// A node that was struck is back after this.
const MENDED_AFTER: Duration = Duration::from_secs(60);

pub(super) type Program =
    Arc<dyn Fn(Sim) -> LocalBoxFuture<'static, Result<(), String>> + Send + Sync>;

pub(super) struct Host {
    pub(super) program: Program,
}

/// Where the clock stops between two deadlines, so that a fault can strike in the midst of a sleep.
#[derive(Clone, Copy, PartialEq)]
enum Pauses {
    None,
    /// Where the tape says.
    Chosen,
    /// It has just stopped so.
    Now,
    At(Duration),
}

struct HostRun<'c> {
    host: &'c Host,
    settings: Settings,
    stage: Stage,
    sim: Sim,
    notices: Subscription,
    history: History,
    watch: Watch<'c>,
    /// As of the last time that the lanes were idle, with all waits.
    reports: Option<(Reports, Vec<Wait>)>,
    /// The engine's turns and time when those were read.
    read_at: Option<(u64, Duration)>,
    /// Whether a task has had a turn since then, or a notice has come.
    is_stale: bool,
    /// The nodes that were mended at this instant. A new fault could be undone by that.
    mended: Vec<String>,
    mends: VecDeque<(Duration, Harm, Box<NodeReport>)>,
    idle_deadlines: usize,
    pauses: Pauses,
    has_returned: bool,
    /// The line that gets the choices which are being made, and the steps before it.
    line: (Cue, usize),
    is_line_a_pause: bool,
    outcome: Outcome,
}

impl Host {
    /// `steps` is about how many the run will have.
    pub(super) fn run(&self, check: &Check, setup: Setup, tape: Tape, steps: usize) -> Outcome {
        self.perform(check, setup, tape, |run| {
            while !run.is_over() {
                let may_strike = !check.faults.is_empty() && run.may_strike();
                run.pauses = if may_strike { Pauses::Chosen } else { Pauses::None };
                let was_task = run.step()?;
                if may_strike && !run.is_over() {
                    run.maybe_strike(&check.faults, was_task, FAULTS.0 / steps.max(1) as f64)?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn replay(&self, check: &Check, trace: &Trace, tape: Tape) -> Outcome {
        self.perform(check, trace.setup.clone(), tape, |run| {
            for Line { text, order } in &trace.lines {
                let began = run.outcome.steps;
                match text.parse() {
                    Ok(Cue::At(time)) => {
                        run.pauses = Pauses::At(time);
                        run.go_on(|run| run.sim.engine.now() < time)?;
                    }
                    Ok(Cue::Steps(count)) => {
                        run.go_on(|run| run.outcome.steps - began < count)?;
                        continue;
                    }
                    // A fault whose target is not there is passed over.
                    _ => {
                        let mut all = Fault::ALL.iter().flat_map(|&fault| run.strikes(fault));
                        let strike = all.find(|it| it.to_string() == *text && !run.is_over());
                        strike.map(|strike| run.strike(strike)).transpose()?;
                    }
                }
                run.stage.tape.lock().source = Source::listed(order.iter().copied());
            }
            run.go_on(|_| true)
        })
    }

    fn perform(
        &self,
        check: &Check,
        setup: Setup,
        tape: Tape,
        drive: impl FnOnce(&mut HostRun<'_>) -> Result<(), Violation>,
    ) -> Outcome {
        let (stage, mut outcome) = (Stage::new(check, &setup, tape, None), Outcome::new(setup));
        stage.tape.lock().mode = Mode::Judging;
        let settings = check.settings.clone().unwrap_or_default();
        let engine = match stage.start(Engine::builder(), settings.clone()) {
            Ok(engine) => engine,
            Err(error) => {
                outcome.violation = Some(Violation::new(judge::STARTS, error.to_string()));
                return outcome;
            }
        };
        let (tasks, lasting) = Default::default();
        let mut run = HostRun {
            host: self,
            settings,
            notices: engine.subscribe(NOTICES),
            sim: Sim { engine, tasks, tape: stage.tape.clone(), lasting, restarts: 0 },
            stage,
            history: History::of_a_host(),
            watch: Watch::new(&check.properties),
            reports: None,
            read_at: None,
            is_stale: true,
            mended: Vec::new(),
            mends: VecDeque::new(),
            idle_deadlines: 0,
            pauses: Pauses::None,
            has_returned: false,
            is_line_a_pause: false,
            line: (Cue::At(Duration::ZERO), 0),
            outcome,
        };
        run.begin_life();
        let verdict = drive(&mut run).and_then(|()| run.end());
        run.finish(verdict)
    }
}

impl HostRun<'_> {
    fn begin_life(&self) {
        let (program, sim) = (Arc::clone(&self.host.program), self.sim.clone());
        self.sim.tasks.spawn("main", async move { program(sim).await });
    }

    fn is_over(&self) -> bool {
        self.has_returned || self.stage.tape.lock().is_cut()
    }

    fn go_on(&mut self, is_early: impl Fn(&Self) -> bool) -> Result<(), Violation> {
        while is_early(self) && !self.is_over() {
            self.step()?;
        }
        Ok(())
    }

    /// Returns whether it was a task's.
    fn step(&mut self) -> Result<bool, Violation> {
        let engine = self.sim.engine();
        if self.outcome.steps == MOST_STEPS {
            return Err(self.stuck(&format!("it goes on after {MOST_STEPS} steps")));
        }
        self.outcome.steps += 1;
        let turns = engine.possible_turns();
        if turns.is_empty() {
            self.stage.tape.lock().stalled = None;
            self.judge()?;
        }
        let woken = self.sim.tasks.woken();
        let next = self.stage.tape.lock().choose_next(&turns, &woken);
        match next {
            Some(Next::Turn(turn)) => {
                in_mode(&self.stage.tape, Mode::Waiting, || engine.take_turn(turn))
            }
            Some(Next::Task(task)) => self.poll(task)?,
            None => self.pass_time()?,
        }
        self.sim.tasks.ring(engine.now());
        self.follow()?;
        Ok(matches!(next, Some(Next::Task(_))))
    }

    fn poll(&mut self, task: usize) -> Result<(), Violation> {
        let (Sim { tasks, tape, engine, .. }, name) = (&self.sim, self.sim.tasks.name(task));
        tape.lock().show(|timeline| timeline.turn_to(&name, engine.now()));
        let state = in_mode(tape, Mode::Polling(task), || panics::catch(|| tasks.poll(task)));
        (self.is_stale, self.idle_deadlines) = (true, 0);
        match state {
            // One that yields in a loop must not keep all others waiting.
            Ok(Poll::Pending) if tasks.woken().contains(&task) => {
                let mut tape = tape.lock();
                tape.stalled = None;
                tape.dice().into_iter().for_each(|dice| dice.demote(Actor::Task(task)));
            }
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(Ok(()))) => self.has_returned |= task == MAIN,
            Ok(Poll::Ready(Err(reason))) => {
                let detail = with_reason(&format!("the task `{name}` failed"), &reason);
                return Err(Violation::new(SUCCEEDS, detail));
            }
            Err(panic) if panic.contains("Tokio") => {
                let remedy = "use `Sim::spawn` and `Sim::sleep` in place of tokio's";
                return Err(Violation::new(SUCCEEDS, format!("{panic}; {remedy}")));
            }
            Err(panic) => return Err(Violation::new(SUCCEEDS, panic)),
        }
        Ok(())
    }

    fn pass_time(&mut self) -> Result<(), Violation> {
        let engine = self.sim.engine();
        // An engine that has been shut down ends here, and so wakes whoever waits for that.
        engine.run_on();
        if !self.sim.tasks.woken().is_empty() {
            return Ok(());
        }
        let own = [self.sim.tasks.next_deadline(), self.mends.front().map(|mend| mend.0)];
        let is_idle = own == [None, None] && !engine.has_actor_deadlines();
        self.idle_deadlines = if is_idle { self.idle_deadlines + 1 } else { 0 };
        let alarm = engine.next_deadline().filter(|_| engine.is_open());
        let next = own.into_iter().chain([alarm]).flatten().min();
        let Some(next) = next.filter(|_| self.idle_deadlines < MOST_IDLE_DEADLINES) else {
            return Err(self.stuck("nothing is left that could wake it"));
        };
        let next = if is_idle { next } else { self.pause_before(next) };
        // One that has ended still has its clock.
        if next > engine.now() {
            // A property may be about how long a state lasts.
            if self.watch.is_watching() {
                let _ = engine.jump_to(next - Duration::from_nanos(1));
                self.is_stale = true;
                self.judge()?;
            }
            self.next_line(Cue::At(next));
            self.mended.clear();
        }
        let _ = engine.jump_to(next);
        while self.mends.front().is_some_and(|mend| mend.0 <= next)
            && let Some((_, harm, node)) = self.mends.pop_front()
        {
            self.tell_of_fault(format!("{} is mended", node.name));
            let mut nodes = self.reports.iter().flat_map(|(reports, _)| &reports.snapshot.nodes);
            strike::mend(harm, &node, nodes.find(|it| it.id == node.id), &engine);
            self.mended.push(node.name);
        }
        Ok(())
    }

    fn pause_before(&mut self, next: Duration) -> Duration {
        let now = self.sim.engine.now();
        match self.pauses {
            Pauses::At(time) if time > now => next.min(time),
            Pauses::Chosen if next.saturating_sub(now) >= LEAST_PAUSED => {
                let mut tape = self.stage.tape.lock();
                let parts = if tape.dice().is_some() { 16 } else { 2 };
                let part = tape.choose(parts as usize, PAUSE_CHANCE) as u32;
                self.pauses = if part > 0 { Pauses::Now } else { Pauses::Chosen };
                if part > 0 { now + (next - now) / parts * part } else { next }
            }
            _ => next,
        }
    }

    fn stuck(&self, cause: &str) -> Violation {
        let tasks = Vec::from_iter(self.sim.tasks.names().iter().map(|name| format!("`{name}`")));
        let waits = self.reports.iter().flat_map(|(_, waits)| waits).map(|wait| format!(" {wait}"));
        let waits = String::from_iter(waits);
        Violation::new(RETURNS, format!("{cause}. Its tasks are {}.{waits}", tasks.join(", ")))
    }

    fn strikes(&self, fault: Fault) -> Vec<Strike> {
        let lanes = self.outcome.trace.setup.layout().lanes();
        let all = self.reports.iter().map(|(it, _)| Strike::all(fault, &it.snapshot, lanes));
        let is_whole = |strike: &Strike| match strike {
            Strike::Node(_, node) => {
                !self.mended.contains(&node.name)
                    && self.mends.iter().all(|mend| mend.2.name != node.name)
            }
            _ => true,
        };
        all.flatten().filter(is_whole).collect()
    }

    fn may_strike(&self) -> bool {
        self.stage.tape.lock().dice().is_none()
            || self.outcome.faults.values().sum::<u64>() < FAULTS.1
    }

    /// An exhaustive search puts faults only where a task has acted or the clock has paused. Their races with the lanes are
    /// deviations of their own.
    fn maybe_strike(
        &mut self,
        faults: &[Fault],
        was_task: bool,
        chance: f64,
    ) -> Result<(), Violation> {
        let is_paused = self.pauses == Pauses::Now;
        if !(was_task || is_paused || self.stage.tape.lock().dice().is_some()) {
            return Ok(());
        }
        let chance = if is_paused { 1.0 } else { chance };
        let chosen =
            self.stage.tape.lock().choose_fault(faults, |fault| self.strikes(fault), chance);
        chosen.map_or(Ok(()), |(fault, strike)| {
            *self.outcome.faults.entry(fault).or_default() += 1;
            self.strike(strike)
        })
    }

    fn strike(&mut self, strike: Strike) -> Result<(), Violation> {
        self.next_line(Cue::Fault(strike.to_string()));
        self.tell_of_fault(strike.to_string());
        // An engine that the host has shut down is past harm.
        let _ = strike.send(&self.sim.engine);
        match strike {
            Strike::Node(harm, node) => {
                self.mends.push_back((
                    self.sim.engine.now().saturating_add(MENDED_AFTER),
                    harm,
                    node,
                ));
            }
            Strike::Stall(lane) => self.stage.tape.lock().stalled = Some(lane),
            Strike::Restore => self.restart()?,
            _ => {}
        }
        Ok(())
    }

    fn tell_of_fault(&self, text: String) {
        self.stage.tape.lock().show(|timeline| {
            timeline.turn_to("fault", self.sim.engine.now());
            timeline.tell(text);
        });
    }

    /// The tasks are gone wherever they waited, and the engine with all that they had sent is restored.
    fn restart(&mut self) -> Result<(), Violation> {
        let broken = |error: Error| Violation::new(super::restore::KEEPS_ALL, error.to_string());
        self.sim.engine.run_on();
        let checkpoint = match self.sim.engine.checkpoint().wait() {
            // The host holds the door, or has shut it.
            Err(Error::WouldHang | Error::ShutDown) => return Ok(()),
            taken => taken.map_err(broken)?,
        };
        self.follow()?;
        self.outcome.coverage.carry_over();
        self.end_life().map_err(|panic| Violation::new(SUCCEEDS, panic))?;
        let builder = Engine::builder().restore(checkpoint);
        let engine = self.stage.start_again(builder, self.settings.clone()).map_err(broken)?;
        self.notices = engine.subscribe(NOTICES);
        self.sim = Sim {
            engine,
            tasks: Rc::default(),
            restarts: self.sim.restarts + 1,
            ..self.sim.clone()
        };
        (self.is_stale, self.read_at) = (true, None);
        self.begin_life();
        Ok(())
    }

    /// What the tasks drop no longer reaches the engine.
    fn end_life(&self) -> Result<(), String> {
        drop(self.sim.engine.shutdown());
        panics::catch(|| self.sim.tasks.clear())
    }

    fn follow(&mut self) -> Result<(), Violation> {
        while let Some(notice) = self.notices.try_recv() {
            let notice = notice.map_err(judge::missed)?;
            self.history.follow(&notice, &mut self.outcome.coverage)?;
            self.watch.follow(notice);
            (self.is_stale, self.idle_deadlines) = (true, 0);
        }
        self.stage.verdict()
    }

    /// For a moment when the lanes are idle.
    fn judge(&mut self) -> Result<(), Violation> {
        let engine = self.sim.engine();
        if !self.is_stale || !self.read_reports(&engine)? {
            return Ok(());
        }
        self.is_stale = false;
        let host = (&*self.sim.lasting, self.sim.tasks.woken().is_empty());
        if let Some((reports, waits)) = &self.reports {
            self.stage.tape.lock().show(|timeline| timeline.see(reports));
            self.watch.judge(reports, waits, Some(host))?;
            self.stage.tape.lock().show(|timeline| timeline.pass());
        }
        Ok(())
    }

    /// Judges the engine's books, if they may have changed. Returns false if they cannot be read.
    fn read_reports(&mut self, engine: &Engine) -> Result<bool, Violation> {
        let (turns, now) = (engine.turns(), engine.now());
        if self
            .read_at
            .is_some_and(|it| it.0 == turns && (it.1 == now || !self.watch.is_watching()))
        {
            return Ok(true);
        }
        let read = Reports::read(engine).and_then(|it| Ok((it.0.all_waits(engine)?, it)));
        let (waits, (reports, audit)) = match read {
            // The host holds the door, or has shut it.
            Err(Error::WouldHang | Error::ShutDown) => return Ok(false),
            read => read.map_err(|error| Violation::new(judge::ANSWERS, error.to_string()))?,
        };
        engine.run_on();
        self.follow()?;
        self.stage.tape.lock().show(|timeline| timeline.see(&reports));
        judge::books(&reports, &audit, &mut self.history)?;
        self.outcome.coverage.note(&audit, &engine.stats());
        (self.reports, self.read_at) =
            (Some((reports, waits)), Some((engine.turns(), engine.now())));
        Ok(true)
    }

    fn end(&mut self) -> Result<(), Violation> {
        if !self.has_returned {
            return Ok(());
        }
        self.sim.engine.run_on();
        self.follow()?;
        self.judge()?;
        self.watch.demand_the_eventual()
    }

    /// An instant that took the plain order, and had no fault and no pause, needs no line.
    fn next_line(&mut self, next: Cue) {
        let is_fault = matches!(next, Cue::Fault(_));
        let is_pause =
            matches!(next, Cue::At(time) if [Pauses::Now, Pauses::At(time)].contains(&self.pauses));
        let was_pause = mem::replace(&mut self.is_line_a_pause, is_pause);
        let (cue, began) = mem::replace(&mut self.line, (next, self.outcome.steps));
        let (order, steps) = (self.stage.tape.lock().take_recorded(), self.outcome.steps - began);
        let lines = &mut self.outcome.trace.lines;
        if is_fault || was_pause || !order.is_empty() || matches!(cue, Cue::Fault(_)) {
            lines.push(Line { text: cue.to_string(), order });
        }
        if is_fault && steps > 0 {
            lines.push(Line { text: Cue::Steps(steps).to_string(), order: Vec::new() });
        }
    }

    fn finish(mut self, verdict: Result<(), Violation>) -> Outcome {
        self.next_line(Cue::Steps(0));
        self.outcome.is_engine_used = self.history.notices > 0;
        let dropped = self.end_life().and(panics::catch(|| self.sim.lasting.clear()));
        let verdict = verdict.and(dropped.map_err(|panic| Violation::new(SUCCEEDS, panic)));
        self.outcome.conclude(verdict, &self.watch, &self.stage);
        self.outcome
    }
}
