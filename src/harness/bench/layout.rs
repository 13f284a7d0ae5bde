//! The nodes, queues and applications of each workload.

use super::{BenchError, Workload};
use crate::{HadoopConf, Settings};

/// Memory in MB, and vcores.
pub(super) type Size = (u64, u64);

pub(super) const MASTER: Size = (2048, 1);
const SHAPES: [Size; 4] = [(1024, 1), (8192, 4), (2048, 1), (4096, 2)];
const USERS: usize = 5;
/// Beyond this the largest workload would pass the engine's limit on nodes.
const LARGEST_SCALE: f64 = 12.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub(super) nodes: usize,
    pub(super) node_size: Size,
    parents: usize,
    leaves_each: usize,
    pub(super) apps: usize,
    pub(super) wanted: u32,
    one_shape: Option<Size>,
}

impl Layout {
    pub(super) fn new(workload: Workload, scale: f64) -> Result<Self, BenchError> {
        let tenths = (scale * 10.0).round();
        if !(0.1..=LARGEST_SCALE).contains(&scale) || (scale * 10.0 - tenths).abs() > 1e-6 {
            let rule = format!(
                "the scale is {scale}; it must be a multiple of 0.1, up to {LARGEST_SCALE}"
            );
            return Err(BenchError::Usage(rule));
        }
        let scaled = |count: usize| count * tenths as usize / 10;
        let fill = Self {
            nodes: scaled(5_000),
            node_size: (196_608, 96),
            parents: scaled(10),
            leaves_each: 10,
            apps: scaled(1_000),
            wanted: 200,
            one_shape: None,
        };
        Ok(match workload {
            Workload::Fill | Workload::Memory => fill,
            Workload::Churn => Self { wanted: 400, ..fill },
            Workload::Wide => Self {
                parents: scaled(50),
                leaves_each: 100,
                apps: scaled(10_000),
                wanted: 40,
                ..fill
            },
            Workload::Heartbeat => Self {
                nodes: scaled(20_000),
                node_size: (20_480, 10),
                wanted: 199,
                one_shape: Some((2048, 1)),
                ..fill
            },
        })
    }

    pub(super) fn leaves(&self) -> usize {
        self.parents * self.leaves_each
    }

    pub(super) fn queue_of(&self, app: usize) -> String {
        let leaf = app % self.leaves();
        format!("root.p{}.q{leaf}", leaf / self.leaves_each)
    }

    pub(super) fn user_of(&self, app: usize) -> String {
        format!("u{}", app / self.leaves() % USERS)
    }

    pub(super) fn shape_of(&self, app: usize) -> Size {
        self.one_shape.unwrap_or(SHAPES[(app % self.leaves() + app / self.leaves()) % SHAPES.len()])
    }

    /// In Hadoop's own keys, so that both systems apply the same rules.
    pub(super) fn settings(&self) -> Result<Settings, BenchError> {
        let mut conf = HadoopConf::new();
        let mut set =
            |key: &str, value: &str| conf.set(format!("yarn.scheduler.capacity.{key}"), value);
        set(
            "resource-calculator",
            "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        );
        set("maximum-applications", "100000000");
        set("maximum-am-resource-percent", "0.1");
        set("user-limit-factor", "2");
        set("minimum-user-limit-percent", "100");
        let names = |prefix: char, numbers: std::ops::Range<usize>| {
            numbers.map(|n| format!("{prefix}{n}")).collect::<Vec<_>>()
        };
        let parents = names('p', 0..self.parents);
        set("root.queues", &parents.join(","));
        for (index, parent) in parents.iter().enumerate() {
            let leaves = names('q', index * self.leaves_each..(index + 1) * self.leaves_each);
            set(&format!("root.{parent}.capacity"), "1w");
            set(&format!("root.{parent}.queues"), &leaves.join(","));
            leaves.iter().for_each(|leaf| set(&format!("root.{parent}.{leaf}.capacity"), "1w"));
        }
        Ok(conf.settings().map_err(crate::Error::from)?)
    }
}
