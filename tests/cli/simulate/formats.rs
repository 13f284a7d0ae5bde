//! Each kind of trace, whole and broken.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::{Desk, sls};

const TASK: &str = r#"{"container.duration.ms": 10000}"#;
const PODS: &str = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,\
    creation_time,deletion_time,scheduled_time";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn swf(jobs: &[[i32; 4]]) -> String {
    let line = |[id, submit, time, width]: &[i32; 4]| {
        format!("  {id} {submit} -1 {time} {width} -1 -1 -1 -1 -1 -1 7 1 -1 -1 -1 -1 -1\n")
    };
    jobs.iter().map(line).collect()
}

#[test]
fn json_gives_the_same_results_however_it_is_saved() {
    let (one, two) = (sls("a", "", TASK), sls("b", r#""job.start.ms": "500","#, TASK));
    let clean = format!("{one}{two}");
    let desk = Desk::with(&[("jobs", &clean)]);
    let expected = desk.simulate("jobs");
    assert_eq!(desk.times("b"), [0.5, 0.5, 10.5]);
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes();
    for bytes in [gzip(&clean), utf16, windows, format!("[{one},{two}]").into_bytes()] {
        desk.write("jobs", bytes);
        assert_eq!(desk.simulate("jobs"), expected);
    }
}

#[test]
fn broken_json_is_refused_with_its_place_and_cause() {
    let good = sls("a", "", TASK);
    let desk = Desk::with(&[]);
    for (second, parts) in [
        (
            sls("b", r#""job.count": 1000000000000,"#, TASK),
            ["jobs:3:", "job.count is 1000000000000"],
        ),
        (sls("b", "", r#"{"count": 1e12, "duration.ms": 1}"#), ["jobs:3:", "the limit is"]),
        (sls("b", r#""job.start.ms": -5,"#, TASK), ["jobs:3:", "cannot be negative"]),
        (sls("b", r#""job.start.ms": 1e30,"#, TASK), ["jobs:3:", "100 years"]),
        (sls("b", r#""job.start.ms": "soon","#, TASK), ["jobs:3:", "give a number"]),
        (sls("b", r#""am.type": "stream", "job.end.ms": 3e12,"#, TASK), ["jobs:3:", "would run"]),
        (sls("b", "", "{},"), ["jobs:4:", "trailing comma"]),
        (good[..good.len() - 9].into(), ["jobs:4:", "cut short"]),
        (format!("{{\"job.tasks\": {}", "[".repeat(100_000)), ["jobs:3:", "nested more than"]),
    ] {
        desk.write("jobs", format!("{good}{second}"));
        desk.refuses("simulate jobs", &parts);
    }
    let zipped = gzip(&good.repeat(100));
    desk.write("jobs", &zipped[..zipped.len() - 12]);
    desk.refuses("simulate jobs", &["jobs", "cut short"]);
    desk.write("jobs", format!("[{good},"));
    desk.refuses("simulate jobs", &["jobs:3:", "cut short"]);
}

#[test]
fn files_that_are_no_traces_are_refused() {
    let desk = Desk::with(&[("empty", "\n"), ("prose", "Dear all,\n"), ("other", "{\"a\": 1}")]);
    desk.refuses("simulate absent", &["absent:", "check the path"]);
    desk.refuses("simulate empty", &["empty:", "is empty"]);
    desk.refuses("simulate prose", &["prose:1:", "no known kind"]);
    desk.refuses("simulate prose --format swf", &["prose:1:", "`Dear` is no number"]);
    desk.refuses("simulate other", &["other:1:", "job.tasks"]);
}

#[test]
fn skipped_records_are_counted_and_explained() {
    let jobs =
        [sls("a", "", TASK), sls("b", "", ""), sls("c", "", "{}"), sls("d", "", "")].concat();
    let summary = Desk::with(&[("jobs", &jobs)]).simulate("jobs");
    assert_eq!(summary["jobs"]["submitted"], 1);
    assert_eq!(
        summary["skipped"][0],
        json!({"reason": "the job has no tasks", "count": 2, "first": "jobs:3"})
    );
    assert_eq!(summary["skipped"][1]["first"], "jobs:5");
}

#[test]
fn rumen_counts_from_the_first_job_and_takes_the_last_attempt() {
    const EPOCH: u64 = 1_400_000_000_000;
    let attempt =
        |host, millis| json!({"hostName": host, "startTime": EPOCH, "finishTime": EPOCH + millis});
    let job = |id, after: u64| {
        json!({"jobID": id, "queue": "q", "user": null, "submitTime": EPOCH + after,
            "mapTasks": [{"attempts": [attempt("/r/failed", 99_000), attempt("/r/h1", 4000)]}],
            "reduceTasks": [{"attempts": [attempt("/r/h2", 2000)]}]})
    };
    let desk = Desk::with(&[("history", &format!("{}{}", job("late", 60_000), job("early", 0)))]);
    assert_eq!(desk.simulate("history")["nodes"], 2);
    assert_eq!([desk.times("early"), desk.times("late")], [[0.0, 0.0, 6.0], [60.0, 60.0, 66.0]]);
    desk.write("history", json!({"jobID": "a", "submitTime": EPOCH / 1000}).to_string());
    desk.refuses("simulate history", &["history:1:", "a date in seconds"]);
}

#[test]
fn synth_draws_jobs_by_their_weights_and_distributions() {
    let workload = |queue, weight, class| {
        json!({"queue_name": queue, "workload_weight": weight, "job_classes": [class],
            "time_distribution": [{"time": 100, "weight": 1}, {"time": 900, "weight": 0}]})
    };
    let flat = json!({"class_weight": 1, "mtasks_avg": 1, "mtasks_stddev": 0.001, "mtime_avg": 8000, "mtime_stddev": 4000});
    let listed = json!({"class_weight": 1, "type": "dag",
        "tasks": [{"count": {"discrete": [2, 50], "weights": [1, 0]}, "time": {"val": 3000}}]});
    let mut load = json!({"num_nodes": 12, "nodes_per_rack": 4, "num_jobs": 800, "rand_seed": 5,
        "workloads": [workload("flat", 3, flat), workload("listed", 1, listed)]});
    let desk = Desk::with(&[("load", &load.to_string())]);
    let summary = desk.simulate("load");
    assert_eq!((&summary["jobs"]["finished"], &summary["nodes"]), (&json!(800), &json!(12)));
    let figure = |path: &str| summary.pointer(path).unwrap().as_f64().unwrap();
    assert!((550.0..650.0).contains(&figure("/queues/0/jobs/submitted")));
    // A log-normal of mean 8 and deviation 4 has its median at 7.16.
    assert!((7.5..8.5).contains(&figure("/queues/0/turnaround_seconds/mean")));
    assert!((6.7..7.6).contains(&figure("/queues/0/turnaround_seconds/p50")));
    assert_eq!(figure("/queues/1/tasks/completed"), 2.0 * figure("/queues/1/jobs/submitted"));
    assert!(desk.times("job_1")[0] >= 100.0 && desk.times("job_800")[0] < 900.0);

    load["num_jobs"] = json!(1e12);
    desk.write("load", load.to_string());
    desk.refuses("simulate load", &["load:1:", "num_jobs", "the limit is"]);
}

#[test]
fn swim_derives_tasks_from_bytes() {
    const MB: u64 = 1 << 20;
    let rows = format!(
        "job0\t5\t5\t{}\t{}\t{}\tin1\t\t\njob1\t9\t4\t0\t0\t0\n",
        200 * MB,
        30 * MB,
        20 * MB
    );
    let desk = Desk::with(&[("day.tsv", &rows)]);
    let summary = desk.simulate("day.tsv --nodes 2");
    // Two maps of 5 + 10 seconds, and a reduce of 5 + 5.
    assert_eq!([desk.times("job0"), desk.times("job1")], [[5.0, 5.0, 30.0], [9.0, 9.0, 14.0]]);
    assert_eq!(summary["tasks"]["completed"], 4);
    let options = "--swim-map-mb 50 --swim-reduce-mb 25 --swim-mb-per-second 25 --swim-startup 1s";
    assert_eq!(desk.simulate(&format!("day.tsv --nodes 2 {options}"))["tasks"]["completed"], 7);
    assert_eq!(desk.times("job0"), [5.0, 5.0, 10.0]);

    desk.write("day.tsv", rows.replacen("\t5", "\tn/a", 1));
    desk.refuses("simulate day.tsv", &["day.tsv:1:", "`n/a`"]);
    desk.write("other.csv", "name,a,b,c,d,e\nx,1,2,3,4,5\n");
    desk.refuses("simulate other.csv", &["no known kind"]);
}

#[test]
fn swf_jobs_are_gangs() {
    let jobs =
        swf(&[[1, 0, 100, 3], [2, 10, 50, 2], [3, 500, 0, 4], [4, 600, -1, 1], [5, 700, 9, 5]]);
    let desk = Desk::with(&[("log", &format!("; MaxProcs: 4\n;\n{jobs}"))]);
    let summary = desk.simulate("log");
    assert_eq!([desk.times("2"), desk.times("3")], [[10.0, 100.0, 150.0], [500.0; 3]]);
    assert_eq!(
        (&summary["skipped"][0]["count"], &summary["jobs"]["rejected"]),
        (&json!(1), &json!(1))
    );
    assert!(summary["unfinished"].to_string().contains("can never run"));

    desk.write("log", &jobs[..jobs.len() - 20]);
    desk.refuses("simulate log", &["log:5:", "cut short"]);
    desk.write("log", swf(&[[1, -30, 100, 3]]));
    desk.refuses("simulate log", &["log:1:", "negative"]);
}

#[test]
fn a_gang_that_loses_a_member_starts_again_whole() {
    let desk = Desk::with(&[("log", &swf(&[[1, 0, 100, 4]]))]);
    let summary = desk.simulate("log --fail-at 30s:1 --repair 10m");
    assert_eq!(desk.times("1"), [0.0, 0.0, 730.0]);
    assert_eq!(summary["tasks"], json!({"completed": 4, "preempted": 0, "lost": 4}));
    // Its other nodes were given back while it waited: 130 of 730 seconds.
    assert_eq!(summary["used_percent"], 17.81);
}

#[test]
fn pods_share_gpus_and_keep_to_their_models() {
    let pod =
        |name, share, model| format!("{name},500,1024,1,{share},{model},LS,Running,0,107,7\n");
    let pods =
        [pod("a", 600, "T4|T4"), pod("b", 400, "T4"), pod("c", 600, "T4|G9"), pod("d", 1000, "")];
    let desk = Desk::with(&[
        ("pods.csv", &format!("{PODS}\n{}never,1,1,0,0,,BE,Pending,0,5,\n", pods.concat())),
        ("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\nt,8000,8192,1,T4\nv,8000,8192,4,V100\n"),
        ("timeless.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,1000\n"),
    ]);
    let summary = desk.simulate("pods.csv --nodes nodes.csv");
    assert_eq!(["a", "b", "c", "d"].map(|id| desk.times(id)[2]), [100.0, 100.0, 200.0, 100.0]);
    assert_eq!(summary["skipped"][0]["first"], "pods.csv:6");
    assert_eq!(desk.simulate("pods.csv nodes.csv")["queues"], summary["queues"]);
    assert_eq!(desk.simulate("pods.csv --nodes 3")["jobs"]["finished"], 4);
    desk.write("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\nv,8000,8192,4,V100\n");
    assert_eq!(desk.simulate("pods.csv nodes.csv")["jobs"]["rejected"], 3);
    desk.refuses("simulate timeless.csv", &["no times", "heddle pack"]);
}
