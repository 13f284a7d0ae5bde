use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use rustc_hash::FxHashMap;

use super::tasks::Tasks;
use crate::Engine;
use crate::check::Verdict;
use crate::check::tape::Shared;

/// What a [host](crate::check::Check::host) has in place of an async runtime. It is cheap to clone.
#[derive(Clone)]
pub struct Sim {
    pub(super) engine: Engine,
    pub(super) tasks: Rc<Tasks>,
    pub(super) tape: Shared,
    pub(super) lasting: Rc<Lasting>,
    pub(super) restarts: u32,
}

/// Resolves when a [spawned](Sim::spawn) task has ended. Dropping it lets the task run on.
#[derive(Debug)]
pub struct Task {
    ended: oneshot::Receiver<()>,
    handle: AbortHandle,
}

/// One value of each type.
#[derive(Default)]
pub(in crate::check) struct Lasting(RefCell<FxHashMap<TypeId, Rc<dyn Any>>>);

impl Sim {
    /// The engine, which has the check's settings. After a restart it is a restored one.
    pub fn engine(&self) -> Engine {
        self.engine.clone()
    }

    /// Starts a task, which has this name in the timeline. Its panic or error fails the run.
    pub fn spawn(&self, name: &str, task: impl Future<Output: Verdict> + 'static) -> Task {
        let ((sender, ended), (handle, registration)) =
            (oneshot::channel(), AbortHandle::new_pair());
        self.tasks.spawn(name, async move {
            let outcome = Abortable::new(task, registration).await;
            drop(sender);
            outcome.map_or(Ok(()), Verdict::into_result)
        });
        Task { ended, handle }
    }

    /// Resolves when so much has passed on the engine's clock, which moves only while all else waits.
    pub fn sleep(&self, time: Duration) -> impl Future<Output = ()> + use<> {
        let engine = self.engine();
        let timer = self.tasks.timer(engine.now().saturating_add(time));
        poll_fn(move |cx| timer.poll(engine.now(), cx.waker()))
    }

    /// Lets the lanes and the other tasks go first, if the checker so chooses.
    pub fn yield_now(&self) -> impl Future<Output = ()> + use<> {
        let mut has_yielded = false;
        poll_fn(move |cx| match mem::replace(&mut has_yielded, true) {
            true => Poll::Ready(()),
            false => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        })
    }

    /// A number below `options`, or else 0. It replays, and shrinks toward 0.
    pub fn choose(&self, options: usize) -> usize {
        self.tape.lock().choose_recorded(options)
    }

    /// The run's one value of this type, which outlives a [restart](crate::check::Fault::Restore) as a
    /// database or a running process would. Properties can [see it](crate::check::View::lasting).
    pub fn lasting<T: Default + 'static>(&self) -> Rc<T> {
        self.lasting.get().unwrap_or_else(|| {
            let new = Rc::<T>::default();
            self.lasting.0.borrow_mut().insert(TypeId::of::<T>(), Rc::clone(&new) as Rc<dyn Any>);
            new
        })
    }

    /// How often the host has been restarted in this run.
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// Adds a line to the timeline of a failure.
    pub fn note(&self, text: impl fmt::Display) {
        if self.tape.lock().timeline.is_some() {
            let text = text.to_string();
            self.tape.lock().show(|timeline| timeline.tell(text));
        }
    }
}

impl Task {
    /// Has the task dropped at its next turn.
    pub fn abort(&self) {
        self.handle.abort();
    }
}

impl Future for Task {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.ended.poll_unpin(cx).map(drop)
    }
}

impl Lasting {
    pub(in crate::check) fn get<T: 'static>(&self) -> Option<Rc<T>> {
        Rc::clone(self.0.borrow().get(&TypeId::of::<T>())?).downcast().ok()
    }

    /// A value may hold a [`Sim`], and so itself.
    pub(super) fn clear(&self) {
        drop(self.0.take());
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("restarts", &self.restarts).finish_non_exhaustive()
    }
}
