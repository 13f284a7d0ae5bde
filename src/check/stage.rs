//! What an engine under the checker is started with.

use std::sync::Arc;

use parking_lot::Mutex;

use super::tape::{Mode, Shared, Tape};
use super::trace::Setup;
use super::watch::{Sentry, SentryLog};
use super::{Check, Violation};
use crate::{Engine, EngineBuilder, Error, Placement, Settings};

/// Far more than one step of a run causes.
pub(super) const NOTICES: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Stage {
    pub(super) tape: Shared,
    pub(super) sentry: Arc<Mutex<SentryLog>>,
    /// With threads, the order of delivery is the operating system's.
    pub(super) threads: Option<usize>,
    policy: Option<Arc<dyn Placement>>,
    setup: Setup,
}

impl Stage {
    pub(super) fn new(
        check: &Check,
        setup: &Setup,
        mut tape: Tape,
        threads: Option<usize>,
    ) -> Self {
        tape.splits_flushes = setup.splits_flushes;
        let (tape, policy) = (Arc::new(Mutex::new(tape)), check.placement.clone());
        Self { tape, sentry: Arc::default(), threads, policy, setup: setup.clone() }
    }

    pub(super) fn start(
        &self,
        builder: EngineBuilder,
        settings: Settings,
    ) -> Result<Engine, Error> {
        let Setup { seed, shards, schedulers, varies_shuffle, .. } = self.setup;
        let builder = builder.settings(settings.shards(shards).schedulers(schedulers)).seed(seed);
        let log = Arc::clone(&self.sentry);
        let builder = builder.wrap_placement(self.policy.clone(), |policy| Sentry { policy, log });
        let tape = Arc::clone(&self.tape);
        let nudge = move |options| {
            let mut tape = tape.lock();
            if tape.mode == Mode::Judging { 0 } else { tape.choose_recorded(options) }
        };
        match self.threads {
            Some(threads) => builder.threads(threads).manual_clock().start(),
            None if varies_shuffle => {
                builder.nudge(nudge).simulate_in_order(Arc::clone(&self.tape))
            }
            None => builder.simulate_in_order(Arc::clone(&self.tape)),
        }
    }

    /// For an engine that takes over another's containers. A node that has shrunk is overdrawn by them.
    pub(super) fn start_again(
        &self,
        builder: EngineBuilder,
        settings: Settings,
    ) -> Result<Engine, Error> {
        self.sentry.lock().forget_nodes();
        self.start(builder, settings).inspect(|_| self.sentry.lock().violation = None)
    }

    /// What the sentry has found since it was last asked.
    pub(super) fn verdict(&self) -> Result<(), Violation> {
        self.sentry.lock().violation.take().map_or(Ok(()), Err)
    }
}
