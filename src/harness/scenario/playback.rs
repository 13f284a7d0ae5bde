//! What came of playing a scenario.

use std::fmt;

use super::script::{self, Step};
use super::{Scenario, expectation};
use crate::Problem;

/// What one step printed.
#[derive(Debug, Default)]
pub(super) struct Printed {
    pub(super) lines: Vec<String>,
    /// Why it was refused, if it was.
    pub(super) reason: Option<String>,
}

/// The result of [`Scenario::play`].
#[derive(Debug)]
pub struct Playback {
    differences: Vec<Difference>,
    updated: Option<String>,
    warnings: Vec<Problem>,
}

/// A place at which the engine did not do what the scenario expects.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The line of the expectation, or of the command if it has none. The first is 1.
    pub line: usize,
    /// The command.
    pub command: String,
    /// The line that was expected, if any was.
    pub expected: Option<String>,
    /// The line that was printed, if any was.
    pub printed: Option<String>,
    /// Why the command was refused, or what fault ended the scenario.
    pub reason: Option<String>,
}

impl Playback {
    /// `fault` is why the step after the last that printed could not be played.
    pub(super) fn new(
        scenario: &Scenario,
        printed: &[Printed],
        fault: Option<String>,
        warnings: Vec<Problem>,
    ) -> Self {
        let Scenario { text, steps, .. } = scenario;
        let played = || steps.iter().zip(printed);
        let mut differences: Vec<_> = played().flat_map(differences).collect();
        let updated = fault
            .is_none()
            .then(|| script::rewrite(text, steps, &played().map(expectations).collect::<Vec<_>>()));
        differences.extend(fault.zip(steps.get(printed.len())).map(|(fault, step)| Difference {
            line: step.line,
            command: step.text.clone(),
            expected: None,
            printed: None,
            reason: Some(fault),
        }));
        Self { differences, updated, warnings }
    }

    /// Whether every expectation was met, and every audit was clean.
    pub fn passed(&self) -> bool {
        self.differences.is_empty()
    }

    /// In the order of the file. A fault of the engine ends the scenario, and is the last.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// What is doubtful about its settings, such as a key that is misspelt.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// The scenario's text, changed to expect what was printed. A range or alternative that still
    /// matches is kept. After a fault of the engine there is none.
    pub fn updated(&self) -> Option<&str> {
        self.updated.as_deref()
    }
}

fn differences((step, printed): (&Step, &Printed)) -> Vec<Difference> {
    let difference = |index: usize| {
        let (expected, line) = (step.expected.get(index), printed.lines.get(index));
        let met = expected.zip(line).is_some_and(|(it, line)| expectation::matches(&it.text, line));
        (!met).then(|| Difference {
            line: expected.map_or(step.line, |expected| expected.line),
            command: step.text.clone(),
            expected: expected.map(|expected| expected.text.clone()),
            printed: line.cloned(),
            reason: line.and(printed.reason.clone()),
        })
    };
    (0..step.expected.len().max(printed.lines.len())).filter_map(difference).collect()
}

fn expectations((step, printed): (&Step, &Printed)) -> Vec<String> {
    let updated = |(index, line): (usize, &String)| match step.expected.get(index) {
        Some(old) => expectation::updated(&old.text, line),
        None => line.clone(),
    };
    printed.lines.iter().enumerate().map(updated).collect()
}

/// The command, then each of the other parts on an indented line. The place is left to the caller.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, expected, printed, reason, .. } = self;
        f.write_str(command)?;
        let reason = reason.as_ref().map(|reason| reason.replace('\n', "\n          "));
        if expected.is_none() && printed.is_none() {
            return write!(f, "\n  fault:    {}", reason.unwrap_or_default());
        }
        write!(f, "\n  expected: {}", expected.as_deref().unwrap_or("nothing"))?;
        write!(f, "\n  printed:  {}", printed.as_deref().unwrap_or("nothing"))?;
        reason.map_or(Ok(()), |reason| write!(f, "\n  because:  {reason}"))
    }
}
