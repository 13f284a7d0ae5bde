//! A model checker for the whole engine, and for your own policies and invariants.
//!
//! It runs the real actors on one thread, chooses the order in which their mail is delivered, and
//! injects faults. Code outside the actors judges safety; then the faults stop, and it demands
//! progress and the six laws of guarantees. A failure shrinks to a short [`Trace`] that replays.
//!
//! ```
//! use heddle::check::{Check, Fault};
//! use heddle::Spread;
//!
//! let scenario = "
//!     set root.queues = default
//!     set root.default.capacity = 100
//!     node n memory=2048 vcores=2 count=2
//!     submit a1 master=false
//!     ask a1 count=5
//! ";
//! let report = Check::new(scenario.parse()?)
//!     .placement(Spread)
//!     .schedulers(2)
//!     .faults([Fault::NodeLoss, Fault::AppKill])
//!     .invariant("two to a node", |cluster| cluster.nodes.iter().all(|node| node.containers <= 2))
//!     .exhaustive(1)
//!     .run()?;
//! assert!(report.runs > 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advise;
mod crash;
mod ending;
mod fault;
mod gangs;
mod generate;
mod judge;
mod laws;
mod masters;
mod perform;
mod queue_setup;
mod report;
mod restore;
mod run;
mod shrink;
mod step;
mod stress;
mod tape;
mod terms;
mod trace;
mod turnover;
mod watch;

use std::fmt;
use std::sync::Arc;

pub use self::fault::Fault;
use self::generate::Generator;
use self::report::Violation;
pub use self::report::{CheckError, Coverage, Failure, Report};
use self::run::Run;
pub use self::stress::Stress;
use self::tape::Source;
use self::trace::Setup;
pub use self::trace::Trace;
use crate::harness::scenario::error::Halt;
use crate::harness::scenario::world::World;
use crate::harness::scenario::{Driver, Scenario};
use crate::{Placement, Snapshot};

/// How often a random run has a fault between two lines.
const FAULT_CHANCE: f64 = 0.3;

type Invariant = Box<dyn Fn(&Snapshot) -> bool + Send + Sync>;

/// What to check, and how thoroughly.
#[must_use = "nothing is checked until it is run"]
pub struct Check {
    scenario: Option<Scenario>,
    placement: Option<Arc<dyn Placement>>,
    shards: Option<usize>,
    schedulers: Option<usize>,
    faults: Vec<Fault>,
    invariants: Vec<(String, Invariant)>,
    first_seed: u64,
    seeds: u64,
    bound: Option<usize>,
}

