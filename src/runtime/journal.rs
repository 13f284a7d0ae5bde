//! Where the lanes leave their records, and where answers wait until those are stored.
//!
//! Records are read only while no mail is in flight. So a reader has a state that the engine was
//! in: never a grant without the release that made room for it, nor half a gang.

use std::future::poll_fn;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};

use super::checkpoint::Head;
use super::hub::Hub;
use super::lane::panic_message;
use crate::dispatch::Closed;
use crate::protocol::{Notice, Outbox, Reply, Tap, Update};

/// Stores updates, all or none, or says why it cannot.
pub(crate) type Commit = Box<dyn FnMut(Head, Vec<Update>) -> Result<(), String> + Send>;

#[derive(Default)]
pub(crate) struct Journal {
    taps: Mutex<Vec<Weak<Mutex<Vec<Update>>>>>,
    is_tapped: AtomicBool,
    /// Set if the engine is durable.
    pub(super) unstored: Option<Unstored>,
}

/// What has happened since the last commit.
#[derive(Default)]
pub(super) struct Unstored {
    pending: Mutex<Pending>,
    has_news: Condvar,
}

#[derive(Default)]
struct Pending {
    updates: Vec<Update>,
    notices: Vec<Notice>,
    replies: Vec<Reply>,
    /// It has grown so large that the door is held until it is taken.
    holds_door: bool,
    /// No more will come, or else no more will be stored.
    is_closed: bool,
}

impl Journal {
    pub(super) fn new(is_durable: bool) -> Self {
        Self { unstored: is_durable.then(Unstored::default), ..Self::default() }
    }

    /// Gets the updates of every turn that begins from now on, until it is dropped.
    pub(crate) fn tap(&self) -> Tap {
        let (tap, mut taps) = (Tap::default(), self.taps.lock());
        taps.push(Arc::downgrade(&tap));
        self.is_tapped.store(true, Ordering::Release);
        tap
    }

    pub(super) fn is_read(&self) -> bool {
        self.unstored.is_some() || self.is_tapped.load(Ordering::Acquire)
    }

    /// Takes a turn's updates. If the engine is durable, it takes its notices and replies too.
    pub(super) fn write(&self, out: &mut Outbox, hub: &Hub) {
        if !out.updates.is_empty() {
            let mut taps = self.taps.lock();
            taps.retain(|tap| {
                tap.upgrade().map(|it| it.lock().extend(out.updates.clone())).is_some()
            });
            self.is_tapped.store(!taps.is_empty(), Ordering::Release);
        }
        let Some(unstored) = &self.unstored else { return out.updates.clear() };
        let has_filled = unstored.change(|pending| {
            pending.updates.append(&mut out.updates);
            pending.notices.append(&mut out.notices);
            pending.replies.append(&mut out.replies);
            let is_full = pending.updates.len() + pending.replies.len() > hub.setup.door_capacity;
            is_full && !mem::replace(&mut pending.holds_door, true)
        });
        // The next cut waits for this turn, so it cannot release the hold too soon.
        if has_filled {
            hub.door.hold();
        }
    }

    /// For a durable engine. Calls `reply` once all that has happened so far is stored, or drops it if that fails.
    pub(crate) fn when_stored(&self, reply: Reply) {
        if let Some(unstored) = &self.unstored {
            unstored
                .change(|pending| pending.replies.extend((!pending.is_closed).then_some(reply)));
        }
    }

    /// Ends the wait of [`keep`].
    pub(super) fn close(&self) {
        self.unstored.iter().for_each(|unstored| unstored.change(|it| it.is_closed = true));
    }

    /// Drops what will never be stored, so that those who wait for it hear of the end.
    pub(super) fn discard(&self) {
        self.close();
        drop(self.unstored.as_ref().map(Unstored::take));
    }
}

impl Unstored {
    fn change<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> T {
        let mut pending = self.pending.lock();
        let result = change(&mut pending);
        if pending.is_due() {
            self.has_news.notify_one();
        }
        result
    }

    fn take(&self) -> Pending {
        let mut pending = self.pending.lock();
        let is_closed = pending.is_closed;
        mem::replace(&mut pending, Pending { is_closed, ..Pending::default() })
    }
}

impl Pending {
    fn is_empty(&self) -> bool {
        self.updates.is_empty() && self.notices.is_empty() && self.replies.is_empty()
    }

    fn is_due(&self) -> bool {
        self.is_closed || !self.is_empty()
    }

    /// Stores the updates, and then lets out what waited for that. If it fails, the engine stops.
    fn settle(mut self, hub: &Hub, commit: &mut Commit) {
        if self.holds_door {
            hub.door.release(|mail| hub.deliver(mail));
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| commit(hub.head(), self.updates)));
        if let Err(reason) = outcome.unwrap_or_else(|payload| Err(panic_message(&*payload).into()))
        {
            tracing::error!(reason, "the store has failed; the engine stops");
            return hub.close(Closed::Failed(reason.into()));
        }
        if !self.notices.is_empty() {
            hub.publish(&mut self.notices);
        }
        self.replies.into_iter().for_each(|reply| reply());
    }
}

/// Commits on this thread for as long as the engine runs. All that happens during one commit goes
/// into the next.
pub(super) fn keep(hub: &Hub, mut commit: Commit) {
    let Some(unstored) = &hub.journal.unstored else { return };
    loop {
        unstored.has_news.wait_while(&mut unstored.pending.lock(), |pending| !pending.is_due());
        let hold = hub.hold();
        let rest = poll_fn(|cx| hub.door.at_rest(cx.waker(), |is_last| (unstored.take(), is_last)));
        let Ok((pending, is_last)) = pollster::block_on(rest) else { return };
        drop(hold);
        pending.settle(hub, &mut commit);
        if is_last {
            return;
        }
    }
}

/// Commits for a simulated engine that is quiet. Returns whether there was anything.
pub(super) fn keep_up(hub: &Hub, commit: &mut Commit) -> bool {
    let is_alive = !matches!(hub.door.closed(), Some(Closed::Failed(_)));
    let pending = hub.journal.unstored.as_ref().filter(|_| is_alive).map(Unstored::take);
    pending.filter(|it| !it.is_empty()).map(|pending| pending.settle(hub, commit)).is_some()
}
