//! Many runs: by seeds or exhaustively, on all cores, with the same result on any number of them.
//!
//! Runs are made in batches whose sizes do not depend on the threads, and count in their order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::dice::Dice;
use super::fingerprint::Frontier;
use super::generate::{Generator, Ground};
use super::property::{When, with_reason};
use super::report::Outcome;
use super::tape::{Source, Tape};
use super::timeline::Timeline;
use super::trace::{Setup, Trace};
use super::{Check, CheckError, Failure, Report, Subject, Violation, judge, shrink, story};
use crate::harness::parallel::in_parallel;

/// A batch grows with the runs so far, so that an early failure is reported at once.
const BATCH: std::ops::RangeInclusive<u64> = 8..=256;
/// About how many choices of order a scenario's run has.
const USUAL_STEPS: usize = 600;
/// A host's first so many seeds are run twice, and then one in so many.
const REPEATED: u64 = 16;

pub(super) struct Search<'c> {
    check: &'c Check,
    ground: Ground,
    /// About how many steps a run has.
    steps: usize,
    report: Report,
    /// For each property: whether it has held in some run, or else its last reason.
    standings: Vec<Result<(), String>>,
    is_engine_used: bool,
    started: Instant,
}

/// A run of an exhaustive search: the choices up to its last deviation.
#[derive(Default)]
struct Branch {
    /// Each deviation's position among the choices, and its choice.
    deviations: Vec<(usize, usize)>,
    rests: usize,
}

impl<'c> Search<'c> {
    pub(super) fn new(check: &'c Check) -> Result<Self, CheckError> {
        Ok(Self {
            check,
            ground: Ground::of(check)?,
            steps: USUAL_STEPS,
            report: Report::of(&check.faults),
            standings: vec![Err(String::new()); check.properties.len()],
            is_engine_used: false,
            started: Instant::now(),
        })
    }

    pub(super) fn run(mut self) -> Result<Report, CheckError> {
        let failed = match self.check.bound {
            Some(bound) => self.exhaust(bound)?,
            None => self.try_seeds()?,
        };
        match failed {
            Some(outcome) => self.report.failures.push(self.explain(outcome)?),
            None => self.refuse_a_pass_in_vain()?,
        }
        Ok(self.report)
    }

    fn try_seeds(&mut self) -> Result<Option<Outcome>, CheckError> {
        let check = self.check;
        if matches!(check.subject, Subject::Host(_)) {
            let plain = self.attempt(check.setup(check.first_seed), Tape::new(Source::listed([])));
            if plain.violation.is_some() {
                self.count(&plain);
                return Ok(Some(plain));
            }
            // Split flushes make about twice as many.
            self.steps = 2 * plain.steps;
        }
        let seeds =
            check.seeds.unwrap_or(if check.duration.is_some() { u64::MAX } else { Check::SEEDS });
        while self.report.runs < seeds && !self.is_out_of_time() {
            let offsets = Vec::from_iter((self.report.runs..seeds).take(self.batch()));
            for outcome in in_parallel(&offsets, check.threads, |&offset| self.try_seed(offset)) {
                let outcome = outcome?;
                self.count(&outcome);
                if outcome.violation.is_some() {
                    return Ok(Some(outcome));
                }
            }
        }
        Ok(None)
    }

    fn try_seed(&self, offset: u64) -> Result<Outcome, CheckError> {
        let seed = self.check.first_seed.wrapping_add(offset);
        let dice = Dice::new(seed, self.steps);
        let setup = Setup { splits_flushes: dice.splits_flushes(), ..self.check.setup(seed) };
        let outcome = self.attempt(setup, Tape::new(Source::Random(dice)));
        if offset < REPEATED || offset.is_multiple_of(REPEATED) {
            self.check.demand_that_it_repeats(&outcome)?;
        }
        Ok(outcome)
    }

