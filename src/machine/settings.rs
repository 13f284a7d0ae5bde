use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::{GpuDiscovery, MachineError};
use crate::{HadoopConf, Resources};

const MAX_FILE_MIB: u64 = 1;

/// How a [`Machine`](super::Machine) finds out what it offers.
///
/// It can be deserialised, alone or as a table of a host's own settings. Every key is optional:
///
/// ```toml
/// gpus = "auto"
/// size = "memory=480Gi,licences=2"
/// nvidia-smi = "/usr/local/nvidia/bin"
/// timeout = "10s"
/// max-failures = 10
/// ```
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[must_use]
pub struct MachineSettings {
    pub(super) gpus: Option<GpuDiscovery>,
    pub(super) size: Resources,
    pub(super) nvidia_smi: Option<PathBuf>,
    #[serde(deserialize_with = "duration")]
    pub(super) timeout: Duration,
    pub(super) max_failures: u32,
    #[serde(skip)]
    pub(super) warnings: Vec<String>,
}

impl Default for MachineSettings {
    fn default() -> Self {
        Self {
            gpus: None,
            size: Resources::default(),
            nvidia_smi: None,
            timeout: Duration::from_secs(10),
            max_failures: 10,
            warnings: Vec::new(),
        }
    }
}

impl MachineSettings {
    /// All cores and memory, and all GPUs if `nvidia-smi` is on the `PATH`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a TOML file, whose name must end in `.toml`, or what [`HadoopConf::load`] reads.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, MachineError> {
        let path = path.as_ref();
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let settings = Self::from_hadoop(&HadoopConf::load(path)?);
            return settings.map_err(|error| MachineError::at(path.display(), error));
        }
        let text = read(path).map_err(|problem| MachineError::at(path.display(), problem))?;
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            MachineError::at(format_args!("{}:{line}", path.display()), error.message())
        })
    }

    /// Which GPUs to offer. The default is like [`GpuDiscovery::Auto`], except that a machine
    /// without `nvidia-smi` offers none, with a warning in place of an error.
    pub fn gpus(self, gpus: GpuDiscovery) -> Self {
        Self { gpus: Some(gpus), ..self }
    }

    /// Replaces what is found of the types that this names, and adds custom ones.
    pub fn size(self, size: Resources) -> Self {
        Self { size, ..self }
    }

    /// The program, or the folder that holds it. By default it is looked for on the `PATH`.
    pub fn nvidia_smi(self, path: impl Into<PathBuf>) -> Self {
        Self { nvidia_smi: Some(path.into()), ..self }
    }

    /// How long `nvidia-smi` may take before it is killed. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// After so many failures in a row `nvidia-smi` is not run any more. The default is 10.
    pub fn max_failures(self, max_failures: u32) -> Self {
        Self { max_failures, ..self }
    }
}

fn read(path: &Path) -> Result<String, String> {
    let (limit, mut bytes) = (MAX_FILE_MIB << 20, Vec::new());
    let length = File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("it cannot be read: {error}; check the path"))?;
    if length as u64 > limit {
        return Err(format!("it is larger than {MAX_FILE_MIB} MiB; check that it holds settings"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(format!("it is not {}; save it as UTF-8", encoding.name())),
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    humantime::parse_duration(&text)
        .map_err(|error| de::Error::custom(format!("{error}; write a time such as \"10s\"")))
}
