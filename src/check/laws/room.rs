//! What is left of one node, with its GPUs device by device.

use std::cmp::Reverse;

use super::amount::{Amount, GPU, UNIT};
use crate::Devices;

#[derive(Debug, Clone)]
pub(super) struct Room {
    amount: Amount,
    /// Each device's index, and the thousandths of it that are left.
    devices: Vec<(usize, i64)>,
}

impl Room {
    pub(super) fn new(amount: Amount, devices: Devices) -> Self {
        Self { amount, devices: devices.iter().map(|index| (index, UNIT)).collect() }
    }

    pub(super) fn amount(&self) -> Amount {
        self.amount
    }

    /// Takes away what a container has.
    pub(super) fn take(&mut self, size: Amount, devices: Devices) {
        self.amount = self.amount - size;
        for (index, left) in &mut self.devices {
            if devices.iter().any(|own| own == *index) {
                *left -= size[GPU].min(UNIT);
            }
        }
    }

    /// Takes away a hold. No report names a hold's devices, so the freest count as held, whole.
    pub(super) fn hold(&mut self, size: Amount) {
        self.amount = self.amount - size;
        self.devices.sort_by_key(|&(_, left)| Reverse(left));
        let held = (size[GPU] as usize).div_ceil(UNIT as usize);
        self.devices.iter_mut().take(held).for_each(|(_, left)| *left = 0);
    }

    /// How many containers of `size` fit.
    pub(super) fn places(&self, size: Amount) -> u64 {
        let by_amount = size.kinds().map(|kind| self.amount[kind].max(0) / size[kind]).min();
        let left = self.devices.iter().map(|&(_, left)| left.max(0));
        let by_device = match size[GPU] {
            0 => i64::MAX,
            part @ ..UNIT => left.map(|left| left / part).sum(),
            whole => left.filter(|&left| left == UNIT).count() as i64 / (whole / UNIT),
        };
        by_amount.unwrap_or(0).min(by_device) as u64
    }

    /// Whether more has been taken than there was, of a type or of a device.
    pub(super) fn is_overdrawn(&self) -> bool {
        !Amount::default().is_within(self.amount) || self.devices.iter().any(|&(_, left)| left < 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus(thousandths: i64) -> Amount {
        Amount::from_fn(|kind| if kind == GPU { thousandths } else { 0 })
    }

    #[test]
    fn parts_of_two_devices_are_no_whole_one() {
        let mut room = Room::new(gpus(2000), Devices::new([0, 1]).unwrap());
        room.take(gpus(400), Devices::new([0]).unwrap());
        room.take(gpus(400), Devices::new([1]).unwrap());
        assert_eq!([1000, 700, 600, 300].map(|size| room.places(gpus(size))), [0, 0, 2, 4]);
        room.hold(gpus(100));
        assert_eq!(room.places(gpus(600)), 1);
    }
}
