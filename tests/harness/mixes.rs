//! Random mixes of jobs with gangs, on a small cluster that preempts: preemption must help more
//! than it harms.

use std::fmt::Write;

use fastrand::Rng;
use heddle::harness::replay::{Replay, Summary};
use heddle::harness::trace::{Trace, TraceOptions};
use heddle::{Resources, Settings};

const MIXES: u64 = 200;
const JOBS: u64 = 20;
const QUEUES: &str = "[queues.a]\norder = \"fair\"\n[queues.b]\n[queues.c]\n[preemption]\n";

/// A table of jobs of which a third are gangs. Each gang fits the cluster beside a few masters.
fn mix(seed: u64) -> String {
    let mut dice = Rng::with_seed(seed);
    let mut table =
        "id,queue,user,submit,duration,tasks,memory_mb,vcores,gang,master,priority\n".to_owned();
    let word = |flag| if flag { "yes" } else { "no" };
    for job in 0..JOBS {
        let (queue, user) = (dice.char('a'..='c'), dice.u8(1..=3));
        let (submit, duration) = (dice.u32(0..600), dice.u32(10..300));
        let (memory, vcores) = (1024 << dice.u8(0..=3), dice.u8(1..=2));
        let is_gang = dice.u8(..3) == 0;
        let tasks =
            if is_gang { dice.u32(2..=(24 * 1024 / memory).min(8)) } else { dice.u32(1..=16) };
        let (gang, master, priority) = (word(is_gang), word(dice.bool()), dice.u8(0..=2));
        let row =
            format!("{submit},{duration},{tasks},{memory},{vcores},{gang},{master},{priority}");
        writeln!(table, "j{job},{queue},u{user},{row}").unwrap();
    }
    table
}

fn replay(settings: &Settings, seed: u64) -> Summary {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("jobs.csv");
    std::fs::write(&file, mix(seed)).unwrap();
    let trace = Trace::open(&[file], TraceOptions::default()).unwrap();
    let cluster = Replay::new().nodes(3).node_size(&Resources::new(16384, 16));
    cluster.settings(settings.clone()).seed(seed).run(&trace).unwrap()
}

fn every_job_ends_and_most_tasks_complete(toml: &str) {
    let settings = Settings::from_toml(toml).unwrap();
    let failures = Vec::from_iter((0..MIXES).filter_map(|seed| {
        let summary = replay(&settings, seed);
        let (jobs, tasks) = (&summary.total.jobs, &summary.total.tasks);
        // No node fails, so a task that is lost went with a preempted member or master.
        let killed = tasks.preempted + tasks.lost;
        let is_right = summary.is_sound() && jobs.finished == JOBS && killed < tasks.completed;
        (!is_right).then(|| format!("mix {seed}: {jobs:?}, {tasks:?}\n{}", mix(seed)))
    }));
    assert!(failures.is_empty(), "{} of {MIXES} fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn preemption_for_guarantees_kills_fewer_tasks_than_complete() {
    every_job_ends_and_most_tasks_complete(QUEUES);
}

#[test]
fn preemption_for_balance_kills_fewer_tasks_than_complete() {
    every_job_ends_and_most_tasks_complete(&format!("{QUEUES}balance = \"30s\"\n"));
}
