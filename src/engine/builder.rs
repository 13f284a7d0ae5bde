use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use parking_lot::ReentrantMutex;

use super::{Core, Engine};
use crate::config::{BuiltInPlacement, Plan, Queue, Settings};
use crate::ledger::{LeastBusy, Nudge, Pack, Placement, Spread};
use crate::model::Time;
use crate::protocol::{Error, Layout};
use crate::runtime::{self, Checkpoint, Commit, Hub, Order, Setup, Simulation};

const DEFAULT_GAP: usize = 10;
const DEFAULT_DOOR_CAPACITY: usize = 65_536;
const DEFAULT_CLAIM_TIME: Duration = Duration::from_secs(300);
/// More threads than this wait for the queues, which are one lane.
const MOST_DEFAULT_THREADS: usize = 8;

/// Sets up an [`Engine`].
#[derive(Default)]
#[must_use = "nothing runs until `start` or `simulate` is called"]
pub struct EngineBuilder {
    settings: Settings,
    placement: Option<Arc<dyn Placement>>,
    seed: u64,
    pub(super) nudge: Option<Nudge>,
    manual_clock: bool,
    checkpoint: Option<Checkpoint>,
    claim_time: Option<Duration>,
    #[cfg(feature = "store")]
    store: Option<parking_lot::Mutex<Box<dyn crate::store::Store>>>,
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

    /// Goes on from a [checkpoint](Engine::checkpoint), under this builder's settings. Its jobs then
    /// wait to be [claimed](Engine::claim). The real clock counts the time since it was taken.
    pub fn restore(self, checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..self }
    }

    /// How long restored jobs, leases and asks wait for a claim before they are released. The default
    /// is five minutes.
    pub fn claim_within(self, time: Duration) -> Self {
        Self { claim_time: Some(time), ..self }
    }

    /// Keeps the engine in a store of its own, and [goes on](Self::restore) from what that holds.
    ///
    /// No grant, report or notice goes out before what it tells of is stored. If a commit fails, the
    /// engine stops. To keep the leases over a planned restart, [shut it down](Engine::shutdown)
    /// before they are dropped.
    #[cfg(feature = "store")]
    pub fn store(self, store: impl crate::store::Store) -> Self {
        Self { store: Some(parking_lot::Mutex::new(Box::new(store))), ..self }
    }

    /// Starts the engine on threads of its own. It may be called inside any async runtime, or none.
    pub fn start(self) -> Result<Engine, Error> {
        let cores = available_parallelism().map_or(1, usize::from).min(MOST_DEFAULT_THREADS);
        self.build(cores, None)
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
        self.manual_clock().build(2, Some(order))
    }

    /// With an `order` it is simulated.
    fn build(mut self, default_threads: usize, order: Option<Order>) -> Result<Engine, Error> {
        let (mut setup, threads) = self.setup(default_threads)?;
        let (checkpoint, commit) = self.open_store()?;
        setup.is_durable = commit.is_some();
        if let Some(checkpoint) = &checkpoint {
            setup.start =
                if self.manual_clock { checkpoint.head.at } else { checkpoint.real_time() };
        }
        let driver = order.map_or(Driver::Threads(threads), Driver::Simulated);
        let claim_time = self.claim_time.unwrap_or(DEFAULT_CLAIM_TIME);
        launch(&setup, driver, checkpoint.as_ref(), Some(claim_time), commit)
    }

    fn open_store(&mut self) -> Result<(Option<Checkpoint>, Option<Commit>), Error> {
        #[cfg(feature = "store")]
        if let Some(store) = self.store.take() {
            let (checkpoint, commit) =
                super::durable::open(store.into_inner(), self.checkpoint.take())?;
            return Ok((checkpoint, Some(commit)));
        }
        Ok((self.checkpoint.take(), None))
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

    fn setup(&self, default_threads: usize) -> Result<(Setup, usize), Error> {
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
        let (start, is_durable) = (Time::START, false);
        let setup = Setup {
            plan,
            layout,
            policy,
            gap,
            seed,
            nudge: self.nudge.clone(),
            door_capacity,
            manual_clock,
            start,
            is_durable,
        };
        Ok((setup, threads))
    }
}

enum Driver {
    Threads(usize),
    Simulated(Order),
}

/// A simulated engine that is set up like `original`, and goes on from one of its checkpoints.
pub(super) fn twin(
    original: &Engine,
    plan: Arc<Plan>,
    checkpoint: &Checkpoint,
) -> Result<Engine, Error> {
    let (start, like) = (checkpoint.head.at, original.hub().setup.clone());
    let setup = Setup { plan, start, manual_clock: true, is_durable: false, nudge: None, ..like };
    launch(&setup, Driver::Simulated(Order::QueuesLast), Some(checkpoint), None, None)
}

fn launch(
    setup: &Setup,
    driver: Driver,
    checkpoint: Option<&Checkpoint>,
    claim_time: Option<Duration>,
    mut commit: Option<Commit>,
) -> Result<Engine, Error> {
    let (hub, mut lanes) = Hub::new(setup);
    if let Some(checkpoint) = checkpoint {
        runtime::restore(&hub, &mut lanes, &setup.plan, checkpoint, claim_time)?;
        // Only a checkpoint that has proved sound goes into a store.
        let first = commit.as_mut().map(|commit| commit(hub.head(), Vec::new()));
        first.transpose().map_err(|reason| Error::BadStore { reason })?;
    }
    let simulation = match driver {
        Driver::Threads(threads) => runtime::spawn(&hub, lanes, threads, commit).map(|()| None)?,
        Driver::Simulated(order) => Some(Simulation::new(lanes, order, commit)),
    };
    checkpoint.map(|_| hub.rouse()).transpose()?;
    let simulation = simulation.map(|it| ReentrantMutex::new(RefCell::new(it)));
    Ok(Engine::new(Core { hub, simulation }))
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
