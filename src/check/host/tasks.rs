//! The tasks and timers of one life of a host. Which task goes next is the tape's to say.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;

/// The host's own future is the first task.
pub(super) const MAIN: usize = 0;

#[derive(Default)]
pub(super) struct Tasks {
    /// By their number. One is out of here while it is polled.
    live: RefCell<BTreeMap<usize, Task>>,
    spawned: Cell<usize>,
    /// In the order in which they were woken.
    woken: Arc<Mutex<Vec<usize>>>,
    /// By deadline and number.
    timers: RefCell<BTreeMap<(Duration, u64), Waker>>,
    timers_set: Cell<u64>,
}

struct Task {
    name: Rc<str>,
    future: LocalBoxFuture<'static, Result<(), String>>,
    waker: Waker,
}

struct Alarm {
    task: usize,
    woken: Arc<Mutex<Vec<usize>>>,
}

/// It is withdrawn when it is dropped.
pub(super) struct Timer {
    tasks: Weak<Tasks>,
    key: (Duration, u64),
}

impl Tasks {
    pub(super) fn spawn(
        &self,
        name: &str,
        future: impl Future<Output = Result<(), String>> + 'static,
    ) {
        let task = self.spawned.replace(self.spawned.get() + 1);
        let waker = Waker::from(Arc::new(Alarm { task, woken: Arc::clone(&self.woken) }));
        waker.wake_by_ref();
        self.live
            .borrow_mut()
            .insert(task, Task { name: name.into(), future: Box::pin(future), waker });
    }

    pub(super) fn woken(&self) -> Vec<usize> {
        let mut woken = self.woken.lock();
        woken.retain(|task| self.live.borrow().contains_key(task));
        woken.clone()
    }

    pub(super) fn name(&self, task: usize) -> Rc<str> {
        Rc::clone(&self.live.borrow()[&task].name)
    }

    pub(super) fn names(&self) -> Vec<Rc<str>> {
        self.live.borrow().values().map(|task| Rc::clone(&task.name)).collect()
    }

    pub(super) fn poll(&self, number: usize) -> Poll<Result<(), String>> {
        self.woken.lock().retain(|&task| task != number);
        let mut task = self.live.borrow_mut().remove(&number).expect("only live tasks are woken");
        let state = task.future.as_mut().poll(&mut Context::from_waker(&task.waker));
        if state.is_pending() {
            self.live.borrow_mut().insert(number, task);
        }
        state
    }

    pub(super) fn timer(self: &Rc<Self>, deadline: Duration) -> Timer {
        let number = self.timers_set.replace(self.timers_set.get() + 1);
        Timer { tasks: Rc::downgrade(self), key: (deadline, number) }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.timers.borrow().first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub(super) fn ring(&self, now: Duration) {
        let mut timers = self.timers.borrow_mut();
        while let Some(due) = timers.first_entry().filter(|timer| timer.key().0 <= now) {
            due.remove().wake();
        }
    }

    /// Tasks hold the handle that holds them, and one that is dropped may spawn another.
    pub(super) fn clear(&self) {
        while !self.live.take().is_empty() {}
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let mut woken = self.woken.lock();
        if !woken.contains(&self.task) {
            woken.push(self.task);
        }
    }
}

impl Timer {
    pub(super) fn poll(&self, now: Duration, waker: &Waker) -> Poll<()> {
        if self.key.0 <= now {
            return Poll::Ready(());
        }
        self.tasks.upgrade().map(|tasks| tasks.timers.borrow_mut().insert(self.key, waker.clone()));
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.tasks.upgrade().map(|tasks| tasks.timers.borrow_mut().remove(&self.key));
    }
}
