//! The room that is held on one node. The queues say for whom; the ledger only keeps tickets off it.

use smallvec::SmallVec;

use super::Rules;
use super::room::Room;
use super::ticket::Account;
use crate::model::{AppId, Vector};

/// Room that is held for the containers of one ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) account: Account,
    pub(crate) app: AppId,
    /// The id by which the application knows the ask. A master's has none.
    pub(crate) ask: Option<u64>,
    /// The size of each container.
    pub(crate) size: Vector,
    pub(crate) count: u32,
}

/// How far a hold has come.
#[derive(Debug, Clone)]
pub(crate) struct Gathered {
    pub(crate) hold: Hold,
    /// The free room that it keeps from others.
    pub(crate) room: Room,
}

/// The holds of one node. Room that comes free fills them oldest first.
#[derive(Debug, Default)]
pub(super) struct Holds {
    list: SmallVec<[Hold; 1]>,
    amount: Vector,
    /// The thousandths that they take of each GPU, by its index.
    devices: Vec<i64>,
}

impl Hold {
    /// Takes its part of `room`, and returns how many of its containers that had room for.
    pub(crate) fn fill(&self, room: &mut Room, rules: &Rules) -> u32 {
        let ready = room.places(&self.size, rules).min(self.count.into()) as u32;
        room.take_many(&self.size, self.count, rules);
        ready
    }
}

impl Holds {
    pub(super) fn list(&self) -> &[Hold] {
        &self.list
    }

    pub(super) fn amount(&self) -> Vector {
        self.amount
    }

    pub(super) fn of_device(&self, index: usize) -> i64 {
        self.devices.get(index).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, hold: Hold) {
        self.amount.add_times(&hold.size, hold.count.into());
        match self
            .list
            .iter_mut()
            .find(|known| (known.account, known.size) == (hold.account, hold.size))
        {
            Some(known) => known.count += hold.count,
            None => self.list.push(hold),
        }
    }

    pub(super) fn sort_by(&mut self, place: impl Fn(Account) -> Option<usize>) {
        self.list.sort_by_key(|hold| place(hold.account));
    }

    /// Gives up the room of up to `count` of an account's containers.
    pub(super) fn remove(&mut self, account: Account, mut count: u32) {
        for hold in self.list.iter_mut().filter(|hold| hold.account == account) {
            let given_up = count.min(hold.count);
            (hold.count, count) = (hold.count - given_up, count - given_up);
            self.amount.add_times(&hold.size, -i64::from(given_up));
        }
        self.list.retain(|hold| hold.count > 0);
    }

    /// Chooses the holds' GPUs afresh, so that they wait for those that are nearest to being free.
    pub(super) fn choose_devices(&mut self, unclaimed: &Room, rules: &Rules) {
        let open = set_aside(unclaimed.clone(), &self.list, rules);
        self.devices.clear();
        for ((index, before), (_, after)) in unclaimed.devices().zip(open.devices()) {
            self.devices.resize(index, 0);
            self.devices.push(before - after);
        }
    }
}

/// What `holds` leave of `room`.
pub(super) fn set_aside(mut room: Room, holds: &[Hold], rules: &Rules) -> Room {
    holds.iter().for_each(|hold| room.take_many(&hold.size, hold.count, rules));
    room
}

/// Deals `room` out to `holds`, in their order.
pub(super) fn gather(
    mut room: Room,
    holds: &[Hold],
    rules: &Rules,
) -> impl Iterator<Item = Gathered> {
    holds.iter().map(move |&hold| {
        let before = room.clone();
        hold.fill(&mut room, rules);
        Gathered { hold, room: before.without(&room) }
    })
}
