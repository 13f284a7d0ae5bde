//! Answers that real ResourceManagers gave are imported, and replay.
//!
//! HEDDLE_SHARED names the folder with `reference/rest`, and HEDDLE_CAPTURE a folder of answers
//! that were captured in the same way.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::recorded::{folder, shared};
use crate::support::{Desk, Ran};

fn json(command: &mut Command) -> Value {
    let ran = Ran::of(command.arg("--json"));
    assert_eq!((ran.code, &*ran.err), (0, ""), "{ran:?}");
    ran.json()
}

/// A capture has one job that finished and one that was killed, on two nodes.
fn imports_and_replays(answers: &Path) {
    let desk = Desk::with(&[]);
    let imported = json(desk.command("import --out week").arg(answers));
    assert_eq!([&imported["jobs"], &imported["nodes"]], [2, 2], "{imported:#}");
    assert_eq!(imported["queues"], "rebuilt");

    let ended = ["app-finished.json", "app-killed.json"].map(|name| {
        serde_json::from_slice::<Value>(&fs::read(answers.join(name)).unwrap()).unwrap()["app"]
            .take()
    });
    let number = |app: &Value, field: &str| app[field].as_f64().unwrap();
    let observed: f64 = ended.iter().map(|app| number(app, "memorySeconds")).sum();
    let kept = number(&imported["resource_seconds"][0], "imported") / observed;
    assert!((kept - 1.0).abs() < 0.001, "{imported:#}");

    let replayed = json(&mut desk.command("simulate week --pacing none"));
    assert_eq!([&replayed["jobs"]["finished"], &replayed["nodes"]], [2, 2], "{replayed:#}");
    let runs = ended.iter().map(|app| number(app, "finishedTime") - number(app, "launchTime"));
    let longest = runs.fold(0.0, f64::max) / 1e3;
    assert!((number(&replayed["turnaround_seconds"], "max") - longest).abs() < 0.1, "{replayed:#}");
}

#[test]
fn what_hadoop_answered_replays() {
    imports_and_replays(&shared("reference/rest"));
}

#[test]
fn what_was_captured_replays() {
    imports_and_replays(&folder("HEDDLE_CAPTURE"));
}
