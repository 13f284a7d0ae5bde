//! GPUs as `nvidia-smi -x -q` reports them.

use std::env::consts::EXE_SUFFIX;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    /// By index.
    pub(super) gpus: Vec<Gpu>,
}

/// One GPU as it was last measured. What `nvidia-smi` cannot tell is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gpu {
    /// The name by which CUDA finds it, in whatever order it numbers the devices.
    pub uuid: Option<String>,
    /// Such as `NVIDIA H100 80GB HBM3`.
    pub model: Option<String>,
    /// All its memory, in MiB.
    pub memory_mb: Option<u64>,
    /// How much of that is in use.
    pub memory_used_mb: Option<u64>,
    /// How busy it is, from 0 to 1. One that MIG divides cannot tell.
    pub load: Option<f64>,
}

impl NvidiaSmi {
    pub(super) fn new(settings: &MachineSettings) -> Self {
        let program = match &settings.nvidia_smi {
            Some(folder) if folder.is_dir() => folder.join(format!("{PROGRAM}{EXE_SUFFIX}")),
            Some(file) => file.clone(),
            None => PROGRAM.into(),
        };
        let max_failures = settings.max_failures.max(1);
        Self {
            program,
            timeout: settings.timeout,
            max_failures,
            failures_in_a_row: 0,
            gpus: Vec::new(),
        }
    }

    pub(super) fn devices(&mut self) -> Result<Devices, MachineError> {
        let count = self.read()?.len();
        Devices::new(0..count).ok_or(MachineError::TooManyGpus { count })
    }

    fn read(&mut self) -> Result<&[Gpu], MachineError> {
        let failures = self.failures_in_a_row;
        if failures >= self.max_failures {
            return Err(MachineError::GaveUp { program: self.program.clone(), failures });
        }
        let gpus = self.run();
        self.failures_in_a_row = if gpus.is_ok() { 0 } else { failures + 1 };
        self.gpus = gpus?;
        Ok(&self.gpus)
    }

    fn run(&self) -> Result<Vec<Gpu>, MachineError> {
        let (program, timeout) = (self.program.clone(), self.timeout);
        match output_within(Command::new(&program).args(["-x", "-q"]), timeout) {
            Ok(output) if output.status.success() => {
                let gpus = parse(&String::from_utf8_lossy(&output.stdout));
                gpus.map_err(|reason| MachineError::Garbled { program, reason })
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
        let total =
            self.read()?.iter().filter_map(|gpu| gpu.load).reduce(|total, load| total + load);
        Ok(total.map(|total| Resources::default().with(GPU, total)).unwrap_or_default())
    }
}

/// An enum, so that the name of the root element is checked.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    NvidiaSmiLog {
        #[serde(default)]
        gpu: Vec<Entry>,
    },
}

#[derive(Deserialize)]
struct Entry {
    uuid: Option<String>,
    product_name: Option<String>,
    #[serde(default)]
    fb_memory_usage: Memory,
    utilization: Option<GpuUtilization>,
}

#[derive(Default, Deserialize)]
struct Memory {
    total: Option<String>,
    used: Option<String>,
}

#[derive(Deserialize)]
struct GpuUtilization {
    gpu_util: Option<String>,
}

fn parse(xml: &str) -> Result<Vec<Gpu>, String> {
    if !xml.contains("<nvidia_smi_log") {
        return Err(format!("expected XML with <nvidia_smi_log>, found `{}`", excerpt(xml)));
    }
    let Report::NvidiaSmiLog { gpu: gpus } = quick_xml::de::from_str(&without_process_names(xml))
        .map_err(|error| excerpt(&error.to_string()))?;
    let mebibytes = |text: Option<String>| text?.strip_suffix("MiB")?.trim().parse().ok();
    let gpu = |entry: Entry| {
        let busy = entry.utilization.and_then(|it| it.gpu_util);
        Ok(Gpu {
            uuid: entry.uuid.filter(|it| it.starts_with("GPU-")),
            model: entry.product_name.filter(|it| !["", "N/A"].contains(&it.as_str())),
            memory_mb: mebibytes(entry.fb_memory_usage.total),
            memory_used_mb: mebibytes(entry.fb_memory_usage.used),
            load: busy.map_or(Ok(None), |text| load(&text))?,
        })
    };
    gpus.into_iter().map(gpu).collect()
}

/// `nvidia-smi` does not escape the names of processes, which any user chooses. Each is dropped,
/// up to the last closing tag of the first line that has one.
fn without_process_names(mut xml: &str) -> String {
    const END: &str = "</process_name>";
    let mut kept = String::new();
    while let Some((before, rest)) = xml.split_once("<process_name>") {
        kept.push_str(before);
        let Some((_, rest)) = rest.split_once(END) else { return kept };
        let line = rest.lines().next().unwrap_or_default();
        xml = &rest[line.rfind(END).map_or(0, |at| at + END.len())..];
    }
    kept + xml
}

/// Reads `60 %`. In place of a percentage there may be words, such as `N/A` or `Unknown Error`.
fn load(text: &str) -> Result<Option<f64>, String> {
    let Some(number) = text.trim().strip_suffix('%') else { return Ok(None) };
    match number.trim().parse() {
        Ok(percent @ 0.0..=100.0) => Ok(Some(percent / 100.0)),
        _ => Err(format!("`{}` is no utilisation", excerpt(text))),
    }
}
