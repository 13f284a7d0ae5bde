//! Slurm's accounting, as `sacct` prints it with any choice of columns.

use std::time::Duration;

use super::cells::{Measured, clock_seconds, megabytes};
use super::clock::Clock;
use super::error::excerpt;
use super::job::{self, Job, MOST_NODES, Observed, Record, Tasks};
use super::slurm::{count_hosts, has_come, regroup};
use super::table::{Header, Row, Table};
use super::{Reader, Terms, TraceError, sheet};
use crate::Resources;

/// Columns that other tables are unlikely to have.
const TELLING: [&str; 12] = [
    "jobid",
    "jobidraw",
    "elapsed",
    "elapsedraw",
    "alloccpus",
    "ncpus",
    "nnodes",
    "alloctres",
    "reqtres",
    "reqmem",
    "timelimit",
    "exitcode",
];
/// The names that Slurm gives to a job's own steps.
const STEPS: [&str; 3] = ["batch", "extern", "interactive"];

/// Of several columns for one thing, the first that has a value counts.
struct Columns {
    id: Vec<usize>,
    name: Vec<usize>,
    user: Vec<usize>,
    /// Those that are filled in for every job, and for no step.
    of_jobs: Vec<usize>,
    queue: Vec<usize>,
    state: Vec<usize>,
    /// When it could first have started.
    ready: Vec<(usize, Clock)>,
    start: Vec<(usize, Clock)>,
    end: Vec<(usize, Clock)>,
    elapsed: Vec<usize>,
    suspended: Vec<usize>,
    /// The run time multiplied by the CPUs.
    cpu_time: Vec<usize>,
    time_limit: Vec<usize>,
    nodes: Vec<usize>,
    hosts: Vec<usize>,
    cpus: Vec<usize>,
    memory: Vec<usize>,
    /// Lists such as `cpu=8,mem=32G,gres/gpu=2`.
    tres: Vec<usize>,
    /// Lists such as `gpu:2`, from releases before 20.11.
    gres: Vec<usize>,
}

pub(super) fn is_header(header: &Header) -> bool {
    let telling = TELLING.iter().filter(|name| position(header, name).is_some()).count();
    let has_times = ["submit", "start", "end"].iter().any(|name| position(header, name).is_some());
    !sheet::has_duration(header)
        && (telling + usize::from(has_times) > 1 || (header.has("start") && header.has("end")))
}

/// `Alloc TRES` is `AllocTRES` too.
fn position(header: &Header, name: &str) -> Option<usize> {
    header.0.iter().position(|title| title.split('_').flat_map(str::bytes).eq(name.bytes()))
}

pub(super) fn reader(table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let table = table.regrouped(regroup);
    let (columns, mut rows) = (Columns::find(&table)?, 0_u64);
    let mut notes = Vec::new();
    if columns.ready.is_empty() {
        notes.push("Submissions: when the jobs started, as there is no column Submit");
    }
    if columns.memory.is_empty() && columns.tres.is_empty() {
        notes.push(
            "Memory: the default for each node of a job, as there is no column AllocTRES or ReqMem",
        );
    }
    let notes = notes.into_iter().map(|note| Record::Note(note.into()));
    Ok(table.each(notes, move |row| {
        rows += 1;
        columns.job(row.aligned()?, rows)
    }))
}

impl Columns {
    fn find(table: &Table) -> Result<Self, TraceError> {
        let all = |names: &[&str]| {
            Vec::from_iter(names.iter().filter_map(|name| position(&table.header, name)))
        };
        let clocks = |names: &[&str]| {
            let clock = |index| Ok((index, Clock::settle(table, Measured { index, unit: None })?));
            all(names).into_iter().map(clock).collect::<Result<Vec<_>, TraceError>>()
        };
        let columns = Self {
            id: all(&["jobid", "jobidraw"]),
            name: all(&["jobname"]),
            user: all(&["user", "uid"]),
            of_jobs: all(&["user", "uid", "partition", "timelimit"]),
            queue: all(&["partition", "qos", "account"]),
            state: all(&["state"]),
            ready: clocks(&["eligible", "submit"])?,
            start: clocks(&["start"])?,
            end: clocks(&["end"])?,
            elapsed: all(&["elapsedraw", "elapsed"]),
            suspended: all(&["suspended"]),
            cpu_time: all(&["cputimeraw", "cputime"]),
            hosts: all(&["nodelist"]),
            time_limit: all(&["timelimit"]),
            nodes: all(&["nnodes", "allocnodes", "reqnodes"]),
            cpus: all(&["alloccpus", "ncpus", "reqcpus"]),
            memory: all(&["reqmem"]),
            tres: all(&["alloctres", "reqtres"]),
            gres: all(&["allocgres", "reqgres"]),
        };
        let Self { ready, start, end, elapsed, cpu_time, cpus, .. } = &columns;
        let has_moment = [ready, start, end].iter().any(|it| !it.is_empty());
        let has_length = !elapsed.is_empty()
            || (!start.is_empty() && !end.is_empty())
            || (!cpu_time.is_empty() && !cpus.is_empty());
        if !has_moment || !has_length {
            let remedy = "give sacct at least --format=JobID,Submit,Elapsed,AllocTRES";
            return Err(table.error(format!(
                "the columns do not say when each job came and how long it ran; {remedy}"
            )));
        }
        Ok(columns)
    }

