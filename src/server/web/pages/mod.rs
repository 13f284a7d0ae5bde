//! The page for people at `/cluster`: its document, its files, and the JSON that it polls.
//!
//! The JSON is for this page alone, and changes with it. `assets/api.js` has its types.

mod apps;
mod assets;
mod document;
mod listing;
mod nodes;
mod queues;
mod search;
mod summary;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use super::Site;
use super::call::Call;
use super::refusal::Refusal;
use crate::{Resources, Utilization};

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/cluster", get(document::cluster))
        .route("/cluster/app/{app}", get(document::app))
        .route("/cluster/assets/{file}", get(assets::file))
        .route("/cluster/data/summary", get(summary::show))
        .route("/cluster/data/queues", get(queues::tree))
        .route("/cluster/data/apps", get(apps::list))
        .route("/cluster/data/apps/{app}", get(apps::one))
        .route("/cluster/data/nodes", get(nodes::map))
        .route("/cluster/data/nodes/{node}", get(nodes::one))
}

/// The one that the reader has chosen, or else memory.
fn resource_type(call: &Call) -> Result<&str, Refusal> {
    let known = Vec::from_iter(call.manager.term.units.types.iter().map(|it| &*it.name));
    let asked = call.query.text("type").unwrap_or(known[0]);
    known.contains(&asked).then_some(asked).ok_or_else(|| {
        Refusal::bad_request(format!("type is `{asked}`; give one of {}", known.join(", ")))
    })
}

/// One amount for each type, in the order in which the summary names the types.
fn amounts(call: &Call, resources: &Resources) -> Vec<f64> {
    call.manager.term.units.types.iter().map(|kind| resources.get(&kind.name)).collect()
}

/// `None` if no node has reported, which is not the same as being idle.
fn utilization(call: &Call, in_use: &Utilization) -> Option<Value> {
    let Utilization { total, average_per_unit } = in_use;
    (!total.is_zero())
        .then(|| json!({"total": amounts(call, total), "average": amounts(call, average_per_unit)}))
}
