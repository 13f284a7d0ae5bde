//! Answers in the shape of Hadoop's.

use serde_json::{Value, json};

pub(crate) const SCHEDULER: &str = "yarn.scheduler.capacity.";
/// 2023-11-14 22:13:20.
pub(crate) const START: i64 = 1_700_000_000_000;

pub(crate) fn with(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// Submitted `number` minutes in. After 2 s, it held a master of 1 GiB and three tasks of 2 GiB for
/// 100 s.
pub(crate) fn app(number: i64, changes: &Value) -> Value {
    let submitted = START + number * 60_000;
    let app = json!({
        "id": format!("application_1_{number:04}"), "user": "ana", "queue": "root.a",
        "state": "FINISHED", "applicationType": "SPARK", "startedTime": submitted,
        "launchTime": submitted + 2_000, "finishedTime": submitted + 102_000,
        "memorySeconds": 716_800, "vcoreSeconds": 400,
    });
    with(app, changes)
}

pub(crate) fn apps(all: impl IntoIterator<Item = Value>) -> Value {
    json!({"apps": {"app": Value::from_iter(all)}})
}

/// One in each of these queues.
pub(crate) fn apps_in(queues: &[&str]) -> Value {
    apps(queues.iter().zip(0..).map(|(queue, number)| app(number, &json!({"queue": queue}))))
}

pub(crate) fn size(memory: i64, vcores: i64, gpus: i64) -> Value {
    let gpus = json!([{"name": "yarn.io/gpu", "value": gpus}]);
    json!({"memory": memory, "vCores": vcores, "resourceInformations": {"resourceInformation": gpus}})
}

pub(crate) fn node(number: u32, changes: &Value) -> Value {
    let node = json!({
        "id": format!("n{number}:8041"), "rack": "/r1", "state": "RUNNING",
        "totalResource": size(65_536, 32, 0),
    });
    with(node, changes)
}

pub(crate) fn nodes(all: impl IntoIterator<Item = Value>) -> Value {
    json!({"nodes": {"node": Value::from_iter(all)}})
}

pub(crate) fn two_nodes() -> Value {
    nodes([1, 2].map(|number| node(number, &json!({}))))
}

/// With its share of the default partition.
pub(crate) fn queue(name: &str, share: &Value, changes: &Value) -> Value {
    let queue = json!({
        "queueName": name, "state": "RUNNING", "nodeLabels": ["*"],
        "capacities": {"queueCapacitiesByPartition": [share]},
    });
    with(queue, changes)
}

pub(crate) fn scheduler(queues: impl IntoIterator<Item = Value>) -> Value {
    let queues = json!({"queue": Value::from_iter(queues)});
    let root = json!({"type": "capacityScheduler", "queueName": "root", "queues": queues});
    json!({"scheduler": {"schedulerInfo": root}})
}

/// Of `/conf`, with the one queue `a`. A key that starts with a dot is the scheduler's.
pub(crate) fn conf(more: &[(&str, &str)]) -> Value {
    let usual = [(".root.queues", "a"), (".root.a.capacity", "100")];
    let property = |(key, value): &(&str, &str)| {
        let key = key.strip_prefix('.').map_or(key.to_string(), |it| format!("{SCHEDULER}{it}"));
        json!({"key": key, "value": value})
    };
    json!({"properties": Value::from_iter(usual.iter().chain(more).map(property))})
}
