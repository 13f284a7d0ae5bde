//! The laws' own arithmetic, in whole thousandths of the resource types that count.

use std::iter::Sum;
use std::ops::{Add, Index, Range, Sub};

use crate::{Calculator, Resources, Settings};

/// One unit of a type, such as a whole GPU.
pub(super) const UNIT: i64 = 1000;
pub(super) const MEMORY: usize = 0;
pub(super) const GPU: usize = 2;
/// The engine's eight types, and GPUs, which have their place even where they are not declared.
const WIDTH: usize = 9;
pub(super) const KINDS: Range<usize> = 0..WIDTH;

/// So much of each type, by its position in [`Types`]. An overdrawn amount is negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Amount([i64; WIDTH]);

impl Amount {
    pub(super) fn from_fn(amount_of: impl FnMut(usize) -> i64) -> Self {
        Self(std::array::from_fn(amount_of))
    }

    /// The types of which there is some.
    pub(super) fn kinds(self) -> impl Iterator<Item = usize> {
        KINDS.filter(move |&kind| self[kind] > 0)
    }

    pub(super) fn is_zero(self) -> bool {
        self == Self::default()
    }

    pub(super) fn times(self, count: u64) -> Self {
        Self::from_fn(|kind| self[kind].saturating_mul(count as i64))
    }

    /// Rounds down.
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self::from_fn(|kind| (self[kind] as f64 * factor) as i64)
    }

    pub(super) fn is_within(self, limit: Self) -> bool {
        KINDS.into_iter().all(|kind| self[kind] <= limit[kind])
    }
}

impl Index<usize> for Amount {
    type Output = i64;

    fn index(&self, kind: usize) -> &i64 {
        &self.0[kind]
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|kind| self[kind].saturating_add(other[kind]))
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_fn(|kind| self[kind].saturating_sub(other[kind]))
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

/// The names of the types that count, in the order of an [`Amount`].
#[derive(Debug)]
pub(super) struct Types(Vec<String>);

impl Types {
    pub(super) fn new(settings: &Settings, calculator: Calculator) -> Self {
        let mut names = Vec::from(["memory", "vcores", "gpu"].map(String::from));
        let is_gpu = |name: &String| name == "yarn.io/gpu" || name.eq_ignore_ascii_case("gpu");
        names.extend(settings.resource_types().into_iter().skip(2).filter(|name| !is_gpu(name)));
        if calculator == Calculator::Memory {
            names.truncate(1);
        }
        Self(names)
    }

    pub(super) fn amount(&self, resources: &Resources) -> Amount {
        let thousandths = |name: &String| (resources.get(name) * UNIT as f64).round() as i64;
        Amount::from_fn(|kind| self.0.get(kind).map_or(0, thousandths))
    }

    /// Memory is always named, so that nothing still shows as an amount.
    pub(super) fn resources(&self, amount: Amount) -> Resources {
        amount.kinds().fold(Resources::default().with(&self.0[MEMORY], 0.0), |all, kind| {
            all.with(&self.0[kind], amount[kind] as f64 / UNIT as f64)
        })
    }
}
