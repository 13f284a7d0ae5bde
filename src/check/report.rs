use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Serialize, Serializer};

use super::fingerprint::Point;
use super::panics::PANICKED;
use super::property::Watch;
use super::stage::Stage;
use super::timeline::{Deed, Timeline};
use super::trace::Setup;
use super::{Fault, Trace};
use crate::{Audit, Printable, Stats};

/// How many of a host's last doings are shown with its failure.
const LAST_MOMENTS: usize = 30;

/// What an exploration went through, and what it found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many runs were made: seeds, or orders in an exhaustive search.
    pub runs: u64,
    /// How many events the actors handled.
    pub events: u64,
    /// How often each kind of fault was injected.
    pub faults: BTreeMap<Fault, u64>,
    /// How often each rare path was taken.
    pub paths: Coverage,
    /// What failed. An exploration stops at the first.
    pub failures: Vec<Failure>,
}

/// How often the rare paths were taken.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// A container was granted.
    pub grants: u64,
    /// One with a GPU, or a part of one.
    pub gpu_grants: u64,
    /// A ticket reserved a node.
    pub reservations: u64,
    /// A ticket came back unused.
    pub refunds: u64,
    /// A gang was completed.
    pub gangs: u64,
    /// A gang gave back what it had gathered.
    pub gang_rollbacks: u64,
    /// A gang that ran was granted another member.
    pub extras: u64,
    /// A container grew or shrank.
    pub resizes: u64,
    /// Work with a time limit was granted on a node that a gang held, and went on holding.
    pub backfills: u64,
    /// A container was preempted.
    pub preemptions: u64,
    /// A queue was removed.
    pub queue_removals: u64,
    /// In so many runs, a container was preempted.
    pub preempting_runs: u64,
    /// In so many runs, two gangs waited at once for nodes that both could use.
    pub competing_gang_runs: u64,
    #[serde(skip)]
    events: u64,
    #[serde(skip)]
    earlier_engines: [u64; 5],
}

/// An invariant that did not hold, and a short way to get there.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The name of the invariant.
    pub invariant: String,
    /// What was seen.
    pub detail: String,
    /// The shrunk trace, for [`Check::replay`](super::Check::replay).
    #[serde(serialize_with = "as_text")]
    pub trace: Trace,
    #[serde(skip)]
    pub(super) timeline: Option<Box<Timeline>>,
}

/// Why a check did not pass.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// An invariant did not hold.
    #[error("{0}")]
    Failed(Box<Failure>),
    /// The scenario or the trace is at fault.
    #[error("{0}")]
    Input(String),
    /// A host did two different things under the same choices.
    #[error(
        "the host is not deterministic: {0}. Look for the order of a `HashMap`, a real clock, a \
         thread, state that outlives a run, a `select!` that is not biased, and randomness other \
         than `Sim::choose`"
    )]
    Unrepeatable(String),
}

/// All that came of one run.
pub(super) struct Outcome {
    pub(super) trace: Trace,
    pub(super) violation: Option<Violation>,
    pub(super) coverage: Coverage,
    pub(super) faults: BTreeMap<Fault, u64>,
    /// The lines of each fault in a scenario's trace.
    pub(super) strikes: Vec<Range<usize>>,
    /// Those of a host.
    pub(super) steps: usize,
    pub(super) is_engine_used: bool,
    /// See [`Watch::standings`].
    pub(super) standings: Vec<Result<(), String>>,
    pub(super) points: Vec<Point>,
    pub(super) timeline: Option<Timeline>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Violation {
    pub(super) invariant: String,
    pub(super) detail: String,
    /// Whether it is that something never happened.
    pub(super) is_omission: bool,
}

impl Violation {
    pub(super) fn new(invariant: &str, detail: String) -> Self {
        Self { invariant: invariant.into(), detail, is_omission: false }
    }

    /// Whether shrinking has kept to the same fault. Panics are alike if they are at one place.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let place =
            |it: &Self| Some(it.detail.strip_prefix(PANICKED)?.split_once(": ")?.0.to_owned());
        self.invariant == other.invariant && place(self) == place(other)
    }

    pub(super) fn shown_by(self, trace: Trace, timeline: Option<Timeline>) -> Failure {
        Failure {
            invariant: self.invariant,
            detail: self.detail,
            trace,
            timeline: timeline.map(Box::new),
        }
    }
}

