//! The plain CSV of jobs: one job in each row.

use std::time::{Duration, SystemTime};

use super::job::{self, Job, MOST_TASKS, Record, Tasks};
use super::table::{Header, Row, Table};
use super::{Reader, TraceError};
use crate::Resources;

/// Endings of a column's name, with what they multiply by.
type Units = &'static [(&'static str, f64)];

const SECONDS: Units = &[
    ("", 1.0),
    ("_s", 1.0),
    ("_sec", 1.0),
    ("_seconds", 1.0),
    ("_ms", 1e-3),
    ("_min", 60.0),
    ("_minutes", 60.0),
    ("_h", 3600.0),
    ("_hours", 3600.0),
];
const MEBIBYTES: Units =
    &[("", 1.0), ("_mb", 1.0), ("_mib", 1.0), ("_gb", 1024.0), ("_gib", 1024.0)];
const SUBMIT: &[&str] = &["submit", "submit_time", "arrival"];
const DURATION: &[&str] = &["duration", "runtime", "run_time"];

struct Columns {
    id: Option<usize>,
    queue: Option<usize>,
    user: Option<usize>,
    submit: (usize, f64),
    duration: (usize, f64),
    tasks: Option<usize>,
    memory: Option<(usize, f64)>,
    vcores: Option<usize>,
    gpus: Option<usize>,
    gpu_busy: Option<usize>,
    gang: Option<usize>,
    master: Option<usize>,
    priority: Option<usize>,
    label: Option<usize>,
}

/// One of the two columns that are needed is enough to say that the other is missing.
pub(super) fn is_header(header: &Header) -> bool {
    let has = |names| !matches!(measured(header, names, SECONDS), Ok(None));
    header.0.len() > 1 && (has(SUBMIT) || has(DURATION))
}

pub(super) fn reader(table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let (columns, ignored) = Columns::find(&table.header).map_err(|it| table.error(it))?;
    let note =
        (!ignored.is_empty()).then(|| format!("Columns that are ignored: {}", ignored.join(", ")));
    let mut rows = 0_u64;
    Ok(table.each(note.map(Record::Note), move |row| {
        rows += 1;
        columns.job(row.aligned()?, rows)
    }))
}

/// The column with one of these names and units.
fn measured(header: &Header, names: &[&str], units: Units) -> Result<Option<(usize, f64)>, String> {
    let spellings =
        names.iter().flat_map(|name| units.iter().map(move |unit| format!("{name}{}", unit.0)));
    let spellings: Vec<_> = spellings.collect();
    let column = header.column(&Vec::from_iter(spellings.iter().map(String::as_str)))?;
    let spelling =
        column.and_then(|column| spellings.iter().position(|it| *it == header.0[column]));
    Ok(column.zip(spelling.map(|index| units[index % units.len()].1)))
}

impl Columns {
    /// Also returns the names of the columns that mean nothing.
    fn find(header: &Header) -> Result<(Self, Vec<String>), String> {
        let time = |names: &[&str]| {
            let missing = || format!("there is no column {}; add it, in seconds", names[0]);
            measured(header, names, SECONDS)?.ok_or_else(missing)
        };
        let (submit, duration) = (time(SUBMIT)?, time(DURATION)?);
        let memory = measured(header, &["memory", "mem"], MEBIBYTES)?;
        let mut known = vec![Some(submit.0), Some(duration.0), memory.map(|(column, _)| column)];
        let mut column = |names: &[&str]| header.column(names).inspect(|&found| known.push(found));
        let columns = Self {
            id: column(&["id", "job_id", "job"])?,
            queue: column(&["queue"])?,
            user: column(&["user"])?,
            submit,
            duration,
            tasks: column(&["tasks", "containers"])?,
            memory,
            vcores: column(&["vcores", "cpu", "cpus", "cores"])?,
            gpus: column(&["gpus", "gpu"])?,
            gpu_busy: column(&["gpu_busy_percent", "gpu_busy"])?,
            gang: column(&["gang"])?,
            master: column(&["master"])?,
            priority: column(&["priority"])?,
            label: column(&["label"])?,
        };
        let names = header.0.iter().enumerate();
        let ignored =
            names.filter(|(index, name)| !name.is_empty() && !known.contains(&Some(*index)));
        Ok((columns, ignored.map(|(_, name)| name.clone()).collect()))
    }

