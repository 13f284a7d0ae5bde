//! A model checker for the whole engine, and for your own services, policies and properties.
//!
//! It runs the real actors on one thread, chooses the order in which their mail is delivered, and
//! injects faults. Code outside the actors judges safety; then the faults stop, and it demands
//! progress and the six laws of guarantees. A failure shrinks to a short [`Trace`] that replays.
//!
//! ```
//! use heddle::check::{Check, Fault};
//! use heddle::Spread;
//!
//! let scenario = "
//!     set root.queues = default
//!     set root.default.capacity = 100
//!     node n memory=2048 vcores=2 count=2
//!     submit a1 master=false
//!     ask a1 count=5
//! ";
//! let report = Check::new(scenario.parse()?)
//!     .placement(Spread)
//!     .schedulers(2)
//!     .faults([Fault::NodeLoss, Fault::AppKill])
//!     .invariant("two to a node", |cluster| cluster.nodes.iter().all(|node| node.containers <= 2))
//!     .exhaustive(1)
//!     .run()?;
//! assert!(report.runs > 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advise;
mod crash;
mod dice;
mod ending;
mod fault;
mod feature;
mod fingerprint;
mod gangs;
mod generate;
mod host;
mod judge;
mod laws;
mod masters;
mod page;
mod panics;
mod perform;
mod property;
mod queue_setup;
mod report;
mod restore;
mod run;
mod search;
mod shrink;
mod stage;
mod step;
mod story;
mod stress;
mod tape;
mod terms;
mod timeline;
mod trace;
mod turnover;
mod view;
mod watch;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

pub use self::fault::Fault;
pub use self::feature::Feature;
use self::host::Host;
pub use self::host::{Sim, Task};
pub use self::property::Verdict;
use self::property::{Property, When};
use self::report::Violation;
pub use self::report::{CheckError, Coverage, Failure, Report};
use self::search::Search;
pub use self::stress::Stress;
use self::trace::Setup;
pub use self::trace::Trace;
pub use self::view::{JobView, View};
use crate::harness::scenario::Scenario;
use crate::{Placement, Settings, Snapshot};

/// What to check, and how thoroughly.
#[must_use = "nothing is checked until it is run"]
pub struct Check {
    subject: Subject,
    settings: Option<Settings>,
    /// The features that all random clusters have, or none.
    features: BTreeMap<Feature, bool>,
    placement: Option<Arc<dyn Placement>>,
    shards: Option<usize>,
    schedulers: Option<usize>,
    faults: Vec<Fault>,
    properties: Vec<Property>,
    first_seed: u64,
    seeds: Option<u64>,
    duration: Option<Duration>,
    bound: Option<usize>,
    /// Unset only to test that nothing is lost by it.
    skips_known_states: bool,
    threads: usize,
    on_run: Option<Box<dyn Fn() + Send + Sync>>,
}

enum Subject {
    Random,
    Scenario(Scenario),
    Host(Host),
}

impl Check {
    /// How many seeds are tried by default.
    pub(crate) const SEEDS: u64 = 1000;

    /// Checks a scenario under 1,000 seeds, with every kind of fault. Its commands race with each
    /// other, so its expectations are ignored.
    pub fn new(scenario: Scenario) -> Self {
        Self { subject: Subject::Scenario(scenario), ..Self::random() }
    }

    /// Like [`new`](Self::new), with another random cluster for each seed.
    pub fn random() -> Self {
        Self {
            subject: Subject::Random,
            settings: None,
            features: BTreeMap::new(),
            placement: None,
            shards: None,
            schedulers: None,
            faults: Fault::ALL.into(),
            properties: Vec::new(),
            first_seed: 0,
            seeds: None,
            duration: None,
            bound: None,
            skips_known_states: true,
            threads: usize::MAX,
            on_run: None,
        }
    }

