//! A host without an async runtime: `cargo run --example threads`.
//!
//! Eight threads compete for a machine that has room for three of them. Whatever can be awaited
//! also has a blocking `wait`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use heddle::{Engine, Error, Job};

const WORKERS: usize = 8;

fn main() -> Result<(), Error> {
    println!("at most {} of {WORKERS} builds ran at once", build_all()?);
    Ok(())
}

/// Returns the most builds that ran at once.
fn build_all() -> Result<usize, Error> {
    let engine = Engine::builder().start()?;
    engine.add_node("builder", "cpu=12,memory=64Gi".parse()?).wait()?;
    let job = engine.job("default").name("nightly").open().wait()?;

    let running = AtomicUsize::new(0);
    let most = thread::scope(|scope| {
        let workers = Vec::from_iter((0..WORKERS).map(|_| scope.spawn(|| build(&job, &running))));
        let mut seen = workers.into_iter().map(|worker| worker.join().expect("a build panicked"));
        seen.try_fold(0, |most, at_once| at_once.map(|at_once| at_once.max(most)))
    });
    engine.shutdown().wait()?;
    most
}

/// Returns how many builds were running when this one began, itself included.
fn build(job: &Job, running: &AtomicUsize) -> Result<usize, Error> {
    let lease = job.acquire("cpu=4,memory=8Gi".parse()?).wait()?;
    let at_once = running.fetch_add(1, Ordering::SeqCst) + 1;
    println!("building on {} with {}", lease.node(), lease.size());
    thread::sleep(Duration::from_millis(50));
    running.fetch_sub(1, Ordering::SeqCst);
    Ok(at_once)
}

#[test]
fn every_build_runs_and_the_machine_is_never_overbooked() {
    assert!((1..=3).contains(&build_all().unwrap()));
}