    fn job(&self, row: Row<'_>, number: u64) -> Result<Record, String> {
        let (submit, duration) = (moment(row, self.submit)?, length(row, self.duration)?);
        let count = job::count("tasks", row.whole(self.tasks)?.unwrap_or(1.0), MOST_TASKS)?;
        let memory = self.memory.map(|column| memory(row, column)).transpose()?.flatten();
        let amounts = [
            ("memory", memory),
            ("vcores", row.decimal(self.vcores)?),
            ("gpu", row.decimal(self.gpus)?),
        ];
        let mut size = Resources::default();
        for (name, amount) in amounts {
            // A cluster without GPUs need not know the type.
            if let Some(amount) = amount.filter(|&amount| name != "gpu" || amount != 0.0) {
                size = size.with(name, job::amount(name, amount)?);
            }
        }
        if count == 0 {
            return Ok(Record::Skipped("the job has no tasks"));
        }
        let (gang, gpu_busy) = (yes(row, self.gang)?, fraction(row, self.gpu_busy)?);
        let label = row.text(self.label).map(str::parse).transpose();
        let job = Job {
            id: row.text(self.id).map_or_else(|| number.to_string(), String::from),
            queue: row.text(self.queue).map(String::from),
            user: row.text(self.user).map(String::from),
            submit,
            priority: row.whole(self.priority)?.map(|priority| priority as i32),
            label: label.map_err(|error| format!("label: {error}"))?,
            master: yes(row, self.master)?.then(Resources::default),
            lasts: None,
            observed: Default::default(),
            tasks: [Tasks { count, duration, size, gang, gpu_busy, ..Tasks::default() }].into(),
        };
        Ok(Record::Job(job, 1))
    }
}

/// A time from the start, or a date and time.
fn moment(row: Row<'_>, column: (usize, f64)) -> Result<Duration, String> {
    let text = row.text(column.0).unwrap_or_default();
    if text.matches(['-', '/']).count() < 2
        && !(text.contains(':') && text.matches('.').count() > 1)
    {
        return length(row, column);
    }
    let dashed = text.replace('/', "-");
    let date = ["", ":00", " 00:00:00"].into_iter().find_map(|missing| {
        let date = humantime::parse_rfc3339_weak(&format!("{dashed}{missing}")).ok()?;
        date.duration_since(SystemTime::UNIX_EPOCH).ok().filter(|&since| since <= job::LONGEST)
    });
    let remedy = "write a date from 1970 to 2069 as 2025-01-31 14:05:00, without a time zone";
    date.ok_or_else(|| row.wrong(column.0, remedy))
}

/// A number, `1:30:00` or `1h 30m`.
fn length(row: Row<'_>, (column, unit): (usize, f64)) -> Result<Duration, String> {
    let text = row.text(column).ok_or_else(|| row.missing(column))?;
    let wrong =
        || row.wrong(column, "write seconds, hours:minutes:seconds, or a time such as 1h 30m");
    let (amount, unit) = if text.contains(':') {
        let part = |part: &str| {
            part.replace(',', ".").parse().ok().filter(|it: &f64| it.is_sign_positive())
        };
        match text.split(':').map(part).collect::<Vec<_>>()[..] {
            [Some(hours), Some(minutes), Some(seconds)] => {
                (hours * 3600.0 + minutes * 60.0 + seconds, 1.0)
            }
            _ => return Err(wrong()),
        }
    } else if text.ends_with(char::is_alphabetic) {
        (humantime::parse_duration(&text.to_lowercase()).map_err(|_| wrong())?.as_secs_f64(), 1.0)
    } else {
        (row.decimal(column)?.unwrap_or_default(), unit)
    };
    job::time(row.name(column), amount, unit)
}

fn memory(row: Row<'_>, (column, unit): (usize, f64)) -> Result<Option<f64>, String> {
    let Some(text) = row.text(column).filter(|text| text.ends_with(char::is_alphabetic)) else {
        let amount = if unit == 1.0 { row.whole(column)? } else { row.decimal(column)? };
        return Ok(amount.map(|amount| (amount * unit).ceil()));
    };
    // As in YARN, a GB is 1024 MB.
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let unit = match unit {
        "m" | "mb" | "mi" | "mib" => Some(1.0),
        "g" | "gb" | "gi" | "gib" => Some(1024.0),
        _ => None,
    };
    let amount = number
        .trim()
        .parse()
        .ok()
        .zip(unit)
        .map(|(number, unit): (f64, f64)| (number * unit).ceil());
    amount.map(Some).ok_or_else(|| row.wrong(column, "write megabytes, or an amount such as 4 GB"))
}

fn yes(row: Row<'_>, column: Option<usize>) -> Result<bool, String> {
    let Some((column, text)) = column.zip(row.text(column)) else { return Ok(false) };
    match &*text.to_lowercase() {
        "yes" | "y" | "true" | "1" | "x" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(row.wrong(column, "write yes or no")),
    }
}

/// From a percentage.
fn fraction(row: Row<'_>, column: Option<usize>) -> Result<Option<f64>, String> {
    let Some((column, text)) = column.zip(row.text(column)) else { return Ok(None) };
    let percent = text.trim_end_matches('%').trim().replace(',', ".").parse().ok();
    let fraction =
        percent.filter(|it| (0.0..=100.0).contains(it)).map(|percent: f64| percent / 100.0);
    fraction.map(Some).ok_or_else(|| row.wrong(column, "give a percentage from 0 to 100"))
}
