//! The tasks that are made of resource-seconds.

use serde_json::{Value, json};

use super::answers::{START, app, apps, conf, node, nodes, size, two_nodes};
use super::{Row, says};
use crate::support::Desk;

const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";

fn number(row: &Row, column: &str) -> f64 {
    if row[column].is_empty() { 0.0 } else { row[column].parse().unwrap() }
}

/// The resource-seconds of a row, in one resource.
fn used(row: &Row, column: &str) -> f64 {
    let [tasks, duration, extra] = ["tasks", "duration", "extra_task"].map(|it| number(row, it));
    let master = if column == "gpus" { 0.0 } else { number(row, &format!("master_{column}")) };
    number(row, column) * (tasks * duration + extra) + master * (duration + number(row, "tail"))
}

#[test]
fn a_job_of_equal_containers_is_found_again() {
    let desk = Desk::with_answers(&[apps([app(0, &json!({}))]), two_nodes(), conf(&[])]);
    says(&desk.import("saved"), "Masters: the size of running ones");
    assert_eq!(
        desk.read("week/jobs.csv").lines().nth(1),
        Some("application_1_0000,root.a,ana,0.0,100.0,3,,2048,1,,1024,1,0,,2.0,102.0,,100.0,100.0")
    );
    desk.replay();
    assert_eq!(desk.times("application_1_0000"), [0.0, 0.0, 100.0]);
}

#[test]
fn a_master_has_the_size_of_running_ones_of_its_type() {
    let usages = json!({"resourceUsagesByPartition": [{"amUsed": size(4096, 1, 0)}]});
    let desk = Desk::with_answers(&[apps([
        app(0, &json!({"state": "RUNNING", "resourceInfo": usages})),
        app(1, &json!({})),
        app(2, &json!({"applicationType": "TEZ"})),
        app(3, &json!({"unmanagedApplication": true})),
        app(4, &json!({"memorySeconds": 409_600, "vcoreSeconds": 100})),
    ])]);
    says(&desk.import("saved"), "replayed as a task, where a job held too little for both (1 of 4");
    let rows = desk.rows("week/jobs.csv");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| &it["master_memory_mb"])),
        ["4096", "1024", "", ""]
    );
    assert_eq!([&rows[3]["tasks"], &rows[3]["memory_mb"]], ["1", "4096"]);
}

/// Applications with a master and containers of one size, which run for a part of the time each.
fn random_apps(dice: &mut fastrand::Rng, step: i64, counts_vcores: bool) -> Vec<Value> {
    let one = |number| {
        let (millis, memory) = (dice.i64(20_000..3_000_000), step * dice.i64(1..=8));
        let vcores = if counts_vcores { dice.i64(1..=2) } else { 1 };
        let has_gpus = counts_vcores && dice.u8(..4) == 0;
        let busy: i64 = (0..dice.u8(..24)).map(|_| dice.i64(millis / 2..=millis)).sum();
        let gpus = json!([{"key": "yarn.io/gpu", "value": if has_gpus { busy / 1000 } else { 0 }}]);
        let launched = START + number * 3_600_000;
        let changes = json!({
            "startedTime": launched, "launchTime": launched, "finishedTime": launched + millis,
            "memorySeconds": (1024 * millis + memory * busy) / 1000,
            "vcoreSeconds": (millis + vcores * busy) / 1000, "resourceSecondsMap": {"entry": gpus},
        });
        app(number, &changes)
    };
    (0..100).map(one).collect()
}

#[test]
fn resource_seconds_and_run_times_are_preserved() {
    for seed in 0..6 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (step, counts_vcores) = (256 << (seed % 3), seed >= 3);
        let all = random_apps(&mut dice, step, counts_vcores);
        let step = step.to_string();
        let mut keys = vec![("yarn.scheduler.minimum-allocation-mb", &*step)];
        keys.extend(counts_vcores.then_some((".resource-calculator", DOMINANT)));
        let machine = json!({"totalResource": size(262_144, 64, 16 * i64::from(counts_vcores))});
        let machines = nodes((0..4).map(|number| node(number, &machine)));
        let desk = Desk::with_answers(&[apps(all.clone()), machines, conf(&keys)]);
        let summary = desk.import("saved");
        desk.replay();
        for (app, row) in all.iter().zip(desk.rows("week/jobs.csv")) {
            let observed = |field: &str| app.pointer(field).unwrap().as_f64().unwrap();
            let is_within = |column, field, part: f64| {
                (used(&row, column) - observed(field)).abs() <= part * observed(field)
            };
            let gpus = "/resourceSecondsMap/entry/0/value";
            let memory_part = if observed(gpus) > 0.0 { 0.5 } else { 0.002 };
            assert!(is_within("memory_mb", "/memorySeconds", memory_part), "{app} as {row:?}");
            assert!(is_within("gpus", gpus, 0.002), "{app} as {row:?}");
            assert!(is_within("vcores", "/vcoreSeconds", 1.0), "{app} as {row:?}");
            let [submitted, _, ended] = desk.times(&row["id"]);
            let run = (observed("/finishedTime") - observed("/launchTime")) / 1e3;
            assert!((ended - submitted - run).abs() < 0.05, "{app} ran for {}", ended - submitted);
        }
        for kept in summary["resource_seconds"].as_array().unwrap() {
            let ratio = kept["imported"].as_f64().unwrap() / kept["observed"].as_f64().unwrap();
            assert!((0.95..1.05).contains(&ratio), "seed {seed}: {kept}");
        }
    }
}

#[test]
fn what_cannot_be_replayed_is_counted_by_reason() {
    let cases = [
        (json!({"state": "ACCEPTED"}), "it is still running or waiting"),
        (json!({"state": "KILLED", "launchTime": 0, "memorySeconds": 0}), "it never started"),
        (json!({"memorySeconds": i64::MAX}), "it used more than any cluster has"),
        (json!({"startedTime": START - 1}), "it was submitted before --since"),
        (json!({"queue": "root.gone"}), "its queue is not in the settings"),
        (json!({"queue": "b"}), "its queue is stopped"),
        (json!({"startedTime": i64::MIN}), "its times are missing"),
        (json!({"finishedTime": 5}), "its times are out of order"),
        (json!({"appNodeLabelExpression": "ssd"}), "no node has its label"),
        (json!({"memorySeconds": -1}), "no use of resources is recorded for it"),
    ];
    let all = cases.iter().zip(1..).map(|((changes, _), number)| app(number, changes));
    let keys = conf(&[(".root.queues", "a,b"), (".root.b.state", "STOPPED")]);
    let desk = Desk::with_answers(&[apps(all), two_nodes(), keys]);
    desk.refuses(
        "import saved --out week --since 1d",
        &["none of the 10", "9 as it was submitted"],
    );

    desk.write("saved/good", apps([app(0, &json!({}))]).to_string());
    let summary = desk.import("saved --since 2023-11-14T22:13:20");
    let wanted = cases.iter().zip(1..).map(|((_, reason), number)| {
        json!({"reason": reason, "count": 1, "first": format!("application_1_{number:04}")})
    });
    assert_eq!((&summary["jobs"], &summary["skipped"]), (&json!(1), &Value::from_iter(wanted)));
}

#[test]
fn a_finished_application_of_a_release_without_resource_seconds_did_start() {
    let old = app(1, &json!({"launchTime": null, "memorySeconds": null, "vcoreSeconds": null}));
    Desk::with_answers(&[apps([old])])
        .refuses("simulate saved", &["no use of resources is recorded"]);
}
