//! Packing GPUs so that what stays free can still be used.
//!
//! What a node has free is given a worth, and a container goes where that worth falls least:
//! 1. A free GPU, or part of one, counts by the share of expected asks that could use it. This is
//!    the idea of fragmentation gradient descent (Weng and others, USENIX ATC 2023).
//! 2. GPUs that the node's free vcores or memory could not feed, at the mix's mean ratios, count
//!    against it.
//!
//! GPUs are counted in thousandths throughout.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::policy::{AskView, NodeView, Placement};
use crate::model::{GPU, MEMORY, MILLI, Name, Resources, VCORES};

/// The types without which a GPU cannot be used.
const FEEDS: [&str; 2] = [VCORES, MEMORY];

/// The shapes that will be asked for, and how often. It says nothing of their order.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GpuMix {
    anywhere: Frequencies,
    /// By attribute, then by its value.
    confined: BTreeMap<Name, BTreeMap<Name, Frequencies>>,
    asks: f64,
    gpus: f64,
    feeds: [f64; FEEDS.len()],
}

/// How many asks there are for each amount of GPUs.
type Frequencies = BTreeMap<i64, f64>;

impl GpuMix {
    /// No shapes. With this, [`LeastFragmentation`] fills the nodes that have fewest GPUs free.
    pub fn new() -> Self {
        Self::default()
    }

    /// Expects `count` asks of this size. Only the ratios of the counts matter, and sizes without
    /// GPUs are ignored.
    pub fn shape(mut self, size: &Resources, count: u32) -> Self {
        if let Some(gpus) = self.count(size, count) {
            *self.anywhere.entry(gpus).or_default() += f64::from(count);
        }
        self
    }

    /// Like [`shape`](Self::shape), for asks that need a node whose `attribute`, such as its model
    /// of GPU, has one of `values`.
    pub fn shape_on(
        mut self,
        size: &Resources,
        count: u32,
        attribute: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        if let Some(gpus) = self.count(size, count) {
            let by_value = self.confined.entry(attribute.into()).or_default();
            for value in BTreeSet::from_iter(values.into_iter().map(|it| Name::from(it.as_ref()))) {
                *by_value.entry(value).or_default().entry(gpus).or_default() += f64::from(count);
            }
        }
        self
    }

    /// Adds a shape to the totals and returns its GPUs, unless it has none.
    fn count(&mut self, size: &Resources, count: u32) -> Option<i64> {
        let gpus = Some(thousandths(size.get(GPU))).filter(|&gpus| gpus > 0 && count > 0)?;
        let count = f64::from(count);
        self.asks += count;
        self.gpus += count * gpus as f64;
        for (total, name) in self.feeds.iter_mut().zip(FEEDS) {
            *total += count * size.get(name);
        }
        Some(gpus)
    }
}

/// Packs GPUs: each container goes to the node and device where it spoils least for the asks that
/// are expected. It weighs parts of shared GPUs, whole GPUs on one node, GPU models, and the vcores
/// and memory without which a GPU would be stranded.
///
/// ```
/// use heddle::{Engine, GpuMix, LeastFragmentation};
///
/// let mix = GpuMix::new()
///     .shape(&"cpu=4,memory=16Gi,gpu=0.5".parse()?, 70)
///     .shape(&"cpu=12,memory=48Gi,gpu=1".parse()?, 25)
///     .shape_on(&"cpu=96,memory=384Gi,gpu=8".parse()?, 5, "model", ["A100", "H100"]);
/// let engine = Engine::builder().placement(LeastFragmentation::new(&mix)).start()?;
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct LeastFragmentation {
    anywhere: Distribution,
    confined: Vec<(Name, BTreeMap<Name, Distribution>)>,
    /// The GPUs that one unit of a type feeds, for the types that the mix needs.
    gpus_fed_by: Vec<(&'static str, f64)>,
}

/// For rising amounts of GPUs, the share of all asks that need so much or less.
#[derive(Debug, Clone)]
struct Distribution(Vec<(i64, f64)>);

impl Distribution {
    fn new(frequencies: &Frequencies, asks: f64) -> Self {
        let rising = frequencies.iter().scan(0.0, |so_far, (&gpus, count)| {
            *so_far += count;
            Some((gpus, *so_far / asks))
        });
        Self(rising.collect())
    }

    fn share_up_to(&self, gpus: i64) -> f64 {
        let fitting = &self.0[..self.0.partition_point(|&(needed, _)| needed <= gpus)];
        fitting.last().map_or(0.0, |&(_, share)| share)
    }
}

/// The expected asks that may run on one node.
struct Demand<'a>(SmallVec<[&'a Distribution; 2]>);

impl Demand<'_> {
    fn share_up_to(&self, gpus: i64) -> f64 {
        self.0.iter().map(|asks| asks.share_up_to(gpus)).sum()
    }

    /// Of so many untouched devices. Every ask that is no larger could use each of them.
    fn worth_of_whole(&self, devices: i64) -> f64 {
        self.worth_of(devices * MILLI)
    }

    /// Of GPUs that one ask could take together.
    fn worth_of(&self, gpus: i64) -> f64 {
        gpus as f64 * self.share_up_to(gpus)
    }

    /// The device on which a part costs least worth, with that cost. The fullest wins a tie.
    fn cheapest_device(&self, node: &NodeView<'_>, part: i64) -> Option<(usize, f64)> {
        let mut untouched = node.slot.free_devices().filter(|&(_, free)| free == MILLI);
        let first_untouched = untouched.next().map(|(index, _)| {
            let others = untouched.count() as i64;
            (index, MILLI, self.worth_of_whole(others + 1) - self.worth_of_whole(others))
        });
        let shared = node.slot.free_devices().filter(|(_, free)| (part..MILLI).contains(free));
        shared
            .map(|(index, free)| (index, free, self.worth_of(free)))
            .chain(first_untouched)
            .map(|(index, free, worth)| (index, free, rounded(worth - self.worth_of(free - part))))
            .min_by(|one, other| one.2.total_cmp(&other.2).then(one.1.cmp(&other.1)))
            .map(|(index, _, cost)| (index, cost))
    }
}

