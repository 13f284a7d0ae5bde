//! Reads traces of jobs, and lists of nodes.
//!
//! A trace is read twice. [`Trace::open`] checks every record and keeps only a census; each replay
//! then reads the jobs as their time comes. So memory follows the work that is live.

pub(crate) mod alibaba;
mod arrivals;
mod error;
mod example;
mod format;
mod job;
mod json;
mod rumen;
mod sheet;
mod sls;
mod source;
mod swf;
mod swim;
mod synth;
mod table;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub(crate) use self::arrivals::Arrivals;
pub use self::error::TraceError;
pub use self::format::Format;
use self::job::Record;
pub(crate) use self::job::{Job, MODEL, MOST_NODES, Machine, Place, Tasks, model_constraint};
use self::source::Source;

/// What a folder may hold beside its traces.
const NOT_TRACES: [&str; 5] = ["xml", "toml", "md", "html", "properties"];

/// Gives the records of one file, each with its line.
trait Reader {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError>;
}

impl<I: Iterator<Item = Record>> Reader for I {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        Ok(Iterator::next(self).map(|record| (1, record)))
    }
}

/// How to read what a trace leaves open.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct TraceOptions {
    format: Option<Format>,
    swim: swim::Model,
}

impl TraceOptions {
    /// Takes every file to be of this format, whatever it looks like.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// The input of one map of a SWIM job. The default is 128.
    pub fn swim_map_mb(mut self, megabytes: NonZeroU32) -> Self {
        self.swim.map_mb = megabytes.get();
        self
    }

    /// The shuffle and output of one reduce of a SWIM job. The default is 1024.
    pub fn swim_reduce_mb(mut self, megabytes: NonZeroU32) -> Self {
        self.swim.reduce_mb = megabytes.get();
        self
    }

    /// How fast a task of a SWIM job works. The default is 10.
    pub fn swim_mb_per_second(mut self, megabytes: NonZeroU32) -> Self {
        self.swim.mb_per_second = megabytes.get();
        self
    }

    /// What a task of a SWIM job takes on top of that. The default is 5 seconds.
    pub fn swim_startup(mut self, time: Duration) -> Self {
        self.swim.startup = time;
        self
    }
}

/// Files of jobs that have been checked, and can be replayed any number of times.
#[derive(Debug, Clone, Default)]
pub struct Trace {
    parts: Vec<Part>,
    options: TraceOptions,
    /// The first submission in the files whose times are dates.
    origin: Duration,
    pub(crate) census: Census,
}

#[derive(Debug, Clone)]
struct Part {
    /// `None` for the example.
    file: Option<Arc<Path>>,
    format: Format,
    first: Duration,
    last: Duration,
    /// The most by which a job is earlier than one above it.
    disorder: Duration,
}

/// What a replay must know before the first job.
#[derive(Debug, Clone, Default)]
pub(crate) struct Census {
    pub(crate) jobs: u64,
    pub(crate) skipped: Vec<Skipped>,
    /// What the readers have assumed.
    pub(crate) notes: BTreeSet<String>,
    pub(crate) queues: BTreeSet<String>,
    pub(crate) has_jobs_without_queue: bool,
    pub(crate) models: BTreeSet<String>,
    pub(crate) needs_gpus: bool,
    pub(crate) knows_gpu_use: bool,
    listed: Vec<Machine>,
    implied: BTreeSet<Place>,
}

/// Records that were left out, for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Why.
    pub reason: &'static str,
    /// How many.
    pub count: u64,
    /// The file and line of the first.
    pub first: String,
}

impl Trace {
    /// Checks these files, which may be gzipped. A folder stands for the files in it, and a list of
    /// nodes among them is the trace's cluster.
    pub fn open(paths: &[impl AsRef<Path>], options: TraceOptions) -> Result<Self, TraceError> {
        let mut trace = Self { options, ..Self::default() };
        for path in paths {
            for file in files(&path.as_ref().into())? {
                let detect = || Format::detect(Source::open(&file)?);
                let format = trace.options.format.map_or_else(detect, Ok)?;
                trace.add(Some(file), format)?;
            }
        }
        if let Some(path) = paths.first().filter(|_| trace.parts.is_empty()) {
            let sentence = match trace.census.skipped.first() {
                Some(Skipped { reason, .. }) => {
                    format!("every job is skipped, as {reason}; correct that")
                }
                None => {
                    "there are no jobs; name a trace, and give settings to --conf and a list of nodes to --nodes".into()
                }
            };
            return Err(TraceError::new(&path.as_ref().into(), None, sentence));
        }
        let dated = trace.parts.iter().filter(|part| part.format.is_dated(part.first));
        trace.origin = dated.map(|part| part.first).min().unwrap_or_default();
        Ok(trace)
    }

