//! A working morning on a small cluster, on which three teams get in each other's way.

use std::time::Duration;

use fastrand::Rng;

use super::job::{Job, Machine, Record, Tasks};
use crate::Resources;

const MINUTE: u64 = 60;
const MORNING: u64 = 240 * MINUTE;

pub(super) fn records() -> Vec<Record> {
    let mut dice = Rng::with_seed(1);
    let tasks = |stage, count, seconds, memory, vcores| Tasks {
        stage,
        count,
        duration: Duration::from_secs(seconds),
        size: Resources::new(memory, vcores),
        ..Tasks::default()
    };
    let job = |queue: &str, number, user: String, submit, tasks: &[Tasks]| Job {
        id: format!("{queue}-{number}"),
        queue: Some(queue.into()),
        user: Some(user),
        submit: Duration::from_secs(submit),
        tasks: tasks.into(),
        ..Job::default()
    };
    let mut jobs = Vec::new();
    // Every half hour a pipeline borrows whatever is idle, with long tasks.
    for number in 0..MORNING / (30 * MINUTE) {
        let map = |_| tasks(0, dice.u32(4..9), dice.u64(4 * MINUTE..10 * MINUTE), 2048, 1);
        let mut stages: Vec<_> = (0..30).map(map).collect();
        stages.push(tasks(1, 20, 4 * MINUTE, 4096, 2));
        let job = job("etl", number, "pipeline".into(), number * 30 * MINUTE, &stages);
        jobs.push(Job { master: Some(Resources::default()), ..job });
    }
    // Analysts want quick answers.
    for number in 0..240 {
        let query = tasks(0, dice.u32(2..24), dice.u64(10..90), 1024, 1);
        let user = format!("analyst{}", dice.u32(1..=6));
        jobs.push(job("adhoc", number, user, dice.u64(..MORNING), &[query]));
    }
    // Training needs all of its workers at once.
    for number in 0..16 {
        let workers = tasks(0, dice.u32(4..=10), dice.u64(10 * MINUTE..25 * MINUTE), 8192, 4);
        let workers = Tasks { gang: true, ..workers };
        jobs.push(job("training", number, "trainer".into(), dice.u64(..MORNING), &[workers]));
    }
    let nodes = Record::Nodes(Machine::numbered(20, 2));
    jobs.into_iter().map(|job| Record::Job(job, 1)).chain([nodes]).collect()
}
