//! The same faults and judges on the threaded engine, for as long as one likes.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::dice::Dice;
use super::generate::{Generator, Ground};
use super::run::Run;
use super::tape::{Source, Tape};
use super::{Check, Report, Violation, judge, story};
use crate::harness::memory::memory_mb;

/// After so many actions the cluster is brought to rest, and what has ended is forgotten.
const ROUND: usize = 200;
const SAMPLES: u32 = 10;

/// What a [stress run](Check::stress) went through.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stress {
    /// As for an exploration. The trace of a failure is its last lines, and does not replay.
    #[serde(flatten)]
    pub report: Report,
    /// Resident memory after each tenth of the time, where the system tells.
    pub memory_mb: Vec<f64>,
}

impl Check {
    /// Runs one random cluster on real threads, one for each dispatcher, for `duration`.
    pub fn stress(&self, duration: Duration) -> Stress {
        let setup = self.setup(self.first_seed);
        let mut stress = Stress { report: Report::of(&self.faults), memory_mb: Vec::new() };
        let mut generator = match Ground::of(self) {
            Ok(ground) => Generator::rich(setup.seed, &ground),
            Err(error) => {
                let violation = Violation::new(judge::STARTS, error.to_string());
                stress.report.failures.push(violation.shown_by(super::Trace::new(setup), None));
                return stress;
            }
        };
        let (tape, threads) =
            (Tape::new(Source::Random(Dice::new(setup.seed, 0))), setup.layout().lanes());
        let mut run = Run::new(self, setup, tape, Some(threads));
        let started = Instant::now();
        let mut rounds = || -> Result<(), Violation> {
            generator.opening().iter().try_for_each(|line| run.play(line))?;
            run.play("rest")?;
            for sample in 1..=SAMPLES {
                while started.elapsed() < duration / SAMPLES * sample {
                    forget_what_has_ended(&mut run);
                    story::improvise(&mut run, &mut generator, ROUND)?;
                    run.play("rest")?;
                }
                stress.memory_mb.extend(memory_mb("VmRSS:"));
            }
            Ok(())
        };
        let verdict = rounds();
        let outcome = run.finish(verdict);
        stress.report.add(&outcome);
        stress.report.failures.extend(outcome.into_failure());
        stress
    }
}

/// Only at rest, when no call names an application by its position.
fn forget_what_has_ended(run: &mut Run<'_>) {
    if let Ok(cluster) = run.world.cluster() {
        cluster.clients.retain(|client| client.report.ended_at.is_none());
        cluster.machines.retain(|name, _| cluster.engine.node(name).is_some());
        run.masters.keep_only(&cluster.clients);
        run.outcome.trace.lines.clear();
        run.outcome.strikes.clear();
        run.watch.notices.clear();
    }
}
