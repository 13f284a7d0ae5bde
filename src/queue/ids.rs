//! The names by which the parts of the queue lane know each other's things.

use std::num::NonZeroU64;
use std::ops::{Index, IndexMut};

use slotmap::{Key, KeyData, new_key_type};

use crate::ledger::Account;

new_key_type! {
    pub(super) struct QueueId;
    /// An ask. It keeps this name when its application moves, so its containers can carry it.
    pub(super) struct AskId;
    /// A user within one leaf.
    pub(super) struct UserId;
}

impl QueueId {
    /// See [`Terms::serial`](crate::protocol::Terms::serial).
    pub(super) fn serial(self) -> u64 {
        self.data().as_ffi()
    }

    pub(super) fn with_serial(serial: u64) -> Self {
        KeyData::from_ffi(serial).into()
    }

    /// An id that orders before every other, at which a range can begin.
    pub(super) fn first() -> Self {
        KeyData::from_ffi(0).into()
    }
}

impl From<AskId> for Account {
    fn from(ask: AskId) -> Self {
        Self(NonZeroU64::new(ask.data().as_ffi()).expect("a key has a version, which is odd"))
    }
}

impl From<Account> for AskId {
    fn from(account: Account) -> Self {
        KeyData::from_ffi(account.0.get()).into()
    }
}

/// An index into the cluster's partitions.
pub(super) type PartitionId = usize;

pub(super) const DEFAULT: PartitionId = 0;

/// One contest for nodes: among the asks for a partition, or among those that would borrow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pool(usize);

impl Pool {
    pub(super) const fn own(partition: PartitionId) -> Self {
        Self(2 * partition)
    }

    pub(super) fn borrowing(partition: PartitionId) -> Self {
        Self(2 * partition + 1)
    }

    /// The pool with this [index](Self::index).
    pub(super) fn at(index: usize) -> Self {
        Self(index)
    }

    pub(super) fn index(self) -> usize {
        self.0
    }

    pub(super) fn partition(self) -> PartitionId {
        self.0 / 2
    }

    pub(super) fn is_borrowing(self) -> bool {
        self.0 % 2 == 1
    }
}

/// A value for each partition or pool, made when it is first written. Most owners use only one.
#[derive(Debug, Default)]
pub(super) struct Sparse<T> {
    first: Option<T>,
    rest: Vec<T>,
}

impl<T> Sparse<T> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        match index {
            0 => self.first.as_ref(),
            _ => self.rest.get(index - 1),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.first.iter().chain(&self.rest).enumerate()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.first.iter_mut().chain(&mut self.rest).enumerate()
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }
}

impl<T> Index<usize> for Sparse<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.get(index).expect("a value is written before it is read")
    }
}

impl<T: Default> IndexMut<usize> for Sparse<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        if self.get(index).is_none() {
            self.extend_to(index);
        }
        match (index, &mut self.first) {
            (0, Some(first)) => first,
            _ => &mut self.rest[index - 1],
        }
    }
}

impl<T: Default> Sparse<T> {
    #[cold]
    #[inline(never)]
    fn extend_to(&mut self, index: usize) {
        self.first.get_or_insert_default();
        self.rest.resize_with(index, T::default);
    }
}
