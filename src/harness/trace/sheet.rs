//! The plain CSV: one job, or one node, in each row.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use super::job::{self, Job, MOST_TASKS, Machine, Observed, Place, Record, Tasks};
use super::table::{Header, Row, Table};
use super::{Reader, TraceError};
use crate::{LabelError, Resources};

/// A column, and what its numbers are multiplied by.
type Measured = (usize, f64);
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
const MEMORY: &[&str] = &["memory", "mem"];

struct JobColumns {
    id: Option<usize>,
    queue: Option<usize>,
    user: Option<usize>,
    submit: Measured,
    duration: Measured,
    tasks: Option<usize>,
    extra_task: Option<Measured>,
    size: SizeColumns,
    gpu_busy: Option<usize>,
    gang: Option<usize>,
    master: Option<usize>,
    master_size: SizeColumns,
    priority: Option<usize>,
    label: Option<usize>,
    observed_wait: Option<Measured>,
    observed_turnaround: Option<Measured>,
}

struct NodeColumns {
    name: usize,
    rack: Option<usize>,
    size: SizeColumns,
    label: Option<usize>,
    shared: Option<usize>,
}

struct SizeColumns {
    memory: Option<Measured>,
    vcores: Option<usize>,
    gpus: Option<usize>,
}

/// Finds columns, and remembers which were asked for.
struct Finder<'a> {
    header: &'a Header,
    known: Vec<usize>,
}

pub(super) fn is_header(header: &Header) -> bool {
    lists_jobs(header) || (header.has("node") && has(header, MEMORY, MEBIBYTES))
}

/// One of the two columns that are needed is enough to say that the other is missing.
fn lists_jobs(header: &Header) -> bool {
    header.0.len() > 1 && (has(header, SUBMIT, SECONDS) || has(header, DURATION, SECONDS))
}

fn has(header: &Header, names: &[&str], units: Units) -> bool {
    !matches!(measured(header, names, units), Ok(None))
}

pub(super) fn reader(table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let mut finder = Finder { header: &table.header, known: Vec::new() };
    if !lists_jobs(&table.header) {
        let columns = NodeColumns::find(&mut finder).map_err(|it| table.error(it))?;
        let note = finder.ignored();
        return Ok(table.each(note, move |row| columns.node(row.aligned()?)));
    }
    let columns = JobColumns::find(&mut finder).map_err(|it| table.error(it))?;
    let (note, mut rows) = (finder.ignored(), 0_u64);
    Ok(table.each(note, move |row| {
        rows += 1;
        columns.job(row.aligned()?, rows)
    }))
}

/// The column with one of these names and units.
fn measured(header: &Header, names: &[&str], units: Units) -> Result<Option<Measured>, String> {
    let spellings =
        names.iter().flat_map(|name| units.iter().map(move |unit| format!("{name}{}", unit.0)));
    let spellings: Vec<_> = spellings.collect();
    let column = header.column(&Vec::from_iter(spellings.iter().map(String::as_str)))?;
    let spelling =
        column.and_then(|column| spellings.iter().position(|it| *it == header.0[column]));
    Ok(column.zip(spelling.map(|index| units[index % units.len()].1)))
}

impl Finder<'_> {
    fn column(&mut self, names: &[&str]) -> Result<Option<usize>, String> {
        self.header.column(names).inspect(|&found| self.known.extend(found))
    }

    fn measured(&mut self, names: &[&str], units: Units) -> Result<Option<Measured>, String> {
        measured(self.header, names, units).inspect(|found| self.known.extend(found.map(|it| it.0)))
    }

    fn needed_time(&mut self, names: &[&str]) -> Result<Measured, String> {
        let missing = || format!("there is no column {}; add it, in seconds", names[0]);
        self.measured(names, SECONDS)?.ok_or_else(missing)
    }

    fn size(&mut self) -> Result<SizeColumns, String> {
        Ok(SizeColumns {
            memory: self.measured(MEMORY, MEBIBYTES)?,
            vcores: self.column(&["vcores", "cpu", "cpus", "cores"])?,
            gpus: self.column(&["gpus", "gpu"])?,
        })
    }

    /// A note of the columns that mean nothing.
    fn ignored(self) -> Option<Record> {
        let names = self.header.0.iter().enumerate();
        let ignored = names.filter(|(index, name)| !name.is_empty() && !self.known.contains(index));
        let ignored = Vec::from_iter(ignored.map(|(_, name)| name.as_str())).join(", ");
        (!ignored.is_empty()).then(|| Record::Note(format!("Columns that are ignored: {ignored}")))
    }
}

