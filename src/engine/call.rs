//! One call to the engine, usable from async code and from plain threads.

use std::fmt;
use std::future::{IntoFuture, poll_fn};
use std::mem;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_channel::oneshot;
use tracing::Span;

use super::Engine;
use crate::protocol::{Error, Event, Responder};
use crate::runtime::{Mail, Urge};

/// A command that has not been sent yet. `.await` it, or [`wait`](Self::wait) for it.
///
/// An engine admits a bounded number of commands at a time. When it is full, a caller waits; one
/// that would rather not can use [`try_send`](Self::try_send). A command that was admitted is
/// carried out even if nobody waits for its answer, and those for one node or one application are
/// carried out in the order of admission. The exceptions go by way of the queues, and can be
/// overtaken: a call with a gang, a move, a change of priority and `kill_as`.
#[must_use = "nothing is sent until this is awaited, waited for or sent"]
pub struct Call<T> {
    /// `None` if it is refused before it is sent.
    command: Option<Event>,
    answer: Pending<T>,
}

/// An answer that is yet to come. `.await` it, or [`wait`](Self::wait) for it.
#[must_use = "the answer, and any error, is lost unless this is awaited or waited for"]
pub struct Pending<T> {
    engine: Engine,
    answer: Answer<T>,
}

enum Answer<T> {
    /// An actor's own, which needs no allocation beside its channel, and the span of its call.
    Direct(oneshot::Receiver<Result<T, Error>>, Span),
    Composed(Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>),
}

impl Engine {
    /// A call whose answer is passed on as it is.
    pub(super) fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(Responder<T>) -> Event,
    ) -> Call<T> {
        let (sender, receiver) = oneshot::channel();
        let command = command(Responder::Direct(sender));
        let span = tracing::debug_span!(
            "call",
            name = command.call_name(),
            app = command.app().map(tracing::field::display)
        );
        let answer = Pending { engine: self.clone(), answer: Answer::Direct(receiver, span) };
        Call { command: Some(command), answer }
    }

    pub(super) fn refuse<T>(&self, error: Error) -> Call<T> {
        tracing::debug!(reason = error.to_string(), "refused");
        Call { command: None, answer: self.pending(async { Err(error) }) }
    }

    pub(super) fn call_then<U: Send + 'static, T: 'static>(
        &self,
        command: impl FnOnce(Responder<U>) -> Event,
        convert: impl FnOnce(U) -> T + Send + 'static,
    ) -> Call<T> {
        let Call { command, answer } = self.call(command);
        Call { command, answer: self.pending(async move { answer.await.map(convert) }) }
    }

    pub(super) fn pending<T>(
        &self,
        future: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Pending<T> {
        Pending { engine: self.clone(), answer: Answer::Composed(Box::pin(future)) }
    }

    /// Awaits something that only the actors can bring about. A simulated engine has no threads of
    /// its own, so it runs on the caller's.
    pub(super) async fn driven<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        poll_fn(|cx| self.poll_driven(&mut future, cx)).await
    }

    fn poll_driven<F: Future + Unpin>(
        &self,
        future: &mut F,
        cx: &mut Context<'_>,
    ) -> Poll<F::Output> {
        loop {
            let state = Pin::new(&mut *future).poll(cx);
            if state.is_ready() || !self.drive() {
                return state;
            }
        }
    }

    pub(super) async fn admit(&self) -> Result<(), Error> {
        Ok(self.driven(poll_fn(|cx| self.hub().door.admit(cx.waker()))).await?)
    }

    /// Blocks on a future. On a simulated engine, one that waits for anything else never ends.
    pub(super) fn block_on<T>(
        &self,
        future: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if !self.is_simulated() {
            return pollster::block_on(future);
        }
        self.glance(None);
        let (mut future, woken) = (pin!(future), Arc::new(Woken::default()));
        let waker = Waker::from(Arc::clone(&woken));
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(answer) => return answer,
                Poll::Pending if woken.0.swap(false, Ordering::Relaxed) => {}
                Poll::Pending if self.drive_as(Urge::Blocks) => {}
                Poll::Pending => return Err(Error::WouldHang),
            }
        }
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Gives the other tasks of any runtime a turn.
pub(super) async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| match mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}

impl<T: 'static> Call<T> {
    /// Sends the command and blocks the thread until it is answered.
    pub fn wait(self) -> Result<T, Error> {
        self.send().wait()
    }

    /// Sends the command, blocking only while the engine is full. Many commands can be under way at
    /// once like this, which is much faster than waiting for each.
    pub fn send(self) -> Pending<T> {
        let engine = &self.answer.engine;
        let admitted = engine.block_on(engine.admit());
        self.deliver(admitted)
    }

    /// Sends the command if the engine has room for it now, or else hands it back.
    #[allow(clippy::result_large_err, reason = "handing the command back is the point")]
    pub fn try_send(self) -> Result<Pending<T>, Self> {
        match self.answer.engine.hub().door.admit(Waker::noop()) {
            Poll::Ready(admitted) => Ok(self.deliver(admitted.map_err(Error::from))),
            Poll::Pending => Err(self),
        }
    }

    fn deliver(self, admitted: Result<(), Error>) -> Pending<T> {
        let Self { command, answer } = self;
        match admitted {
            Ok(()) => {
                answer.engine.glance(command.as_ref());
                match command {
                    Some(command) => answer.engine.hub().deliver(Mail::Command(command)),
                    None => answer.engine.hub().door.handled(1, 1),
                }
                answer
            }
            Err(error) => answer.engine.pending(async { Err(error) }),
        }
    }
}

impl<T: Send + 'static> IntoFuture for Call<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Pending<T>;

    fn into_future(self) -> Pending<T> {
        let engine = self.answer.engine.clone();
        engine.clone().pending(async move {
            let admitted = engine.admit().await;
            self.deliver(admitted).await
        })
    }
}

impl<T> Pending<T> {
    /// Blocks the thread until the answer is there.
    pub fn wait(self) -> Result<T, Error> {
        let Self { engine, mut answer } = self;
        engine.block_on(poll_fn(|cx| answer.poll(&engine, cx)))
    }
}

impl<T> Answer<T> {
    fn poll(&mut self, engine: &Engine, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
        match self {
            Self::Direct(receiver, span) => engine.poll_driven(receiver, cx).map(|answer| {
                let span = mem::replace(span, Span::none());
                let answer = answer.unwrap_or_else(|_| Err(engine.hub().silence()));
                answer.inspect_err(
                    |it| tracing::debug!(parent: &span, reason = it.to_string(), "refused"),
                )
            }),
            Self::Composed(future) => future.as_mut().poll(cx),
        }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { engine, answer } = self.get_mut();
        engine.glance(None);
        answer.poll(engine, cx)
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
