//! The limits of one kind of requests: how many run, how many are built, and how many bytes wait.

use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{Answer, Refusal};
use crate::server::manager::Manager;
use crate::server::view::View;

/// An answer up to this size is bounded by the number of connections alone.
const SMALL_ANSWER: u64 = 16 << 10;

pub(super) struct Lane {
    pub(super) places: Arc<Semaphore>,
    builders: Arc<Semaphore>,
    /// The bytes that may still wait for their readers, and all that may.
    outbox: Arc<Semaphore>,
    most_bytes: usize,
}

/// Bytes that count against an outbox until they have been sent or dropped.
struct Waiting {
    bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

pub(super) fn places(count: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(count.min(1 << 28)))
}

impl Lane {
    pub(super) fn new(requests: usize, builders: usize, most_bytes: usize) -> Self {
        let [places, builders, outbox] = [requests, builders, most_bytes].map(places);
        Self { places, builders, outbox, most_bytes }
    }

    /// Works away from the threads that answer nodes and masters. The view is taken only once it is
    /// this one's turn, so that those who wait keep none alive.
    pub(super) async fn build<T: Send + 'static>(
        &self,
        manager: &Manager,
        build: impl FnOnce(&View) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = Arc::clone(&self.builders).acquire_owned().await;
        let view = manager.view().await?;
        tokio::task::spawn_blocking(move || (build(&view), turn).0).await?
    }

    /// Lets bytes wait for their reader, unless too many do already.
    pub(super) fn post(&self, bytes: Bytes) -> Result<Bytes, Refusal> {
        let cost = bytes.len().min(self.most_bytes) as u32;
        let room = Arc::clone(&self.outbox).try_acquire_many_owned(cost);
        let _room = room.map_err(|_| Refusal::unavailable("too many large answers are unread"))?;
        Ok(Bytes::from_owner(Waiting { bytes, _room }))
    }

    /// The same for an answer that was built whole. A stream posts its own pieces.
    pub(super) async fn post_whole(&self, answer: Response) -> Answer {
        if answer.body().size_hint().exact().is_none_or(|size| size <= SMALL_ANSWER) {
            return Ok(answer);
        }
        let (head, body) = answer.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.map_err(Refusal::unavailable)?;
        Ok(Response::from_parts(head, Body::from(self.post(bytes)?)))
    }
}

impl AsRef<[u8]> for Waiting {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
