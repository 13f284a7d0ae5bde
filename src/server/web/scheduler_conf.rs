//! Reading and changing the scheduler's keys while running.

use axum::response::IntoResponse;
use serde_json::json;

use super::body::{Document, Field};
use super::call::Call;
use super::refusal::{Answer, Refusal};
use super::shapes;
use crate::server::queues::{Keys, SCHEDULER_PREFIX};

/// Each change of a queue goes through the list of its siblings.
const MOST_CHANGES: usize = 1000;

pub(super) async fn show(call: Call) -> Answer {
    call.check_administrator()?;
    let keys = call.manager.queues.keys().await;
    let properties = keys.iter().map(|(name, value)| json!({"name": name, "value": value}));
    Ok(shapes::json(json!({"property": shapes::list(properties)})))
}

pub(super) async fn change(call: Call) -> Answer {
    call.check_administrator()?;
    if !call.manager.term.options().has_mutable_queues {
        return Err(Refusal::bad_request(
            "the queues can be changed only in the files; to allow this, set \
             yarn.scheduler.configuration.store.class to memory, leveldb, zk or fs",
        ));
    }
    let document = Document::parse(&call.body)?;
    call.manager.queues.edit(|keys| changed(keys, &document.root("sched-conf"))).await?;
    tracing::info!(user = call.who.user(), "changed the queues");
    Ok(().into_response())
}

fn changed(mut keys: Keys, body: &Field) -> Result<Keys, Refusal> {
    let [removed, added, updated] =
        ["remove-queue", "add-queue", "update-queue"].map(|name| body.get(name).items());
    let (removed, added, updated) = (removed?, added?, updated?);
    let global = body.get("global-updates");
    match removed.len() + added.len() + updated.len() {
        0 if !global.is_given() => {
            return Err(
                body.refuse("needs add-queue, remove-queue, update-queue or global-updates")
            );
        }
        0..=MOST_CHANGES => {}
        _ => return Err(body.refuse(&format!("may change {MOST_CHANGES} queues at a time"))),
    }
    for queue in removed {
        set_membership(&mut keys, &queue, false)?;
        let own = format!("{SCHEDULER_PREFIX}{}.", queue.required()?);
        keys.retain(|key, _| !key.starts_with(&own));
    }
    for queue in &added {
        set_membership(&mut keys, &queue.get("queue-name"), true)?;
    }
    for queue in added.iter().chain(&updated) {
        let own = format!("{SCHEDULER_PREFIX}{}.", path(&queue.get("queue-name"))?);
        set(&mut keys, &own, &queue.get("params"))?;
    }
    set(&mut keys, "", &global)?;
    Ok(keys)
}

/// It is repeated in each of its queue's keys, so it must be short.
fn path(field: &Field) -> Result<String, Refusal> {
    let path = field.required()?;
    let is_path =
        path.split('.').next() == Some("root") && path.len() <= 1024 && !path.contains(',');
    is_path.then_some(path).ok_or_else(|| field.refuse("must be a full path, such as root.batch"))
}

/// An empty value unsets its key.
fn set(keys: &mut Keys, prefix: &str, entries: &Field) -> Result<(), Refusal> {
    for (key, value) in entries.entries()? {
        match value.text()? {
            Some(value) => keys.insert(format!("{prefix}{key}"), value),
            None => keys.remove(&format!("{prefix}{key}")),
        };
    }
    Ok(())
}

/// Adds a queue to its parent's list, or takes it out.
fn set_membership(keys: &mut Keys, queue: &Field, is_wanted: bool) -> Result<(), Refusal> {
    let path = path(queue)?;
    let (parent, name) = path.rsplit_once('.').ok_or_else(|| queue.refuse("cannot be the root"))?;
    let key = format!("{SCHEDULER_PREFIX}{parent}.queues");
    let listed = keys.remove(&key).unwrap_or_default();
    let mut names = Vec::from_iter(listed.split(',').map(str::trim).filter(|it| !it.is_empty()));
    match (names.contains(&name), is_wanted) {
        (true, true) => return Err(queue.refuse(&format!("is {path}, which exists already"))),
        (false, false) => return Err(queue.refuse(&format!("is {path}, which does not exist"))),
        (true, false) => names.retain(|it| *it != name),
        (false, true) => names.push(name),
    }
    if names.len() == usize::from(is_wanted) {
        // The parent was a leaf or becomes one, and the two have different policies.
        keys.remove(&format!("{SCHEDULER_PREFIX}{parent}.ordering-policy"));
    }
    keys.extend((!names.is_empty()).then(|| (key, names.join(","))));
    Ok(())
}