    /// Four hours of three queues that compete for 20 nodes.
    pub fn example() -> Self {
        let mut trace = Self::default();
        trace.add(None, Format::Sls).expect("the example reads no file");
        trace
    }

    /// How many jobs it has, without those that are skipped.
    pub fn jobs(&self) -> u64 {
        self.census.jobs
    }

    /// The records that cannot be replayed.
    pub fn skipped(&self) -> &[Skipped] {
        &self.census.skipped
    }

    /// The names of the files that hold its jobs.
    pub(crate) fn name(&self) -> String {
        let name = |part: &Part| match part.file.as_deref().and_then(Path::file_name) {
            Some(name) => name.to_string_lossy().into_owned(),
            None => "the built-in example".into(),
        };
        Vec::from_iter(self.parts.iter().map(name)).join(", ")
    }

    /// That of its first file of jobs, which chooses the defaults.
    pub(crate) fn format(&self) -> Format {
        self.parts.first().map_or(Format::Sls, |part| part.format)
    }

    /// The nodes that it lists, or else those that it mentions.
    pub(crate) fn machines(&self) -> Vec<Machine> {
        match self.census.listed.is_empty() {
            true => self.census.implied.iter().cloned().map(Machine::at).collect(),
            false => self.census.listed.clone(),
        }
    }

    /// The longest time from the first submission of a file to its last.
    fn span(&self) -> Duration {
        self.parts.iter().map(|part| part.last - part.first).max().unwrap_or_default()
    }

    fn add(&mut self, file: Option<Arc<Path>>, format: Format) -> Result<(), TraceError> {
        let (last, disorder) = Default::default();
        let mut part = Part { file, format, first: Duration::MAX, last, disorder };
        let mut reader = part.open(&self.options)?;
        while let Some((line, record)) = reader.next()? {
            if let Record::Job(job, _) = &record {
                (part.first, part.last) = (part.first.min(job.submit), part.last.max(job.submit));
                part.disorder = part.disorder.max(part.last - job.submit);
            }
            let file = part.file.as_deref().unwrap_or(Path::new(""));
            self.census.count(record, || format!("{}:{line}", file.display()));
        }
        self.parts.extend((part.first <= part.last).then_some(part));
        Ok(())
    }
}

impl Part {
    fn open(&self, options: &TraceOptions) -> Result<Box<dyn Reader>, TraceError> {
        match &self.file {
            Some(file) => self.format.reader(Source::open(file)?, options),
            None => Ok(Box::new(example::records().into_iter())),
        }
    }
}

impl Census {
    fn count(&mut self, record: Record, place: impl FnOnce() -> String) {
        match record {
            Record::Job(job, copies) => {
                self.jobs += u64::from(copies);
                self.has_jobs_without_queue |= job.queue.is_none();
                self.queues.extend(job.queue);
                for tasks in job.tasks.iter() {
                    self.implied.extend(tasks.host.clone());
                    self.models.extend(tasks.models.iter().cloned());
                    self.needs_gpus |= tasks.size.get("gpu") > 0.0;
                    self.knows_gpu_use |= tasks.gpu_busy.is_some();
                }
            }
            Record::Note(note) => drop(self.notes.insert(note)),
            Record::Nodes(machines) => self.listed.extend(machines),
            Record::SomeNodes(machines) => {
                self.implied.extend(machines.into_iter().map(|it| it.place))
            }
            Record::Skipped(reason) => match self.skipped.iter_mut().find(|it| it.reason == reason)
            {
                Some(skipped) => skipped.count += 1,
                None => self.skipped.push(Skipped { reason, count: 1, first: place() }),
            },
        }
    }
}

/// Reads a list of nodes in any format that has one.
pub(crate) fn read_nodes(path: &Path) -> Result<Vec<Machine>, TraceError> {
    let (file, mut trace) = (Arc::from(path), Trace::default());
    trace.add(Some(Arc::clone(&file)), Format::detect(Source::open(&file)?)?)?;
    let sentence = "it lists no nodes; give an SLS topology, a CSV of nodes, or a number";
    let machines = Some(trace.machines()).filter(|machines| !machines.is_empty());
    machines.ok_or_else(|| TraceError::new(&file, None, sentence))
}

fn files(path: &Arc<Path>) -> Result<Vec<Arc<Path>>, TraceError> {
    if !path.is_dir() {
        return Ok(vec![Arc::clone(path)]);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| TraceError::io(path, None, &error))?;
    let visible = entries.iter().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let is_trace = |file: &Arc<Path>| {
        file.is_file()
            && !file.extension().is_some_and(|end| NOT_TRACES.iter().any(|it| end == *it))
    };
    let mut files: Vec<_> = visible.map(|entry| entry.path().into()).filter(is_trace).collect();
    files.sort();
    Ok(files)
}
