//! What is wrong with settings, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::model::Printable;

/// Why settings were refused. It holds every problem that was found, not only the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    unreadable: bool,
}

/// One mistake in the settings, or one warning about them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file that it is in.
    pub file: Option<Arc<Path>>,
    /// The line of the file. The first is 1.
    pub line: Option<u32>,
    /// The key, as the file's format spells it.
    pub key: Option<String>,
    /// The full path of the queue that it concerns.
    pub queue: Option<String>,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
}

impl ConfigError {
    /// Everything that must be put right. There is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What else is doubtful. A misspelt key here is often the reason for a problem.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// Whether a file is missing or cannot be parsed, as opposed to holding invalid settings.
    pub fn is_unreadable(&self) -> bool {
        self.unreadable
    }

    pub(crate) fn of_queue(
        path: &str,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::invalid(vec![Problem::new(cause, remedy).in_queue(path)], Vec::new())
    }

    pub(super) fn invalid(problems: Vec<Problem>, warnings: Vec<Problem>) -> Self {
        Self { problems, warnings, unreadable: false }
    }

    pub(super) fn unreadable(problem: Problem) -> Self {
        Self { problems: vec![problem], warnings: Vec::new(), unreadable: true }
    }
}

impl Problem {
    pub(crate) fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), ..Self::default() }
    }

    /// From an error of the model, whose message is a cause, a semicolon and a remedy.
    pub(super) fn from_sentence(error: &impl fmt::Display) -> Self {
        let sentence = error.to_string();
        let (cause, remedy) = sentence.split_once("; ").unwrap_or((&sentence, "correct the value"));
        Self::new(cause, remedy)
    }

    pub(super) fn in_queue(self, path: &str) -> Self {
        Self { queue: Some(path.into()), ..self }
    }

    pub(super) fn at_key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub(super) fn at(self, file: Option<&Path>, line: Option<u32>) -> Self {
        Self { file: file.map(Arc::from), line, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        match (&self.key, &self.queue) {
            (Some(key), _) => write!(f, "{}: ", Printable(key))?,
            (None, Some(queue)) => write!(f, "queue {}: ", Printable(queue))?,
            (None, None) => {}
        }
        write!(f, "{}; {}", Printable(&self.cause), Printable(&self.remedy))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.problems[..] {
            return only.fmt(f);
        }
        write!(f, "the settings have {} problems:", self.problems.len())?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

impl std::error::Error for ConfigError {}
