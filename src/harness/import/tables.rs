//! The tables of jobs and nodes that an import gives.

use serde::Serialize;

use super::jobs::{Job, Jobs};
use super::nodes::{Nodes, Running};
use crate::harness::output::plain;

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
    observed_turnaround: Option<f64>,
    tail: Option<f64>,
    shortest_duration: f64,
    longest_duration: f64,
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

pub(super) fn of_jobs(jobs: &Jobs<'_>) -> Vec<u8> {
    table(jobs.all.iter().map(|job| JobRow::new(job, jobs.origin_ms())))
}

pub(super) fn of_nodes(nodes: &Nodes<'_>) -> Vec<u8> {
    let has_gpus = nodes.have_gpus();
    table(nodes.running.iter().map(|node| NodeRow::new(node, has_gpus)))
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
            observed_turnaround: app
                .has_ended()
                .then(|| seconds(app.started_time, app.finished_time)),
            tail: Some(shape.tail_seconds).filter(|&it| it > 0.0),
            shortest_duration: shape.bounds[0],
            longest_duration: shape.bounds[1],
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

fn table(rows: impl Iterator<Item = impl Serialize>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.for_each(|row| writer.serialize(row).expect("a row has only text and numbers"));
    writer.into_inner().expect("memory takes any write")
}
