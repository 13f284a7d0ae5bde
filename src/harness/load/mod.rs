//! Drives a real ResourceManager, Hadoop's or Heddle's, over its RPC, with simulated NodeManagers
//! and unmanaged masters. All of them run on the caller's thread, and keep to a schedule that does
//! not depend on the server's answers.

mod caller;
pub mod demo;
mod fleet;
mod master;
mod meter;
mod ramp;
mod run;
mod stage;
mod sweep;
mod target;

use std::time::Duration;

pub use self::ramp::Ramp;
use super::replay::{Replay, ReplayError, Step, Summary};
use super::trace::{Trace, TraceError};
use crate::yarn::port::BadAddress;
use crate::{ConfigError, HadoopConf};

/// Why a load was not run. Whatever it had entered into the cluster is out again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The trace, the nodes or a value cannot be used.
    #[error(transparent)]
    Input(#[from] ReplayError),
    /// The server cannot be reached, or turns the load away.
    #[error("{0}")]
    Server(String),
    /// Somebody else's nodes or applications are there.
    #[error(
        "the cluster at {server} has {others}; simulated nodes would attract real jobs and never \
         run them. Use an empty cluster, or allow it with --shared-cluster"
    )]
    #[non_exhaustive]
    InUse {
        /// Its address for clients.
        server: String,
        /// What was found.
        others: String,
    },
}

/// What the masters ask for.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Work<'a> {
    /// More and more containers a second, until the server falls behind.
    Ramp(&'a Ramp),
    /// Each job at its time, with all times divided by the number.
    Trace(&'a Trace, f64),
    /// Teams that keep the cluster of [`demo::conf`] busy.
    Demo,
}

/// A server, and the nodes to put under it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Load {
    keys: HadoopConf,
    cluster: Replay,
    user: String,
    limit: Duration,
    step: Duration,
    may_share: bool,
}

impl Load {
    /// Aims at the server that these keys name, as this user, for no longer than `limit`.
    pub fn new(keys: HadoopConf, user: &str, limit: Duration) -> Self {
        let (cluster, step) = (Replay::new(), Duration::from_secs(10));
        Self { keys, cluster, user: user.into(), limit, step, may_share: false }
    }

    /// Takes the nodes, their size, the queues, the load and the seed from this.
    pub fn cluster(self, cluster: Replay) -> Self {
        Self { cluster, ..self }
    }

    /// The length of a period for which there are figures, and a ramp has one rate.
    pub fn step(self, step: Duration) -> Self {
        Self { step, ..self }
    }

    /// Whether to run although the cluster has other nodes or applications.
    pub fn shared_cluster(self, may_share: bool) -> Self {
        Self { may_share, ..self }
    }

    /// Runs until the work is done, the time is up or `stop` resolves, and then takes its
    /// applications and nodes out of the cluster. It needs a tokio runtime.
    pub async fn run(
        &self,
        work: Work<'_>,
        stop: impl Future<Output = ()>,
        on_step: impl FnMut(&Step),
    ) -> Result<Summary, LoadError> {
        tokio::task::LocalSet::new().run_until(run::run(self, work, stop, on_step)).await
    }
}

impl LoadError {
    fn usage(sentence: impl Into<String>) -> Self {
        ReplayError::Usage(sentence.into()).into()
    }
}

impl From<TraceError> for LoadError {
    fn from(error: TraceError) -> Self {
        Self::Input(error.into())
    }
}

impl From<ConfigError> for LoadError {
    fn from(error: ConfigError) -> Self {
        Self::Input(error.into())
    }
}

impl From<BadAddress> for LoadError {
    fn from(BadAddress { key, reason }: BadAddress) -> Self {
        Self::usage(format!("{key}: {reason}"))
    }
}
