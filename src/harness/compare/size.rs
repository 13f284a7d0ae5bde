//! The search for the smallest cluster that meets some targets.

use std::ops::{Range, RangeInclusive};

use serde::Serialize;

use super::{Comparison, Condition, Metric, Spread, Variant};
use crate::harness::replay::{DASH, Replay, ReplayError};
use crate::harness::trace::{MOST_NODES, Trace};

/// Without a range, the cluster is doubled so many times before the targets are given up.
const MOST_DOUBLINGS: u32 = 6;

/// The result of a search by halving, which takes it that more nodes never hurt.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Sizing {
    /// The fewest nodes that met the targets, if any number did.
    pub(crate) nodes: Option<usize>,
    /// The same if the trace's tasks were as favourable, and as unfavourable, as its estimate allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bounds: Option<[Option<usize>; 2]>,
    /// The targets.
    pub(crate) targets: Vec<Condition>,
    /// The sizes that were tried, smallest first.
    pub(crate) trials: Vec<Trial>,
}

/// One size of the cluster.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Trial {
    /// How many nodes.
    pub(crate) nodes: usize,
    /// Whether every job finished, and every target was met by the mean of the seeds.
    pub(crate) met: bool,
    /// The figure of each target.
    pub(crate) figures: Vec<Option<Spread>>,
    /// The same, for people.
    #[serde(skip)]
    pub(crate) shown: Vec<String>,
    /// Why a job did not finish, or what the audit found.
    pub(crate) trouble: Option<String>,
    /// Its runs.
    #[serde(skip)]
    pub(crate) variant: Variant,
}

impl Sizing {
    /// Tries sizes within `range`, or without one from a single node up to 64 times the replay's
    /// own cluster. `on_job` is called as each job ends.
    pub(crate) fn search(
        trace: &Trace,
        replay: &Replay,
        range: Option<&RangeInclusive<usize>>,
        targets: &[Condition],
        seeds: Range<u64>,
        on_job: &(dyn Fn() + Sync),
    ) -> Result<Self, ReplayError> {
        let mut trials: Vec<Trial> = Vec::new();
        let mut fewest = |reading: fn(Spread) -> f64| {
            halve(range, |nodes| {
                let earlier =
                    trials.iter().position(|it| nodes.is_none_or(|nodes| it.nodes == nodes));
                if earlier.is_none() {
                    let variant =
                        (String::new(), nodes.into_iter().fold(replay.clone(), Replay::nodes));
                    trials.push(Trial::judge(
                        Comparison::run(trace, &[variant], seeds.clone(), on_job)?,
                        targets,
                    )?);
                }
                let trial = &trials[earlier.unwrap_or(trials.len() - 1)];
                Ok((trial.nodes, trial.meets(targets, reading)))
            })
        };
        let nodes = fewest(|it| it.mean)?;
        let bounds = match trace.census.has_bounds {
            true => Some([
                fewest(|it| it.bounds.map_or(it.mean, |it| it[0]))?,
                fewest(|it| it.bounds.map_or(it.mean, |it| it[1]))?,
            ]),
            false => None,
        };
        trials.sort_by_key(|trial| trial.nodes);
        Ok(Self { nodes, bounds, targets: targets.to_vec(), trials })
    }

    /// The answer as the baseline, and the next smaller size that was tried. Without an answer, the
    /// largest size.
    pub(crate) fn comparison(&self) -> Comparison {
        let within =
            self.trials.iter().rev().filter(|it| self.nodes.is_none_or(|best| it.nodes <= best));
        let count = 1 + usize::from(self.nodes.is_some());
        Comparison { variants: within.take(count).map(|trial| trial.variant.clone()).collect() }
    }
}

/// The fewest nodes that will do. `try_size` gives the number of nodes, which for `None` is the
/// replay's own, and whether they do.
fn halve(
    range: Option<&RangeInclusive<usize>>,
    mut try_size: impl FnMut(Option<usize>) -> Result<(usize, bool), ReplayError>,
) -> Result<Option<usize>, ReplayError> {
    let (mut low, (mut high, mut met)) = match range {
        Some(range) => (*range.start(), try_size(Some(*range.end()))?),
        None => (1, try_size(None)?),
    };
    for _ in (0..MOST_DOUBLINGS).filter(|_| range.is_none()) {
        if !met && high * 2 <= MOST_NODES as usize {
            low = high + 1;
            (high, met) = try_size(Some(high.max(1) * 2))?;
        }
    }
    while met && low < high {
        match try_size(Some(low.midpoint(high)))? {
            (nodes, true) => high = nodes,
            (nodes, false) => low = nodes + 1,
        }
    }
    Ok(met.then_some(high))
}

impl Trial {
    fn meets(&self, targets: &[Condition], reading: fn(Spread) -> f64) -> bool {
        let mut pairs = targets.iter().zip(&self.figures);
        self.trouble.is_none()
            && pairs.all(|(target, figure)| figure.is_some_and(|it| target.holds(reading(it))))
    }

    fn judge(mut comparison: Comparison, targets: &[Condition]) -> Result<Self, ReplayError> {
        let lacks = |it: &&Condition| {
            comparison.variants[0].findings(&it.queue).spread(Metric::Unfinished).is_none()
        };
        if let Some(target) = targets.iter().find(lacks) {
            return Err(comparison.unknown_queue(&target.queue));
        }
        let mut variant = comparison.variants.remove(0);
        let nodes = variant.runs[0].nodes;
        variant.name = format!("{nodes} nodes");
        let trouble = variant.runs.iter().find_map(|run| {
            run.audit_violations
                .first()
                .cloned()
                .or_else(|| Some(run.unfinished.last()?.to_string()))
        });
        let figures: Vec<_> =
            targets.iter().map(|it| variant.findings(&it.queue).spread(it.metric)).collect();
        let shown = targets
            .iter()
            .zip(&figures)
            .map(|(target, figure)| figure.map_or(DASH.into(), |it| target.metric.show_spread(it)));
        let trial = Self { nodes, met: false, shown: shown.collect(), figures, trouble, variant };
        Ok(Self { met: trial.meets(targets, |it| it.mean), ..trial })
    }
}
