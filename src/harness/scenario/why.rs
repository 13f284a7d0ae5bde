//! The commands `why` and `forecast`: what an application waits for, and until when.

use std::collections::BTreeSet;

use super::cluster::{Client, Cluster};
use super::error::Halt;
use crate::{AppId, Cause, Forecast, Wait};

pub(super) fn lines(cluster: &Cluster, name: &str) -> Result<Vec<String>, Halt> {
    about(cluster, name, |client, forecasts| {
        let line = |wait: &Wait| {
            let own = |it: &&Forecast| {
                it.wait.as_ref().is_some_and(|it| (it.ask, &it.wanted) == (wait.ask, &wait.wanted))
            };
            let estimate = forecasts.iter().find(own).map(|it| format!(" {}", it.estimate()));
            let (cause, estimate) = (wait.cause.name(), estimate.unwrap_or_default());
            format!("{name} cause={cause} {}{estimate}", sentence(cluster, wait))
        };
        Ok(client.app.waits().wait()?.iter().map(line).collect())
    })
}

pub(super) fn forecasts(cluster: &Cluster, name: &str) -> Result<Vec<String>, Halt> {
    let line = |Forecast { place, starts_in, nodes, preempts, .. }: &Forecast| {
        let Some(time) = starts_in else {
            return format!("{name} place={place} starts-in=unknown");
        };
        let nodes = Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(String::as_str))).join(",");
        let (seconds, preempts) = (time.as_secs_f64(), preempts.len());
        format!("{name} place={place} starts-in={seconds} nodes={nodes} preempts={preempts}")
    };
    about(cluster, name, |_, forecasts| Ok(forecasts.iter().map(line).collect()))
}

fn about(
    cluster: &Cluster,
    name: &str,
    lines: impl FnOnce(&Client, &[Forecast]) -> Result<Vec<String>, Halt>,
) -> Result<Vec<String>, Halt> {
    let Some(client) = cluster.client(name) else { return Ok(vec![format!("{name} absent")]) };
    let lines = match client.report.state.has_ended() {
        true => Vec::new(),
        false => lines(client, &client.app.forecast().wait()?)?,
    };
    Ok(if lines.is_empty() { vec![format!("{name} not waiting")] } else { lines })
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
