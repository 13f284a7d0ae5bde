//! The files that an import writes.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use quick_xml::escape::escape;
use serde::Serialize;

use super::conf::Conf;
use super::jobs::{Job, Jobs};
use super::nodes::{Nodes, Running};
use super::summary::Summary;
use crate::cli::simulate::text::plain;

pub(super) struct Folder<'a>(&'a Path);

#[derive(Serialize)]
struct JobRow<'a> {
    id: String,
    queue: String,
    user: String,
    submit: f64,
    duration: f64,
    tasks: u64,
    extra_task: Option<f64>,
    memory_mb: u64,
    vcores: u64,
    gpus: Option<f64>,
    master_memory_mb: Option<u64>,
    master_vcores: Option<u64>,
    priority: i32,
    label: Option<&'a str>,
    observed_wait: Option<f64>,
    observed_turnaround: f64,
}

#[derive(Serialize)]
struct NodeRow<'a> {
    node: String,
    rack: String,
    memory_mb: i64,
    vcores: i64,
    gpus: Option<i64>,
    label: &'a str,
    shared: Option<&'a str>,
}

impl<'a> Folder<'a> {
    /// Checks that it may be written to, before any time is spent on reading.
    pub(super) fn claim(path: &'a Path, force: bool, sources: &[PathBuf]) -> Result<Self, String> {
        let is_empty = match path.read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self(path)),
            Err(error) => return Err(unwritable(path, &error)),
        };
        let folder = path.canonicalize().map_err(|error| unwritable(path, &error))?;
        let is_inside = |it: &&PathBuf| it.canonicalize().is_ok_and(|it| it.starts_with(&folder));
        let fault = match sources.iter().find(is_inside) {
            Some(source) => {
                format!("it holds the source {}; choose another --out", source.display())
            }
            None if is_empty || force => return Ok(Self(path)),
            None => "the folder is not empty; choose another --out, or add --force".into(),
        };
        Err(format!("{}: {fault}", path.display()))
    }

    pub(super) fn write(
        &self,
        conf: &Conf,
        nodes: &Nodes<'_>,
        jobs: &Jobs<'_>,
        summary: &Summary,
    ) -> Result<(), String> {
        self.make("conf", |path| fs::create_dir_all(path))?;
        self.make("conf/capacity-scheduler.xml", |path| {
            fs::write(path, xml(conf.keys.of_scheduler()))
        })?;
        self.make("conf/yarn-site.xml", |path| fs::write(path, xml(conf.keys.of_site())))?;
        let job_rows = jobs.all.iter().map(|job| JobRow::new(job, jobs.origin_ms()));
        self.make("jobs.csv", |path| table(path, job_rows))?;
        let has_gpus = nodes.have_gpus();
        self.make("nodes.csv", |path| match nodes.running.is_empty() {
            false => table(path, nodes.running.iter().map(|node| NodeRow::new(node, has_gpus))),
            // One from an earlier import would be taken for this cluster's.
            true if path.exists() => fs::remove_file(path),
            true => Ok(()),
        })?;
        self.make("README.md", |path| fs::write(path, summary.readme()))
    }

    fn make(&self, name: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), String> {
        let path = self.0.join(name);
        write(&path).map_err(|error| unwritable(&path, &error))
    }
}

impl<'a> JobRow<'a> {
    fn new(Job { app, queue, shape, .. }: &Job<'a>, origin_ms: i64) -> Self {
        let seconds = |from: i64, to: i64| (to - from) as f64 / 1e3;
        Self {
            id: literal(&app.id),
            queue: literal(queue),
            user: literal(&app.user),
            submit: seconds(origin_ms, app.started_time),
            duration: shape.seconds,
            tasks: shape.tasks,
            extra_task: Some(shape.extra_seconds).filter(|&it| it > 0.0),
            memory_mb: shape.task.memory as u64,
            vcores: shape.task.vcores as u64,
            gpus: Some(shape.task.gpus).filter(|&it| it > 0.0),
            master_memory_mb: shape.master.map(|it| it.memory as u64),
            master_vcores: shape.master.map(|it| it.vcores as u64),
            priority: app.priority,
            label: app.label(),
            observed_wait: (app.launch_time >= app.started_time)
                .then(|| seconds(app.started_time, app.launch_time)),
            observed_turnaround: seconds(app.started_time, app.finished_time),
        }
    }
}

impl<'a> NodeRow<'a> {
    fn new(Running { node, size, label, is_shared }: &'a Running<'_>, has_gpus: bool) -> Self {
        Self {
            node: literal(&node.id),
            rack: literal(&node.rack),
            memory_mb: size.memory,
            vcores: size.vcores,
            gpus: has_gpus.then_some(size.gpus),
            label: label.as_str(),
            shared: is_shared.then_some("yes"),
        }
    }
}

/// A spreadsheet would run a name that starts like a formula. The trace's reader drops the `'`.
fn literal(name: &str) -> String {
    let name = plain(name);
    let name = name.trim();
    format!("{}{name}", if name.starts_with(['=', '+', '-', '@', '\'', '"']) { "'" } else { "" })
}

fn table(path: &Path, mut rows: impl Iterator<Item = impl Serialize>) -> io::Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    rows.try_for_each(|row| writer.serialize(row))?;
    writer.flush()
}

fn xml<'a>(keys: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let property = |(name, value)| {
        let (name, value) = (escape(name), escape(value));
        format!("  <property><name>{name}</name><value>{value}</value></property>\n")
    };
    let properties = String::from_iter(keys.map(property));
    format!("<?xml version=\"1.0\"?>\n<configuration>\n{properties}</configuration>\n")
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}; choose a folder that can be written to", path.display())
}
