//! The Standard Workload Format of the Parallel Workloads Archive.

use std::io::{BufRead, BufReader};

use super::error::excerpt;
use super::job::{self, Job, MOST_NODES, Machine, Record, Tasks};
use super::layout::{Head, Lines};
use super::source::Source;
use super::{Reader, Terms, TraceError};
use crate::Resources;

const FIELDS: usize = 18;
const UNKNOWN: f64 = -1.0;
/// A node is one processor, which a task fills. Memory is not replayed.
pub(super) fn processor() -> Resources {
    Resources::new(1024, 1)
}

pub(super) fn is_log(head: &Head) -> bool {
    let mut lines = head.0.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    lines.find(|line| !line.starts_with(';')).is_some_and(|line| fields(line).is_ok())
}

pub(super) struct Log {
    text: BufReader<Lines>,
    line: u64,
    /// The cluster so far: as the header states it, or else as large as the widest job.
    processors: u32,
    is_stated: bool,
}

impl Log {
    pub(super) fn new(source: Source) -> Self {
        Self { text: BufReader::new(Lines::new(source)), line: 0, processors: 0, is_stated: false }
    }

    fn record(&mut self, line: &str) -> Result<Option<Record>, String> {
        let Some(comment) = line.strip_prefix(';') else {
            return (!line.is_empty()).then(|| self.job(fields(line)?)).transpose();
        };
        let stated =
            comment.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case("MaxProcs"));
        if let Some(count) =
            stated.and_then(|(_, value)| value.trim().parse().ok()).filter(|&it| it > 0.0)
        {
            (self.processors, self.is_stated) = (job::count("MaxProcs", count, MOST_NODES)?, true);
        }
        Ok(None)
    }

    fn job(&mut self, fields: [f64; FIELDS]) -> Result<Record, String> {
        let [
            number,
            submit,
            _,
            run_time,
            allocated,
            _,
            _,
            requested,
            limit,
            _,
            _,
            user,
            _,
            _,
            queue,
            _,
            _,
            _,
        ] = fields;
        if submit == UNKNOWN || run_time == UNKNOWN {
            return Ok(Record::Skipped("the job's submit time or run time is unknown"));
        }
        let submit = job::time("the submit time", submit, 1.0)?;
        let duration = job::time("the run time", run_time, 1.0)?;
        let Some(width) = [allocated, requested].into_iter().find(|&count| count > 0.0) else {
            return Ok(Record::Skipped("the job's number of processors is unknown"));
        };
        let count = job::count("the number of processors", width, MOST_NODES)?;
        if !self.is_stated {
            self.processors = self.processors.max(count);
        }
        let named = |kind: &str, number: f64| (number >= 0.0).then(|| format!("{kind}{number:.0}"));
        let job = Job {
            id: number.to_string(),
            queue: named("queue", queue),
            user: named("user", user),
            submit,
            terms: Terms::logged(job::time("the requested time", limit, 1.0).ok(), duration),
            tasks: [Tasks { count, duration, size: processor(), gang: true, ..Tasks::default() }]
                .into(),
            ..Job::default()
        };
        Ok(Record::Job(job, 1))
    }
}

impl Reader for Log {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        loop {
            self.line += 1;
            let mut bytes = Vec::new();
            let read = self.text.read_until(b'\n', &mut bytes);
            let file = &self.text.get_ref().source.file;
            if read.map_err(|error| TraceError::io(file, Some(self.line), &error))? == 0 {
                let nodes = Machine::numbered(std::mem::take(&mut self.processors), 1);
                return Ok((!nodes.is_empty()).then_some((self.line, Record::SomeNodes(nodes))));
            }
            let record = self.record(String::from_utf8_lossy(&bytes).trim());
            if let Some(record) =
                record.map_err(|it| self.text.get_ref().source.error(self.line, it))?
            {
                return Ok(Some((self.line, record)));
            }
        }
    }
}

fn fields(line: &str) -> Result<[f64; FIELDS], String> {
    let number = |field: &str| {
        let number = field.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| format!("{} is no number; write -1 for unknown", excerpt(field)))
    };
    let numbers: Vec<_> = line.split_whitespace().map(number).collect::<Result<_, _>>()?;
    numbers.try_into().map_err(|numbers: Vec<_>| {
        format!(
            "the job has {} fields, not {FIELDS}; if the file is cut short, copy it again",
            numbers.len()
        )
    })
}
