//! The `why` command: what an application waits for.

use super::cluster::Cluster;
use super::error::Halt;
use crate::{AppId, Cause, Wait};

pub(super) fn lines(cluster: &Cluster, name: &str) -> Result<Vec<String>, Halt> {
    let Some(client) = cluster.client(name) else { return Ok(vec![format!("{name} absent")]) };
    let waits = match client.report.state.has_ended() {
        true => Vec::new(),
        false => client.app.waits().wait()?,
    };
    if waits.is_empty() {
        return Ok(vec![format!("{name} not waiting")]);
    }
    let line =
        |wait: &Wait| format!("{name} cause={} {}", wait.cause.name(), sentence(cluster, wait));
    Ok(waits.iter().map(line).collect())
}

/// The engine's sentence, with the scenario's names in place of ids.
fn sentence(cluster: &Cluster, wait: &Wait) -> String {
    let name_of = |id: AppId| {
        let client = cluster.clients.iter().find(|client| client.app.id() == id);
        client.map_or_else(|| id.to_string(), |client| client.name.clone())
    };
    let others = match &wait.cause {
        Cause::GangAhead { app, .. } => std::slice::from_ref(app),
        Cause::Held { apps, .. } => apps,
        _ => &[],
    };
    let rename = |word: &str| {
        let id = word.trim_end_matches([',', ';']);
        match others.iter().chain([&wait.app]).find(|app| app.to_string() == id) {
            Some(&app) => word.replacen(id, &name_of(app), 1),
            None => word.to_owned(),
        }
    };
    Vec::from_iter(wait.to_string().split(' ').map(rename)).join(" ")
}
