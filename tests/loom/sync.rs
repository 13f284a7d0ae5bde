//! The twin of `src/sync.rs`, and the way to run a model.

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use loom::sync::MutexGuard;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// loom's own stacks are too small for unoptimised code.
const STACK: usize = 1 << 16;

pub(crate) trait Model: Fn() + Copy + Send + Sync + 'static {}

impl<F: Fn() + Copy + Send + Sync + 'static> Model for F {}

/// Runs `model` under every interleaving.
pub(crate) fn exhaustively(model: impl Model) {
    explore(None, model);
}

/// Runs `model` under every interleaving in which threads are preempted at most so often.
pub(crate) fn with_preemptions(bound: usize, model: impl Model) {
    explore(Some(bound), model);
}

fn explore(preemption_bound: Option<usize>, model: impl Model) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemption_bound;
    builder.check(move || spawn(model).join().unwrap());
}

pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(STACK).spawn(work).unwrap()
}

#[derive(Debug)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    /// Where the ledger fails to get a lock at once, it waits for it later or only skips a prefetch.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(self.lock())
    }
}

/// Stands for either end of a crossbeam channel, which is trusted to be a linearisable FIFO.
pub(crate) struct Channel<T>(Arc<Mutex<VecDeque<T>>>);

pub(crate) type Sender<T> = Channel<T>;
pub(crate) type Receiver<T> = Channel<T>;

pub(crate) fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let queue = Arc::new(Mutex::new(VecDeque::new()));
    (Channel(Arc::clone(&queue)), Channel(queue))
}

impl<T> Channel<T> {
    pub(crate) fn send(&self, mail: T) -> Result<(), ()> {
        self.0.lock().push_back(mail);
        Ok(())
    }

    pub(crate) fn try_recv(&self) -> Result<T, ()> {
        self.0.lock().pop_front().ok_or(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}