    /// Goes by the number of deviations, so a state is first reached with as few as it can be, and no
    /// later run needs to go on from it. Returns the first failure.
    fn exhaust(&mut self, bound: usize) -> Result<Option<Outcome>, CheckError> {
        let setup = self.check.setup(self.check.first_seed);
        let setup = Setup { splits_flushes: true, varies_shuffle: true, ..setup };
        let (mut seen, mut queue) =
            (Arc::<FxHashSet<u64>>::default(), VecDeque::from([Branch::default()]));
        while !queue.is_empty() {
            let branches = Vec::from_iter(queue.drain(..self.batch().min(queue.len())));
            let outcomes = Vec::from_iter(in_parallel(&branches, self.check.threads, |branch| {
                let mut tape = Tape::new(Source::listed(branch.choices()));
                tape.frontier = Some(Frontier::new(Arc::clone(&seen), branch.rests));
                self.attempt(setup.clone(), tape)
            }));
            for (branch, outcome) in branches.iter().zip(outcomes) {
                self.count(&outcome);
                if outcome.violation.is_some() {
                    return Ok(Some(outcome));
                }
                if branch.deviations.is_empty() {
                    self.check.demand_that_it_repeats(&outcome)?;
                }
                let mut position = branch.choices().len();
                for point in outcome.points {
                    if self.check.skips_known_states
                        && !Arc::make_mut(&mut seen).insert(point.state)
                    {
                        break;
                    }
                    let others = (1..point.options).filter(|_| branch.deviations.len() < bound);
                    queue.extend(others.map(|choice| Branch {
                        deviations: [&branch.deviations[..], &[(position, choice)]].concat(),
                        rests: point.rests,
                    }));
                    position += usize::from(point.options > 1);
                }
            }
        }
        Ok(None)
    }

    fn attempt(&self, setup: Setup, tape: Tape) -> Outcome {
        match &self.check.subject {
            Subject::Host(host) => host.run(self.check, setup, tape, self.steps),
            Subject::Scenario(scenario) => story::play(self.check, scenario, setup, tape),
            Subject::Random => {
                story::invent(self.check, Generator::new(setup.seed, &self.ground), setup, tape)
            }
        }
    }

    fn batch(&self) -> usize {
        self.report.runs.clamp(*BATCH.start(), *BATCH.end()) as usize
    }

    fn is_out_of_time(&self) -> bool {
        self.report.runs > 0 && self.check.duration.is_some_and(|it| self.started.elapsed() >= it)
    }

    fn count(&mut self, outcome: &Outcome) {
        self.report.add(outcome);
        self.is_engine_used |= outcome.is_engine_used;
        let own = self.standings.iter_mut().zip(&outcome.standings);
        own.filter(|(all, _)| all.is_err()).for_each(|(all, one)| all.clone_from(one));
        self.check.on_run.iter().for_each(|tell| tell());
    }

    fn refuse_a_pass_in_vain(&mut self) -> Result<(), CheckError> {
        let refusal = match self.check.subject {
            Subject::Host(_) if !self.is_engine_used => {
                "the host never used the check's engine; give it `sim.engine()`"
            }
            Subject::Random if self.check.settings.is_some() && self.report.paths.grants == 0 => {
                "no run was granted anything under these settings; give them a leaf that anybody may use"
            }
            _ => "",
        };
        if !refusal.is_empty() {
            return Err(CheckError::Input(refusal.into()));
        }
        for (property, standing) in self.check.properties.iter().zip(&self.standings) {
            if let (When::Sometimes, Err(reason), true) =
                (property.when, standing, self.report.failures.is_empty())
            {
                let detail =
                    with_reason(&format!("it held in none of {} runs", self.report.runs), reason);
                let trace = Trace::new(self.check.setup(self.check.first_seed));
                self.report
                    .failures
                    .push(Violation::new(&property.name, detail).shown_by(trace, None));
            }
        }
        Ok(())
    }