impl Check {
    /// Checks a scenario under 1,000 seeds, with every kind of fault. Its commands race with each
    /// other, so its expectations are ignored.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario: Some(scenario), ..Self::random() }
    }

    /// Like [`new`](Self::new), with another random cluster for each seed.
    pub fn random() -> Self {
        Self {
            scenario: None,
            placement: None,
            shards: None,
            schedulers: None,
            faults: Fault::ALL.into(),
            invariants: Vec::new(),
            first_seed: 0,
            seeds: 1000,
            bound: None,
        }
    }

    /// Places containers with this policy.
    pub fn placement(self, policy: impl Placement) -> Self {
        Self { placement: Some(Arc::new(policy)), ..self }
    }

    /// How many shards there are. By default the seed picks 1 to 3.
    pub fn shards(self, count: usize) -> Self {
        Self { shards: Some(count.max(1)), ..self }
    }

    /// How many schedulers race. By default the seed picks 1 to 3.
    pub fn schedulers(self, count: usize) -> Self {
        Self { schedulers: Some(count.max(1)), ..self }
    }

    /// Injects only these kinds of fault.
    pub fn faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults: faults.into_iter().collect(), ..self }
    }

    /// Adds something that must hold whenever the cluster is at rest.
    pub fn invariant(
        mut self,
        name: &str,
        holds: impl Fn(&Snapshot) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.invariants.push((name.into(), Box::new(holds)));
        self
    }

    /// How many seeds to try.
    pub fn seeds(self, seeds: u64) -> Self {
        Self { seeds, ..self }
    }

    /// The seed to start from.
    pub fn first_seed(self, first_seed: u64) -> Self {
        Self { first_seed, ..self }
    }

    /// In place of seeds, tries every run that deviates at most `bound` times from the plain one. A
    /// deviation is a fault, another lane's turn, or a call made while mail is in flight. The number
    /// of runs grows as the scenario's length to the power of `bound`. Nodes are chosen by the first seed.
    pub fn exhaustive(self, bound: usize) -> Self {
        Self { bound: Some(bound), ..self }
    }

    /// Explores, and turns a failure into an error.
    pub fn run(&self) -> Result<Report, CheckError> {
        let mut report = self.explore()?;
        report
            .failures
            .pop()
            .map_or(Ok(report), |failure| Err(CheckError::Failed(Box::new(failure))))
    }

    /// Explores until all is tried or something fails, and reports either way.
    pub fn explore(&self) -> Result<Report, CheckError> {
        self.refuse_a_broken_scenario()?;
        let mut report = self.blank_report();
        if let Some(bound) = self.bound {
            let mut next = Some(Vec::new());
            while let Some(choices) = next.filter(|_| report.failures.is_empty()) {
                let options = self.explore_once(
                    self.first_seed,
                    Source::listed(choices.clone()),
                    &mut report,
                );
                next = tape::next_list(&choices, &options, bound);
            }
        } else {
            let mut seeds = (0..self.seeds).map(|offset| self.first_seed.wrapping_add(offset));
            while let Some(seed) = seeds.next().filter(|_| report.failures.is_empty()) {
                self.explore_once(seed, Source::random(seed), &mut report);
            }
        }
        Ok(report)
    }

    /// Runs a trace again, with this check's policy and invariants.
    pub fn replay(&self, trace: &Trace) -> Report {
        let mut report = Report::default();
        let mut run = Run::new(self, trace.setup.clone(), Source::listed([]), None);
        let outcome = trace.lines.iter().try_for_each(|line| {
            run.tape.lock().source = Source::listed(line.order.iter().copied());
            run.play(&line.text)
        });
        let outcome = outcome.and_then(|()| run.end());
        report.add_run(&run.coverage);
        report.failures.extend(outcome.err().map(|violation| violation.shown_by(run.trace)));
        report
    }

    /// Returns how many options each of the run's choices had, if they were listed.
    fn explore_once(&self, seed: u64, source: Source, report: &mut Report) -> Vec<usize> {
        let mut run = Run::new(self, self.setup(seed), source, None);
        let outcome = match &self.scenario {
            Some(scenario) => {
                scenario.steps.iter().filter(|step| !step.command.is_question()).try_for_each(
                    |step| {
                        run.play(&step.text)?;
                        self.maybe_strike(&mut run, None, report)
                    },
                )
            }
            None => {
                let mut generator = Generator::new(seed);
                let (opening, length) = (generator.opening(), generator.length());
                opening
                    .iter()
                    .try_for_each(|line| run.play(line))
                    .and_then(|()| self.improvise(&mut run, &mut generator, length, report))
            }
        };
        let outcome = outcome.and_then(|()| run.end());
        report.add_run(&run.coverage);
        report
            .failures
            .extend(outcome.err().map(|violation| self.shrink(violation, run.trace.clone())));
        match &mut run.tape.lock().source {
            Source::Listed { options, .. } => std::mem::take(options),
            Source::Random { .. } => Vec::new(),
        }
    }

    fn improvise(
        &self,
        run: &mut Run<'_>,
        generator: &mut Generator,
        actions: usize,
        report: &mut Report,
    ) -> Result<(), Violation> {
        (0..actions).try_for_each(|_| {
            let action = generator.action(&run.targets().unwrap_or_default());
            run.play(&action)?;
            self.maybe_strike(run, Some(generator), report)
        })
    }

    /// Lets the tape choose a fault, or none. A generator gives a refresh something to change.
    fn maybe_strike(
        &self,
        run: &mut Run<'_>,
        generator: Option<&mut Generator>,
        report: &mut Report,
    ) -> Result<(), Violation> {
        let Some(targets) = run.targets() else { return Ok(()) };
        if self.faults.contains(&Fault::Restore)
            && targets.may_crash
            && run.tape.lock().chooses_restore()
        {
            *report.faults.entry(Fault::Restore).or_default() += 1;
            run.play("restore")?;
        }
        let Some((fault, mut lines)) =
            run.tape.lock().choose_fault(&self.faults, &targets, FAULT_CHANCE)
        else {
            return Ok(());
        };
        *report.faults.entry(fault).or_default() += 1;
        if let Some(generator) = generator.filter(|_| fault == Fault::Refresh) {
            lines.splice(
                ..0,
                generator.settings().into_iter().filter(|line| !line.starts_with("set yarn.")),
            );
        }
        lines.iter().try_for_each(|line| run.play(line))
    }

    fn shrink(&self, violation: Violation, trace: Trace) -> Failure {
        let same = |trace: &Trace| {
            self.replay(trace).failures.pop().filter(|it| it.invariant == violation.invariant)
        };
        let shrunk = shrink::shrink(trace.clone(), |candidate| same(candidate).is_some());
        same(&shrunk).unwrap_or_else(|| violation.shown_by(trace))
    }

    fn setup(&self, seed: u64) -> Setup {
        let drawn = |digit: u64| if self.bound.is_some() { 2 } else { (1 + digit % 3) as usize };
        let folder = self.scenario.as_ref().map(Scenario::folder).unwrap_or_default();
        let (shards, schedulers) =
            (self.shards.unwrap_or(drawn(seed)), self.schedulers.unwrap_or(drawn(seed / 3)));
        Setup { seed, shards, schedulers, folder }
    }

    fn blank_report(&self) -> Report {
        Report {
            faults: self.faults.iter().map(|&fault| (fault, 0)).collect(),
            ..Report::default()
        }
    }

    /// Runs skip lines that cannot be carried out, so a scenario that never starts would pass.
    fn refuse_a_broken_scenario(&self) -> Result<(), CheckError> {
        let Some(scenario) = &self.scenario else { return Ok(()) };
        let input = |cause: &dyn fmt::Display| CheckError::Input(cause.to_string());
        scenario.play(Driver::simulated(0)).map_err(|error| input(&error))?;
        let mut world = World::new(Driver::simulated(0));
        scenario.steps.iter().for_each(|step| _ = world.execute(&step.command));
        match world.cluster() {
            Err(Halt::Refused(reason)) => {
                Err(input(&format!("the scenario's engine never starts: {reason}")))
            }
            _ => Ok(()),
        }
    }
}

impl Violation {
    fn shown_by(self, trace: Trace) -> Failure {
        Failure { invariant: self.invariant, detail: self.detail, trace }
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut check = f.debug_struct("Check");
        check
            .field("faults", &self.faults)
            .field("seeds", &self.seeds)
            .field("bound", &self.bound)
            .finish_non_exhaustive()
    }
}
