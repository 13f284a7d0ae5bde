//! How the replay grows, shrinks and repairs a job's executors.

use super::spark::{Attempt, log};
use super::{ONE_NODE, held_mb, outcome, replay};

/// The memory of the driver, and of each executor.
const CONTAINER_MB: f64 = 1408.0;
const DYNAMIC: [(&str, &str); 3] = [
    ("dynamicAllocation.enabled", "true"),
    ("dynamicAllocation.executorIdleTimeout", "10s"),
    ("shuffle.service.enabled", "true"),
];

/// Eight tasks of 10 seconds that really ran one after another.
fn eight_tasks(start: u64) -> Vec<Attempt> {
    let starts = (start..).step_by(10);
    (0..8).zip(starts).map(|(index, start)| (index, start, start + 10, "Success")).collect()
}

fn one_stage(settings: &[(&str, &str)]) -> String {
    log(settings, &[(10, &eight_tasks(10))], 90)
}

#[test]
fn tasks_take_turns_in_the_slots() {
    let seconds = |settings: &[_], options| outcome(&replay(one_stage(settings), options)).1;
    assert_eq!(seconds(&[("executor.instances", "1")], ""), 50.0);
    assert_eq!(seconds(&[("executor.instances", "4")], ""), 20.0);
    assert_eq!(seconds(&[("executor.instances", "4"), ("task.cpus", "2")], ""), 30.0);
    let room_for_two = "--nodes 1 --node-size memory=5000,vcores=100";
    assert_eq!(seconds(&[("executor.instances", "4")], room_for_two), 30.0);
}

#[test]
fn dynamic_executors_come_when_tasks_are_due() {
    let seconds = |more: &[_]| outcome(&replay(one_stage(&[&DYNAMIC, more].concat()), "")).1;
    assert_eq!(seconds(&[]), 25.0);
    assert_eq!(seconds(&[("dynamicAllocation.maxExecutors", "2")]), 35.0);
    assert_eq!(seconds(&[("dynamicAllocation.initialExecutors", "4")]), 20.0);
}

#[test]
fn idle_executors_go_unless_they_are_needed() {
    // Four executors come at 10 seconds and work until 25. The job ends at 100.
    let executor_seconds = |settings: &[_]| {
        let summary = replay(log(settings, &[(10, &eight_tasks(10))], 165), ONE_NODE);
        assert_eq!(outcome(&summary), (8, 100.0));
        ((held_mb(&summary) / CONTAINER_MB - 1.0) * 100.0).round()
    };
    assert_eq!(executor_seconds(&DYNAMIC), 4.0 * 25.0);
    assert_eq!(executor_seconds(&DYNAMIC[..2]), 4.0 * 90.0, "they hold shuffle output");
}

#[test]
fn initial_executors_that_find_no_work_go_and_the_least_stay() {
    let bounds =
        [("dynamicAllocation.initialExecutors", "3"), ("dynamicAllocation.minExecutors", "1")];
    let summary = replay(log(&[&DYNAMIC[..], &bounds].concat(), &[], 100), ONE_NODE);
    assert_eq!(held_mb(&summary), (CONTAINER_MB * (2.0 + 2.0 * 0.15)).round());
}

#[test]
fn the_tasks_of_a_lost_executor_run_again() {
    let job = one_stage(&[("executor.instances", "1")]);
    let summary = replay(job, "--nodes 1 --fail-at 25s:1 --repair 10s");
    assert_eq!(outcome(&summary), (8, 35.0 + 5.0 + 30.0));
    assert_eq!(summary["tasks"]["lost"], 2);
}

#[test]
fn many_jobs_finish_under_failures_with_either_pacing() {
    for pacing in ["none", "hadoop"] {
        let options = format!("--nodes 8 --load 20 --fail-every 40s --repair 5s --pacing {pacing}");
        let summary = replay(one_stage(&DYNAMIC), &options);
        assert_eq!([&summary["jobs"]["finished"], &summary["tasks"]["completed"]], [20, 160]);
        assert!(summary["tasks"]["lost"].as_u64().unwrap() > 0, "{summary:#}");
    }
}
