//! What every view needs: the cluster's totals, and the counters from which rates are worked out.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::listing::{listed, look};
use super::{amounts, utilization};
use crate::LaneStats;
use crate::server::now;
use crate::server::view::View;
use crate::server::web::call::Call;
use crate::server::web::refusal::Answer;
use crate::server::web::shapes::{self, merged, name};

/// The applications that wait for one cause.
#[derive(Default)]
struct Waiting {
    count: usize,
    longest_seconds: u64,
    /// That of the one that has waited longest.
    remedy: &'static str,
}

pub(super) async fn show(call: Call) -> Answer {
    call.build(|call, view| {
        Ok(shapes::json(merged([resources(call, view), apps(call, view), counters(call, view)])))
    })
    .await
}

fn resources(call: &Call, view: &View) -> Value {
    let (snapshot, shares) = (&view.snapshot, &view.root().shares);
    let types =
        call.manager.term.units.types.iter().map(|it| json!({"name": it.name, "unit": it.units}));
    let mut nodes = BTreeMap::<_, usize>::new();
    snapshot.nodes.iter().for_each(|node| *nodes.entry(name(node.state)).or_default() += 1);
    json!({
        "user": call.who.user(),
        "types": Value::from_iter(types),
        "partitions": Vec::from_iter(snapshot.partitions.iter().map(|it| &it.label)),
        "total": amounts(call, &shapes::sum(snapshot.partitions.iter().map(|it| &it.total))),
        "allocated": amounts(call, &shapes::sum(shares.iter().map(|it| &it.used))),
        "utilization": utilization(call, &snapshot.utilization),
        "containers": shares.iter().map(|it| it.containers).sum::<u64>(),
        "pendingContainers": shares.iter().map(|it| it.pending_containers).sum::<u64>(),
        "nodes": nodes,
    })
}

fn apps(call: &Call, view: &View) -> Value {
    let (mut states, mut causes) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Waiting>::new());
    for app in listed(call, view) {
        look(call, view, &app, |app| {
            *states.entry(name(app.state.yarn_state())).or_default() += 1;
            let Some(wait) = app.wait else { return };
            let waiting = causes.entry(wait.cause.name()).or_default();
            waiting.count += 1;
            if wait.waited.as_secs() >= waiting.longest_seconds {
                waiting.longest_seconds = wait.waited.as_secs();
                waiting.remedy = wait.cause.remedy();
            }
        });
    }
    let waits = causes.iter().map(|(cause, it)| {
        json!({"cause": cause, "count": it.count, "seconds": it.longest_seconds, "remedy": it.remedy})
    });
    json!({"apps": states, "waits": Value::from_iter(waits)})
}

/// Unlike the view these are of this moment, or rates would come in steps.
fn counters(call: &Call, view: &View) -> Value {
    let (manager, tally) = (&call.manager, call.manager.apps.tallies.of(&view.root().path));
    json!({
        "now": now(),
        "activeSince": manager.term.timestamp,
        "granted": tally.containers_granted,
        "ended": tally.containers_ended,
        "lanes": Value::from_iter(manager.term.engine.stats().lanes.iter().map(lane)),
    })
}

fn lane(lane: &LaneStats) -> Value {
    let events = lane.events.iter().map(|it| {
        json!({
            "kind": it.kind,
            "handled": it.handled,
            "backlog": it.backlog,
            "meanSeconds": it.mean_time.as_secs_f64(),
        })
    });
    json!({
        "name": lane.name,
        "busySeconds": lane.busy.as_secs_f64(),
        "collisions": lane.collisions,
        "events": Value::from_iter(events),
    })
}
