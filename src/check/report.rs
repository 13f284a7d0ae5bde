use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::{Fault, Trace};
use crate::{Audit, Stats};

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
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The name of the invariant.
    pub invariant: String,
    /// What was seen.
    pub detail: String,
    /// The shrunk trace, for [`Check::replay`](super::Check::replay).
    #[serde(serialize_with = "as_text")]
    pub trace: Trace,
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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Violation {
    pub(super) invariant: String,
    pub(super) detail: String,
}

impl Violation {
    pub(super) fn new(invariant: &str, detail: String) -> Self {
        Self { invariant: invariant.into(), detail }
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
    pub(super) fn add_run(&mut self, run: &Coverage) {
        let paths = &mut self.paths;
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "# `{}` does not hold: {}\n{}",
            self.invariant,
            self.detail.replace('\n', " "),
            self.trace
        )
    }
}

fn as_text<S: Serializer>(trace: &Trace, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(trace)
}
