//! The plain CSV of jobs, with one in each row.

use std::time::Duration;

use super::cells::{Measured, SizeColumns, fraction, label, length, optional_length, yes};
use super::clock::Clock;
use super::columns::{Finder, MEBIBYTES, SECONDS};
use super::job::{self, Job, MOST_TASKS, Observed, Record, Tasks};
use super::table::{Header, Row, Table};
use super::{Reader, TraceError, terms};
use crate::Resources;

const SUBMIT: &[&str] = &["submit", "submit_time", "arrival"];
const DURATION: &[&str] = &["duration", "runtime", "run_time"];

struct Columns {
    id: Option<usize>,
    queue: Option<usize>,
    user: Option<usize>,
    submit: Measured,
    duration: Measured,
    /// The shortest and the longest.
    duration_bounds: [Option<Measured>; 2],
    tasks: Option<usize>,
    extra_task: Option<Measured>,
    max_parallel: Option<usize>,
    tail: Option<Measured>,
    after: Option<usize>,
    deadline: Option<Measured>,
    size: SizeColumns,
    gpu_busy: Option<usize>,
    gang: Option<usize>,
    terms: terms::Columns,
    master: Option<usize>,
    master_size: SizeColumns,
    priority: Option<usize>,
    label: Option<usize>,
    observed_wait: Option<Measured>,
    observed_turnaround: Option<Measured>,
}

/// One of the two columns that are needed is enough to say that the other is missing.
pub(super) fn is_header(header: &Header) -> bool {
    header.0.len() > 1 && (has_duration(header) || Finder::new(header, None).has(SUBMIT, SECONDS))
}

pub(super) fn has_duration(header: &Header) -> bool {
    Finder::new(header, None).has(DURATION, SECONDS)
}

pub(super) fn reader(mut table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let units = table.units()?;
    let mut finder = Finder::new(&table.header, units);
    let columns = Columns::find(&mut finder).map_err(|it| table.error(it))?;
    let (clock, mut rows) = (Clock::settle(&table, columns.submit)?, 0_u64);
    let notes = finder.ignored("Columns").into_iter().chain(clock.note().map(Record::Note));
    Ok(table.each(notes, move |row| {
        rows += 1;
        columns.job(row.aligned()?, clock, rows)
    }))
}

impl Columns {
    fn find(finder: &mut Finder<'_>) -> Result<Self, String> {
        let missing = |name: &str| format!("there is no column {name}; add it, in seconds");
        let mut time = |name| finder.measured(&[name], SECONDS);
        Ok(Self {
            duration_bounds: [time("shortest_duration")?, time("longest_duration")?],
            extra_task: time("extra_task")?,
            tail: time("tail")?,
            deadline: time("deadline")?,
            observed_wait: time("observed_wait")?,
            observed_turnaround: time("observed_turnaround")?,
            submit: finder.measured(SUBMIT, SECONDS)?.ok_or_else(|| missing("submit"))?,
            duration: finder.measured(DURATION, SECONDS)?.ok_or_else(|| missing("duration"))?,
            id: finder.column(&["id", "job_id", "jobid", "job"])?,
            queue: finder.column(&["queue"])?,
            user: finder.column(&["user"])?,
            tasks: finder.column(&["tasks", "containers"])?,
            max_parallel: finder.column(&["max_parallel"])?,
            after: finder.column(&["after"])?,
            size: finder.size()?,
            gpu_busy: finder.column(&["gpu_busy_percent", "gpu_busy"])?,
            gang: finder.column(&["gang"])?,
            terms: terms::Columns::find(finder)?,
            master: finder.column(&["master"])?,
            master_size: SizeColumns {
                memory: finder.measured(&["master_memory"], MEBIBYTES)?,
                vcores: finder.column(&["master_vcores"])?,
                gpus: None,
            },
            priority: finder.column(&["priority"])?,
            label: finder.column(&["label"])?,
        })
    }