impl LeastFragmentation {
    /// A policy that expects this mix. Asks of other shapes are placed too.
    pub fn new(mix: &GpuMix) -> Self {
        let distribution = |frequencies| Distribution::new(frequencies, mix.asks);
        let confined = mix.confined.iter().map(|(attribute, by_value)| {
            let by_value = by_value.iter().map(|(value, it)| (value.clone(), distribution(it)));
            (attribute.clone(), by_value.collect())
        });
        let needed = FEEDS.into_iter().zip(mix.feeds).filter(|&(_, total)| total > 0.0);
        Self {
            anywhere: distribution(&mix.anywhere),
            confined: confined.collect(),
            gpus_fed_by: needed.map(|(name, total)| (name, mix.gpus / total)).collect(),
        }
    }

    fn demand_on(&self, node: &NodeView<'_>) -> Demand<'_> {
        let confined = self.confined.iter();
        let suited = confined.filter_map(|(name, by_value)| by_value.get(node.attribute(name)?));
        Demand(suited.chain([&self.anywhere]).collect())
    }

    /// By how much the ask raises the cost of the node's stranded GPUs. It may lower it.
    fn stranding(&self, node: &NodeView<'_>, ask: &AskView<'_>, wanted: i64) -> f64 {
        let (mut fed_before, mut fed_after) = (f64::INFINITY, f64::INFINITY);
        for &(name, gpus_per_unit) in &self.gpus_fed_by {
            let free = node.free(name);
            fed_before = fed_before.min(free * gpus_per_unit);
            fed_after = fed_after.min((free - ask.amount(name)) * gpus_per_unit);
        }
        let free = free_gpus(node);
        cost_of_stranded(free - wanted, fed_after) - cost_of_stranded(free, fed_before)
    }
}

impl Placement for LeastFragmentation {
    /// Between equal scores, the node with the fewest GPUs free.
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        const RANKS_PER_GPU: f64 = 16.0;
        (free_gpus(node) as f64 / MILLI as f64 * RANKS_PER_GPU).ceil() as u8
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        let (count, part) = node.rules.devices_needed(ask.size);
        let worth_lost = match part {
            0 => 0.0,
            MILLI => {
                let demand = self.demand_on(node);
                let whole = node.slot.free_devices().filter(|&(_, free)| free == MILLI).count();
                demand.worth_of_whole(whole as i64)
                    - demand.worth_of_whole(whole as i64 - count as i64)
            }
            _ => self.demand_on(node).cheapest_device(node, part).map_or(0.0, |(_, cost)| cost),
        };
        rounded(worth_lost + self.stranding(node, ask, count as i64 * part))
    }

    fn device(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<usize> {
        let (_, part) = node.rules.devices_needed(ask.size);
        self.demand_on(node).cheapest_device(node, part).map(|(index, _)| index)
    }
}

/// Lean asks can make up for a small shortage, so a stranded GPU costs more as more of the node's
/// are: from its own size up to twice that.
fn cost_of_stranded(free: i64, fed: f64) -> f64 {
    let stranded = free as f64 - fed.max(0.0);
    if stranded > 0.0 { stranded * (1.0 + stranded / free as f64) } else { 0.0 }
}

fn free_gpus(node: &NodeView<'_>) -> i64 {
    node.slot.free_devices().map(|(_, free)| free).sum()
}

fn thousandths(amount: f64) -> i64 {
    (amount * MILLI as f64).round() as i64
}

/// Costs that differ only by rounding errors must tie. Adding 0 turns -0 into 0.
fn rounded(cost: f64) -> f64 {
    (cost * 1024.0).round() / 1024.0 + 0.0
}

/// [`LeastFragmentation`] for a mix that it learns from the asks.
#[derive(Debug)]
pub(crate) struct Learning {
    /// What has been asked for, and how many asks that was when the policy was last made.
    seen: Mutex<(GpuMix, f64)>,
    policy: RwLock<LeastFragmentation>,
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            seen: Mutex::default(),
            policy: RwLock::new(LeastFragmentation::new(&GpuMix::new())),
        }
    }
}

impl Placement for Learning {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        self.policy.read().rank(node)
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        self.policy.read().score(node, ask)
    }

    fn device(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<usize> {
        self.policy.read().device(node, ask)
    }

    /// Each new policy costs every score, so one is made only when the asks have grown by a quarter.
    fn learn(&self, ask: &AskView<'_>, count: u32) -> bool {
        let (mix, known) = &mut *self.seen.lock();
        *mix = std::mem::take(mix).shape(&ask.rules.types.resources(ask.size), count);
        let is_due = mix.asks > 1.25 * *known;
        if is_due {
            (*self.policy.write(), *known) = (LeastFragmentation::new(mix), mix.asks);
        }
        is_due
    }
}
