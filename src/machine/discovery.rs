use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use super::error::{MachineError, excerpt};
use crate::Devices;

/// Which GPUs a machine offers. It is written as `auto`, `off`, `0,2` or, with Hadoop's minor
/// numbers, `0:0,2:1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GpuDiscovery {
    /// All that `nvidia-smi` lists. It is also run for their utilisation.
    Auto,
    /// These, unchecked. No process is started.
    List(Devices),
    /// None. No process is started.
    Off,
}

impl FromStr for GpuDiscovery {
    type Err = MachineError;

    fn from_str(text: &str) -> Result<Self, MachineError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "off" => Ok(Self::Off),
            _ => list(text).map(Self::List).map_err(|reason| MachineError::BadGpuList { reason }),
        }
    }
}

fn list(text: &str) -> Result<Devices, String> {
    let mut indices = BTreeSet::new();
    for device in text.split(',').map(str::trim).filter(|device| !device.is_empty()) {
        let (index, minor) = device.split_once(':').unwrap_or((device, "0"));
        let (Ok(index), Ok(_)) = (index.trim().parse::<usize>(), minor.trim().parse::<u32>())
        else {
            return Err(format!("`{}` is no GPU", excerpt(device)));
        };
        if !indices.insert(index) {
            return Err(format!("GPU {index} is listed twice"));
        }
    }
    if indices.is_empty() {
        return Err("the list of GPUs is empty".into());
    }
    Devices::new(indices).ok_or_else(|| format!("a GPU's index must be below {}", Devices::LIMIT))
}

/// Writes what [`FromStr`] reads.
impl fmt::Display for GpuDiscovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::List(devices) if !devices.is_empty() => devices.fmt(f),
            Self::List(_) | Self::Off => f.write_str("off"),
        }
    }
}

/// Reads the text of [`FromStr`] or an array of indices.
impl<'de> Deserialize<'de> for GpuDiscovery {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "write \"auto\", \"off\" or indices such as [0, 2]")]
        enum Written {
            Text(String),
            Indices(Vec<usize>),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::Text(text) => text,
            Written::Indices(indices) => indices.iter().map(|index| format!("{index},")).collect(),
        };
        text.parse().map_err(de::Error::custom)
    }
}
