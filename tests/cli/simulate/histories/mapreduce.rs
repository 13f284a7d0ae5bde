//! What becomes of a MapReduce job's attempts, gaps and sizes.

use serde_json::{Value, json};

use super::{ONE_NODE, at, held_mb, lines, notes, outcome, replay};
use crate::support::{Desk, xml};

/// An attempt's kind and number such as `m_0_1`, its start, its end, and how it ended.
type Attempt = (&'static str, u64, u64, &'static str);

fn event(kind: &str, fields: &Value) -> Value {
    json!({"type": kind, "event": {"Record": fields}})
}

/// A job whose master started at once, and was ready after 2 seconds.
fn history(attempts: &[Attempt], last: &[Value]) -> String {
    let mut events = vec![
        event("AM_STARTED", &json!({"startTime": at(0)})),
        event("JOB_SUBMITTED", &json!({"jobid": "job_1_1", "submitTime": at(0)})),
        event("JOB_INITED", &json!({"launchTime": at(2)})),
    ];
    for &(id, start, end, ending) in attempts {
        let kind = if id.starts_with('m') { "MAP_ATTEMPT" } else { "REDUCE_ATTEMPT" };
        let fields = json!({"attemptId": format!("attempt_1_1_{id}"),
            "startTime": at(start), "finishTime": at(end)});
        events.extend(["STARTED", ending].map(|it| event(&format!("{kind}_{it}"), &fields)));
    }
    format!("Avro-Json\n{{}}\n{}{}", lines(&events), lines(last))
}

fn ended(kind: &str, seconds: u64) -> Value {
    event(kind, &json!({"finishTime": at(seconds)}))
}

fn finished(attempts: &[Attempt], seconds: u64) -> String {
    history(attempts, &[ended("JOB_FINISHED", seconds)])
}

#[test]
fn the_masters_own_time_is_kept_and_waits_for_room_are_not() {
    let prompt = finished(&[("m_0_0", 4, 14, "FINISHED"), ("r_0_0", 16, 36, "FINISHED")], 41);
    assert_eq!(outcome(&replay(prompt, "")), (2, 41.0));

    let starved =
        finished(&[("m_0_0", 600, 610, "FINISHED"), ("r_0_0", 900, 920, "FINISHED")], 925);
    let summary = replay(starved, "");
    assert_eq!(outcome(&summary), (2, 2.0 + 3.0 + 10.0 + 3.0 + 20.0 + 5.0));
    assert_eq!(summary["observed_turnaround_seconds"]["max"], 925.0);
}

#[test]
fn a_wait_for_the_master_is_observed_and_not_replayed() {
    let on_time = finished(&[("m_0_0", 4, 14, "FINISHED")], 14);
    let submit = |time| format!("\"submitTime\":{time}");
    let summary = replay(on_time.replace(&submit(at(0)), &submit(at(0) - 63_000)), "");
    assert_eq!(summary["observed_wait_seconds"]["max"], 60.0);
    assert_eq!(outcome(&summary), (1, 17.0));
}

#[test]
fn a_failed_attempt_counts_and_a_preempted_one_does_not() {
    for (ending, seconds) in [("FAILED", 34.0), ("KILLED", 24.0)] {
        let job = finished(&[("m_0_0", 4, 14, ending), ("m_0_1", 20, 40, "FINISHED")], 40);
        assert_eq!(outcome(&replay(job, "")), (1, seconds), "{ending}");
    }
}

#[test]
fn a_speculative_attempt_is_a_task_of_its_own() {
    let job = finished(&[("m_0_0", 4, 54, "KILLED"), ("m_0_1", 34, 54, "FINISHED")], 54);
    assert_eq!(outcome(&replay(job, "")), (2, 54.0));
}

#[test]
fn an_early_reduce_counts_from_the_end_of_the_maps() {
    let maps = [("m_0_0", 4, 14, "FINISHED"), ("m_1_0", 4, 104, "FINISHED")];
    let reduces = [("r_0_0", 15, 50, "KILLED"), ("r_0_1", 60, 114, "FINISHED")];
    let summary = replay(finished(&[maps, reduces].concat(), 114), "");
    assert_eq!(outcome(&summary), (3, 114.0));
    assert!(notes(&summary, "before the maps were done"));
}

#[test]
fn a_map_that_runs_again_for_lost_output_does_not_erase_the_reduces() {
    let attempts = [
        ("m_0_0", 4, 14, "FINISHED"),
        ("r_0_0", 14, 44, "FINISHED"),
        ("m_0_0", 4, 50, "KILLED"),
        ("m_0_1", 50, 60, "FINISHED"),
    ];
    assert_eq!(outcome(&replay(finished(&attempts, 60), "")), (2, 4.0 + 20.0 + 30.0));
}

#[test]
fn unsuccessful_and_unended_jobs_run_as_far_as_they_got() {
    let attempts = [("m_0_0", 4, 14, "FINISHED"), ("m_1_0", 4, 4, "STARTED")];
    let killed = replay(history(&attempts, &[ended("JOB_KILLED", 30)]), "");
    assert_eq!(outcome(&killed), (2, 30.0));
    assert!(notes(&killed, "failed or were killed"));

    let unended = replay(history(&attempts, &[]), "");
    assert_eq!(outcome(&unended), (2, 14.0));
    assert!(notes(&unended, "have no end") && unended["observed_turnaround_seconds"].is_null());

    assert_eq!(outcome(&replay(history(&[], &[ended("JOB_FAILED", 7)]), "")), (0, 7.0));
}

#[test]
fn sizes_come_from_the_counters_or_else_the_settings() {
    // The map runs for half of the job's time.
    let map = [("m_0_0", 4, 14, "FINISHED")];
    let desk = Desk::with(&[("job.jhist", &finished(&map, 20))]);
    let held = || held_mb(&desk.simulate(&format!("job.jhist {ONE_NODE}")));
    assert_eq!(held(), 1024.0 + 512.0);

    let settings =
        [("yarn.app.mapreduce.am.resource.mb", "2048"), ("mapreduce.map.memory.mb", "4096")];
    desk.write("job_1_1_conf.xml", xml("", &settings));
    assert_eq!(held(), 2048.0 + 2048.0);

    let counts = |mb: u64| {
        json!([{"name": "MILLIS_MAPS", "value": 10_000},
            {"name": "MB_MILLIS_MAPS", "value": mb * 10_000}])
    };
    let groups = json!([
        {"name": "org.apache.hadoop.mapreduce.JobCounter", "counts": counts(6144)},
        {"name": "the user's own", "counts": counts(1)},
    ]);
    let end =
        event("JOB_FINISHED", &json!({"finishTime": at(20), "totalCounters": {"groups": groups}}));
    desk.write("job.jhist", history(&map, &[end]));
    assert_eq!(held(), 2048.0 + 3072.0);

    desk.write("job_1_1_conf.xml", "<configuration><property>");
    desk.refuses("simulate job.jhist", &["job_1_1_conf.xml", "</configuration>"]);
}

#[test]
fn a_task_that_loses_its_node_runs_again_unless_it_has_told_of_its_end() {
    let job = finished(&[("m_0_0", 4, 14, "FINISHED"), ("m_1_0", 4, 104, "FINISHED")], 104);
    let summary = replay(job, "--nodes 1 --fail-at 50s:1 --repair 10s");
    assert_eq!(outcome(&summary), (2, 160.0));
    assert_eq!(summary["tasks"]["lost"], 1);
}
