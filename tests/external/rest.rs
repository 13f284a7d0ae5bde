//! Heddle's REST answers have the fields and types of Hadoop's, but for the listed differences.
//!
//! HEDDLE_SHARED names the folder with `reference/rest`, and HEDDLE_CAPTURE the folder of answers
//! that were captured from `heddle serve` in the same way.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::recorded::{folder, shared};

/// In files whose names start so, the fields that only Hadoop has. A last `*` is any ending.
const LEFT_OUT: [(&str, &[&str]); 7] = [
    (
        "info",
        &["resourceManagerVersionBuiltOn", "hadoopVersionBuiltOn", "haZooKeeperConnectionState"],
    ),
    ("metrics", &["containerAssignedPerSecond", "rmEventQueueSize", "schedulerEventQueueSize"]),
    (
        "scheduler",
        &[
            "health",
            "configuredMaxResource",
            "userAmLimit",
            "userAMResourceLimit",
            "autoCreat*",
            "autoQueue*",
            "leafQueueTemplate",
            "user.resources",
            "user.userResourceLimit",
            "user.userWeight",
        ],
    ),
    ("app", &["reserved", "pending", "amLimit", "userAmLimit"]),
    ("attempts", &["blacklistedNodes", "nodesBlacklistedBySystem", "exportPorts"]),
    (
        "jmx-cluster",
        &[
            "AMContainerAllocationDelay*",
            "AMLaunchDelay*",
            "AMRegisterDelay*",
            "ContainerAssignedPerSecond",
            "RmEventProcCPU*",
            "RmDispatcherEventQueueSize",
            "SchedulerDispatcherEventQueueSize",
        ],
    ),
    (
        "jmx-queues",
        &[
            "AggregateMemoryMB*",
            "AggregateVcore*",
            "AggregateNodeLocalContainersAllocated",
            "AggregateRackLocalContainersAllocated",
            "AggregateOffSwitchContainersAllocated",
            "AppAttemptFirstContainerAllocationDelay*",
            "UnmanagedApps*",
        ],
    ),
];

/// The files whose beans Heddle does not have.
const NO_BEANS: [(&str, &str); 2] = [("jmx-jvm", "JvmMetrics"), ("jmx-rpc", "RpcActivityForPort*")];

/// Each path with its type. All items of a list have the list's path.
type Shape = BTreeSet<(String, &'static str)>;

fn shape(file: &Path) -> Shape {
    let text = fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let mut shape = Shape::new();
    note(&serde_json::from_slice(&text).unwrap(), "", &mut shape);
    shape
}

fn note(value: &Value, path: &str, shape: &mut Shape) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "flag",
        Value::Number(number) if number.is_f64() => "fraction",
        Value::Number(_) => "whole number",
        Value::String(_) => "text",
        Value::Array(items) => {
            items.iter().for_each(|item| note(item, path, shape));
            "list"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| note(field, &format!("{path}.{name}"), shape));
            "object"
        }
    };
    shape.insert((path.into(), kind));
}

fn is_left_out(file: &str, path: &str) -> bool {
    let mut fields = LEFT_OUT.iter().filter(|it| file.starts_with(it.0)).flat_map(|it| it.1);
    fields.any(|field| format!("{path}.").contains(format!(".{field}.").trim_end_matches("*.")))
}

#[test]
fn answers_have_hadoops_fields_and_types() {
    let (reference, captured) = (shared("reference/rest"), folder("HEDDLE_CAPTURE"));
    let files =
        fs::read_dir(&reference).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let files = Vec::from_iter(files.filter(|name| name.ends_with(".json")));
    assert!(!files.is_empty(), "{} has no answers", reference.display());
    let mut differences = Vec::new();
    for file in &files {
        let (mut hadoop, heddle) = (shape(&reference.join(file)), shape(&captured.join(file)));
        hadoop.retain(|(path, _)| !is_left_out(file, path));
        if NO_BEANS.iter().any(|it| file.starts_with(it.0)) {
            hadoop = Shape::from([(String::new(), "object"), (".beans".into(), "list")]);
        }
        for entry @ (path, kind) in hadoop.symmetric_difference(&heddle) {
            let owner = if hadoop.contains(entry) { "Hadoop" } else { "Heddle" };
            differences.push(format!("{file}: only {owner} has {path} ({kind})"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn each_difference_is_in_the_manual() {
    let manual = include_str!("../../docs/compatibility.md");
    for name in LEFT_OUT.iter().flat_map(|it| it.1).chain(NO_BEANS.iter().map(|it| &it.1)) {
        assert!(manual.contains(&format!("`{name}`")), "docs/compatibility.md lacks {name}");
    }
}
