//! The histories that MapReduce and Spark write of one job each, with its real tasks.

mod attempts;
mod codec;
mod input;
mod mapreduce;
mod spark;
mod stamp;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::spark::is_rolled_log;
use super::job::{Job, Record};
use super::{Format, TraceError};

/// Names stay in memory, and a folder may have many histories.
const LONGEST_NAME: usize = 1000;

/// [`Format::Jhist`] or [`Format::Spark`], if the file is one. `head` is from `Source::head`.
pub(super) fn format_of(file: &Path, head: &[u8]) -> Option<Format> {
    match () {
        () if mapreduce::is_history(file, head) => Some(Format::Jhist),
        () if spark::is_log(file, head) => Some(Format::Spark),
        () => None,
    }
}

/// The job, or why it is skipped, and any notes. Its `submit` counts from 1970.
pub(super) fn read(format: Format, path: &Arc<Path>) -> Result<Vec<Record>, TraceError> {
    let records = if format == Format::Jhist { mapreduce::read(path)? } else { spark::read(path)? };
    if records.iter().any(|record| matches!(record, Record::Job(job, _) if has_long_name(job))) {
        return Ok(vec![Record::Skipped(
            "the job's id, queue, user or label has over 1,000 bytes",
        )]);
    }
    Ok(records)
}

fn has_long_name(job: &Job) -> bool {
    let label = job.label.as_ref().map(ToString::to_string);
    let names = [&job.queue, &job.user, &label].into_iter().flatten().chain([&job.id]);
    names.map(String::len).any(|length| length > LONGEST_NAME)
}

/// The notes whose conditions hold.
fn notes<const N: usize>(notes: [(bool, &str); N]) -> impl Iterator<Item = Record> {
    notes.into_iter().filter(|&(holds, _)| holds).map(|(_, note)| Record::Note(note.into()))
}
