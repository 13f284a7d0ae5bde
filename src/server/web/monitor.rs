//! Routes for monitors: Prometheus's, and those that a supervisor or a balancer probes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::Site;
use super::refusal::{Answer, Refusal};
use crate::metrics::{self, Sheet};
use crate::server::manager::Manager;
use crate::server::view::View;

/// A standby has only the first two families.
pub(super) async fn metrics(State(site): State<Arc<Site>>) -> Answer {
    let sheet = |is_active: bool| {
        let mut sheet = Sheet::new();
        let about = ("build_info", "Always 1, with the version as a label");
        sheet.gauge(about, ["version"], [([env!("CARGO_PKG_VERSION")], 1.0)]);
        let about = ("active", "1 if this server schedules, and 0 if it stands by");
        sheet.gauge(about, [], [([], u8::from(is_active).into())]);
        sheet
    };
    let respond = |sheet: Sheet| {
        Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], sheet.finish()).into_response())
    };
    let Ok(manager) = site.front.active() else { return respond(sheet(false)) };
    let active = Arc::clone(&manager);
    let build = move |view: &View| {
        let mut sheet = sheet(true);
        add_cluster(&mut sheet, &active, view);
        respond(sheet)
    };
    site.monitors.build(&manager, build).await
}

fn add_cluster(sheet: &mut Sheet, manager: &Manager, view: &View) {
    sheet.engine(&view.snapshot, &view.waits, &manager.term.engine.stats());
    let queues = metrics::exported_queues(&view.snapshot).into_iter();
    let tallies = Vec::from_iter(queues.map(|it| (&*it.path, manager.apps.tallies.of(&it.path))));
    let apps = tallies.iter().flat_map(|&(queue, it)| {
        let counts = [
            ("submitted", it.submitted),
            ("finished", it.completed),
            ("failed", it.failed),
            ("killed", it.killed),
        ];
        counts.map(|(event, count)| ([queue, event], count as f64))
    });
    let about = ("queue_app_events", "Applications that a queue has seen come and go");
    sheet.counter(about, ["queue", "event"], apps);
    let containers = tallies.iter().flat_map(|&(queue, it)| {
        let counts = [
            ("granted", it.containers_granted),
            ("ended", it.containers_ended),
            ("preempted", it.containers_preempted),
        ];
        counts.map(|(event, count)| ([queue, event], count as f64))
    });
    let about = ("queue_container_events", "Containers that a queue has seen come and go");
    sheet.counter(about, ["queue", "event"], containers);

    let commits = &manager.term.journal.commits;
    sheet.add(
        ("store_commit_seconds", "The time to make a group of changes durable"),
        commits.seconds.clone(),
    );
    sheet.add(
        ("store_failures", "Groups of changes that could not be stored"),
        commits.failures.clone(),
    );
}

/// The process answers. A standby is healthy too, and a server whose engine fails exits.
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// It is the active one, has recovered, and its engine answers.
pub(super) async fn readiness(State(site): State<Arc<Site>>) -> Result<&'static str, Refusal> {
    let manager = site.front.active().map_err(Refusal::unavailable)?;
    let answer = tokio::time::timeout(site.patience, manager.view()).await;
    answer.map_err(|_| Refusal::unavailable("the engine does not answer"))??;
    Ok("ready\n")
}
