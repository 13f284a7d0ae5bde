//! The engine gives way, at rest, to one that is restored from its checkpoint. Nobody may be able to
//! tell, and the other judges go on as if nothing had happened.

use serde_json::{Value, json};

use super::Violation;
use super::run::{Run, Stop};
use crate::{Checkpoint, Engine, Error};

pub(super) const KEEPS_ALL: &str = "a restore keeps all";
const RECORDS_FOLLOW: &str = "each change is recorded";

pub(super) fn restore(run: &mut Run<'_>) -> Result<(), Stop> {
    let old = run.engine()?;
    judge_records(run)?;
    let (before, checkpoint) = (sight(&old)?, old.checkpoint().wait()?);
    let read = serde_json::to_string(&checkpoint).and_then(|text| serde_json::from_str(&text));
    let read: Checkpoint = read.map_err(|error| Violation::new(KEEPS_ALL, error.to_string()))?;
    run.stage.sentry.lock().forget_nodes();
    run.world.restore(read).map_err(|error| Violation::new(KEEPS_ALL, error.to_string()))?;
    // A node that has shrunk is overdrawn by what it ran before.
    run.stage.sentry.lock().violation = None;
    run.outcome.coverage.carry_over();
    let engine = run.attach()?;
    if let Some(difference) = difference(&before, &sight(&engine)?) {
        return Err(Violation::new(KEEPS_ALL, difference).into());
    }
    run.recording = Some(engine.follow_records()?);
    Ok(())
}

/// The changes that a store would have been given since the last restore add up to a checkpoint.
pub(super) fn judge_records(run: &mut Run<'_>) -> Result<(), Stop> {
    let Some(recording) = run.recording.take() else { return Ok(()) };
    let (followed, copied) = (recording.finish()?, run.engine()?.checkpoint().wait()?);
    match followed == copied {
        true => Ok(()),
        false => {
            let detail = difference(&json!(copied), &json!(followed)).unwrap_or_default();
            Err(Violation::new(RECORDS_FOLLOW, detail).into())
        }
    }
}

/// All that the public reports tell of what is live.
fn sight(engine: &Engine) -> Result<Value, Error> {
    engine.settle().wait()?;
    let mut snapshot = engine.snapshot().wait()?;
    snapshot.apps.retain(|app| app.ended_at.is_none());
    snapshot.nodes.retain(|node| !node.state.has_left());
    let waits = snapshot.apps.iter().map(|app| engine.app(app.id).waits().wait());
    let waits = waits.collect::<Result<Vec<_>, _>>()?;
    let mut sight =
        json!({ "held": engine.containers().wait()?, "reports": snapshot, "waits": waits });
    forget(&mut sight, &["last_heard_at", "utilization", "counts"]);
    Ok(sight)
}

/// Removes the figures that a new engine measures afresh. It also counts the longest loan from when
/// applications heard of their grants, where the old one counted from the tickets. That figure also
/// decides between the causes `time-limit` and `held`.
fn forget(value: &mut Value, names: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| forget(item, names)),
        Value::Object(fields)
            if fields.get("kind").is_some_and(|it| it == "time-limit" || it == "held") =>
        {
            *value = json!("held");
        }
        Value::Object(fields) => {
            fields.retain(|name, _| !names.contains(&&**name));
            fields.values_mut().for_each(|field| forget(field, names));
        }
        _ => {}
    }
}

/// The path to the first place where two values differ, with what each has there.
fn difference(before: &Value, after: &Value) -> Option<String> {
    let inner = match (before, after) {
        _ if before == after => return None,
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs.find_map(|(at, (old, new))| Some(format!("[{at}]{}", difference(old, new)?)))
        }
        (Value::Array(old), Value::Array(new)) => {
            let only = |all: &[Value], others: &[Value]| {
                Value::from_iter(all.iter().filter(|it| !others.contains(it)).cloned())
            };
            Some(format!(" has lost {}, and gained {}", only(old, new), only(new, old)))
        }
        (Value::Object(old), Value::Object(new)) if old.keys().eq(new.keys()) => old
            .iter()
            .find_map(|(name, old)| Some(format!(".{name}{}", difference(old, &new[name])?))),
        _ => None,
    };
    inner.or_else(|| Some(format!(" was {before}, and is {after}")))
}
