//! Replays the public traces in the folder that `HEDDLE_SHARED` names. Run it with `--release`.

use std::path::PathBuf;

use heddle::harness::replay::{Replay, Summary};
use heddle::harness::trace::{Trace, TraceOptions};

fn data(path: &str) -> PathBuf {
    let shared = std::env::var_os("HEDDLE_SHARED").expect("HEDDLE_SHARED names no folder");
    PathBuf::from(shared).join("data").join(path)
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
