//! Small traces on which holds and preemption once went wrong, replayed to their end.

use std::path::Path;

use heddle::Settings;
use heddle::harness::replay::{Replay, Summary};
use heddle::harness::trace::{Trace, TraceOptions};

fn replay(name: &str, cluster: Replay) -> Summary {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/harness/faults").join(name);
    let trace = Trace::open(&[folder.join("jobs.csv")], TraceOptions::default()).unwrap();
    let queues = std::fs::read_to_string(folder.join("queues.toml")).ok();
    let settings = queues.map(|text| Settings::from_toml(&text).unwrap());
    let summary = settings.into_iter().fold(cluster, Replay::settings).run(&trace).unwrap();
    assert!(summary.is_sound());
    summary
}

fn nodes(count: usize, each: &str) -> Replay {
    Replay::new().nodes(count).node_size(&each.parse().unwrap())
}

#[test]
fn a_borrowing_gang_is_killed_once_and_not_let_in_ahead_of_the_owner() {
    let name = "borrowing-gang-is-readmitted-and-killed-again";
    let summary = replay(name, nodes(10, "memory=4096,vcores=4"));
    assert_eq!(summary.total.tasks.preempted + summary.total.tasks.lost, 10);
    assert!(summary.figures_of("root.b").unwrap().turnaround_seconds.max() < 13.0 * 60.0);
}

#[test]
fn balancing_does_not_kill_a_gang_again_and_again() {
    let summary =
        replay("balancing-kills-a-gang-again-and-again", nodes(2, "memory=16384,vcores=16"));
    assert_eq!(summary.total.jobs.finished, 8);
    assert!(summary.simulated_seconds < 30.0 * 60.0, "{} s", summary.simulated_seconds);
}

#[test]
fn a_hold_on_one_node_idles_no_gpu_of_another() {
    for seed in 0..8 {
        let cluster = Replay::new().nodes(2).seed(seed);
        let summary = replay("reservation-idles-another-nodes-gpus", cluster);
        let small = summary.slowest_jobs.iter().find(|job| job.id == "small");
        assert!(summary.total.jobs.finished == 4 && small.is_none_or(|job| job.waiting_s == 0.0));
    }
}
