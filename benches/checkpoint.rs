//! What a checkpoint, a restore, a forecast and a store cost with 5,000 nodes and 200,000 leases:
//! `cargo bench --bench checkpoint`.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use heddle::store::FileStore;
use heddle::{Checkpoint, Engine, Job, Lease, Pending, Resources};

const NODES: usize = 5000;
const LEASES: usize = 200_000;
const RUNS: usize = 5;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    println!("Milliseconds: the median of {RUNS} runs, and their range");
    for jobs in [1, 2000, LEASES] {
        println!("{LEASES} leases of {jobs} jobs");
        measure(jobs)?;
    }
    with_a_store()
}

fn measure(jobs: usize) -> Outcome<()> {
    let engine = Engine::builder().start()?;
    let (jobs, _leases) = fill(&engine, jobs)?;
    let _waiting = Vec::from_iter((0..1000).map(|_| ask(&jobs[0], 0).send()));
    let probe = engine.job("default").priority(1).open().wait()?;
    engine.add_node("spare", Resources::new(1024, 1)).wait()?;
    let checkpoint = engine.checkpoint().wait()?;
    report("checkpoint", || timed(|| Ok(engine.checkpoint().wait()?)))?;
    report("longest lease meanwhile", || {
        longest_lease(&probe, || Ok(engine.checkpoint().wait().map(drop)?))
    })?;
    report("restore", || {
        let builder = Engine::builder().restore(checkpoint.clone());
        timed(|| {
            let restored = builder.start()?;
            Ok(restored.settle().wait().map(|()| restored)?)
        })
    })?;
    let text = serde_json::to_string(&checkpoint)?;
    report(&format!("reading {} MB of JSON", text.len() >> 20), || {
        timed(|| Ok(serde_json::from_str::<Checkpoint>(&text)?))
    })?;
    report("forecast of 1,000 asks", || timed(|| Ok(engine.forecast().wait()?)))
}

/// Forty leases fill a node. They end one by one, from an hour on.
fn ask(job: &Job, number: usize) -> heddle::Acquiring<Lease> {
    job.acquire(Resources::new(2048, 1)).time_limit(Duration::from_secs(3600 + number as u64))
}

fn fill(engine: &Engine, jobs: usize) -> Outcome<(Vec<Job>, Vec<Lease>)> {
    let size = Resources::new(40 * 2048, 40);
    all((0..NODES).map(|node| engine.add_node(&format!("n{node}"), size.clone()).send()))?;
    let jobs = all((0..jobs).map(|job| engine.job("default").key(&job.to_string()).open().send()))?;
    let leases =
        all((0..LEASES).map(|it| ask(&jobs[it % jobs.len()], it).key(&it.to_string()).send()))?;
    Ok((jobs, leases))
}

fn all<T>(calls: impl Iterator<Item = Pending<T>>) -> Outcome<Vec<T>> {
    Ok(Vec::from_iter(calls).into_iter().map(Pending::wait).collect::<Result<_, _>>()?)
}

fn with_a_store() -> Outcome<()> {
    println!("In a store");
    let folder = tempfile::tempdir()?;
    let open = || Outcome::Ok(Engine::builder().store(FileStore::open(folder.path())?).start()?);
    let (engine, began) = (open()?, Instant::now());
    let held = fill(&engine, 2000)?;
    println!("  {:.0} grants a second", LEASES as f64 / began.elapsed().as_secs_f64());
    engine.shutdown().wait()?;
    drop(held);
    report("restart", || {
        let began = Instant::now();
        let engine = open()?;
        engine.settle().wait()?;
        let took = began.elapsed();
        Ok(engine.shutdown().wait().map(|()| took)?)
    })
}

/// The longest that one lease after another takes while `work` goes on, which bounds any pause.
fn longest_lease(job: &Job, work: impl FnOnce() -> Outcome<()>) -> Outcome<Duration> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let prober = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            while !is_done.load(Ordering::Relaxed) {
                let began = Instant::now();
                drop(job.acquire(Resources::new(1024, 1)).wait()?);
                longest = longest.max(began.elapsed());
                thread::sleep(Duration::from_millis(1));
            }
            Ok::<_, heddle::Error>(longest)
        });
        let outcome = work();
        is_done.store(true, Ordering::Relaxed);
        outcome.and(Ok(prober.join().map_err(|_| "the probe panicked")??))
    })
}

/// What the work returns is dropped afterwards, and given time to go.
fn timed<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<Duration> {
    let began = Instant::now();
    let (made, took) = (work()?, began.elapsed());
    drop(made);
    thread::sleep(Duration::from_millis(700));
    Ok(took)
}

fn report(what: &str, mut run: impl FnMut() -> Outcome<Duration>) -> Outcome<()> {
    let mut times = (0..RUNS).map(|_| Ok(run()?.as_millis())).collect::<Outcome<Vec<_>>>()?;
    times.sort_unstable();
    println!("  {what}: {} ({} to {})", times[RUNS / 2], times[0], times[RUNS - 1]);
    Ok(())
}
