use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

use super::{Core, Engine};
use crate::dispatch::Feed;
use crate::protocol::Notice;
use crate::runtime::Urge;

/// The [`Notice`]s of an engine, from [`Engine::subscribe`]. It does not keep the engine running.
pub struct Subscription {
    feed: Arc<Feed<Notice>>,
    /// Only of a simulated engine, which it has to drive.
    core: Option<Weak<Core>>,
}

/// A subscriber fell behind. It goes on with the oldest notice that was kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{count} notices were missed; read them sooner, or subscribe with a larger capacity")]
#[non_exhaustive]
pub struct Missed {
    /// How many it lost.
    pub count: u64,
}

impl Subscription {
    pub(super) fn new(engine: &Engine, capacity: usize) -> Self {
        let core = engine.is_simulated().then(|| Arc::downgrade(&engine.core));
        Self { feed: engine.hub().subscribe(capacity), core }
    }

    /// The next notice, or `None` once the engine has ended.
    pub async fn recv(&mut self) -> Option<Result<Notice, Missed>> {
        self.simulated().inspect(|engine| _ = engine.drive());
        poll_fn(|cx| self.read(Some(cx.waker()))).await
    }

    /// Like [`recv`](Self::recv), blocking the thread. A simulated engine that is quiet gives `None`.
    pub fn wait(&mut self) -> Option<Result<Notice, Missed>> {
        let Some(engine) = self.simulated() else { return pollster::block_on(self.recv()) };
        while engine.drive_as(Urge::Blocks) {}
        self.try_recv()
    }

    /// The next notice if there is one already.
    pub fn try_recv(&mut self) -> Option<Result<Notice, Missed>> {
        self.simulated().inspect(|engine| engine.glance(None));
        match self.read(None) {
            Poll::Ready(notice) => notice,
            Poll::Pending => None,
        }
    }

    fn read(&self, waker: Option<&Waker>) -> Poll<Option<Result<Notice, Missed>>> {
        self.feed.read(waker).map_err(|count| Missed { count })
    }

    /// Its engine, if that is simulated and still there.
    fn simulated(&self) -> Option<Engine> {
        self.core.as_ref()?.upgrade().map(|core| Engine { core })
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("waiting", &self.feed.len()).finish()
    }
}
