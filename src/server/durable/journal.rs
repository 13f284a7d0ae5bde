//! The way to the store: one thread, which commits all that has gathered meanwhile at once.

use std::collections::BTreeMap;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::oneshot;

use super::format::{Opening, Stored};
use crate::server::ServerError;
use crate::store::{Batch, Store, StoreError};
use crate::yarn::{Class, Fault};

/// What a store may add to each change, such as a path and an access list.
const OVERHEAD: usize = 256;

pub(crate) struct Journal {
    /// `None` if nothing is stored.
    orders: Option<Sender<Order>>,
    pub(crate) commits: Commits,
}

/// How the store has done. A clone counts together with the original.
#[derive(Clone)]
pub(crate) struct Commits {
    pub(crate) seconds: Histogram,
    pub(crate) failures: Counter,
}

type Confirmation = oneshot::Sender<Result<(), StoreError>>;

enum Order {
    Commit(Batch, Option<Confirmation>),
    Close(oneshot::Sender<()>),
}

impl Journal {
    /// Reads the store, and writes that a new spell begins. One that cannot be read is not written.
    pub(crate) async fn open(store: Option<Box<dyn Store>>) -> Result<(Self, Stored), ServerError> {
        // From a fast disk's tenth of a millisecond to some seconds.
        let seconds = Histogram::new(exponential_buckets(0.000_125, 2.0, 16));
        let commits = Commits { seconds, failures: Counter::default() };
        let Some(mut store) = store else {
            return Ok((Self { orders: None, commits }, Stored::read(&BTreeMap::new())?.0));
        };
        let ((orders, inbox), (opened, opening)) =
            (crossbeam_channel::unbounded(), oneshot::channel());
        let journal = Self { orders: Some(orders), commits: commits.clone() };
        let work = move || {
            match begin_spell(&mut *store) {
                Ok(stored) => {
                    drop(opened.send(Ok(stored)));
                    write(store, &inbox, &commits);
                }
                Err(error) => {
                    // Whoever hears of this may want to open it again.
                    drop(store);
                    drop(opened.send(Err(error)));
                }
            }
        };
        let lost = |cause: &dyn std::error::Error| {
            StoreError::new(format!("the store's thread failed: {cause}"))
        };
        std::thread::Builder::new()
            .name("heddle-store".into())
            .spawn(work)
            .map_err(|it| lost(&it))?;
        Ok((journal, opening.await.map_err(|it| lost(&it))??))
    }

    pub(crate) fn has_store(&self) -> bool {
        self.orders.is_some()
    }

    /// Returns once the changes are durable.
    pub(crate) async fn commit(&self, batch: Batch) -> Result<(), Fault> {
        let Some(orders) = self.orders.as_ref().filter(|_| batch.iter().next().is_some()) else {
            return Ok(());
        };
        let (confirm, confirmation) = oneshot::channel();
        drop(orders.send(Order::Commit(batch, Some(confirm))));
        match confirmation.await {
            Ok(outcome) => outcome.map_err(|error| {
                Class::Unavailable.because(format!("it could not be stored: {error}"))
            }),
            Err(_) => Err(Class::Standby.because("the store has been closed")),
        }
    }

    /// For changes whose loss does no harm.
    pub(crate) fn note(&self, batch: Batch) {
        if let Some(orders) = &self.orders {
            drop(orders.send(Order::Commit(batch, None)));
        }
    }

    /// Returns once all that was ordered is written, and another process could open the store.
    pub(crate) async fn close(&self) {
        if let Some(orders) = &self.orders {
            let (close, closed) = oneshot::channel();
            drop(orders.send(Order::Close(close)));
            let _ = closed.await;
        }
    }
}

fn begin_spell(store: &mut dyn Store) -> Result<Stored, StoreError> {
    let (stored, Opening { groundwork, switch }) = Stored::read(&store.load()?)?;
    let mut commits = in_parts(&groundwork, store.largest_batch()).into_iter().chain([switch]);
    commits.try_for_each(|batch| store.commit(&batch)).map(|()| stored)
}

fn write(mut store: Box<dyn Store>, inbox: &Receiver<Order>, commits: &Commits) {
    let (largest, mut left_over) = (store.largest_batch(), None);
    while let Some(order) = left_over.take().or_else(|| inbox.recv().ok()) {
        let (mut group, first) = match order {
            Order::Commit(batch, confirm) => (batch, confirm),
            Order::Close(closed) => return drop((store, closed)),
        };
        let (mut bytes, mut waiting) = (size(&group), Vec::from_iter(first));
        while left_over.is_none()
            && let Ok(order) = inbox.try_recv()
        {
            match order {
                Order::Commit(batch, confirm) if bytes + size(&batch) <= largest => {
                    bytes += size(&batch);
                    group = group.then(batch);
                    waiting.extend(confirm);
                }
                other => left_over = Some(other),
            }
        }
        let began = Instant::now();
        let outcome = match bytes <= largest {
            true => store.commit(&group),
            false => Err(StoreError::new(format!(
                "it has {bytes} bytes, and the store takes {largest}; make it smaller"
            ))),
        };
        commits.seconds.observe(began.elapsed().as_secs_f64());
        if let Err(error) = &outcome {
            commits.failures.inc();
            tracing::error!(%error, "a write failed");
        }
        waiting.into_iter().for_each(|confirm| drop(confirm.send(outcome.clone())));
    }
}

/// The same changes, in batches that a store takes.
pub(super) fn in_parts(batch: &Batch, largest: usize) -> Vec<Batch> {
    let (mut parts, mut room) = (Vec::new(), 0);
    for change @ (key, value) in batch.iter() {
        if size_of(change) > room {
            parts.push(Batch::new());
            room = largest;
        }
        room = room.saturating_sub(size_of(change));
        let part = parts.pop().unwrap_or_default();
        parts.push(match value {
            Some(value) => part.put(key, value),
            None => part.delete(key),
        });
    }
    parts
}

fn size(batch: &Batch) -> usize {
    batch.iter().map(size_of).sum()
}

fn size_of((key, value): (&str, Option<&[u8]>)) -> usize {
    OVERHEAD + key.len() + value.map_or(0, <[u8]>::len)
}
