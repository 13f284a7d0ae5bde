//! One file of a trace, and the times that its jobs span.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::job::{self, Record};
use super::source::Source;
use super::{Format, Reader, TraceError, TraceOptions, history};

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub(super) file: Arc<Path>,
    pub(super) format: Format,
    /// Its records, if they are not to be read from the file again.
    pub(super) kept: Option<Arc<[Record]>>,
    /// Its text, if that was made in memory.
    made: Option<Arc<[u8]>>,
    pub(super) first: Duration,
    pub(super) last: Duration,
    /// The most by which a job is earlier than one above it.
    pub(super) disorder: Duration,
}

impl Part {
    pub(super) fn new(file: Arc<Path>, format: Format, kept: Option<Vec<Record>>) -> Self {
        let (first, last, disorder) = (Duration::MAX, Duration::ZERO, Duration::ZERO);
        Self { file, format, kept: kept.map(Into::into), made: None, first, last, disorder }
    }

    /// A table that has been made of answers.
    pub(super) fn made(name: &Arc<Path>, table: Vec<u8>) -> Self {
        Self { made: Some(table.into()), ..Self::new(Arc::clone(name), Format::Rest, None) }
    }

    pub(super) fn open(&self, options: &TraceOptions) -> Result<Box<dyn Reader>, TraceError> {
        match (self.kept.clone(), &self.made) {
            (Some(kept), _) => Ok(Box::new((0..kept.len()).map(move |index| kept[index].clone()))),
            (None, Some(text)) => self.format.reader(Source::made(&self.file, text), options),
            (None, None) if self.format.is_history() => {
                Ok(Box::new(history::read(self.format, &self.file)?.into_iter()))
            }
            (None, None) => self.format.reader(Source::open(&self.file)?, options),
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
        self.format == Format::Rumen || job::is_date(self.first)
    }
}
