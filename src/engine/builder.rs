use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::thread::available_parallelism;

use parking_lot::ReentrantMutex;

use super::{Core, Engine};
use crate::config::{BuiltInPlacement, Queue, Settings};
use crate::ledger::{LeastBusy, Pack, Placement, Spread};
use crate::protocol::{Error, Layout};
use crate::runtime::{self, Hub, Order, Setup, Simulation};

const DEFAULT_GAP: usize = 10;
const DEFAULT_DOOR_CAPACITY: usize = 65_536;
/// More threads than this wait for the queues, which are one lane.
const MOST_DEFAULT_THREADS: usize = 8;

/// Sets up an [`Engine`].
#[derive(Default)]
#[must_use = "nothing runs until `start` or `simulate` is called"]
pub struct EngineBuilder {
    settings: Settings,
    placement: Option<Arc<dyn Placement>>,
    seed: u64,
    manual_clock: bool,
}

impl EngineBuilder {
    /// Replaces all settings, including the queues and threads given so far.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.settings = settings;
        self
    }

    /// Adds a queue under the root. Without any, there is one called `default`.
    pub fn queue(self, queue: Queue) -> Self {
        Self { settings: self.settings.queue(queue), ..self }
    }

    /// How many threads run the actors. The default is one for each core, up to 8.
    pub fn threads(self, threads: usize) -> Self {
        Self { settings: self.settings.threads(threads), ..self }
    }

    /// Chooses nodes with this policy, in place of the one in the settings.
    pub fn placement(mut self, policy: impl Placement) -> Self {
        self.placement = Some(Arc::new(policy));
        self
    }

    /// Seeds the gap shuffle and, in a simulation, the order of delivery. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Lets time pass only in [`Engine::advance`], which jumps from deadline to deadline.
    pub fn manual_clock(mut self) -> Self {
        self.manual_clock = true;
        self
    }

    /// Starts the engine on threads of its own. It may be called inside any async runtime, or none.
    pub fn start(self) -> Result<Engine, Error> {
        let cores = available_parallelism().map_or(1, usize::from).min(MOST_DEFAULT_THREADS);
        let (setup, threads) = self.setup(cores)?;
        let (hub, lanes) = Hub::new(&setup);
        runtime::spawn(&hub, lanes, threads)?;
        Ok(Engine::new(Core { hub, simulation: None, last_lease: 0.into() }))
    }

    /// Builds an engine without threads, on a manual clock. The same actors run on the caller's
    /// thread whenever it waits for an answer, until all is quiet. The same seed and the same calls
    /// give the same results, on any machine.
    pub fn simulate(self) -> Result<Engine, Error> {
        let dice = fastrand::Rng::with_seed(self.seed);
        self.simulation(Order::Seeded(dice))
    }

    pub(super) fn simulation(mut self, order: Order) -> Result<Engine, Error> {
        // Two shards, so that there are orders to choose between.
        let runtime = &mut self.settings.runtime;
        runtime.shards = runtime.shards.or(runtime.threads).or(Some(2));
        let (setup, _) = self.manual_clock().setup(2)?;
        let (hub, lanes) = Hub::new(&setup);
        let simulation = Some(ReentrantMutex::new(RefCell::new(Simulation::new(lanes, order))));
        Ok(Engine::new(Core { hub, simulation, last_lease: 0.into() }))
    }

    pub(super) fn policy(&self) -> Arc<dyn Placement> {
        self.placement.clone().unwrap_or_else(|| match self.settings.runtime.placement {
            None | Some(BuiltInPlacement::Spread) => Arc::new(Spread),
            Some(BuiltInPlacement::Pack) => Arc::new(Pack),
            Some(BuiltInPlacement::LeastBusy) => Arc::new(LeastBusy),
            Some(BuiltInPlacement::LeastFragmentation) => {
                Arc::new(crate::ledger::Learning::default())
            }
        })
    }

    fn setup(self, default_threads: usize) -> Result<(Setup, usize), Error> {
        let plan = Arc::new(self.settings.plan()?);
        let runtime = plan.runtime;
        let threads = runtime.threads.unwrap_or(default_threads);
        let layout = Layout {
            // The queues have a thread to themselves, and two shards on one thread only take turns.
            shards: runtime.shards.unwrap_or((threads - 1).max(1)),
            schedulers: runtime.schedulers.unwrap_or(threads.div_ceil(2)),
        };
        let policy = self.policy();
        let gap = runtime.gap.unwrap_or(DEFAULT_GAP);
        let door_capacity = runtime.door_capacity.unwrap_or(DEFAULT_DOOR_CAPACITY);
        let (seed, manual_clock) = (self.seed, self.manual_clock);
        Ok((Setup { plan, layout, policy, gap, seed, door_capacity, manual_clock }, threads))
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
