//! What the nodes and masters of one run share. They are all on one thread.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::fleet::Fleet;
use super::meter::{Beat, Meter};
use super::target::{Leaf, Target};
use crate::Resources;
use crate::harness::replay::Tally;
use crate::yarn::wire::ApplicationId;

/// How many nodes or masters may be joining or leaving at once. More would overflow the queue of
/// connections that Hadoop's ports have.
pub(super) const AT_ONCE: usize = 64;

pub(super) struct Stage {
    pub(super) target: Target,
    pub(super) fleet: Fleet,
    pub(super) leaves: RefCell<Vec<Leaf>>,
    /// For the types that a task does not name.
    pub(super) task_size: Resources,
    /// Hosts of others, on which nothing may be started.
    pub(super) foreign_hosts: Vec<String>,
    /// After this the server ends an application by itself, in case this process is killed.
    pub(super) lifetime: Option<Duration>,
    pub(super) meter: RefCell<Meter>,
    pub(super) tally: RefCell<Tally>,
    /// Those that may be in the cluster, with their users.
    pub(super) apps: RefCell<HashMap<ApplicationId, String>>,
    pub(super) joining: Semaphore,
    pub(super) stop: CancellationToken,
    /// `None` while the run is being set up.
    pub(super) origin: Cell<Option<Instant>>,
}

impl Stage {
    pub(super) fn now(&self) -> Duration {
        self.origin.get().map_or(Duration::ZERO, |origin| origin.elapsed())
    }

    pub(super) async fn wait_until(&self, time: Duration) {
        let origin = self.origin.get().expect("nothing waits for a time before the run begins");
        sleep_until(origin + time).await;
    }

    /// Waits for the next beat of this schedule, and says when that was due. It returns at once if
    /// the beat is overdue, so a slow answer delays the next call but does not cancel it.
    pub(super) async fn next(&self, beat: Beat) -> Duration {
        let due = self.meter.borrow().due(beat);
        self.wait_until(due).await;
        due
    }

    /// Spreads so many evenly over one heartbeat.
    pub(super) fn phase(&self, index: usize, count: usize) -> Duration {
        self.target.interval.mul_f64(index as f64 / count as f64)
    }

    /// The full path of a queue, if its name is that of just one leaf.
    pub(super) fn path_of(&self, queue: &str) -> String {
        let leaves = self.leaves.borrow();
        let mut named = leaves.iter().filter(|it| it.path.rsplit('.').next() == Some(queue));
        named.next().filter(|_| named.next().is_none()).map_or(queue, |it| &it.path).into()
    }
}
