//! One file of a trace, and the times that its jobs span.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::job::Record;
use super::{Format, Reader, TraceError, TraceOptions};

/// A part that starts later than this counts its times from 1970.
const TWENTY_YEARS: Duration = Duration::from_secs(20 * 365 * 86_400);

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub(super) file: Arc<Path>,
    pub(super) format: Format,
    /// Its records, if they are not to be read from the file again.
    pub(super) kept: Option<Arc<[Record]>>,
    pub(super) first: Duration,
    pub(super) last: Duration,
    /// The most by which a job is earlier than one above it.
    pub(super) disorder: Duration,
}

impl Part {
    pub(super) fn new(file: Arc<Path>, format: Format, kept: Option<Vec<Record>>) -> Self {
        let (first, last, disorder) = (Duration::MAX, Duration::ZERO, Duration::ZERO);
        Self { file, format, kept: kept.map(Into::into), first, last, disorder }
    }

    pub(super) fn open(&self, options: &TraceOptions) -> Result<Box<dyn Reader>, TraceError> {
        match self.kept.clone() {
            Some(kept) => Ok(Box::new((0..kept.len()).map(move |index| kept[index].clone()))),
            None => self.format.reader(&self.file, options),
        }
    }

    /// Shows each record to `visit`, whose complaint gets the file and the line.
    pub(super) fn visit(
        &self,
        options: &TraceOptions,
        mut visit: impl FnMut(Record, u64) -> Result<(), String>,
    ) -> Result<(), TraceError> {
        let mut reader = self.open(options)?;
        while let Some((line, record)) = reader.next()? {
            visit(record, line).map_err(|it| TraceError::new(&self.file, Some(line), it))?;
        }
        Ok(())
    }

    pub(super) fn note_job(&mut self, submit: Duration) {
        (self.first, self.last) = (self.first.min(submit), self.last.max(submit));
        self.disorder = self.disorder.max(self.last - submit);
    }

    pub(super) fn has_jobs(&self) -> bool {
        self.first <= self.last
    }

    pub(super) fn is_dated(&self) -> bool {
        self.format == Format::Rumen || self.first > TWENTY_YEARS
    }
}