impl Outcome {
    pub(super) fn new(setup: Setup) -> Self {
        let (
            violation,
            coverage,
            faults,
            strikes,
            steps,
            is_engine_used,
            standings,
            points,
            timeline,
        ) = Default::default();
        let trace = Trace::new(setup);
        Self {
            trace,
            violation,
            coverage,
            faults,
            strikes,
            steps,
            is_engine_used,
            standings,
            points,
            timeline,
        }
    }

    pub(super) fn conclude(
        &mut self,
        verdict: Result<(), Violation>,
        watch: &Watch<'_>,
        stage: &Stage,
    ) {
        let mut tape = stage.tape.lock();
        (self.violation, self.standings) = (verdict.err(), watch.standings.clone());
        self.points = tape.frontier.take().map(|frontier| frontier.points).unwrap_or_default();
        self.timeline = tape.timeline.take();
    }

    pub(super) fn into_failure(self) -> Option<Failure> {
        Some(self.violation?.shown_by(self.trace, self.timeline))
    }

    /// A measure of the time that it took.
    pub(super) fn cost(&self) -> u64 {
        self.coverage.events + self.steps as u64
    }

    /// How a host's run ended.
    pub(super) fn summary(&self) -> String {
        let end = self.violation.as_ref().map_or("it passes", |violation| &violation.detail);
        format!("after {} steps {end}", self.steps)
    }
}

impl Coverage {
    /// Takes over the engine's own counts, which are of its whole life so far.
    pub(super) fn note(&mut self, audit: &Audit, stats: &Stats) {
        let Audit { reservations, refunds, preemptions, gang_rollbacks, .. } = *audit;
        let events = stats.lanes.iter().flat_map(|lane| &lane.events).map(|it| it.handled).sum();
        let counts = [reservations, refunds, preemptions, gang_rollbacks, events];
        [self.reservations, self.refunds, self.preemptions, self.gang_rollbacks, self.events] =
            std::array::from_fn(|at| self.earlier_engines[at] + counts[at]);
    }

    /// Keeps those counts when the next engine starts at zero.
    pub(super) fn carry_over(&mut self) {
        self.earlier_engines =
            [self.reservations, self.refunds, self.preemptions, self.gang_rollbacks, self.events];
    }
}

impl Report {
    pub(super) fn of(faults: &[Fault]) -> Self {
        Self { faults: faults.iter().map(|&fault| (fault, 0)).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, outcome: &Outcome) {
        let (paths, run) = (&mut self.paths, &outcome.coverage);
        outcome
            .faults
            .iter()
            .for_each(|(&fault, count)| *self.faults.entry(fault).or_default() += count);
        paths.grants += run.grants;
        paths.gpu_grants += run.gpu_grants;
        self.runs += 1;
        self.events += run.events;
        paths.reservations += run.reservations;
        paths.refunds += run.refunds;
        paths.gangs += run.gangs;
        paths.extras += run.extras;
        paths.resizes += run.resizes;
        paths.backfills += run.backfills;
        paths.gang_rollbacks += run.gang_rollbacks;
        paths.preemptions += run.preemptions;
        paths.queue_removals += run.queue_removals;
        paths.preempting_runs += u64::from(run.preemptions > 0);
        paths.competing_gang_runs += run.competing_gang_runs;
    }
}

/// A trace that can be [loaded](Trace::load). A host's is followed by its last doings, as comments.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = format!("`{}` does not hold: {}", self.invariant, self.detail);
        write!(f, "# {}\n{}", Printable(&heading.replace('\n', " ")), self.trace)?;
        let Some(timeline) = self.timeline.as_ref().filter(|_| self.trace.setup.has_host) else {
            return Ok(());
        };
        let shown = timeline.moments.iter().filter(|moment| !matches!(moment.deed, Deed::Inner(_)));
        let last = Vec::from_iter(shown.rev().take(LAST_MOMENTS));
        last.iter().rev().try_for_each(|it| writeln!(f, "# {}", Printable(&timeline.line(it))))
    }
}

/// As it displays, so that a test which unwraps shows a trace that can be read.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

fn as_text<S: Serializer>(trace: &Trace, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(trace)
}
