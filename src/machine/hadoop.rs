//! The NodeManager's keys.

use std::path::Path;

use super::error::excerpt;
use super::{GPU, GpuDiscovery, MachineError, MachineSettings};
use crate::{HadoopConf, Resources};

const PLUGINS: &str = "yarn.nodemanager.resource-plugins";
const DEVICES: &str = "yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices";
const PROGRAM: &str = "yarn.nodemanager.resource-plugins.gpu.path-to-discovery-executables";
const DETECT: &str = "yarn.nodemanager.resource.detect-hardware-capabilities";

/// Each type, its key, and what Hadoop assumes when it may not look at the hardware.
const AMOUNTS: [(&str, &str, u32); 2] = [
    ("memory", "yarn.nodemanager.resource.memory-mb", 8192),
    ("vcores", "yarn.nodemanager.resource.cpu-vcores", 8),
];

/// Keys with these beginnings change what a NodeManager offers.
const ABOUT_SIZE: [&str; 2] = ["yarn.nodemanager.resource.", "yarn.nodemanager.resource-type."];

impl MachineSettings {
    /// Reads a NodeManager's keys, with Hadoop's defaults: 8 GiB, 8 vcores and no GPUs.
    pub fn from_hadoop(conf: &HadoopConf) -> Result<Self, MachineError> {
        let mut settings = Self::new().size(size(conf)?);
        settings.warnings.extend(ignored(conf).map(|key| format!("{key} has no effect")));
        let has_plugin = conf.list(PLUGINS)?.iter().any(|plugin| plugin == GPU);
        let gpus = match conf.text(DEVICES)? {
            None if has_plugin => GpuDiscovery::Auto,
            None => GpuDiscovery::Off,
            Some(list) if has_plugin => list.parse().map_err(|it| MachineError::at(DEVICES, it))?,
            Some(_) => {
                settings.warnings.push(format!("{DEVICES} has no effect; add {GPU} to {PLUGINS}"));
                GpuDiscovery::Off
            }
        };
        match conf.text(PROGRAM)?.as_deref() {
            Some(path) if Path::new(path).exists() => settings = settings.nvidia_smi(path),
            Some(path) if gpus == GpuDiscovery::Auto => {
                let path = excerpt(path);
                settings.warnings.push(format!("{PROGRAM}: there is no {path}; trying the PATH"));
            }
            _ => {}
        }
        Ok(settings.gpus(gpus))
    }
}

fn size(conf: &HadoopConf) -> Result<Resources, MachineError> {
    let detects = conf.flag(DETECT)?.unwrap_or(false);
    let mut size = Resources::default();
    for (resource, key, assumed) in AMOUNTS {
        let amount = match conf.number::<i32>(key)?.unwrap_or(-1) {
            -1 if detects => continue,
            -1 => assumed,
            amount => amount.try_into().map_err(|_| {
                conf.refuse(key, format!("`{amount}` is no amount"), "write a whole number, or -1")
            })?,
        };
        size = size.with(resource, amount.into());
    }
    Ok(size)
}

fn ignored(conf: &HadoopConf) -> impl Iterator<Item = &str> {
    let is_read = |key: &str| key == DETECT || AMOUNTS.iter().any(|&(_, read, _)| key == read);
    let is_about_size = |key: &str| ABOUT_SIZE.iter().any(|start| key.starts_with(start));
    conf.iter().map(|(key, _)| key).filter(move |key| is_about_size(key) && !is_read(key))
}
