//! Textbook EASY backfilling, as the judge of the engine's.

use std::fmt::Write;

use heddle::harness::replay::Replay;
use heddle::harness::trace::{Trace, TraceOptions};

/// Times are in seconds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Job {
    pub(crate) submit: u64,
    pub(crate) run: u64,
    pub(crate) limit: u64,
    pub(crate) width: u64,
}

/// The first in line reserves the time at which it will fit. Others may start before it if they end
/// by then, or take only processors that it will not need. The jobs must be in order of submission.
fn easy_waits(jobs: &[Job], processors: u64) -> Vec<f64> {
    let (mut waits, mut line, mut running) =
        (Vec::new(), Vec::<Job>::new(), Vec::<(u64, Job)>::new());
    let mut coming = jobs.iter().copied().peekable();
    while let Some(now) = running
        .iter()
        .map(|(start, job)| start + job.run)
        .chain(coming.peek().map(|it| it.submit))
        .min()
    {
        running.retain(|(start, job)| start + job.run > now);
        line.extend(std::iter::from_fn(|| coming.next_if(|job| job.submit <= now)));
        let mut free = processors - running.iter().map(|(_, job)| job.width).sum::<u64>();
        let mut reservation = None;
        line.retain(|&job| {
            let may_pass =
                |&(shadow, spare): &(u64, u64)| now + job.limit <= shadow || job.width <= spare;
            if job.width > free || !reservation.as_ref().is_none_or(may_pass) {
                reservation.get_or_insert_with(|| reserve(&running, processors, job.width));
                return true;
            }
            if let Some((_, spare)) = reservation.as_mut().filter(|it| now + job.limit > it.0) {
                *spare -= job.width;
            }
            free -= job.width;
            running.push((now, job));
            waits.push((now - job.submit) as f64);
            false
        });
    }
    waits
}

/// When so many processors are free by the limits, and how many more are then.
fn reserve(running: &[(u64, Job)], processors: u64, width: u64) -> (u64, u64) {
    let end = |&(start, job): &(u64, Job)| start + job.limit;
    let free_at = |time| {
        processors - running.iter().filter(|it| end(it) > time).map(|it| it.1.width).sum::<u64>()
    };
    let shadow = running.iter().map(end).filter(|&time| free_at(time) >= width).min().unwrap();
    (shadow, free_at(shadow) - width)
}

fn replayed_waits(jobs: &[Job], processors: u64) -> Vec<f64> {
    let mut log = format!("; MaxProcs: {processors}\n");
    for (number, Job { submit, run, limit, width }) in jobs.iter().enumerate() {
        writeln!(
            log,
            "{number} {submit} -1 {run} {width} -1 -1 -1 {limit} -1 1 {} 1 -1 -1 -1 -1 -1",
            number % 9
        )
        .unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let (trace, mut waits) =
        (Trace::open(&[file.path()], TraceOptions::default()).unwrap(), Vec::new());
    let summary = Replay::new()
        .watch(&trace, |job| waits.push(job.first_task_s.unwrap() - job.submit_s))
        .unwrap();
    assert!(
        summary.is_sound() && summary.total.jobs.finished == jobs.len() as u64,
        "{:?}",
        summary.unfinished
    );
    waits
}

/// The engine's mean wait may be 1.15 times that of EASY, and its longest 1.5 times.
#[track_caller]
pub(crate) fn assert_as_good_as_easy(name: &str, jobs: &[Job], processors: u64) {
    let figures = |waits: Vec<f64>| {
        (waits.iter().sum::<f64>() / waits.len() as f64, waits.into_iter().fold(0.0, f64::max))
    };
    let [(mean, longest), (easy_mean, easy_longest)] =
        [replayed_waits(jobs, processors), easy_waits(jobs, processors)].map(figures);
    println!(
        "{name}: mean {mean:.1} s against {easy_mean:.1}, longest {longest} s against {easy_longest}"
    );
    assert!(easy_mean > 0.0 && mean <= 1.15 * easy_mean && longest <= 1.5 * easy_longest, "{name}");
}