    /// Shrinks a failure, and runs it once more for its timeline.
    fn explain(&self, outcome: Outcome) -> Result<Failure, CheckError> {
        let check = self.check;
        check.demand_that_it_repeats(&outcome)?;
        let violation = outcome.violation.clone().expect("only a failed run is explained");
        let is_same = |other: &Violation| violation.is_like(other);
        // Without its own lines, a scenario would lack anything.
        let only = violation.is_omission && !outcome.trace.setup.has_host;
        let trace =
            shrink::shrink(outcome.trace.clone(), only.then_some(&outcome.strikes), |trace| {
                let again = check.replay_once(trace, false);
                (again.violation.as_ref().is_some_and(is_same), again.cost())
            });
        let shown = check.replay_once(&trace, true);
        Ok(match shown.violation.filter(is_same) {
            Some(again) => again.shown_by(shown.trace, shown.timeline),
            None => violation.shown_by(outcome.trace, None),
        })
    }
}

impl Branch {
    fn choices(&self) -> Vec<usize> {
        let mut choices = vec![0; self.deviations.last().map_or(0, |last| last.0 + 1)];
        self.deviations.iter().for_each(|&(position, choice)| choices[position] = choice);
        choices
    }
}

impl Check {
    pub(super) fn replay_once(&self, trace: &Trace, is_shown: bool) -> Outcome {
        let mut tape = Tape::new(Source::listed([]));
        tape.timeline = is_shown.then(|| Timeline::new(trace.setup.layout()));
        let refusal = match (&self.subject, trace.setup.has_host) {
            (Subject::Host(host), true) => return host.replay(self, trace, tape),
            (Subject::Host(_), false) => "this trace has no host; replay it with `Check::random`",
            (_, true) => "this is a host's trace; replay it with the `Check::host` that found it",
            (_, false) => return story::replay(self, trace, tape),
        };
        let violation = Some(Violation::new(judge::STARTS, refusal.into()));
        Outcome { violation, trace: trace.clone(), ..Outcome::new(trace.setup.clone()) }
    }

    /// A host that does not follow from the tape alone can be neither shrunk nor trusted to pass.
    fn demand_that_it_repeats(&self, first: &Outcome) -> Result<(), CheckError> {
        if !matches!(self.subject, Subject::Host(_)) {
            return Ok(());
        }
        let [one, other] = [(); 2].map(|()| self.replay_once(&first.trace, true));
        let lines = |run: &Outcome| {
            let all =
                run.timeline.iter().flat_map(|it| it.moments.iter().map(|moment| it.line(moment)));
            Vec::from_iter(all.map(|line| line.trim().to_owned()).chain([run.summary()]))
        };
        let (ours, theirs) = (lines(&one), lines(&other));
        let mut pairs = ours.into_iter().zip(theirs).chain([(first.summary(), one.summary())]);
        match pairs.find(|(ours, theirs)| ours != theirs) {
            Some((one, other)) => Err(CheckError::Unrepeatable(format!(
                "with seed {}, one run has `{one}` where another has `{other}`",
                first.trace.setup.seed
            ))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use parking_lot::Mutex;

    use super::*;
    use crate::check::Fault;

    /// Any state at rest could be the one that breaks a property, so the same states mean the same
    /// failures.
    #[test]
    fn skipping_known_states_loses_none() {
        let scenario = "
            set root.queues = default
            set root.default.capacity = 100
            node n memory=2048 vcores=2 count=2
            submit a1 master=false
            ask a1 count=2
        ";
        let [(reduced, few), (whole, many)] = [true, false].map(|skips_known_states| {
            let states = Arc::new(Mutex::new(BTreeSet::new()));
            let seen = Arc::clone(&states);
            let check = Check::new(scenario.parse().unwrap()).invariant("sees", move |cluster| {
                seen.lock().insert(serde_json::to_string(cluster).unwrap());
                true
            });
            let check = check.faults([Fault::NodeLoss]).shards(1).schedulers(1).exhaustive(2);
            let runs = Check { skips_known_states, ..check }.run().unwrap().runs;
            (states.lock().clone(), runs)
        });
        assert!(reduced == whole && whole.len() > 10, "{} of {}", reduced.len(), whole.len());
        assert!(few * 2 < many, "{few} of {many} runs");
    }
}
