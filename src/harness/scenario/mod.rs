//! Plays scenarios: stories of a cluster, one command a line, with the answers that they expect.
//!
//! ```
//! use heddle::harness::scenario::{Driver, Scenario};
//!
//! let scenario: Scenario = "
//!     set root.queues = default
//!     set root.default.capacity = 100
//!     node n1 memory=4096 vcores=4
//!     submit a1
//!     ask a1 count=10
//!     show a1 fields=containers
//!     > a1 containers=4
//! "
//! .parse()?;
//! assert!(scenario.play(Driver::simulated(7))?.passed());
//! # Ok::<(), heddle::harness::scenario::ScenarioError>(())
//! ```

pub(crate) mod act;
mod ask;
pub(crate) mod cluster;
pub(crate) mod command;
pub(crate) mod draft;
pub(crate) mod error;
mod expectation;
mod playback;
pub(crate) mod restart;
mod script;
pub(crate) mod show;
mod why;
mod words;
pub(crate) mod world;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use self::error::Halt;
pub use self::error::ScenarioError;
use self::playback::Printed;
pub use self::playback::{Difference, Playback};
use self::script::Step;
use self::world::World;

const MOST_MEBIBYTES: u64 = 4;

/// A scenario that has been read. It can be played any number of times.
#[derive(Debug, Clone)]
pub struct Scenario {
    file: Option<PathBuf>,
    text: String,
    pub(crate) steps: Vec<Step>,
}

/// How the engine of a scenario is run. Either way its clock moves only at `advance`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Driver {
    seed: u64,
    threads: Option<usize>,
}

impl Driver {
    /// On the caller's thread. The seed fixes the order of delivery and the choice of nodes.
    pub fn simulated(seed: u64) -> Self {
        Self { seed, threads: None }
    }

    /// On so many threads of its own. The seed goes into the choice of nodes alone.
    pub fn threaded(threads: usize, seed: u64) -> Self {
        Self { seed, threads: Some(threads) }
    }
}

impl Scenario {
    /// Reads a file of UTF-8 text, and the settings that its `conf` lines name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let path = path.as_ref();
        let unreadable = |message| ScenarioError::new(Some(path), None, message);
        let (mut bytes, limit) = (Vec::new(), MOST_MEBIBYTES << 20);
        File::open(path)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(format!("{error}; name a scenario that can be read")))?;
        if bytes.len() as u64 > limit {
            return Err(unreadable(format!("it is larger than {MOST_MEBIBYTES} MiB; split it")));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| unreadable("it is not UTF-8 text; save it as UTF-8".into()))?;
        Self::new(Some(path), text)
    }

    /// Plays it on a new engine. An error is a mistake that shows only in play, such as the name of
    /// a node that was never added.
    pub fn play(&self, driver: Driver) -> Result<Playback, ScenarioError> {
        let mut world = World::new(driver);
        let mut printed = Vec::new();
        for step in &self.steps {
            printed.push(match world.execute(&step.command) {
                Ok(lines) => Printed { lines, reason: None },
                Err(Halt::Refused(reason)) => {
                    Printed { lines: vec!["refused".into()], reason: Some(reason) }
                }
                Err(Halt::Fault(fault)) => {
                    return Ok(Playback::new(self, &printed, Some(fault), world.warnings));
                }
                Err(Halt::Mistake(mistake)) => {
                    return Err(self.mistake(Some(step.line), mistake));
                }
            });
        }
        Ok(Playback::new(self, &printed, None, world.warnings))
    }

    pub(crate) fn mistake(&self, line: Option<usize>, cause: String) -> ScenarioError {
        ScenarioError::new(self.file.as_deref(), line, cause)
    }

    /// What the paths of its `conf` lines are relative to.
    pub(crate) fn folder(&self) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).map(Path::to_owned).unwrap_or_default()
    }

    fn new(file: Option<&Path>, text: String) -> Result<Self, ScenarioError> {
        let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
        let steps = script::parse(&text, folder)
            .map_err(|(line, mistake)| ScenarioError::new(file, Some(line), mistake))?;
        if steps.iter().all(|step| matches!(step.command, command::Command::Setting(_))) {
            let mistake = "nothing is played; add a command, such as `refresh`";
            return Err(ScenarioError::new(file, None, mistake.into()));
        }
        Ok(Self { file: file.map(Path::to_owned), text, steps })
    }
}

/// The paths of `conf` lines are relative to the working directory.
impl FromStr for Scenario {
    type Err = ScenarioError;

    fn from_str(text: &str) -> Result<Self, ScenarioError> {
        Self::new(None, text.into())
    }
}
