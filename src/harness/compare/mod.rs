//! What-if answers: variants of a cluster on the same arrivals, and the smallest one that will do.

mod metric;
mod size;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde::Serialize;

pub(crate) use self::metric::{Condition, Metric};
pub(crate) use self::size::{Sizing, Trial};
use super::replay::{Replay, ReplayError, Summary};
use super::trace::Trace;

/// A difference of less than this part of the larger figure counts as none.
const NEGLIGIBLE: f64 = 0.01;

/// Several replays of one trace, each over the same seeds.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Comparison {
    /// The first is the baseline.
    pub(crate) variants: Vec<Variant>,
}

/// The runs of one [`Replay`].
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Variant {
    /// Its name.
    pub(crate) name: String,
    /// One for each seed.
    pub(crate) runs: Vec<Summary>,
}

/// One figure over the seeds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Spread {
    pub(crate) mean: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

/// How a figure differs from the baseline's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    /// Every seed's is lower than any of the baseline's.
    Better,
    /// Every seed's is higher than any of the baseline's.
    Worse,
    /// The means are within 1%.
    Same,
    /// The means differ, but the ranges overlap.
    Unclear,
}

/// One figure of one queue in each variant.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Line {
    /// The queue, or `root` for all jobs.
    pub(crate) queue: String,
    /// Which figure.
    pub(crate) metric: Metric,
    /// In the order of the variants. `None` where no job gave such a figure.
    pub(crate) cells: Vec<Option<Cell>>,
}

/// One figure of one variant.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Cell {
    /// Its values.
    #[serde(flatten)]
    pub(crate) spread: Spread,
    /// `None` for the baseline, or if that has no such figure.
    pub(crate) change: Option<Change>,
}

impl Comparison {
    /// Runs every variant with every seed, on all cores. `on_job` is called as each job ends.
    pub(crate) fn run(
        trace: &Trace,
        variants: &[(String, Replay)],
        seeds: Range<u64>,
        on_job: &(dyn Fn() + Sync),
    ) -> Result<Self, ReplayError> {
        if variants.is_empty() || seeds.is_empty() {
            return Err(ReplayError::Usage(
                "there is nothing to run; give a variant and a seed".into(),
            ));
        }
        let seeded = |(_, replay): &(_, Replay)| {
            Vec::from_iter(seeds.clone().map(|it| replay.clone().seed(it)))
        };
        let replays: Vec<_> = variants.iter().flat_map(seeded).collect();
        let mut runs = in_parallel(&replays, |replay| replay.watch(trace, |_| on_job()));
        let variant = |(name, _): &(String, _)| {
            let runs =
                runs.by_ref().take(replays.len() / variants.len()).collect::<Result<_, _>>()?;
            Ok(Variant { name: name.clone(), runs })
        };
        Ok(Self { variants: variants.iter().map(variant).collect::<Result<_, ReplayError>>()? })
    }

    /// The main figures of each queue, and last of all jobs. Counts that are all zero are left out.
    pub(crate) fn lines(&self) -> Vec<Line> {
        use Metric::{Lost, Preempted, TurnaroundP95, Unfinished, WaitP50, WaitP95};
        let mut queues = self.queues();
        if queues.len() != 1 {
            queues.push("root".into());
        }
        let metrics = [WaitP50, WaitP95, TurnaroundP95, Unfinished, Preempted, Lost];
        let lines = queues.iter().flat_map(|queue| metrics.map(|metric| self.line(queue, metric)));
        let has_news = |line: &Line| line.cells.iter().flatten().any(|cell| cell.spread.max > 0.0);
        lines.filter(|line| line.metric.is_time() || has_news(line)).collect()
    }

