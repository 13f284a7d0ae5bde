//! How quickly the engine answers, and what it costs when there is nothing to answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::cluster::Cluster;
use super::stopwatch::Stopwatch;
use super::{BenchError, Figures};
use crate::{Engine, Resources, Settings};

/// Long enough between two asks for the engine's threads to fall asleep.
const PAUSE: Duration = Duration::from_micros(500);
/// Paced heartbeats go out in so many slices a round.
const SLICES: usize = 100;

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// From ask to grant: on an idle engine, and while heartbeats arrive at half their peak rate.
pub(super) fn latency(
    cluster: &Cluster<'_>,
    watch: &mut Stopwatch,
    duration: Duration,
) -> Result<Figures, BenchError> {
    let lists = cluster.running_lists();
    let mut peak = Stopwatch::default();
    peak.repeat(duration / 5, || cluster.repeat_heartbeats(&lists))?;
    let pace =
        peak.elapsed.mul_f64(2.0 * lists.len() as f64 / peak.operations as f64) / SLICES as u32;

    let idle = sample_grants(&cluster.engine, watch, duration * 2 / 5)?;
    let done = AtomicBool::new(false);
    let (loaded, rate) = thread::scope(|scope| {
        let storm = scope.spawn(|| -> Result<f64, BenchError> {
            let (started, mut sent) = (Instant::now(), 0);
            let slices = (0..SLICES)
                .map(|slice| slice * lists.len() / SLICES..(slice + 1) * lists.len() / SLICES);
            for (tick, nodes) in
                (1..).zip(slices.cycle()).take_while(|_| !done.load(Ordering::Relaxed))
            {
                sent += nodes.len();
                cluster.send_heartbeats(&lists, nodes)?;
                thread::sleep((pace * tick).saturating_sub(started.elapsed()));
            }
            Ok(sent as f64 / started.elapsed().as_secs_f64())
        });
        let loaded = sample_grants(&cluster.engine, watch, duration * 2 / 5);
        done.store(true, Ordering::Relaxed);
        (loaded, storm.join().expect("the storm does not panic"))
    });
    let loaded = loaded?;
    let percentile = |sorted: &[Duration], percent: usize| {
        milliseconds(sorted[(sorted.len() - 1) * percent / 100])
    };
    Ok(Figures::from([
        ("idle_p50_ms", percentile(&idle, 50)),
        ("idle_p99_ms", percentile(&idle, 99)),
        ("loaded_p50_ms", percentile(&loaded, 50)),
        ("loaded_p99_ms", percentile(&loaded, 99)),
        ("peak_heartbeats_per_second", peak.operations as f64 / peak.elapsed.as_secs_f64()),
        ("loaded_heartbeats_per_second", rate?),
    ]))
}

/// The times that leases took, shortest first.
fn sample_grants(
    engine: &Engine,
    watch: &mut Stopwatch,
    duration: Duration,
) -> Result<Vec<Duration>, BenchError> {
    let (job, size) = (engine.job("q0").open().wait()?, Resources::new(2048, 1));
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || started.elapsed() < duration {
        let (before, mut lease) = (watch.elapsed, None);
        watch.time(|| {
            Ok(job.acquire(size.clone()).wait().map(|granted| lease = Some(granted)).map(|()| 1)?)
        })?;
        times.push(watch.elapsed - before);
        drop(lease);
        thread::sleep(PAUSE);
    }
    times.sort_unstable();
    Ok(times)
}

/// The part of one core that the process takes while nobody calls the engine.
pub(super) fn idle(watch: &mut Stopwatch, duration: Duration) -> Result<Figures, BenchError> {
    let started = ProcessTime::now();
    watch.time(|| {
        thread::sleep(duration);
        Ok(0)
    })?;
    Ok(Figures::from([(
        "percent_of_a_core",
        100.0 * started.elapsed().div_duration_f64(watch.elapsed),
    )]))
}

/// Refreshes while the cluster churns. Scheduling pauses for no longer than the engine takes to
/// answer, which also includes the wait behind other events.
pub(super) fn refresh(
    cluster: &mut Cluster<'_>,
    settings: &Settings,
    watch: &mut Stopwatch,
    duration: Duration,
) -> Result<Figures, BenchError> {
    let (engine, done) = (cluster.engine.clone(), AtomicBool::new(false));
    let mut times = thread::scope(|scope| {
        let operator = scope.spawn(|| -> Result<Vec<Duration>, BenchError> {
            let mut times = Vec::new();
            while times.is_empty() || !done.load(Ordering::Relaxed) {
                thread::sleep(duration / 20);
                // The settings are validated here, on the caller's thread.
                let validated = engine.refresh(settings);
                let started = Instant::now();
                validated.wait()?;
                times.push(started.elapsed());
            }
            Ok(times)
        });
        let churned = watch.repeat(duration, || cluster.churn());
        done.store(true, Ordering::Relaxed);
        churned.and(operator.join().expect("the operator does not panic"))
    })?;
    times.sort_unstable();
    Ok(Figures::from([
        ("refresh_p50_ms", milliseconds(times[times.len() / 2])),
        ("refresh_max_ms", milliseconds(times[times.len() - 1])),
    ]))
}
