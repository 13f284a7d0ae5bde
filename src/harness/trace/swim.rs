//! The SWIM workloads, which give only each job's bytes.

use std::time::Duration;

use super::Reader;
use super::job::{self, Job, MOST_TASKS, Record, Tasks};
use super::layout::Head;
use super::table::{Header, Row, Table};
use crate::Resources;

pub(super) const COLUMNS: [&str; 6] = ["name", "submit time", "gap", "input", "shuffle", "output"];
const MEBIBYTE: f64 = (1 << 20) as f64;

/// How bytes become tasks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    pub(super) map_mb: u32,
    pub(super) reduce_mb: u32,
    pub(super) mb_per_second: u32,
    pub(super) startup: Duration,
}

impl Default for Model {
    fn default() -> Self {
        Self { map_mb: 128, reduce_mb: 1024, mb_per_second: 10, startup: Duration::from_secs(5) }
    }
}

/// There is no header, so this finds the first row. One with a bad cell must not pass for a title.
pub(super) fn is_row(row: &Header) -> bool {
    let is_number = |cell: &&String| cell.starts_with(|first: char| first.is_ascii_digit());
    (6..=7).contains(&row.0.len()) && row.0[1..6].iter().filter(is_number).count() >= 3
}

/// Any table may have rows of numbers, so it also takes SWIM's tabs or its names.
pub(super) fn is_workload(head: &Head) -> bool {
    head.find(is_row).is_some_and(|layout| layout.delimiter == b'\t')
        || head.find(|row| is_row(row) && row.0[0] == "job0").is_some()
}

pub(super) fn reader(table: Table, model: Model) -> Box<dyn Reader> {
    let Model { map_mb, reduce_mb, mb_per_second, startup } = model;
    let note = format!(
        "Tasks: a map for each {map_mb} MB and a reduce for each {reduce_mb} MB, which start in {} s \
         and handle {mb_per_second} MB a second",
        startup.as_secs_f64()
    );
    table.each(Some(Record::Note(note)), move |row| model.job(row))
}

impl Model {
    fn job(self, row: Row<'_>) -> Result<Record, String> {
        let megabytes = |column| job::amount(row.name(column), row.needed(column)? / MEBIBYTE);
        let (input, shuffle, output) = (megabytes(3)?, megabytes(4)?, megabytes(5)?);
        let maps = |megabytes: f64| (megabytes / f64::from(self.map_mb)).ceil();
        let reduces = ((shuffle + output) / f64::from(self.reduce_mb)).ceil();
        let tasks = match shuffle > 0.0 {
            true => {
                vec![self.tasks(0, maps(input), input)?, self.tasks(1, reduces, shuffle + output)?]
            }
            // A job that only writes data does so in parallel too.
            false => vec![self.tasks(0, maps(input.max(output)), input + output)?],
        };
        let job = Job {
            id: row.text(0).ok_or_else(|| row.missing(0))?.into(),
            submit: job::time(row.name(1), row.needed(1)?, 1.0)?,
            master: Some(Resources::default()),
            tasks: tasks.into(),
            ..Job::default()
        };
        Ok(Record::Job(job, 1))
    }

    /// So many tasks that share the megabytes equally.
    fn tasks(self, stage: u32, count: f64, megabytes: f64) -> Result<Tasks, String> {
        let count = job::count("the number of tasks", count.max(1.0), MOST_TASKS)?;
        let working = megabytes / f64::from(count) / f64::from(self.mb_per_second);
        let millis = ((self.startup.as_secs_f64() + working) * 1e3).round();
        Ok(Tasks {
            stage,
            count,
            duration: job::time("a task's time", millis, 1e-3)?,
            ..Tasks::default()
        })
    }
}
