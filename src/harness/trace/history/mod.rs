//! The histories that MapReduce and Spark write of one job each, with its real tasks.

use std::path::Path;
use std::sync::Arc;

use super::job::Record;
use super::{Format, TraceError};

/// [`Format::Jhist`] or [`Format::Spark`], if the file is one. `head` is from `Source::head`.
pub(super) fn format_of(_file: &Path, _head: &[u8]) -> Option<Format> {
    None
}

/// Whether this is a folder that holds the parts of one of Spark's event logs.
pub(super) fn is_rolled_log(_path: &Path) -> bool {
    false
}

/// The job, or why it is skipped, and any notes. Its `submit` counts from 1970.
pub(super) fn read(_format: Format, path: &Arc<Path>) -> Result<Vec<Record>, TraceError> {
    Err(TraceError::new(path, None, "this is no history of a job; check --format"))
}
