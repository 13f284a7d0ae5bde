//! Replays the public traces in the folder that `HEDDLE_SHARED` names. Run it with `--release`.

#[path = "../support/easy.rs"]
mod easy;

use std::path::PathBuf;

use heddle::harness::replay::{Replay, Summary};
use heddle::harness::trace::{Trace, TraceOptions};

use crate::recorded::shared;

fn data(path: &str) -> PathBuf {
    shared("data").join(path)
}

fn conf(folder: &str) -> Replay {
    Replay::new().conf(data("configs").join(folder)).unwrap()
}

fn open(file: &str) -> Trace {
    Trace::open(&[data("traces").join(file)], TraceOptions::default()).unwrap()
}

#[track_caller]
fn finishes(replay: &Replay, file: &str, jobs: u64) -> Summary {
    let summary = replay.run(&open(file)).unwrap();
    assert!(summary.is_sound(), "{file}: {:?} {:?}", summary.audit_violations, summary.unfinished);
    assert_eq!((summary.total.jobs.submitted, summary.total.jobs.finished), (jobs, jobs), "{file}");
    summary
}

#[test]
fn sls_traces_finish_on_both_drivers() {
    let replay = conf("lgasyou-spark-scheduler-configuration-optimizer").nodes(20);
    for (number, jobs, tasks) in [(0, 25, 291), (1, 24, 429), (2, 25, 564), (5, 23, 118)] {
        let file = format!("sls-lgasyou/sls-jobs{number}.json");
        for replay in [replay.clone(), replay.clone().threads(2)] {
            assert_eq!(finishes(&replay, &file, jobs).total.tasks.completed, tasks);
        }
    }
}

#[test]
fn hadoops_pacing_is_within_a_tenth_of_hadoops_simulator() {
    let replay = conf("apache-hadoop/sls-sample-conf");
    for seed in 0..10 {
        let mut took = Vec::new();
        let replay = replay.clone().seed(seed);
        let trace = open("sls-from-rumen");
        replay.watch(&trace, |job| took.push(job.finish_s.unwrap() - job.submit_s)).unwrap();
        assert_eq!(took.len(), 2);
        for (ours, hadoops) in took.into_iter().zip([236.0, 360.0]) {
            assert!((ours / hadoops - 1.0).abs() < 0.1, "{ours} s against {hadoops} s");
        }
    }
}

#[test]
fn hadoops_samples_finish() {
    let replay = conf("apache-hadoop/sls-test");
    for (file, jobs) in [("inputsls", 2), ("sls_dag", 2), ("syn", 10), ("syn_stream", 5)] {
        for nodes in ["nodes.json", "nodes-with-resources.json"] {
            let replay = replay.clone().node_list(data("traces/hadoop-sls").join(nodes)).unwrap();
            finishes(&replay, &format!("hadoop-sls/{file}.json"), jobs);
        }
    }
    let summary = finishes(&conf("apache-hadoop/sls-sample-conf"), "hadoop-rumen", 2);
    assert_eq!((summary.total.tasks.completed, summary.nodes), (192, 4));
}

#[test]
fn facebooks_days_finish() {
    for (name, jobs) in [
        ("2009_samples_24_times_1hr_0_first50jobs", 50),
        ("2009_samples_24_times_1hr_0", 5894),
        ("2010_samples_24_times_1hr_0", 24_442),
        ("2010_samples_24_times_1hr_withInputPaths_0", 25_428),
    ] {
        finishes(&Replay::new(), &format!("swim-facebook/FB-{name}.tsv"), jobs);
    }
}

#[test]
fn nasas_log_finishes() {
    assert_eq!(finishes(&Replay::new(), "swf-nasa-ipsc", 18_239).nodes, 128);
}

/// With true run times as limits. A higher load is either the same jobs in less time, or, as
/// `--load` has it, some of them twice.
#[test]
fn nasas_jobs_wait_no_longer_than_under_easy_backfilling() {
    let log =
        std::fs::read_to_string(data("traces/swf-nasa-ipsc/NASA-iPSC-1993-3.1-cln.swf")).unwrap();
    let job = |line: &str| {
        let field = |at| line.split_whitespace().nth(at).unwrap().parse::<u64>().unwrap();
        easy::Job { submit: field(1), run: field(3), limit: field(3).max(1), width: field(4) }
    };
    let jobs = Vec::from_iter(log.lines().filter(|line| !line.starts_with(';')).map(job));
    easy::assert_as_good_as_easy("load 1", &jobs, 128);
    let hurried =
        Vec::from_iter(jobs.iter().map(|&job| easy::Job { submit: job.submit * 2 / 3, ..job }));
    easy::assert_as_good_as_easy("load 1.5, in less time", &hurried, 128);
    let mut dice = fastrand::Rng::with_seed(0);
    let echo = |&job: &easy::Job| {
        dice.bool().then(|| easy::Job { submit: job.submit + dice.u64(..3600), ..job })
    };
    let mut echoed = Vec::from_iter(jobs.iter().filter_map(echo).chain(jobs.clone()));
    echoed.sort_by_key(|job| job.submit);
    easy::assert_as_good_as_easy("load 1.5, with repeats", &echoed, 128);
}

#[test]
fn alibabas_pods_finish_unless_they_have_no_times() {
    let folder = data("traces/alibaba-gpu-2023");
    // Pod 1639 of the second list wants more cores than any node with its model of GPU has.
    for (pods, nodes, count, rejected) in
        [("default", "all", 1523, 0), ("gpuspec33", "gpu", 1213, 1)]
    {
        let replay =
            Replay::new().node_list(folder.join(format!("openb_node_list_{nodes}_node.csv")));
        let trace = open(&format!("alibaba-gpu-2023/openb_pod_list_{pods}.csv"));
        let summary = replay.unwrap().run(&trace).unwrap();
        assert!(summary.is_sound(), "{:?} {:?}", summary.audit_violations, summary.unfinished);
        assert_eq!((summary.nodes, summary.skipped[0].count), (count, 897));
        assert_eq!(
            (summary.total.jobs.finished, summary.total.jobs.rejected),
            (8152 - 897 - rejected, rejected)
        );
    }
    let timeless =
        Trace::open(&[folder.join("openb_pod_list_multigpu20.csv")], TraceOptions::default());
    assert!(timeless.unwrap_err().to_string().contains("heddle pack"));
}