    /// Checks your own code under 1,000 seeds. Its tasks run in virtual time, between the steps of the
    /// engine's lanes. A run fails if one of them panics or has an error, or if `host` never returns.
    ///
    /// `host` is called for each run, and again after each restart. It must do the same whenever it
    /// meets the same. The faults are [`Fault::OF_HOSTS`] unless you [choose](Self::faults) others.
    ///
    /// ```
    /// use heddle::check::Check;
    /// use heddle::{Departure, Settings};
    ///
    /// let check = Check::host(Settings::new(), |sim| async move {
    ///     let node = sim.engine().add_node("n1", "gpu=8".parse()?).await?;
    ///     let job = sim.engine().job("default").open().await?;
    ///     let lease = job.acquire("gpu=1".parse()?).await?;
    ///     node.remove(Departure::Lost).await?;
    ///     assert!(lease.revocation().is_some(), "the news can still be on its way");
    ///     Ok::<_, heddle::Error>(())
    /// });
    /// assert!(check.faults([]).run().unwrap_err().to_string().contains("on its way"));
    /// ```
    pub fn host<F>(settings: Settings, host: impl Fn(Sim) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Verdict> + 'static,
    {
        let program = Arc::new(move |sim| host(sim).map(Verdict::into_result).boxed_local());
        let subject = Subject::Host(Host { program });
        Self { subject, faults: Fault::OF_HOSTS.into(), ..Self::random() }.settings(settings)
    }

    /// Gives random clusters these settings, or a scenario that has no `set` and no `conf`.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings: Some(settings), ..self }
    }

    /// Gives every random cluster these features. With GPUs or gangs, most of its work has them.
    pub fn with(mut self, features: impl IntoIterator<Item = Feature>) -> Self {
        self.features.extend(features.into_iter().map(|feature| (feature, true)));
        self
    }

    /// Gives no random cluster these features.
    pub fn without(mut self, features: impl IntoIterator<Item = Feature>) -> Self {
        self.features.extend(features.into_iter().map(|feature| (feature, false)));
        self
    }

    /// Places containers with this policy.
    pub fn placement(self, policy: impl Placement) -> Self {
        Self { placement: Some(Arc::new(policy)), ..self }
    }

    /// How many shards there are. By default the seed picks 1 to 3.
    pub fn shards(self, count: usize) -> Self {
        Self { shards: Some(count.max(1)), ..self }
    }

    /// How many schedulers race. By default the seed picks 1 to 3.
    pub fn schedulers(self, count: usize) -> Self {
        Self { schedulers: Some(count.max(1)), ..self }
    }

