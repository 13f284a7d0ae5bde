//! The settings of a Spark application, and the containers that they ask for.

use serde::Deserialize;

use super::value::{Flag, Memory, Number, Span};
use crate::Resources;

/// The part of its heap that a container has on top, unless its overhead is set.
const OVERHEAD_FACTOR: f64 = 0.1;
const LEAST_OVERHEAD_MB: f64 = 384.0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    #[serde(rename = "spark.master")]
    pub(super) manager: String,
    #[serde(rename = "spark.submit.deployMode")]
    pub(super) deploy_mode: Option<String>,
    /// When `spark-submit` began, in milliseconds since 1970.
    #[serde(rename = "spark.app.submitTime")]
    pub(super) submit_time: Option<Number<u64>>,
    #[serde(rename = "spark.yarn.queue")]
    pub(super) queue: Option<String>,
    #[serde(rename = "spark.yarn.priority")]
    pub(super) priority: Option<Number<i32>>,
    #[serde(rename = "spark.yarn.executor.nodeLabelExpression")]
    pub(super) label: Option<String>,

    #[serde(rename = "spark.executor.instances")]
    pub(super) instances: Option<Number<u32>>,
    #[serde(rename = "spark.dynamicAllocation.enabled")]
    pub(super) is_dynamic: Flag,
    #[serde(rename = "spark.dynamicAllocation.minExecutors")]
    pub(super) least_executors: Option<Number<u32>>,
    #[serde(rename = "spark.dynamicAllocation.maxExecutors")]
    pub(super) most_executors: Option<Number<u32>>,
    #[serde(rename = "spark.dynamicAllocation.initialExecutors")]
    pub(super) initial_executors: Option<Number<u32>>,
    #[serde(rename = "spark.dynamicAllocation.executorIdleTimeout")]
    pub(super) idle_timeout: Option<Span>,
    #[serde(rename = "spark.shuffle.service.enabled")]
    pub(super) has_shuffle_service: Flag,

    #[serde(rename = "spark.executor.cores")]
    pub(super) executor_cores: Option<Number<u32>>,
    #[serde(rename = "spark.executor.resource.gpu.amount")]
    executor_gpus: Option<Number<u32>>,
    #[serde(rename = "spark.task.cpus")]
    task_cores: Option<Number<f64>>,
    #[serde(rename = "spark.task.resource.gpu.amount")]
    task_gpus: Option<Number<f64>>,
    #[serde(rename = "spark.executor.memory")]
    executor_memory: Option<Memory>,
    #[serde(rename = "spark.executor.memoryOverhead")]
    executor_overhead: Option<Memory>,
    #[serde(rename = "spark.yarn.executor.memoryOverhead")]
    old_executor_overhead: Option<Memory>,
    #[serde(rename = "spark.executor.memoryOverheadFactor")]
    executor_factor: Option<Number<f64>>,
    #[serde(rename = "spark.executor.minMemoryOverhead")]
    least_executor_overhead: Option<Memory>,
    #[serde(rename = "spark.memory.offHeap.enabled")]
    has_off_heap: Flag,
    #[serde(rename = "spark.memory.offHeap.size")]
    off_heap: Option<Memory<1>>,
    #[serde(rename = "spark.yarn.isPython")]
    is_python: Flag,
    #[serde(rename = "spark.executor.pyspark.memory")]
    python_memory: Option<Memory>,

    #[serde(rename = "spark.driver.cores")]
    driver_cores: Option<Number<u32>>,
    #[serde(rename = "spark.driver.memory")]
    driver_memory: Option<Memory>,
    #[serde(rename = "spark.driver.memoryOverhead")]
    driver_overhead: Option<Memory>,
    #[serde(rename = "spark.yarn.driver.memoryOverhead")]
    old_driver_overhead: Option<Memory>,
    #[serde(rename = "spark.driver.memoryOverheadFactor")]
    driver_factor: Option<Number<f64>>,
    #[serde(rename = "spark.driver.minMemoryOverhead")]
    least_driver_overhead: Option<Memory>,

    #[serde(rename = "spark.yarn.am.cores")]
    master_cores: Option<Number<u32>>,
    #[serde(rename = "spark.yarn.am.memory")]
    master_memory: Option<Memory>,
    #[serde(rename = "spark.yarn.am.memoryOverhead")]
    master_overhead: Option<Memory>,
}

impl Settings {
    pub(super) fn executor_size(&self, cores: u32) -> Resources {
        let heap = self.executor_memory.map_or(1024.0, |it| it.0);
        let overhead = self.executor_overhead.or(self.old_executor_overhead);
        let usual = usual_overhead(heap, self.executor_factor, self.least_executor_overhead);
        let off_heap = self.off_heap.filter(|_| self.has_off_heap.0).map_or(0.0, |it| it.0);
        let python = self.python_memory.filter(|_| self.is_python.0).map_or(0.0, |it| it.0);
        let memory = heap + overhead.map_or(usual, |it| it.0) + off_heap + python;
        let size = Resources::new(memory as u64, cores.into());
        match self.executor_gpus {
            Some(Number(gpus @ 1..)) => size.with("gpu", gpus.into()),
            _ => size,
        }
    }

    /// How many tasks an executor runs at once.
    pub(super) fn slots(&self, cores: u32) -> u32 {
        let by_cores = f64::from(cores) / self.task_cores.map_or(1.0, |it| it.0);
        let by_gpus =
            self.executor_gpus.zip(self.task_gpus).map(|(all, each)| f64::from(all.0) / each.0);
        (by_gpus.map_or(by_cores, |it| it.min(by_cores)) as u32).max(1)
    }

    /// That of the master in cluster mode.
    pub(super) fn driver_size(&self) -> Resources {
        let heap = self.driver_memory.map_or(1024.0, |it| it.0);
        let overhead = self.driver_overhead.or(self.old_driver_overhead);
        let usual = usual_overhead(heap, self.driver_factor, self.least_driver_overhead);
        size(heap + overhead.map_or(usual, |it| it.0), self.driver_cores)
    }

    /// That of the master in client mode, which only starts the executors.
    pub(super) fn launcher_size(&self) -> Resources {
        let heap = self.master_memory.map_or(512.0, |it| it.0);
        let usual = usual_overhead(heap, None, None);
        size(heap + self.master_overhead.map_or(usual, |it| it.0), self.master_cores)
    }
}

fn usual_overhead(heap: f64, factor: Option<Number<f64>>, least: Option<Memory>) -> f64 {
    (heap * factor.map_or(OVERHEAD_FACTOR, |it| it.0))
        .max(least.map_or(LEAST_OVERHEAD_MB, |it| it.0))
}

fn size(memory_mb: f64, cores: Option<Number<u32>>) -> Resources {
    Resources::new(memory_mb as u64, cores.map_or(1, |it| it.0.into()))
}
