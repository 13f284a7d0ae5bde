//! What becomes of a Spark application's stages, attempts and settings.

use serde_json::{Value, json};

use super::{ONE_NODE, at, held_mb, lines, outcome, replay};
use crate::support::Desk;

/// An attempt's index, its start, its end, and how it ended.
pub(super) type Attempt = (u32, u64, u64, &'static str);

/// An application on YARN in cluster mode, whose executors have two cores and start in 5 seconds.
pub(super) fn log(settings: &[(&str, &str)], stages: &[(u64, &[Attempt])], end: u64) -> String {
    let mut properties = json!({"spark.master": "yarn", "spark.submit.deployMode": "cluster"});
    settings.iter().for_each(|(key, value)| properties[format!("spark.{key}")] = json!(value));
    let executor = json!({"Total Cores": 2, "Request Time": at(0)});
    let mut events = vec![
        event("EnvironmentUpdate", json!({"Spark Properties": properties})),
        event(
            "ApplicationStart",
            json!({"App Name": "a", "App ID": "application_1_1", "Timestamp": at(0)}),
        ),
        event("ExecutorAdded", json!({"Timestamp": at(5), "Executor Info": executor})),
    ];
    for (stage, &(submitted, attempts)) in stages.iter().enumerate() {
        let info = json!({"Stage ID": stage, "Submission Time": at(submitted)});
        events.push(event("StageSubmitted", json!({"Stage Info": info})));
        for &(index, start, end, reason) in attempts {
            let info = json!({"Task ID": events.len(), "Index": index,
                "Launch Time": at(start), "Finish Time": at(end)});
            let reason = json!({"Reason": reason, "Exit Caused By App": false});
            events.push(event(
                "TaskEnd",
                json!({"Stage ID": stage, "Task End Reason": reason, "Task Info": info}),
            ));
        }
    }
    events.push(event("ApplicationEnd", json!({"Timestamp": at(end)})));
    lines(&events)
}

fn event(name: &str, mut fields: Value) -> Value {
    fields["Event"] = json!(format!("SparkListener{name}"));
    fields
}

#[test]
fn the_drivers_time_before_between_and_after_stages_is_kept() {
    let stages: [(_, &[_]); 2] = [(10, &[(0, 10, 20, "Success")]), (50, &[(0, 50, 55, "Success")])];
    let summary = replay(log(&[], &stages, 75), "");
    assert_eq!(outcome(&summary), (2, 75.0));
    assert_eq!(summary["wait_seconds"]["max"], 10.0);
}

#[test]
fn a_stage_that_was_starved_lets_the_next_one_start_sooner() {
    let starved = [(0, 100, 110, "Success"), (1, 110, 120, "Success")];
    let stages: [(_, &[_]); 2] = [(10, &starved), (121, &[(0, 121, 131, "Success")])];
    assert_eq!(outcome(&replay(log(&[], &stages, 131), "")), (3, 31.0));
}

#[test]
fn stages_that_overlapped_run_side_by_side() {
    let stages: [(_, &[_]); 4] = [
        (10, &[(0, 10, 40, "Success")]),
        (10, &[(0, 10, 20, "Success")]),
        (20, &[(0, 20, 60, "Success")]),
        (60, &[(0, 60, 70, "Success")]),
    ];
    assert_eq!(outcome(&replay(log(&[], &stages, 70), "")), (4, 70.0));
}

#[test]
fn a_failed_attempt_counts_and_a_preempted_one_does_not() {
    for (reason, seconds) in [("ExceptionFailure", 40.0), ("ExecutorLostFailure", 30.0)] {
        let attempts = [(0, 10, 20, reason), (0, 20, 40, "Success")];
        assert_eq!(
            outcome(&replay(log(&[], &[(10, &attempts)], 40), "")),
            (1, seconds),
            "{reason}"
        );
    }
}

#[test]
fn containers_have_the_sizes_that_spark_asks_for() {
    let held = |settings: &[_]| held_mb(&replay(log(settings, &[], 100), ONE_NODE));
    let (driver, executor) = (1024.0 + 384.0, 1024.0 + 384.0);
    assert_eq!(held(&[]), driver + executor);
    assert_eq!(held(&[("executor.instances", "3")]), driver + 3.0 * executor);
    assert_eq!(held(&[("submit.deployMode", "client")]), 512.0 + 384.0 + executor);
    assert_eq!(held(&[("driver.memory", "5G")]), 5632.0 + executor);
    assert_eq!(
        held(&[("executor.memory", "4g"), ("executor.memoryOverheadFactor", "0.5")]),
        driver + 6144.0
    );
    assert_eq!(held(&[("yarn.executor.memoryOverhead", "2048")]), driver + 3072.0);

    let extras = [("memory.offHeap.size", "1073741824"), ("executor.pyspark.memory", "512m")];
    let switches = [("memory.offHeap.enabled", "true"), ("yarn.isPython", "true")];
    assert_eq!(held(&extras), driver + executor);
    assert_eq!(held(&[extras, switches].concat()), driver + executor + 1536.0);
}

#[test]
fn only_a_long_way_from_submission_to_the_driver_is_a_wait() {
    for (before, wait, turnaround) in [(4, 0.0, 24.0), (70, 60.0, 30.0)] {
        let submitted = (at(0) - before * 1000).to_string();
        let summary = replay(log(&[("app.submitTime", &submitted)], &[], 20), "");
        assert_eq!(summary["observed_wait_seconds"]["max"], wait);
        assert_eq!(outcome(&summary), (0, turnaround));
    }
}

#[test]
fn an_application_that_used_no_cluster_is_skipped() {
    let desk = Desk::with(&[
        ("logs/local-1", &log(&[("master", "local[4]")], &[], 9)),
        ("logs/application_1_1", &log(&[], &[], 9)),
    ]);
    let summary = desk.simulate("logs");
    assert_eq!(summary["jobs"]["submitted"], 1);
    assert!(summary["skipped"][0]["reason"].to_string().contains("local mode"));
}