    /// Injects only these kinds of fault.
    pub fn faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults: faults.into_iter().collect(), ..self }
    }

    /// Adds something that must hold whenever the engine is at rest.
    pub fn always<V: Verdict>(
        self,
        name: &str,
        holds: impl Fn(&View<'_>) -> V + Send + Sync + 'static,
    ) -> Self {
        self.property(name, When::Always, holds)
    }

    /// Adds something that must hold at some rest of some run. It shows that the runs get there.
    pub fn sometimes<V: Verdict>(
        self,
        name: &str,
        holds: impl Fn(&View<'_>) -> V + Send + Sync + 'static,
    ) -> Self {
        self.property(name, When::Sometimes, holds)
    }

    /// Adds something that must hold at some rest of every run: by the time that a host returns, or
    /// once a scenario's lines are played and time has passed.
    pub fn eventually<V: Verdict>(
        self,
        name: &str,
        holds: impl Fn(&View<'_>) -> V + Send + Sync + 'static,
    ) -> Self {
        self.property(name, When::Eventually, holds)
    }

    /// Like [`always`](Self::always), for what needs only a snapshot. As it cannot tell how a state
    /// came about, an exhaustive search can skip more.
    pub fn invariant(
        self,
        name: &str,
        holds: impl Fn(&Snapshot) -> bool + Send + Sync + 'static,
    ) -> Self {
        let mut check = self.always(name, move |view| holds(view.snapshot()));
        check.properties.last_mut().into_iter().for_each(|property| property.sees_all = false);
        check
    }

    /// How many seeds to try.
    pub fn seeds(self, seeds: u64) -> Self {
        Self { seeds: Some(seeds), ..self }
    }

    /// The seed to start from.
    pub fn first_seed(self, first_seed: u64) -> Self {
        Self { first_seed, ..self }
    }

    /// Tries seeds for about so long, or until it has tried the [number](Self::seeds) that was given.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration: Some(duration), ..self }
    }

    /// In place of seeds, tries every run that deviates at most `bound` times from the plain one. A
    /// deviation is a fault, another lane's or task's turn, a flush that stops part way, or another
    /// draw of the gap shuffle. Runs that lead to a state that was seen go no further.
    pub fn exhaustive(self, bound: usize) -> Self {
        Self { bound: Some(bound), ..self }
    }

    /// The most threads that make runs. By default there is one for each core. The result is the same
    /// with any number, unless a placement policy [learns](Placement::learn) from one run to the next.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `tell` after each run.
    pub fn on_run(self, tell: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_run: Some(Box::new(tell)), ..self }
    }

    /// Explores, and turns a failure into an error.
    pub fn run(&self) -> Result<Report, CheckError> {
        let mut report = self.explore()?;
        report
            .failures
            .pop()
            .map_or(Ok(report), |failure| Err(CheckError::Failed(Box::new(failure))))
    }

    /// Explores until all is tried or something fails, and reports either way.
    pub fn explore(&self) -> Result<Report, CheckError> {
        let refuse = |cause: &str| Err(CheckError::Input(cause.into()));
        match &self.subject {
            _ if self.seeds == Some(0) => {
                return refuse("no seed would be tried; give at least one");
            }
            _ if self.bound.and(self.duration).is_some() => {
                return refuse(
                    "an exhaustive search cannot stop early; give a bound or a duration",
                );
            }
            Subject::Random => {}
            _ if !self.features.is_empty() => {
                return refuse("only random clusters have features to choose; leave them out");
            }
            Subject::Scenario(scenario) => story::vet(self, scenario)?,
            Subject::Host(_) => {}
        }
        Search::new(self)?.run()
    }

    /// Runs a trace again, with this check's host, settings, policy and properties.
    pub fn replay(&self, trace: &Trace) -> Report {
        let (mut report, outcome) = (Report::default(), self.replay_once(trace, true));
        report.add(&outcome);
        report.failures.extend(outcome.into_failure());
        report
    }

    fn property<V: Verdict>(
        mut self,
        name: &str,
        when: When,
        holds: impl Fn(&View<'_>) -> V + Send + Sync + 'static,
    ) -> Self {
        let test = Box::new(move |view: &View<'_>| holds(view).into_result());
        self.properties.push(Property { name: name.into(), when, test, sees_all: true });
        self
    }

    fn setup(&self, seed: u64) -> Setup {
        let drawn = |digit: u64| if self.bound.is_some() { 2 } else { (1 + digit % 3) as usize };
        let folder = self.scenario().map(Scenario::folder).unwrap_or_default();
        let (shards, schedulers) =
            (self.shards.unwrap_or(drawn(seed)), self.schedulers.unwrap_or(drawn(seed / 3)));
        let has_host = matches!(self.subject, Subject::Host(_));
        Setup { seed, shards, schedulers, folder, has_host, ..Setup::default() }
    }

    fn scenario(&self) -> Option<&Scenario> {
        match &self.subject {
            Subject::Scenario(scenario) => Some(scenario),
            _ => None,
        }
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut check = f.debug_struct("Check");
        check
            .field("faults", &self.faults)
            .field("seeds", &self.seeds)
            .field("bound", &self.bound)
            .finish_non_exhaustive()
    }
}