    fn job(&self, row: Row<'_>, number: u64) -> Result<Record, String> {
        let text = |columns: &[usize]| columns.iter().find_map(|&it| row.text(it));
        let id = text(&self.id).map_or_else(|| number.to_string(), String::from);
        if self.is_step(row) {
            return Ok(Record::Skipped("it is a step, which its job's allocation covers"));
        }
        let (ready, start, end) =
            (moment(row, &self.ready)?, moment(row, &self.start)?, moment(row, &self.end)?);
        let state = text(&self.state).unwrap_or_default().to_uppercase();
        let duration = match self.run_time(row, start.zip(end))? {
            None if state.starts_with("TIMEOUT") => length(row, &self.time_limit)?,
            known => known,
        };
        let has_started =
            (start.is_some() || self.start.is_empty()) && !state.starts_with("PENDING");
        let has_run = |time: &Duration| !time.is_zero() || state.starts_with("COMPLETED");
        let duration = match duration {
            Some(duration) if has_started && has_run(&duration) => duration,
            None if has_started => return Ok(Record::Skipped("the job's run time is unknown")),
            _ => return Ok(Record::Skipped("the job never ran")),
        };
        let start = start.or_else(|| end?.checked_sub(duration));
        let Some(submit) = ready.or(start) else {
            return Ok(Record::Skipped("the job's submit time is unknown"));
        };
        let (count, size) = self.allocation(row)?;
        let wait = ready.and_then(|ready| start?.checked_sub(ready));
        let job = Job {
            id,
            queue: text(&self.queue)
                .and_then(|it| it.split(',').next())
                .map(|it| it.trim_end_matches(['+', '*']).into()),
            user: text(&self.user).map(String::from),
            submit,
            observed: Observed { wait, turnaround: wait.zip(end).map(|(wait, _)| wait + duration) },
            terms: Terms::logged(length(row, &self.time_limit)?, duration),
            tasks: [Tasks { count, duration, size, gang: true, ..Tasks::default() }].into(),
            ..Job::default()
        };
        Ok(Record::Job(job, 1))
    }

    fn is_step(&self, row: Row<'_>) -> bool {
        let text = |columns: &[usize]| columns.iter().find_map(|&it| row.text(it));
        match text(&self.id) {
            Some(id) if id.contains('.') => true,
            // A column of fixed width may have cut the id before its dot.
            Some(id) if !id.ends_with('+') => false,
            _ if self.of_jobs.is_empty() => text(&self.name).is_some_and(|it| STEPS.contains(&it)),
            _ => text(&self.of_jobs).is_none(),
        }
    }

    fn run_time(
        &self,
        row: Row<'_>,
        span: Option<(Duration, Duration)>,
    ) -> Result<Option<Duration>, String> {
        if let Some(elapsed) = length(row, &self.elapsed)? {
            return Ok(Some(elapsed));
        }
        if let Some((start, end)) = span {
            return Ok(end.checked_sub(start + length(row, &self.suspended)?.unwrap_or_default()));
        }
        let cpus = self.cpus.iter().find_map(|&it| quantity(row.text(it)?));
        Ok(length(row, &self.cpu_time)?
            .zip(cpus)
            .and_then(|(all, cpus)| all.checked_div(cpus as u32)))
    }

