//! The same faults and judges on the threaded engine, for as long as one likes.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::generate::Generator;
use super::run::Run;
use super::tape::Source;
use super::{Check, Report, Violation};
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
        let (mut generator, threads) =
            (Generator::rich(setup.seed), 1 + setup.shards + setup.schedulers);
        let mut run = Run::new(self, setup, Source::random(self.first_seed), Some(threads));
        let mut stress = Stress { report: self.blank_report(), memory_mb: Vec::new() };
        let started = Instant::now();
        let mut rounds = || -> Result<(), Violation> {
            generator.opening().iter().try_for_each(|line| run.play(line))?;
            run.play("rest")?;
            for sample in 1..=SAMPLES {
                while started.elapsed() < duration / SAMPLES * sample {
                    forget_what_has_ended(&mut run);
                    self.improvise(&mut run, &mut generator, ROUND, &mut stress.report)?;
                    run.play("rest")?;
                }
                stress.memory_mb.extend(memory_mb("VmRSS:"));
            }
            run.end()
        };
        let outcome = rounds();
        stress.report.add_run(&run.coverage);
        stress.report.failures.extend(outcome.err().map(|violation| violation.shown_by(run.trace)));
        stress
    }
}

/// Only at rest, when no call names an application by its position.
fn forget_what_has_ended(run: &mut Run<'_>) {
    if let Ok(cluster) = run.world.cluster() {
        cluster.clients.retain(|client| client.report.ended_at.is_none());
        cluster.machines.retain(|name, _| cluster.engine.node(name).is_some());
        run.masters.keep_only(&cluster.clients);
        run.trace.lines.clear();
    }
}
