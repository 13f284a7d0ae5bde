//! The files of one event log. A rolled log is a folder of numbered parts.

use std::path::Path;
use std::sync::Arc;

use crate::harness::trace::{TraceError, folder};

pub(super) struct Log {
    /// In the order of their events.
    pub(super) files: Vec<Arc<Path>>,
    /// Whether Spark had not closed the last file.
    pub(super) is_growing: bool,
    pub(super) is_compacted: bool,
}

impl Log {
    pub(super) fn find(path: &Arc<Path>) -> Result<Self, TraceError> {
        if !path.is_dir() {
            let (files, is_growing) = (vec![Arc::clone(path)], is_in_progress(path));
            return Ok(Self { files, is_growing, is_compacted: false });
        }
        let entries = folder::entries(path)?;
        let mut parts = Vec::from_iter(entries.iter().filter_map(|file| Part::of(file)));
        parts.sort_unstable();
        // A compacted part stands for all parts up to its number, which may still be there.
        let compacted = parts.iter().rposition(|part| part.is_compacted);
        let parts = &parts[compacted.unwrap_or(0)..];
        let first = compacted.map_or(1, |_| parts[0].number.into());
        if let Some((due, _)) = (first..).zip(parts).find(|&(due, it)| due != u64::from(it.number))
        {
            let sentence = format!(
                "the parts are out of step at events_{due}_; keep exactly one file of each number"
            );
            return Err(TraceError::new(path, None, sentence));
        }
        Ok(Self {
            files: parts.iter().map(|part| part.file.into()).collect(),
            is_growing: entries.iter().any(|file| is_in_progress(file)),
            is_compacted: compacted.is_some(),
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Part<'a> {
    number: u32,
    is_compacted: bool,
    file: &'a Path,
}

impl<'a> Part<'a> {
    /// From a name such as `events_3_application_1700000000000_0001.zstd.compact`.
    fn of(file: &'a Path) -> Option<Self> {
        let (number, _) = name(file).strip_prefix("events_")?.split_once('_')?;
        let part =
            Self { number: number.parse().ok()?, is_compacted: has_ending(file, "compact"), file };
        // Such a part is a compaction that has not finished.
        Some(part).filter(|_| !is_in_progress(file))
    }
}

/// Whether this is a folder that holds the parts of one of Spark's event logs.
pub(in crate::harness::trace) fn is_rolled_log(path: &Path) -> bool {
    name(path).starts_with("eventlog_v2_") && path.is_dir()
}

pub(super) fn is_in_progress(file: &Path) -> bool {
    has_ending(file, "inprogress")
}

fn has_ending(file: &Path, ending: &str) -> bool {
    name(file).split('.').skip(1).any(|it| it == ending)
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