impl JobColumns {
    fn find(finder: &mut Finder<'_>) -> Result<Self, String> {
        Ok(Self {
            submit: finder.needed_time(SUBMIT)?,
            duration: finder.needed_time(DURATION)?,
            id: finder.column(&["id", "job_id", "job"])?,
            queue: finder.column(&["queue"])?,
            user: finder.column(&["user"])?,
            tasks: finder.column(&["tasks", "containers"])?,
            extra_task: finder.measured(&["extra_task"], SECONDS)?,
            size: finder.size()?,
            gpu_busy: finder.column(&["gpu_busy_percent", "gpu_busy"])?,
            gang: finder.column(&["gang"])?,
            master: finder.column(&["master"])?,
            master_size: SizeColumns {
                memory: finder.measured(&["master_memory"], MEBIBYTES)?,
                vcores: finder.column(&["master_vcores"])?,
                gpus: None,
            },
            priority: finder.column(&["priority"])?,
            label: finder.column(&["label"])?,
            observed_wait: finder.measured(&["observed_wait"], SECONDS)?,
            observed_turnaround: finder.measured(&["observed_turnaround"], SECONDS)?,
        })
    }

    fn job(&self, row: Row<'_>, number: u64) -> Result<Record, String> {
        let (submit, duration) = (moment(row, self.submit)?, length(row, self.duration)?);
        let count = job::count("tasks", row.whole(self.tasks)?.unwrap_or(1.0), MOST_TASKS)?;
        let size = self.size.asked(row)?;
        if count == 0 {
            return Ok(Record::Skipped("the job has no tasks"));
        }
        let (gang, gpu_busy) = (yes(row, self.gang)?, fraction(row, self.gpu_busy)?);
        let tasks = Tasks { count, duration, size, gang, gpu_busy, ..Tasks::default() };
        let extra = optional_length(row, self.extra_task)?.filter(|it| !it.is_zero());
        let extra = extra.map(|duration| Tasks { count: 1, duration, ..tasks.clone() });
        let job = Job {
            id: row.literal(self.id).map_or_else(|| number.to_string(), String::from),
            queue: row.literal(self.queue).map(String::from),
            user: row.literal(self.user).map(String::from),
            submit,
            priority: row.whole(self.priority)?.map(|priority| priority as i32),
            label: label(row, self.label)?,
            master: self.master(row)?,
            lasts: None,
            observed: Observed {
                wait: optional_length(row, self.observed_wait)?,
                turnaround: optional_length(row, self.observed_turnaround)?,
            },
            tasks: [tasks].into_iter().chain(extra).collect(),
            ..Job::default()
        };
        Ok(Record::Job(job, 1))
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

impl NodeColumns {
    fn find(finder: &mut Finder<'_>) -> Result<Self, String> {
        Ok(Self {
            name: finder.column(&["node"])?.ok_or("there is no column node; add it")?,
            rack: finder.column(&["rack"])?,
            size: finder.size()?,
            label: finder.column(&["label"])?,
            shared: finder.column(&["shared"])?,
        })
    }

    fn node(&self, row: Row<'_>) -> Result<Record, String> {
        let host = row.literal(self.name).ok_or_else(|| row.missing(self.name))?.into();
        // Otherwise any stray line would be a node.
        if let Some((column, _)) = self.size.memory.filter(|it| row.text(it.0).is_none()) {
            return Err(row.missing(column));
        }
        Ok(Record::Nodes(vec![Machine {
            place: Place { rack: row.literal(self.rack).unwrap_or_default().into(), host },
            size: self.size.stated(row)?,
            label: label(row, self.label)?.unwrap_or_default(),
            shared: yes(row, self.shared)?,
            model: None,
        }]))
    }
}

impl SizeColumns {
    fn stated(&self, row: Row<'_>) -> Result<Resources, String> {
        let memory = self.memory.map(|column| memory(row, column)).transpose()?.flatten();
        let amounts = [
            ("memory", memory),
            ("vcores", row.decimal(self.vcores)?),
            ("gpu", row.decimal(self.gpus)?),
        ];
        let mut stated = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
        stated.try_fold(Resources::default(), |size, (name, amount)| {
            Ok(size.with(name, job::amount(name, amount)?))
        })
    }

    /// Leaves out 0 GPUs, as a cluster without any need not know the type.
    fn asked(&self, row: Row<'_>) -> Result<Resources, String> {
        let gpus = if row.decimal(self.gpus)? == Some(0.0) { None } else { self.gpus };
        Self { gpus, ..*self }.stated(row)
    }
}

/// A time from the start, or a date and time.
fn moment(row: Row<'_>, column: Measured) -> Result<Duration, String> {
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
fn length(row: Row<'_>, (column, unit): Measured) -> Result<Duration, String> {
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

fn optional_length(row: Row<'_>, column: Option<Measured>) -> Result<Option<Duration>, String> {
    column.filter(|it| row.text(it.0).is_some()).map(|it| length(row, it)).transpose()
}

fn memory(row: Row<'_>, (column, unit): Measured) -> Result<Option<f64>, String> {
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

fn label<T: FromStr<Err = LabelError>>(
    row: Row<'_>,
    column: Option<usize>,
) -> Result<Option<T>, String> {
    let label = row.text(column).map(str::parse).transpose();
    label.map_err(|error| format!("label: {error}").replace(char::is_control, " "))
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
