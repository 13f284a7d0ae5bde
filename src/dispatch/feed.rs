use std::collections::VecDeque;
use std::mem;
use std::task::{Poll, Waker};

use crate::sync::Mutex;

/// What one subscriber has yet to read. Writers add whole batches, and never wait: the oldest items
/// make way.
pub(crate) struct Feed<T> {
    capacity: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    items: VecDeque<T>,
    /// How many items have made way since the reader was last told.
    missed: u64,
    is_closed: bool,
    reader: Option<Waker>,
}

impl<T> Feed<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        let state = State { items: VecDeque::new(), missed: 0, is_closed: false, reader: None };
        Self { capacity, state: Mutex::new(state) }
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().items.len()
    }

    pub(crate) fn extend(&self, items: impl Iterator<Item = T>) {
        self.change(|state| {
            for item in items {
                if state.items.len() == self.capacity {
                    state.items.pop_front();
                    state.missed += 1;
                }
                state.items.push_back(item);
            }
        });
    }

    /// Nothing more will come. What has come can still be read.
    pub(crate) fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    /// The next item, or how many were missed before it, or `None` at the end. While there is none of
    /// these, `waker` hears when to try again.
    pub(crate) fn read(&self, waker: Option<&Waker>) -> Poll<Option<Result<T, u64>>> {
        let mut state = self.state.lock();
        if state.missed > 0 {
            return Poll::Ready(Some(Err(mem::take(&mut state.missed))));
        }
        match state.items.pop_front() {
            None if !state.is_closed => {
                state.reader = waker.cloned();
                Poll::Pending
            }
            item => Poll::Ready(item.map(Ok)),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State<T>)) {
        let mut state = self.state.lock();
        change(&mut state);
        let reader = state.reader.take();
        drop(state);
        reader.into_iter().for_each(Waker::wake);
    }
}