    /// A sentence for each variant in which the condition holds, on the mean of the seeds. The
    /// baseline is judged only if it is alone.
    ///
    /// Jobs that do not finish leave no times behind. So a condition on a time also holds in a variant
    /// in which more of the queue's jobs are unfinished than in the baseline.
    pub(crate) fn breaches(&self, condition: &Condition) -> Result<Vec<String>, ReplayError> {
        let Condition { queue, metric, .. } = condition;
        let unfinished =
            |variant: &Variant| variant.spread(queue, Metric::Unfinished).map(|it| it.mean);
        if self.variants.iter().all(|variant| unfinished(variant).is_none()) {
            return Err(self.unknown_queue(queue));
        }
        let has_baseline = self.variants.len() > 1;
        let allowed = unfinished(&self.variants[0]).filter(|_| has_baseline).unwrap_or_default();
        let breach = |variant: &Variant| {
            let why = match (variant.spread(queue, *metric), unfinished(variant)) {
                (Some(spread), _) if condition.holds(spread.mean) => {
                    format!("{metric} is {}", metric.show_spread(spread))
                }
                (_, Some(count)) if metric.is_time() && count > allowed => {
                    format!("{} of its jobs did not finish", Metric::Unfinished.show(count))
                }
                (None, _) => "none of its jobs got that far".into(),
                (Some(_), _) => return None,
            };
            Some(format!("{} fails {condition}: {why}", variant.name))
        };
        Ok(self.variants.iter().skip(usize::from(has_baseline)).filter_map(breach).collect())
    }

    fn unknown_queue(&self, queue: &str) -> ReplayError {
        let some = Vec::from_iter(self.queues().into_iter().take(10)).join(", ");
        ReplayError::Usage(format!("no job went to a queue `{queue}`; name one such as {some}"))
    }

    /// Those of the baseline, and then those that only other variants have.
    fn queues(&self) -> Vec<String> {
        let mut queues: Vec<String> = Vec::new();
        for run in self.variants.iter().flat_map(|variant| &variant.runs) {
            let has = |path: &String| run.queues.iter().any(|queue| queue.queue == *path);
            let moved: Vec<_> =
                queues.iter().filter(|it| !has(it)).map(|it| it.rsplit('.').next()).collect();
            let new = run.queues.iter().map(|queue| &queue.queue);
            let new = new
                .filter(|path| !queues.contains(path) && !moved.contains(&path.rsplit('.').next()));
            queues.extend(new.cloned().collect::<Vec<_>>());
        }
        queues
    }

    fn line(&self, queue: &str, metric: Metric) -> Line {
        let spreads: Vec<_> = self.variants.iter().map(|it| it.spread(queue, metric)).collect();
        let cell = |(index, spread): (usize, &Option<Spread>)| {
            let (spread, baseline) = ((*spread)?, spreads[0].filter(|_| index > 0));
            Some(Cell { spread, change: baseline.map(|baseline| spread.against(baseline)) })
        };
        Line { queue: queue.into(), metric, cells: spreads.iter().enumerate().map(cell).collect() }
    }
}

/// A comparison of one run.
impl From<Summary> for Comparison {
    fn from(run: Summary) -> Self {
        Self { variants: vec![Variant { name: "the run".into(), runs: vec![run] }] }
    }
}

impl Variant {
    /// A figure of a queue, as [`Summary::figures_of`] finds it. `None` if no run has it.
    pub(crate) fn spread(&self, queue: &str, metric: Metric) -> Option<Spread> {
        let values = self.runs.iter().filter_map(|run| metric.of(&run.figures_of(queue)?));
        let values: Vec<_> = values.collect();
        let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
        let mean = (values.iter().sum::<f64>() / values.len() as f64 * 1e3).round() / 1e3;
        Some(Spread { mean, min: min?, max: max? })
    }
}

impl Spread {
    fn against(self, baseline: Self) -> Change {
        match () {
            () if (self.mean - baseline.mean).abs()
                <= NEGLIGIBLE * self.mean.max(baseline.mean) =>
            {
                Change::Same
            }
            () if self.max < baseline.min => Change::Better,
            () if self.min > baseline.max => Change::Worse,
            () => Change::Unclear,
        }
    }
}

/// The results come in the order of the items.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> impl Iterator<Item = R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(BTreeMap::new()));
    thread::scope(|scope| {
        for _ in 0..cores.min(items.len()) {
            scope.spawn(|| {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for index in indices.take_while(|&index| index < items.len()) {
                    let result = work(&items[index]);
                    results.lock().insert(index, result);
                }
            });
        }
    });
    results.into_inner().into_values()
}