    /// The number of nodes, and the job's part of each.
    fn allocation(&self, row: Row<'_>) -> Result<(u32, Resources), String> {
        // A column of fixed width ends in `+` where it is cut.
        if let Some(&column) =
            self.tres.iter().find(|&&it| row.text(it).is_some_and(|it| it.ends_with('+')))
        {
            return Err(row.wrong(column, "it is cut short, so give sacct --parsable2"));
        }
        let lists = |columns: &[usize]| {
            Vec::from_iter(
                columns.iter().filter_map(|&it| row.text(it)).take(1).flat_map(|it| it.split(',')),
            )
        };
        let tres =
            Vec::from_iter(lists(&self.tres).into_iter().filter_map(|it| it.split_once('=')));
        let listed =
            |name: &str| tres.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
        let count = |name: &str, columns: &[usize]| {
            let texts =
                listed(name).into_iter().chain(columns.iter().filter_map(|&it| row.text(it)));
            let counts = texts.map(|text| quantity(text).ok_or_else(|| wrong(name, text)));
            Ok::<_, String>(counts.collect::<Result<Vec<_>, _>>()?.into_iter().find(|&it| it > 0.0))
        };
        let hosts = || self.hosts.iter().find_map(|&it| count_hosts(row.text(it)?));
        let nodes = count("node", &self.nodes)?.or_else(hosts).unwrap_or(1.0);
        let cpus = count("cpu", &self.cpus)?.unwrap_or(nodes);
        let mut size =
            Resources::default().with("vcores", job::amount("cpu", (cpus / nodes).ceil())?);

        let asked = self.memory.iter().find_map(|&it| row.text(it));
        if let Some(text) = listed("mem").or(asked).filter(|it| !it.ends_with('?')) {
            let total = match text.strip_suffix(['c', 'n']) {
                Some(each) => {
                    memory(each).map(|it| it * if text.ends_with('c') { cpus } else { nodes })
                }
                None => memory(text),
            };
            let each =
                job::amount("mem", (total.ok_or_else(|| wrong("mem", text))? / nodes).ceil())?;
            size = if each > 0.0 { size.with("memory", each) } else { size };
        }

        let typed =
            tres.iter().filter(|it| it.0.starts_with("gres/gpu:")).filter_map(|it| quantity(it.1));
        let old = lists(&self.gres).into_iter().filter(|it| it.starts_with("gpu"));
        let old = old.map(|it| it.rsplit(':').next().and_then(quantity).unwrap_or(1.0));
        let gpus = count("gres/gpu", &[])?
            .or(typed.reduce(|sum, it| sum + it))
            .unwrap_or_else(|| old.sum());
        if gpus > 0.0 {
            size = size.with("gpu", job::amount("gres/gpu", (gpus / nodes).ceil())?);
        }
        Ok((job::count("the number of nodes", nodes, MOST_NODES)?, size))
    }
}

fn moment(row: Row<'_>, columns: &[(usize, Clock)]) -> Result<Option<Duration>, String> {
    let known = columns.iter().find(|&&(column, _)| row.text(column).is_some_and(has_come));
    known.map(|(_, clock)| clock.read(row)).transpose()
}

/// Seconds, `MM:SS` or `[D-]HH:MM:SS`. Words such as `UNLIMITED` give none.
fn length(row: Row<'_>, columns: &[usize]) -> Result<Option<Duration>, String> {
    let mut cells = columns.iter().filter_map(|&column| Some((column, row.text(column)?)));
    let Some((column, text)) = cells.find(|it| !it.1.starts_with(char::is_alphabetic)) else {
        return Ok(None);
    };
    let seconds = match text.matches(':').count() {
        0 => row.whole(column)?,
        1 if !text.contains('-') => clock_seconds(&format!("0:{text}")),
        _ => clock_seconds(text),
    };
    let seconds = seconds.ok_or_else(|| row.wrong(column, "write days-hours:minutes:seconds"))?;
    job::time(row.name(column), seconds, 1.0).map(Some)
}

/// A count, of which `1K` is 1024.
fn quantity(text: &str) -> Option<f64> {
    let (number, unit) = text.strip_suffix('K').map_or((text, 1.0), |number| (number, 1024.0));
    Some((number.parse().ok().filter(|it: &f64| *it >= 0.0)? * unit).round())
}

fn memory(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| megabytes(text))
}

fn wrong(name: &str, text: &str) -> String {
    format!("{name} is {}; give it as sacct prints it", excerpt(text))
}
