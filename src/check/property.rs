//! What a user demands of the runs.

use std::fmt::Display;

use super::host::Lasting;
use super::judge::Reports;
use super::view::View;
use super::{Violation, panics};
use crate::{Notice, Wait};

/// What a property, a host or one of its tasks comes to: a `bool`, a `Result` whose error says why
/// not, or `()` for one that asserts.
pub trait Verdict {
    /// The error is the reason, which may be empty.
    fn into_result(self) -> Result<(), String>;
}

impl Verdict for bool {
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(String::new)
    }
}

impl Verdict for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E: Display> Verdict for Result<(), E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| error.to_string())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Always,
    Sometimes,
    Eventually,
}

type Test = Box<dyn Fn(&View<'_>) -> Result<(), String> + Send + Sync>;

pub(super) struct Property {
    pub(super) name: String,
    pub(super) when: When,
    pub(super) test: Test,
    /// Unset for one that sees only the snapshot.
    pub(super) sees_all: bool,
}

/// The properties during one run.
pub(super) struct Watch<'c> {
    properties: &'c [Property],
    /// For each that need not always hold: whether it has held, or else its last reason.
    pub(super) standings: Vec<Result<(), String>>,
    /// Kept only if a property can see them.
    pub(super) notices: Vec<Notice>,
}

impl<'c> Watch<'c> {
    pub(super) fn new(properties: &'c [Property]) -> Self {
        Self {
            properties,
            standings: vec![Err(String::new()); properties.len()],
            notices: Vec::new(),
        }
    }

    pub(super) fn is_watching(&self) -> bool {
        !self.properties.is_empty()
    }

    pub(super) fn sees_all(&self) -> bool {
        self.properties.iter().any(|property| property.sees_all)
    }

    pub(super) fn follow(&mut self, notice: Notice) {
        if self.sees_all() {
            self.notices.push(notice);
        }
    }

    /// `host` has what its tasks keep, and whether they all wait.
    pub(super) fn judge(
        &mut self,
        reports: &Reports,
        waits: &[Wait],
        host: Option<(&Lasting, bool)>,
    ) -> Result<(), Violation> {
        let view = View { reports, waits, notices: &self.notices, host };
        for (property, standing) in self.properties.iter().zip(&mut self.standings) {
            if standing.is_ok() {
                continue;
            }
            let broken = |detail| Violation::new(&property.name, detail);
            match (panics::catch(|| (property.test)(&view)).map_err(broken)?, property.when) {
                (Ok(()), When::Always) => {}
                (Err(reason), When::Always) if reason.is_empty() => {
                    return Err(broken("it does not hold after the last line".into()));
                }
                (Err(reason), When::Always) => return Err(broken(reason)),
                (verdict, _) => *standing = verdict,
            }
        }
        Ok(())
    }

    /// Fails for what should have held by now.
    pub(super) fn demand_the_eventual(&self) -> Result<(), Violation> {
        let mut all = self.properties.iter().zip(&self.standings);
        match all.find(|(it, standing)| it.when == When::Eventually && standing.is_err()) {
            Some((property, Err(reason))) => {
                let detail = with_reason("it never came to hold in this run", reason);
                Err(Violation { is_omission: true, ..Violation::new(&property.name, detail) })
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn with_reason(fact: &str, reason: &str) -> String {
    if reason.is_empty() { fact.into() } else { format!("{fact}: {reason}") }
}
