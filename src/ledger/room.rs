//! Room on one node as a plain value, on which holds and preemption can be worked out.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Rules;
use crate::model::{Devices, MILLI, Vector};

/// An amount of each type, and of each GPU. Any of them is negative where it is overdrawn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Room {
    amount: Vector,
    /// Each GPU's index, and its thousandths.
    devices: SmallVec<[(u8, i32); 8]>,
}

impl From<Vector> for Room {
    /// The room on a node without GPUs.
    fn from(amount: Vector) -> Self {
        Self { amount, devices: SmallVec::new() }
    }
}

impl Room {
    pub(super) fn new(amount: Vector, devices: impl Iterator<Item = (usize, i64)>) -> Self {
        Self { amount, devices: devices.map(|(index, free)| (index as u8, free as i32)).collect() }
    }

    pub(crate) fn amount(&self) -> &Vector {
        &self.amount
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = (usize, i64)> {
        self.devices.iter().map(|&(index, free)| (index.into(), free.into()))
    }

    /// The largest container that fits, which has either whole GPUs or a part of one. It is negative
    /// in a type that is overdrawn.
    pub(crate) fn largest(&self, rules: &Rules) -> Vector {
        let mut largest = self.amount;
        if let Some(kind) = rules.device_kind {
            let free = || self.devices().map(|(_, free)| free);
            let whole = free().filter(|&free| free >= MILLI).count() as i64 * MILLI;
            largest[kind] = largest[kind].min(free().fold(whole, i64::max));
        }
        largest
    }

    /// Whether it has GPUs, so that its amounts alone do not say what fits.
    pub(crate) fn has_devices(&self, rules: &Rules) -> bool {
        rules.device_kind.is_some_and(|kind| self.amount[kind] > 0 || !self.devices.is_empty())
    }

    pub(crate) fn fits(&self, size: &Vector, rules: &Rules) -> bool {
        self.places(size, rules) > 0
    }

    /// How many containers of `size` fit.
    pub(crate) fn places(&self, size: &Vector, rules: &Rules) -> u64 {
        let by_device = match rules.devices_needed(size) {
            (0, _) => i64::MAX,
            (count, part) => {
                self.devices().map(|(_, free)| free.max(0) / part).sum::<i64>() / count as i64
            }
        };
        rules.arithmetic.places(&self.amount, size).min(by_device) as u64
    }

    /// Takes room for a container, even if that overdraws it. The container gets the fullest GPUs
    /// that have its part free, or else the emptiest.
    pub(crate) fn take(&mut self, size: &Vector, rules: &Rules) -> Devices {
        let (count, part) = rules.devices_needed(size);
        let mut by_choice: SmallVec<[_; 8]> = self.devices().collect();
        by_choice
            .sort_by_key(|&(_, free)| if free >= part { Ok(free) } else { Err(Reverse(free)) });
        let chosen = by_choice.into_iter().take(count).map(|(index, _)| index);
        let devices = Devices::new(chosen).unwrap_or_default();
        self.occupy(size, devices, rules);
        devices
    }

    /// [`take`](Self::take) for `count` containers.
    pub(crate) fn take_many(&mut self, size: &Vector, count: u32, rules: &Rules) {
        match rules.devices_needed(size) {
            (0, _) => self.amount.add_times(size, -i64::from(count)),
            _ => (0..count).for_each(|_| _ = self.take(size, rules)),
        }
    }

    pub(crate) fn occupy(&mut self, size: &Vector, devices: Devices, rules: &Rules) {
        self.amount -= *size;
        self.add_to_devices(devices, -rules.devices_needed(size).1);
    }

    pub(crate) fn vacate(&mut self, size: &Vector, devices: Devices, rules: &Rules) {
        self.amount += *size;
        self.add_to_devices(devices, rules.devices_needed(size).1);
    }

    pub(crate) fn is_overdrawn(&self, rules: &Rules) -> bool {
        !rules.arithmetic.fits_in(&Vector::ZERO, &self.amount)
            || self.devices().any(|(_, free)| free < 0)
    }

    /// This room less `other`, which is of the same node. What `other` overdraws counts as nothing.
    pub(crate) fn without(&self, other: &Self) -> Self {
        let devices = self.devices().zip(other.devices());
        let devices = devices.map(|((index, own), (_, theirs))| (index, own - theirs.max(0)));
        Self::new(self.amount - other.amount.non_negative(), devices)
    }

    /// Whether it has no more of anything than `other`, which is of the same node.
    pub(crate) fn is_within(&self, other: &Self, rules: &Rules) -> bool {
        rules.arithmetic.fits_in(&self.amount, &other.amount)
            && self.devices().zip(other.devices()).all(|(own, theirs)| own.1 <= theirs.1)
    }

    fn add_to_devices(&mut self, devices: Devices, part: i64) {
        let chosen = self.devices.iter_mut().filter(|(index, _)| devices.contains((*index).into()));
        chosen.for_each(|(_, free)| *free += part as i32);
    }
}