    fn job(&self, row: Row<'_>, clock: Clock, number: u64) -> Result<Record, String> {
        let id = row.literal(self.id).map_or_else(|| number.to_string(), String::from);
        let after = || {
            Vec::from_iter(
                row.literal(self.after).unwrap_or_default().split_whitespace().map(String::from),
            )
        };
        let skipped = |reason| match self.after {
            Some(_) => Record::SkippedJob(reason, id.clone(), after()),
            None => Record::Skipped(reason),
        };
        if row.known(self.duration.index).is_none() {
            // A line whose submit is no time is no job either, and must not be counted as one.
            row.known(self.submit.index).map(|_| clock.read(row)).transpose()?;
            return Ok(skipped("the job has no duration"));
        }
        let (submit, duration) = (clock.read(row)?, length(row, self.duration)?);
        let count = job::count("tasks", row.whole(self.tasks)?.unwrap_or(1.0), MOST_TASKS)?;
        let size = self.size.asked(row)?;
        if count == 0 {
            return Ok(skipped("the job has no tasks"));
        }
        let (terms, gpu_busy) = (self.terms.terms(row, count)?, fraction(row, self.gpu_busy)?);
        let gang = match self.gang.filter(|&it| row.text(it).is_some()) {
            Some(column) if terms.crew.is_some() && count > 1 && !yes(row, self.gang)? => {
                return Err(row.wrong(
                    column,
                    "its other columns are those of a gang, so write yes, or clear them",
                ));
            }
            _ => terms.crew.is_some() || yes(row, self.gang)?,
        };
        let tasks = Tasks { count, duration, size, gang, gpu_busy, ..Tasks::default() };
        let extra = optional_length(row, self.extra_task)?.filter(|it| !it.is_zero());
        let extra = extra.map(|duration| Tasks { count: 1, duration, ..tasks.clone() });
        let job = Job {
            id,
            queue: row.literal(self.queue).map(String::from),
            user: row.literal(self.user).map(String::from),
            submit,
            priority: row.whole(row.given(self.priority))?.map(|priority| priority as i32),
            label: label(row, self.label)?,
            master: self.master(row)?,
            max_parallel: self.max_parallel(row, &tasks)?,
            tail: optional_length(row, self.tail)?.unwrap_or_default(),
            after: after(),
            deadline: self.deadline(row, clock, submit)?,
            duration_bounds: self.duration_bounds(row, duration)?,
            observed: Observed {
                wait: optional_length(row, self.observed_wait)?,
                turnaround: optional_length(row, self.observed_turnaround)?,
            },
            tasks: [tasks].into_iter().chain(extra).collect(),
            terms,
            ..Job::default()
        };
        Ok(Record::Job(job, 1))
    }

    fn max_parallel(&self, row: Row<'_>, tasks: &Tasks) -> Result<Option<u32>, String> {
        let Some((column, most)) = self.max_parallel.zip(row.whole(row.given(self.max_parallel))?)
        else {
            return Ok(None);
        };
        match job::count("max_parallel", most, u32::MAX)? {
            0 => Err(row.wrong(column, "give at least 1, or leave it empty for no limit")),
            most if tasks.gang && most < tasks.count => {
                Err(row.wrong(column, "all of a gang's tasks run at once, so leave it empty"))
            }
            most => Ok(Some(most)),
        }
    }

    /// A length of time, or the date at which it ends.
    fn deadline(
        &self,
        row: Row<'_>,
        clock: Clock,
        submit: Duration,
    ) -> Result<Option<Duration>, String> {
        let Some(column) = self.deadline.filter(|it| row.known(it.index).is_some()) else {
            return Ok(None);
        };
        let Some(end) = clock.date_beside(row, column)? else {
            return length(row, column).map(Some);
        };
        let left = end.checked_sub(submit).filter(|_| job::is_date(submit));
        left.map(Some)
            .ok_or_else(|| row.wrong(column.index, "give a time from its submit, such as 6h"))
    }

    fn duration_bounds(
        &self,
        row: Row<'_>,
        duration: Duration,
    ) -> Result<Option<[Duration; 2]>, String> {
        let [shortest, longest] = self.duration_bounds.map(|column| optional_length(row, column));
        let bounds = [shortest?, longest?].map(|bound| bound.filter(|it| !it.is_zero()));
        // Whoever edits a duration has not always thought of its bounds.
        let around = [
            bounds[0].unwrap_or(duration).min(duration),
            bounds[1].unwrap_or(duration).max(duration),
        ];
        Ok((bounds != [None; 2] && !duration.is_zero()).then_some(around))
    }

    /// A size is enough to say that there is one.
    fn master(&self, row: Row<'_>) -> Result<Option<Resources>, String> {
        let size = self.master_size.asked(row)?;
        let has_one = match row.text(self.master) {
            Some(_) => yes(row, self.master)?,
            None => !size.is_zero(),
        };
        Ok(has_one.then_some(size))
    }
}
