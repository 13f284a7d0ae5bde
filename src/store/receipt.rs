//! The number of commits that a store has confirmed, kept beside its database.
//!
//! It is not synced, which would double the cost of a commit. It survives the death of the process
//! as it is. After a loss of power it can be older or unreadable, and then only proves less.

use std::fs::File;
use std::io::{self, Seek, Write};

pub(super) const FILE: &str = "COMMITS";

pub(super) struct Receipt(File);

impl Receipt {
    pub(super) fn new(file: File) -> Self {
        Self(file)
    }

    /// `None` if it is new or damaged.
    pub(super) fn read(&mut self) -> Option<u64> {
        let text = self.0.rewind().and_then(|()| io::read_to_string(&self.0)).ok()?;
        let commits = text.split(' ').next()?.parse().ok()?;
        (text == line(commits)).then_some(commits)
    }

    pub(super) fn write(&mut self, commits: u64) {
        if let Err(error) =
            self.0.rewind().and_then(|()| self.0.write_all(line(commits).as_bytes()))
        {
            tracing::warn!(%error, "the store's file {FILE} could not be written");
        }
    }
}

/// Every line has the same length, so each replaces the last in place.
fn line(commits: u64) -> String {
    format!("{commits:020} {:08x}\n", crc32fast::hash(&commits.to_be_bytes()))
}
