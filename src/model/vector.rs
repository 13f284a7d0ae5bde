use std::array;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Index, IndexMut, Neg, Sub, SubAssign};

/// How many resource types an engine can have, memory and vcores included.
/// A fixed width makes a vector one cache line that is copied and added without a branch.
pub(crate) const MAX_TYPES: usize = 8;

/// Memory and vcores come first among the types.
pub(crate) const FIRST_CUSTOM_TYPE: usize = 2;

/// Amounts are held in thousandths of a type's unit.
pub(crate) const MILLI: i64 = 1000;

/// An amount of every resource type, in thousandths. Memory comes first, then vcores.
///
/// It is signed because headroom is negative on a node or queue that has shrunk. Sums cannot
/// overflow: amounts enter only below [`Vector::LARGEST_AMOUNT`], and the number of nodes is bounded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Vector(pub(crate) [i64; MAX_TYPES]);

impl Vector {
    pub(crate) const ZERO: Self = Self([0; MAX_TYPES]);
    /// Ten billion units: the most that a node, an ask or a setting may name.
    pub(crate) const LARGEST_AMOUNT: i64 = 10_000_000_000 * MILLI;
    /// Above every total, with room to add a total to it.
    pub(crate) const UNBOUNDED: Self = Self([i64::MAX / 2; MAX_TYPES]);

    pub(crate) fn from_fn(amount: impl FnMut(usize) -> i64) -> Self {
        Self(array::from_fn(amount))
    }

    pub(crate) fn memory(&self) -> i64 {
        self.0[0]
    }

    pub(crate) fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }

    /// The smaller amount of each type.
    pub(crate) fn least(&self, other: &Self) -> Self {
        Self::from_fn(|kind| self[kind].min(other[kind]))
    }

    /// The larger amount of each type.
    pub(crate) fn most(&self, other: &Self) -> Self {
        Self::from_fn(|kind| self[kind].max(other[kind]))
    }

    pub(crate) fn non_negative(&self) -> Self {
        self.most(&Self::ZERO)
    }

    #[inline]
    pub(crate) fn times(&self, count: i64) -> Self {
        match count {
            1 => *self,
            -1 => -*self,
            _ => Self::from_fn(|kind| self[kind].saturating_mul(count).min(Self::UNBOUNDED[kind])),
        }
    }

    /// Adds `count` times `size`. Demand has no bound, so this saturates.
    pub(crate) fn add_times(&mut self, size: &Self, count: i64) {
        let more = size.times(count);
        *self =
            Self::from_fn(|kind| self[kind].saturating_add(more[kind]).min(Self::UNBOUNDED[kind]));
    }
}

impl Index<usize> for Vector {
    type Output = i64;

    fn index(&self, kind: usize) -> &i64 {
        &self.0[kind]
    }
}

impl IndexMut<usize> for Vector {
    fn index_mut(&mut self, kind: usize) -> &mut i64 {
        &mut self.0[kind]
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|kind| self[kind] + other[kind])
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_fn(|kind| self[kind] - other[kind])
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Vector {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Vector {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Vector {
    fn sum<I: Iterator<Item = Self>>(vectors: I) -> Self {
        vectors.fold(Self::ZERO, Add::add)
    }
}
