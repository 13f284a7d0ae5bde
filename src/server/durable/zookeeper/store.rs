//! The elected one's root as a [`Store`].

use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use zookeeper_client::Error;

use super::RETRY;
use super::root::Root;
use crate::server::durable::Lease;
use crate::server::durable::format::Entries;
use crate::store::{Batch, Store, StoreError};

pub(super) struct ZooKeeperStore {
    root: Root,
    /// As they were at the election. A server loads them once.
    entries: Entries,
    lease: Lease,
    runtime: Handle,
}

impl ZooKeeperStore {
    pub(super) fn new(root: Root, entries: Entries, lease: Lease) -> Self {
        Self { root, entries, lease, runtime: Handle::current() }
    }

    /// Tries until ZooKeeper has answered, or the lease is over.
    async fn persist(&mut self, batch: &Batch) -> Result<(), Error> {
        let (patience, mut is_retry) = (self.root.session.ensemble.session_timeout, false);
        while self.lease.holds() {
            let attempt = async {
                if is_retry {
                    self.root.look_again(batch).await?;
                }
                self.root.commit(batch).await
            };
            match timeout(patience, attempt).await {
                // The client has its own words for a connection that has gone quiet.
                Ok(Err(
                    Error::ConnectionLoss
                    | Error::Timeout
                    | Error::Throttled
                    | Error::SessionMoved
                    | Error::Custom(_),
                ))
                | Err(_) => sleep(RETRY).await,
                Ok(outcome) => return outcome,
            }
            is_retry = true;
        }
        Err(Error::SessionExpired)
    }
}

impl Store for ZooKeeperStore {
    fn load(&mut self) -> Result<Entries, StoreError> {
        Ok(std::mem::take(&mut self.entries))
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        self.runtime.clone().block_on(self.persist(batch)).map_err(|error| {
            if matches!(error, Error::BadVersion | Error::SessionExpired) {
                self.lease.end();
            }
            let remedy = "try the other ResourceManager, or see to ZooKeeper";
            self.root.session.ensemble.trouble(&error, remedy)
        })
    }

    fn largest_batch(&self) -> usize {
        self.root.session.ensemble.largest_request
    }
}
