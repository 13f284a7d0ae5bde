use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use humantime::format_duration;

use crate::BadKey;
use crate::{ConfigError, Devices, Problem};

/// Why a machine's settings or GPUs could not be read.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum MachineError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{place}: {problem}")]
    #[non_exhaustive]
    BadSetting { place: String, problem: String },
    #[error("{reason}; write auto, off, indices such as 0,2, or index:minor pairs such as 0:0,2:1")]
    #[non_exhaustive]
    BadGpuList { reason: String },
    #[error("the size names GPUs; leave them out of it, and list their indices under `gpus`")]
    GpusInSize,

    #[error("{} was not found; install NVIDIA's driver, or {WITHOUT}", program.display())]
    #[non_exhaustive]
    Missing { program: PathBuf },
    #[error(
        "{} timed out after {} and was killed; check the driver, or {WITHOUT}",
        program.display(), format_duration(*timeout)
    )]
    #[non_exhaustive]
    TimedOut { program: PathBuf, timeout: Duration },
    #[error("{} failed: {reason}; check the driver, or {WITHOUT}", program.display())]
    #[non_exhaustive]
    Failed { program: PathBuf, reason: String },
    #[error(
        "the output of `{} -x -q` is not a GPU report: {reason}; check the program, or {WITHOUT}",
        program.display()
    )]
    #[non_exhaustive]
    Garbled { program: PathBuf, reason: String },
    #[error(
        "there are {count} GPUs, and a node has at most {}; list those to offer",
        Devices::LIMIT
    )]
    #[non_exhaustive]
    TooManyGpus { count: usize },
    #[error(
        "{} has failed {failures} times in a row and is not run any more; mend it, and set the \
         GPUs to auto again",
        program.display()
    )]
    #[non_exhaustive]
    GaveUp { program: PathBuf, failures: u32 },
}

const WITHOUT: &str = "set the GPUs to a list of devices or to off";

impl MachineError {
    pub(super) fn at(place: impl Display, problem: impl Display) -> Self {
        Self::BadSetting { place: place.to_string(), problem: problem.to_string() }
    }
}

impl From<BadKey> for MachineError {
    fn from(BadKey(problem): BadKey) -> Self {
        let Problem { key, cause, remedy, .. } = *problem;
        Self::at(key.unwrap_or_default(), format_args!("{cause}; {remedy}"))
    }
}

/// The start of a text that came from outside, on one line.
pub(super) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 200;
    text.trim().chars().take(SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
