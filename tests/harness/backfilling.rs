//! Backfilling on made-up logs. `tests/external` has a real one.

#[path = "../support/easy.rs"]
mod easy;

use easy::{Job, assert_as_good_as_easy};

const PROCESSORS: u64 = 32;

/// Jobs that ask for 85% of the processors, with limits of up to `slack` times their run times.
fn log(seed: u64, slack: u64) -> Vec<Job> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let job = |_| {
        let (run, width) = (dice.u64(10..60) << dice.u8(..8), 2 << dice.u8(..5));
        let width = dice.u64(1..=width);
        Job { submit: 0, run, limit: run * dice.u64(1..=slack), width }
    };
    let mut jobs = Vec::from_iter((0..600).map(job));
    let span = jobs.iter().map(|it| it.run * it.width).sum::<u64>() * 100 / 85 / PROCESSORS;
    jobs.iter_mut().for_each(|job| job.submit = dice.u64(..span));
    jobs.sort_by_key(|job| job.submit);
    jobs
}

#[test]
fn waits_are_as_short_as_under_easy_backfilling() {
    for (seed, slack) in [(1, 1), (2, 1), (3, 4), (4, 4)] {
        assert_as_good_as_easy(&format!("seed {seed}"), &log(seed, slack), PROCESSORS);
    }
}
