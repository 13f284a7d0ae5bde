//! The plug-in trait for utilisation, and the meters of processors and memory.

use std::path::Path;
use std::thread;
use std::time::Instant;

use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};

use super::cgroup::MemoryGroup;
use crate::Resources;

/// Why a [`Meter`] has nothing to report.
pub type MeterError = Box<dyn std::error::Error + Send + Sync>;

/// Reports what is really in use of any resource types.
///
/// ```
/// use heddle::Resources;
/// use heddle::machine::{GpuDiscovery, Machine, MachineSettings, Meter, MeterError};
///
/// struct Fpgas;
///
/// impl Meter for Fpgas {
///     fn in_use(&mut self) -> Result<Resources, MeterError> {
///         let busy_parts = [0.9, 0.3];
///         Ok(Resources::default().with("fpga", busy_parts.iter().sum()))
///     }
/// }
///
/// let settings = MachineSettings::new().size("fpga=2".parse()?).gpus(GpuDiscovery::Off);
/// let measured = Machine::new(settings)?.meter(Fpgas).measure().utilization;
/// assert_eq!(measured.total.get("fpga"), 1.2);
/// assert_eq!(measured.average_per_unit.get("fpga"), 0.6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Meter: Send + 'static {
    /// The total of each type in the type's own unit, never an average or a percentage: four GPUs
    /// at 60% are 2.4. A type that cannot be measured is left out.
    fn in_use(&mut self) -> Result<Resources, MeterError>;
}

/// The cores that this process may use, by its affinity and the quotas of its control groups.
pub(super) fn cores() -> u64 {
    thread::available_parallelism().map_or(1, |cores| cores.get() as u64)
}

/// Reports the busy part of the processors as that part of the vcores, which may outnumber them.
pub(super) struct CpuMeter {
    system: System,
    vcores: f64,
    sampled_at: Instant,
}

impl CpuMeter {
    pub(super) fn new(vcores: f64) -> Self {
        let mut system = System::new();
        system.refresh_cpu_usage();
        Self { system, vcores, sampled_at: Instant::now() }
    }
}

impl Meter for CpuMeter {
    fn in_use(&mut self) -> Result<Resources, MeterError> {
        thread::sleep(MINIMUM_CPU_UPDATE_INTERVAL.saturating_sub(self.sampled_at.elapsed()));
        self.system.refresh_cpu_usage();
        self.sampled_at = Instant::now();
        let busy_part = f64::from(self.system.global_cpu_usage()) / 100.0;
        Ok(Resources::default().with("vcores", busy_part * self.vcores))
    }
}

/// Under a memory limit it measures the limited group, and otherwise the machine.
pub(super) struct MemoryMeter {
    system: System,
    group: Option<MemoryGroup>,
}

impl MemoryMeter {
    pub(super) fn new() -> Self {
        let mut system = System::new();
        system.refresh_memory();
        let group = MemoryGroup::find(Path::new("/")).filter(|it| it.limit < system.total_memory());
        Self { system, group }
    }

    pub(super) fn total_mb(&self) -> u64 {
        self.group.as_ref().map_or(self.system.total_memory(), |group| group.limit) >> 20
    }
}

impl Meter for MemoryMeter {
    fn in_use(&mut self) -> Result<Resources, MeterError> {
        self.system.refresh_memory();
        let bytes =
            self.group.as_ref().map_or(Ok(self.system.used_memory()), MemoryGroup::in_use)?;
        Ok(Resources::default().with("memory", (bytes >> 20) as f64))
    }
}
