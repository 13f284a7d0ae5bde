//! Spark's event logs, which have one JSON event on each line.

mod application;
mod event;
mod executors;
mod rolled;
mod settings;
mod stages;
mod value;

use std::path::Path;
use std::sync::Arc;

use memchr::memmem;

use self::application::Application;
use self::event::Event;
use self::rolled::Log;
pub(in super::super) use self::rolled::is_rolled_log;
use super::attempts::TOO_MANY;
use super::codec::Codec;
use super::input::Input;
use super::notes;
use crate::harness::trace::TraceError;
use crate::harness::trace::job::Record;

const COMPACTED: &str = "Spark: compaction has dropped the tasks of finished jobs from some logs, \
    so their time counts as idle";

pub(super) fn is_log(file: &Path, head: &[u8]) -> bool {
    let is_json = matches!(head.trim_ascii_start(), [b'{' | b'[', ..]);
    (is_json && memmem::find(head, b"\"SparkListener").is_some())
        || Codec::of(head).is_some()
        || rolled::is_in_progress(file)
}

pub(super) fn read(path: &Arc<Path>) -> Result<Vec<Record>, TraceError> {
    let (log, mut application) = (Log::find(path)?, Application::default());
    for (number, file) in (1..).zip(&log.files) {
        let mut input = Input::open(file)?.growing(log.is_growing && number == log.files.len());
        while input.advance()? {
            Event::read(&input)?.into_iter().for_each(|event| application.add(event));
            if application.is_too_large() {
                return Ok(vec![Record::Skipped(TOO_MANY)]);
            }
        }
    }
    Ok(notes([(log.is_compacted, COMPACTED)]).chain(application.into_records()).collect())
}
