use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::BenchError;

/// Adds up the timed parts of a run.
#[derive(Debug, Default)]
pub(super) struct Stopwatch {
    pub(super) operations: u64,
    pub(super) elapsed: Duration,
    pub(super) cpu: Duration,
}

impl Stopwatch {
    /// Times one piece of work, which returns its number of operations.
    pub(super) fn time(
        &mut self,
        work: impl FnOnce() -> Result<u64, BenchError>,
    ) -> Result<(), BenchError> {
        let (started, cpu_started) = (Instant::now(), ProcessTime::now());
        self.operations += work()?;
        self.elapsed += started.elapsed();
        self.cpu += cpu_started.elapsed();
        Ok(())
    }

    /// At least one round is always timed.
    pub(super) fn is_short_of(&self, duration: Duration) -> bool {
        self.operations == 0 || self.elapsed < duration
    }

    pub(super) fn repeat(
        &mut self,
        duration: Duration,
        mut round: impl FnMut() -> Result<u64, BenchError>,
    ) -> Result<(), BenchError> {
        while self.is_short_of(duration) {
            self.time(&mut round)?;
        }
        Ok(())
    }
}
