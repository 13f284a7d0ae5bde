//! The names by which the parts of the queue lane know each other's things.

use std::num::NonZeroU64;
use std::ops::{Index, IndexMut};

use slotmap::{Key, KeyData, new_key_type};
use smallvec::SmallVec;

use crate::ledger::Account;

new_key_type! {
    pub(super) struct QueueId;
    /// An ask. It keeps this name when its application moves, so its containers can carry it.
    pub(super) struct AskId;
    /// A user within one leaf.
    pub(super) struct UserId;
}

impl QueueId {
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
pub(super) struct Sparse<T>(SmallVec<[T; 1]>);

impl<T> Sparse<T> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.0.iter().enumerate()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.0.iter_mut().enumerate()
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T> Index<usize> for Sparse<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

impl<T: Default> IndexMut<usize> for Sparse<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        if index >= self.0.len() {
            self.extend_to(index);
        }
        &mut self.0[index]
    }
}

impl<T: Default> Sparse<T> {
    #[cold]
    fn extend_to(&mut self, index: usize) {
        self.0.resize_with(index + 1, T::default);
    }
}
