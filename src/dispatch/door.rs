use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::sync::Mutex;

/// The one way into an engine. It bounds commands, and counts all mail in flight so that it knows
/// when the engine is quiet.
///
/// The count is never zero early because of two rules:
/// 1. Mail is counted before it is pushed: by [`admit`], [`slip`], [`let_in`] or [`relay`].
/// 2. [`relay`] reports mail as handled only after it has counted all that the mail caused.
///
/// [`admit`]: Self::admit
/// [`slip`]: Self::slip
/// [`let_in`]: Self::let_in
/// [`relay`]: Self::relay
pub(crate) struct Door<M> {
    capacity: usize,
    state: Mutex<State<M>>,
}

struct State<M> {
    in_flight: usize,
    /// Commands that were admitted and are not yet handled.
    commands: usize,
    holds: usize,
    /// What slipped in during a hold. It is not in flight yet.
    deferred: Vec<M>,
    closed: Option<Closed>,
    awaiting_room: Vec<Waker>,
    awaiting_quiet: Vec<Waker>,
}

/// Why nothing gets in any more.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Closed {
    /// What was accepted is still handled.
    ShutDown,
    /// Nothing more is handled, for this reason.
    Failed(Arc<str>),
}

impl<M> Door<M> {
    pub(crate) fn new(capacity: usize) -> Self {
        let state = State {
            in_flight: 0,
            commands: 0,
            holds: 0,
            deferred: Vec::new(),
            closed: None,
            awaiting_room: Vec::new(),
            awaiting_quiet: Vec::new(),
        };
        Self { capacity, state: Mutex::new(state) }
    }

    /// Counts one command, which the caller must then push. `waker` hears when to try again.
    pub(crate) fn admit(&self, waker: &Waker) -> Poll<Result<(), Closed>> {
        let mut state = self.state.lock();
        if let Some(closed) = &state.closed {
            return Poll::Ready(Err(closed.clone()));
        }
        if state.holds > 0 || state.commands >= self.capacity {
            remember(&mut state.awaiting_room, waker);
            return Poll::Pending;
        }
        state.commands += 1;
        state.in_flight += 1;
        Poll::Ready(Ok(()))
    }

    /// Lets in mail that cannot wait and is bounded by its nature, such as a merged heartbeat or
    /// the release of a lease. `write` runs only if the door is open, and may have nothing to send.
    /// The caller must push what is returned.
    pub(crate) fn slip(&self, write: impl FnOnce() -> Option<M>) -> Result<Option<M>, Closed> {
        let mut state = self.state.lock();
        if let Some(closed) = &state.closed {
            return Err(closed.clone());
        }
        let mail = write();
        if state.holds > 0 {
            state.deferred.extend(mail);
            return Ok(None);
        }
        state.in_flight += usize::from(mail.is_some());
        Ok(mail)
    }

    /// Counts one piece of mail from the holder of the door, unless it is closed.
    pub(crate) fn let_in(&self) -> Result<(), Closed> {
        let mut state = self.state.lock();
        state.closed.clone().map_or(Ok(()), Err)?;
        state.in_flight += 1;
        Ok(())
    }

    /// Counts mail from inside, which is never refused.
    pub(crate) fn sending(&self, mail: usize) {
        self.state.lock().in_flight += mail;
    }

    /// Ends a lane's turn, in which it took `mail` and wrote `caused` more, which `push` sends.
    pub(crate) fn relay(&self, mail: usize, commands: usize, caused: usize, push: impl FnOnce()) {
        if caused > 0 {
            self.sending(caused);
        }
        push();
        self.handled(mail, commands);
    }

    /// `commands` are those of the `mail` that came through [`admit`](Self::admit).
    pub(crate) fn handled(&self, mail: usize, commands: usize) {
        let mut state = self.state.lock();
        state.in_flight -= mail;
        state.commands -= commands;
        let mut woken = if commands > 0 { mem::take(&mut state.awaiting_room) } else { Vec::new() };
        if state.in_flight == 0 {
            woken.append(&mut state.awaiting_quiet);
        }
        drop(state);
        woken.into_iter().for_each(Waker::wake);
    }

    /// Ready when all that was sent has been handled, even what another's hold has deferred.
    pub(crate) fn settled(&self, waker: &Waker) -> Poll<Result<(), Closed>> {
        self.wait_until(waker, |it| (it.in_flight == 0 && it.deferred.is_empty()).then_some(()))
    }

    /// Ready when no mail is in flight, which is all that the holder of the door can wait for.
    pub(crate) fn quiet(&self, waker: &Waker) -> Poll<Result<(), Closed>> {
        self.at_rest(waker, |_| ())
    }

    /// The same with what `read` finds, before any mail can get in. It is told whether the door is closed.
    pub(crate) fn at_rest<T>(
        &self,
        waker: &Waker,
        read: impl FnOnce(bool) -> T,
    ) -> Poll<Result<T, Closed>> {
        self.wait_until(waker, |state| (state.in_flight == 0).then(|| read(state.closed.is_some())))
    }

    /// Ready when the door is closed and all that it accepted has been handled.
    pub(crate) fn drained(&self, waker: &Waker) -> Poll<Result<(), Closed>> {
        self.wait_until(waker, |state| {
            (state.closed.is_some() && state.in_flight == 0).then_some(())
        })
    }

    /// Lets nothing in until [`release`](Self::release), so that a busy engine falls quiet.
    pub(crate) fn hold(&self) {
        self.state.lock().holds += 1;
    }

    /// Ends a hold. `push` sends the mail that was deferred, before any other gets in.
    pub(crate) fn release(&self, push: impl FnMut(M)) {
        self.change(|state| state.holds -= 1, push);
    }

    /// Refuses all that comes later. `push` sends the mail that was deferred.
    pub(crate) fn close(&self, why: Closed, push: impl FnMut(M)) {
        let close = |state: &mut State<M>| {
            if !matches!(state.closed, Some(Closed::Failed(_))) {
                state.closed = Some(why);
            }
        };
        self.change(close, push);
    }

    pub(crate) fn closed(&self) -> Option<Closed> {
        self.state.lock().closed.clone()
    }

    fn change(&self, change: impl FnOnce(&mut State<M>), push: impl FnMut(M)) {
        let mut state = self.state.lock();
        change(&mut state);
        let still_held = state.holds > 0 && state.closed.is_none();
        let deferred = if still_held { Vec::new() } else { mem::take(&mut state.deferred) };
        state.in_flight += deferred.len();
        deferred.into_iter().for_each(push);
        let mut woken = mem::take(&mut state.awaiting_room);
        woken.append(&mut state.awaiting_quiet);
        drop(state);
        woken.into_iter().for_each(Waker::wake);
    }

    fn wait_until<T>(
        &self,
        waker: &Waker,
        done: impl FnOnce(&State<M>) -> Option<T>,
    ) -> Poll<Result<T, Closed>> {
        let mut state = self.state.lock();
        if let Some(failed @ Closed::Failed(_)) = &state.closed {
            return Poll::Ready(Err(failed.clone()));
        }
        let Some(found) = done(&state) else {
            remember(&mut state.awaiting_quiet, waker);
            return Poll::Pending;
        };
        Poll::Ready(Ok(found))
    }
}

fn remember(wakers: &mut Vec<Waker>, waker: &Waker) {
    if !wakers.last().is_some_and(|last| last.will_wake(waker)) {
        wakers.push(waker.clone());
    }
}
