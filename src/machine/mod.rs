//! What this machine would register as a node, and how busy it is.
//!
//! ```
//! use heddle::machine::{Machine, MachineSettings};
//! use heddle::{Engine, Heartbeat};
//!
//! let engine = Engine::builder().start()?;
//! let mut machine = Machine::new(MachineSettings::new().gpus("0,2".parse()?))?;
//! let node = engine.register_node(machine.node_spec("gpu-1")).wait()?;
//!
//! // Every few seconds:
//! node.heartbeat(Heartbeat::new().utilization(machine.measure().utilization.total))?;
//!
//! // To switch while running, register again. Containers keep the devices that they hold.
//! machine.set_gpus("off".parse()?)?;
//! engine.register_node(machine.node_spec("gpu-1")).wait()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Discovering and measuring block the thread, so async code should leave them to one of its own.

mod cgroup;
mod discovery;
mod error;
mod hadoop;
mod meter;
mod nvidia;
mod process;
mod settings;

use std::collections::BTreeSet;
use std::fmt;

pub use self::discovery::GpuDiscovery;
pub use self::error::MachineError;
use self::meter::{CpuMeter, MemoryMeter};
pub use self::meter::{Meter, MeterError};
pub use self::nvidia::Gpu;
use self::nvidia::NvidiaSmi;
pub use self::settings::MachineSettings;
use crate::{Devices, NodeSpec, Resources, Utilization};

const GPU: &str = "yarn.io/gpu";

/// The machine that this process runs on.
pub struct Machine {
    settings: MachineSettings,
    size: Resources,
    devices: Devices,
    /// Only discovery makes one, so nothing else can start a process.
    nvidia: Option<NvidiaSmi>,
    cpu: CpuMeter,
    memory: MemoryMeter,
    plug_ins: Vec<Box<dyn Meter>>,
}

/// What [`Machine::measure`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Every type that a meter reported. Its total is what a
    /// [heartbeat](crate::Heartbeat::utilization) takes.
    pub utilization: Utilization,
    /// The errors of the meters that had nothing to report.
    pub failures: Vec<MeterError>,
}

impl Machine {
    /// Finds the cores, memory and GPUs that the settings leave open.
    pub fn new(settings: MachineSettings) -> Result<Self, MachineError> {
        if settings.size.get(GPU) > 0.0 {
            return Err(MachineError::GpusInSize);
        }
        let memory = MemoryMeter::new();
        let size = Resources::new(memory.total_mb(), meter::cores()).overlaid(&settings.size);
        let gpus = settings.gpus;
        let mut machine = Self {
            settings,
            cpu: CpuMeter::new(size.vcores()),
            size: size.with(GPU, 0.0),
            devices: Devices::default(),
            nvidia: None,
            memory,
            plug_ins: Vec::new(),
        };
        let has_asked_for_gpus = gpus.is_some() || machine.settings.nvidia_smi.is_some();
        match machine.set_gpus(gpus.unwrap_or(GpuDiscovery::Auto)) {
            Err(MachineError::Missing { .. }) if !has_asked_for_gpus => {
                let warning = "there is no nvidia-smi on the PATH, so no GPUs are offered";
                machine.settings.warnings.push(warning.into());
            }
            switched => switched?,
        }
        Ok(machine)
    }

    /// Adds a plug-in. For a type that several meters report, the last one added counts.
    #[must_use]
    pub fn meter(mut self, meter: impl Meter) -> Self {
        self.plug_ins.push(Box::new(meter));
        self
    }

    /// What it offers, GPUs included.
    pub fn size(&self) -> &Resources {
        &self.size
    }

    /// The GPUs that it offers.
    pub fn devices(&self) -> Devices {
        self.devices
    }

    /// What was doubtful when it was set up, such as keys that have no effect.
    pub fn warnings(&self) -> &[String] {
        &self.settings.warnings
    }

    /// The GPUs that were discovered, by index. There are none without [`GpuDiscovery::Auto`].
    pub fn gpus(&self) -> &[Gpu] {
        self.nvidia.as_ref().map_or(&[], |nvidia| &nvidia.gpus)
    }

    /// The node to [register](crate::Engine::register_node). Discovered GPUs give it their UUIDs,
    /// and the attributes `gpu-model` and `gpu-memory-mb`.
    pub fn node_spec(&self, name: &str) -> NodeSpec {
        let gpus = self.gpus();
        let models = BTreeSet::from_iter(gpus.iter().filter_map(|gpu| gpu.model.as_deref()));
        let model = (!models.is_empty()).then(|| Vec::from_iter(models).join(","));
        let memory = gpus.iter().filter_map(|gpu| gpu.memory_mb).min().map(|it| it.to_string());
        let mut spec = NodeSpec::new(name, self.size.clone()).devices(self.devices);
        for (name, value) in [("gpu-model", model), ("gpu-memory-mb", memory)] {
            spec = value.into_iter().fold(spec, |spec, value| spec.attribute(name, &value));
        }
        let uuids = Option::<Vec<_>>::from_iter(gpus.iter().map(|gpu| gpu.uuid.as_deref()));
        spec.gpu_uuids(uuids.unwrap_or_default())
    }

    /// Changes which GPUs it offers; after an error nothing has changed. [`GpuDiscovery::Auto`]
    /// looks afresh, even after too many failures. The engine learns of the change when the node
    /// is registered again.
    pub fn set_gpus(&mut self, gpus: GpuDiscovery) -> Result<(), MachineError> {
        (self.devices, self.nvidia) = match gpus {
            GpuDiscovery::Auto => {
                let mut nvidia = NvidiaSmi::new(&self.settings);
                (nvidia.devices()?, Some(nvidia))
            }
            GpuDiscovery::List(devices) => (devices, None),
            GpuDiscovery::Off => (Devices::default(), None),
        };
        self.size = self.size.with(GPU, self.devices.len() as f64);
        Ok(())
    }

    /// Reads every meter. One that fails does not spoil the others' figures.
    ///
    /// Processor use is the average since the last call, so this waits until a fifth of a second
    /// has passed since then.
    pub fn measure(&mut self) -> Measurement {
        let mut meters: Vec<&mut dyn Meter> = vec![&mut self.memory, &mut self.cpu];
        meters.extend(self.nvidia.iter_mut().map(|nvidia| nvidia as &mut dyn Meter));
        meters.extend(self.plug_ins.iter_mut().map(|plug_in| &mut **plug_in));
        let (mut total, mut failures) = (Resources::default(), Vec::new());
        for meter in meters {
            match meter.in_use() {
                Ok(in_use) => total = total.overlaid(&in_use),
                Err(failure) => failures.push(failure),
            }
        }
        Measurement { utilization: Utilization::new(total, &self.size), failures }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut machine = f.debug_struct("Machine");
        machine.field("size", &self.size).field("devices", &self.devices).finish_non_exhaustive()
    }
}
