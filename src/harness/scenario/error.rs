use std::fmt;
use std::path::{Path, PathBuf};

/// A scenario that cannot be read, or a mistake in it. It names the place, cause and remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScenarioError {
    file: Option<PathBuf>,
    line: Option<usize>,
    message: String,
}

impl ScenarioError {
    pub(super) fn new(file: Option<&Path>, line: Option<usize>, message: String) -> Self {
        Self { file: file.map(Path::to_owned), line, message }
    }

    /// The line of the mistake, if it has one. The first is 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ScenarioError {}

/// A cause and a remedy. Whoever reads the line adds the place.
pub(crate) type Mistake = String;

/// Why a command went no further.
#[derive(Debug)]
pub(crate) enum Halt {
    /// It was turned down, for this reason. The scenario goes on.
    Refused(String),
    /// The file is wrong.
    Mistake(Mistake),
    /// The engine is wrong.
    Fault(String),
}

impl From<crate::Error> for Halt {
    fn from(error: crate::Error) -> Self {
        use crate::Error::{NoThreads, WouldHang};
        match error.is_fatal() || matches!(error, WouldHang | NoThreads { .. }) {
            true => Self::Fault(error.to_string()),
            false => Self::Refused(error.to_string()),
        }
    }
}
