//! What was imported, what was estimated and what was left out.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::Import;
use super::conf::Origin;
use super::estimate::Amounts;
use super::history::History;
use super::jobs::{HIDDEN, Job, date};
use crate::harness::output::plain;
use crate::harness::trace::Skipped;

const KEPT_APPS: &str = "yarn.resourcemanager.max-completed-applications";
const USUALLY_KEPT_APPS: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Summary {
    folder: String,
    jobs: usize,
    nodes: usize,
    first_submission: String,
    last_end: String,
    queues: Origin,
    resource_seconds: Vec<Kept>,
    estimates: Vec<String>,
    skipped: Vec<Skipped>,
    sources: Vec<String>,
    passed_over: Vec<String>,
}

/// How well the jobs keep the use of one resource.
#[derive(Serialize)]
struct Kept {
    resource: &'static str,
    observed: f64,
    imported: f64,
}

impl Summary {
    pub(super) fn new(folder: &Path, import: &Import<'_>) -> Self {
        let Import { history, conf, nodes, jobs } = import;
        let day = |millis| humantime::format_rfc3339_seconds(date(millis)).to_string();
        let last_end =
            jobs.all.iter().filter_map(|job| job.app.end_time()).max().unwrap_or_default();
        Self {
            folder: folder.display().to_string(),
            jobs: jobs.all.len(),
            nodes: nodes.running.len(),
            first_submission: day(jobs.origin_ms()),
            last_end: day(last_end),
            queues: conf.origin,
            resource_seconds: kept(&jobs.all),
            estimates: notes(import),
            skipped: jobs.skipped.clone(),
            sources: history.sources.clone(),
            passed_over: history.passed_over.clone(),
        }
    }

    pub(super) fn readme(&self) -> String {
        let sections = [
            list("## Sources\n", &self.sources),
            list("## Estimated\n", &self.estimates),
            list("## Skipped\n", &reasons(&self.skipped)),
            list("## Passed over\n", &self.passed_over),
        ];
        format!(
            "# Imported history\n\n{}\n`heddle import` wrote this folder. `submit` in jobs.csv \
             counts from the first submission.\n{}",
            self.overview(),
            sections.concat()
        )
    }

    fn overview(&self) -> String {
        let Self { jobs, nodes, first_submission, last_end, .. } = self;
        let queues = match self.queues {
            Origin::Exact => "exact",
            Origin::Rebuilt => "rebuilt",
            Origin::Approximated => "approximated",
        };
        let kept = Vec::from_iter(self.resource_seconds.iter().map(Kept::to_string)).join(", ");
        format!(
            "- Jobs: {jobs}, from {first_submission} to {last_end}\n- Nodes: {nodes}\n\
             - Queues: {queues}\n- Resource-seconds, of those observed: {kept}\n"
        )
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = plain(&self.folder);
        write!(f, "Imported to {folder}\n{}", self.overview())?;
        f.write_str(&list("Estimated", &self.estimates))?;
        f.write_str(&list("Skipped", &reasons(&self.skipped)))?;
        let (used, others) = (self.sources.len(), self.passed_over.len());
        writeln!(f, "\nSources: {used} used and {others} passed over; its README.md lists them")?;
        write!(
            f,
            "Next: heddle simulate {folder}{}",
            if self.nodes == 0 { " --nodes N" } else { "" }
        )
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.1}%", self.resource, 100.0 * self.imported / self.observed)
    }
}

pub(super) fn notes(Import { history, conf, nodes, jobs }: &Import<'_>) -> Vec<String> {
    let hidden = history.apps().filter(|app| app.is_hidden()).count();
    let hidden =
        (hidden > 0).then(|| format!("History: {hidden} applications lack figures. {HIDDEN}"));
    let others = conf.notes.iter().chain(&nodes.notes).cloned();
    estimates(history, &jobs.all).chain(others).chain(forgotten(history)).chain(hidden).collect()
}

fn reasons(skipped: &[Skipped]) -> Vec<String> {
    let reason = |it: &Skipped| format!("{}, as {} (first: {})", it.count, it.reason, it.first);
    skipped.iter().map(reason).collect()
}

/// Nothing if there are no items.
fn list(title: &str, items: &[impl ToString]) -> String {
    let lines = String::from_iter(items.iter().map(|it| format!("- {}\n", plain(&it.to_string()))));
    if items.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

fn kept(jobs: &[Job<'_>]) -> Vec<Kept> {
    let observed: Amounts = jobs.iter().map(|job| job.used).sum();
    let imported: Amounts = jobs.iter().map(|job| job.shape.used(job.run_seconds)).sum();
    let all = [
        ("memory", observed.memory, imported.memory),
        ("vcores", observed.vcores, imported.vcores),
        ("gpus", observed.gpus, imported.gpus),
    ];
    let used = all.into_iter().filter(|&(_, observed, _)| observed > 0.0);
    used.map(|(resource, observed, imported)| Kept {
        resource,
        observed,
        imported: imported.round(),
    })
    .collect()
}

fn estimates(history: &History, jobs: &[Job<'_>]) -> impl Iterator<Item = String> + use<> {
    let count = |holds: &dyn Fn(&Job<'_>) -> bool| jobs.iter().filter(|job| holds(job)).count();
    let counted = [
        (jobs.len(), "Tasks: of one size and length in each job, from its resource-seconds"),
        (
            count(&|job| job.shape.seconds < job.shape.bounds[1]),
            "Tasks: shorter than the job's run, where its queue or the cluster was full",
        ),
        (count(&|job| !job.app.has_ended()), "Work: only that done so far, where a job still ran"),
        (
            count(&|job| job.shape.master.is_some() && !history.masters.contains_key(&job.app.id)),
            "Masters: the size of running ones of the same type, or else 1024 MB",
        ),
        (
            count(&|job| job.shape.master.is_none() && !job.app.unmanaged_application),
            "Masters: replayed as a task, where a job held too little for both",
        ),
        (
            count(&|job| job.app.launch_time < job.app.started_time),
            "Waits: counted as run time, where there is no launchTime",
        ),
    ];
    let applying = counted.into_iter().filter(|&(count, _)| count > 0);
    let total = jobs.len();
    let others = BTreeSet::from_iter(jobs.iter().flat_map(|job| job.app.other_types()));
    let others = Vec::from_iter(others).join(", ");
    let others = (!others.is_empty()).then(|| format!("Resources that are left out: {others}"));
    applying.map(move |(count, what)| format!("{what} ({count} of {total} jobs)")).chain(others)
}

/// A note if the ResourceManager seems to have dropped its oldest applications.
fn forgotten(history: &History) -> Option<String> {
    let limit = history.keys.get(KEPT_APPS).and_then(|it| it.trim().parse().ok());
    let limit = limit.unwrap_or(USUALLY_KEPT_APPS);
    (history.apps().filter(|app| app.has_ended()).count() == limit).then(|| {
        format!(
            "History: older jobs are probably missing, as the ResourceManager keeps {limit} that \
             have ended; raise {KEPT_APPS}, or save its answers often and import them together"
        )
    })
}
