//! GPUs as `nvidia-smi -x -q` reports them.

use std::env::consts::EXE_SUFFIX;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use super::error::excerpt;
use super::process::output_within;
use super::{GPU, MachineError, MachineSettings, Meter, MeterError};
use crate::{Devices, Resources};

const PROGRAM: &str = "nvidia-smi";

pub(super) struct NvidiaSmi {
    program: PathBuf,
    timeout: Duration,
    max_failures: u32,
    failures_in_a_row: u32,
}

/// The busy part of each GPU, by index. Some cannot tell, such as those that MIG divides.
type Loads = Vec<Option<f64>>;

impl NvidiaSmi {
    pub(super) fn new(settings: &MachineSettings) -> Self {
        let program = match &settings.nvidia_smi {
            Some(folder) if folder.is_dir() => folder.join(format!("{PROGRAM}{EXE_SUFFIX}")),
            Some(file) => file.clone(),
            None => PROGRAM.into(),
        };
        let max_failures = settings.max_failures.max(1);
        Self { program, timeout: settings.timeout, max_failures, failures_in_a_row: 0 }
    }

    pub(super) fn devices(&mut self) -> Result<Devices, MachineError> {
        let count = self.loads()?.len();
        Devices::new(0..count).ok_or(MachineError::TooManyGpus { count })
    }

    fn loads(&mut self) -> Result<Loads, MachineError> {
        let failures = self.failures_in_a_row;
        if failures >= self.max_failures {
            return Err(MachineError::GaveUp { program: self.program.clone(), failures });
        }
        let loads = self.run();
        self.failures_in_a_row = if loads.is_ok() { 0 } else { failures + 1 };
        loads
    }

    fn run(&self) -> Result<Loads, MachineError> {
        let (program, timeout) = (self.program.clone(), self.timeout);
        match output_within(Command::new(&program).args(["-x", "-q"]), timeout) {
            Ok(output) if output.status.success() => {
                let loads = parse(&String::from_utf8_lossy(&output.stdout));
                loads.map_err(|reason| MachineError::Garbled { program, reason })
            }
            Ok(output) => {
                // It explains most of its failures on standard output.
                let said = if output.stderr.is_empty() { output.stdout } else { output.stderr };
                let said = excerpt(&String::from_utf8_lossy(&said));
                Err(MachineError::Failed {
                    program,
                    reason: format!("{}, `{said}`", output.status),
                })
            }
            Err(error) => Err(match error.kind() {
                ErrorKind::NotFound => MachineError::Missing { program },
                ErrorKind::TimedOut => MachineError::TimedOut { program, timeout },
                _ => MachineError::Failed { program, reason: error.to_string() },
            }),
        }
    }
}

impl Meter for NvidiaSmi {
    fn in_use(&mut self) -> Result<Resources, MeterError> {
        let total = self.loads()?.into_iter().flatten().reduce(|total, load| total + load);
        Ok(total.map(|total| Resources::default().with(GPU, total)).unwrap_or_default())
    }
}

/// An enum, so that the name of the root element is checked.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    NvidiaSmiLog {
        #[serde(default)]
        gpu: Vec<Gpu>,
    },
}

#[derive(Deserialize)]
struct Gpu {
    utilization: Option<GpuUtilization>,
}

#[derive(Deserialize)]
struct GpuUtilization {
    gpu_util: Option<String>,
}

fn parse(xml: &str) -> Result<Loads, String> {
    if !xml.contains("<nvidia_smi_log") {
        return Err(format!("expected XML with <nvidia_smi_log>, found `{}`", excerpt(xml)));
    }
    let Report::NvidiaSmiLog { gpu: gpus } =
        quick_xml::de::from_str(xml).map_err(|error| excerpt(&error.to_string()))?;
    let written = gpus.into_iter().map(|gpu| gpu.utilization?.gpu_util);
    written.map(|text| text.map_or(Ok(None), |text| load(&text))).collect()
}

/// Reads `60 %`. In place of a percentage there may be words, such as `N/A` or `Unknown Error`.
fn load(text: &str) -> Result<Option<f64>, String> {
    let Some(number) = text.trim().strip_suffix('%') else { return Ok(None) };
    match number.trim().parse() {
        Ok(percent @ 0.0..=100.0) => Ok(Some(percent / 100.0)),
        _ => Err(format!("`{}` is no utilisation", excerpt(text))),
    }
}
