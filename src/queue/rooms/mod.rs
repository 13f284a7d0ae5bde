//! The queues' index of the room on each node: it answers "does this size fit anywhere?" without
//! reading every node, or taking a lock.
//!
//! It follows the ledger's marks of what has changed, and only when somebody needs an answer. While
//! every ticket finds a place, nobody does.

mod peaks;
mod space;
mod suitable;
#[cfg(test)]
mod tests;

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};

use rustc_hash::FxHashMap;

pub(super) use self::space::{Level, Space};
pub(super) use self::suitable::Suitable;

use self::peaks::{BLANK, Peaks};
use self::space::{LEVELS, SpaceMut};
use super::ids::PartitionId;
use super::tree::{Cluster, Partition};
use crate::ledger::{NodeBooks, Revision, Room, Rules};
use crate::model::{NodeId, Vector};
use crate::protocol::RoomsState;

#[derive(Default)]
pub(super) struct Rooms {
    /// By [`NodeId::index`].
    slots: Vec<Slot>,
    /// By partition.
    tables: Vec<Table>,
    /// A clock that ticks whenever a node changes.
    epoch: u64,
    /// The epoch in which a tag was last added or removed.
    retagged: u64,
    /// The slots that have changed since preemption last read their containers.
    unread: Vec<usize>,
}

#[derive(Default)]
struct Slot {
    /// Set if a node that takes containers is there.
    seated: Option<Seated>,
    is_unread: bool,
}

struct Seated {
    id: NodeId,
    partition: PartitionId,
    /// Its row in the partition's table.
    seat: usize,
    revision: Revision,
    /// By [`Level`], for a node with GPUs. For any other, its row says it all.
    with_devices: Option<Box<[Room; LEVELS]>>,
}

/// The nodes of one partition.
struct Table {
    spaces: Peaks,
    /// The slot of the node in each seat.
    seats: Vec<usize>,
    free_seats: Vec<usize>,
}

/// A node that takes containers, as it was last read.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    seated: &'a Seated,
    pub(super) space: Space<'a>,
}

impl Node<'_> {
    pub(super) fn id(self) -> NodeId {
        self.seated.id
    }

    /// Its place in the order in which the nodes of its partition are visited.
    pub(super) fn seat(self) -> usize {
        self.seated.seat
    }

    pub(super) fn room(self, level: Level) -> Room {
        match &self.seated.with_devices {
            Some(rooms) => rooms[level as usize].clone(),
            None => {
                let amount = |kind| self.space.at(level).get(kind).copied().unwrap_or(0);
                Room::from(Vector::from_fn(amount))
            }
        }
    }
}

impl Rooms {
    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether a tag has been added or removed since an epoch.
    pub(super) fn is_retagged_since(&self, epoch: u64) -> bool {
        self.retagged > epoch
    }

    pub(super) fn note_retagging(&mut self) {
        self.epoch += 1;
        self.retagged = self.epoch;
    }

    pub(super) fn node(&self, id: NodeId) -> Option<Node<'_>> {
        self.in_slot(id.index()).filter(|node| node.id() == id)
    }

    pub(super) fn state(&self, cluster: &Cluster) -> RoomsState {
        let mut nodes = Vec::from_iter((0..self.slots.len()).filter_map(|it| self.in_slot(it)));
        nodes.sort_by_key(|node| node.seat());
        let labels = cluster.partitions().iter().map(|partition| partition.label.clone());
        RoomsState {
            epoch: self.epoch,
            seated: nodes.iter().map(|node| (node.id(), node.space.gained())).collect(),
            starts: labels.zip(self.starts()).collect(),
        }
    }

    /// For rooms that have read every node. One that the `state` lacks has gained room since.
    pub(super) fn restore(&mut self, state: &RoomsState, cluster: &Cluster) {
        let known = FxHashMap::from_iter(state.seated.iter().copied());
        let last = state.epoch.min(u64::MAX >> 2);
        self.epoch = last;
        for seated in self.slots.iter().filter_map(|slot| slot.seated.as_ref()) {
            let gained = known.get(&seated.id).map_or(last + 1, |&gained| gained.min(last));
            self.epoch = self.epoch.max(gained);
            self.tables[seated.partition]
                .spaces
                .edit(seated.seat, |row| SpaceMut(row).set_gained(gained));
        }
        let start = |it: &Partition| state.starts.iter().find(|(label, _)| *label == it.label);
        self.set_starts(cluster.partitions().iter().map(|it| start(it).map_or(0, |found| found.1)));
    }

    /// For each partition, the seat at which searches begin. Each search moves it.
    pub(super) fn starts(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().map(|table| table.spaces.lucky.get())
    }

    pub(super) fn set_starts(&self, starts: impl IntoIterator<Item = usize>) {
        for (table, start) in self.tables.iter().zip(starts) {
            table.spaces.lucky.set(start.min(table.seats.len().saturating_sub(1)));
        }
    }

    pub(super) fn take_unread(&mut self) -> Vec<usize> {
        self.unread.iter().for_each(|&index| self.slots[index].is_unread = false);
        mem::take(&mut self.unread)
    }

    /// Takes what the ledger has in one slot. Returns whether the node there has gained room.
    #[inline]
    pub(super) fn update(
        &mut self,
        index: usize,
        books: Option<&NodeBooks<'_>>,
        cluster: &Cluster,
        rules: &Rules,
    ) -> bool {
        self.epoch += 1;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, Slot::default);
        }
        let slot = &mut self.slots[index];
        if !mem::replace(&mut slot.is_unread, true) {
            self.unread.push(index);
        }
        match slot.seated.as_ref().zip(books) {
            Some((known, books))
                if (known.id, known.revision) == (books.id(), books.revision())
                    && known.with_devices.is_none() =>
            {
                let (open, unclaimed) = books.open_and_unclaimed();
                let follow = |row: &mut _| SpaceMut(row).follow(&open, &unclaimed, self.epoch);
                self.tables[known.partition].spaces.edit(known.seat, follow)
            }
            _ => self.read_afresh(index, books.filter(|books| books.is_open()), cluster, rules),
        }
    }

    /// Whether some node of a partition is `wanted`.
    pub(super) fn any(&self, partition: PartitionId, wanted: impl Fn(Space<'_>) -> bool) -> bool {
        let wanted = |row| !Space(row).is_blank() && wanted(Space(row));
        self.tables.get(partition).is_some_and(|table| table.spaces.any(wanted))
    }

    /// A seat shortly before that of the node which [`any`](Self::any) last found.
    fn lucky_seat(&self, partition: PartitionId) -> usize {
        self.tables.get(partition).map_or(0, |table| table.spaces.lucky_group())
    }

    /// Whether the nodes of a partition have `enough` places for a size, whatever its filter.
    pub(super) fn have_places(
        &self,
        partition: PartitionId,
        level: Level,
        size: &Vector,
        enough: u32,
        rules: &Rules,
    ) -> bool {
        if enough == 1 {
            return self.any(partition, |space| space.fits(size, level));
        }
        let mut missing = u64::from(enough);
        let count = |node: Node<'_>| {
            missing = missing.saturating_sub(node.room(level).places(size, rules));
            if missing == 0 { Break(()) } else { Continue(()) }
        };
        self.walk(partition, 0, |space| space.fits(size, level), count).is_some()
    }

    fn walk<'a, B>(
        &'a self,
        partition: PartitionId,
        from_seat: usize,
        wanted: impl Fn(Space<'_>) -> bool,
        mut visit: impl FnMut(Node<'a>) -> ControlFlow<B>,
    ) -> Option<B> {
        let table = self.tables.get(partition)?;
        let wanted = |row| !Space(row).is_blank() && wanted(Space(row));
        let node = |seat: usize| self.in_slot(table.seats[seat]).expect("a row has its node");
        table.spaces.walk(from_seat, wanted, |seat| visit(node(seat)))
    }

    #[inline]
    fn in_slot(&self, index: usize) -> Option<Node<'_>> {
        let seated = self.slots.get(index)?.seated.as_ref()?;
        Some(Node { seated, space: Space(self.tables[seated.partition].spaces.row(seated.seat)) })
    }

    fn read_afresh(
        &mut self,
        index: usize,
        books: Option<&NodeBooks<'_>>,
        cluster: &Cluster,
        rules: &Rules,
    ) -> bool {
        let placed = books.and_then(|books| Some((books, cluster.find(books.partition())?)));
        let Some((books, partition)) = placed else {
            self.unseat(index);
            return false;
        };
        let (unclaimed, beside_masters) = (books.unclaimed(), books.beside_masters(|_| true));
        let open = books.beside_holds(unclaimed.clone());
        let rooms = [open, unclaimed, books.beside_holds(beside_masters), books.whole()];
        let (id, revision) = (books.id(), books.revision());
        // Even with no more room, a node that has changed may suit other shapes than before.
        let kept = self.in_slot(index).filter(|old| {
            let is_within = |level| rooms[level as usize].is_within(&old.room(level), rules);
            (old.id(), old.seated.revision.hardware) == (id, revision.hardware)
                && is_within(Level::Open)
                && is_within(Level::Unclaimed)
        });
        let gained = kept.map_or(self.epoch, |old| old.space.gained());

        self.unseat(index);
        let width = space::width(rules.arithmetic().kinds().len());
        self.tables.resize_with(self.tables.len().max(partition + 1), || Table::new(width));
        let table = &mut self.tables[partition];
        let seat = table.seat(index);
        table.spaces.edit(seat, |row| {
            SpaceMut(row).set(&rooms.each_ref().map(|it| it.largest(rules)), gained)
        });
        let with_devices = rooms[Level::Whole as usize].has_devices(rules).then(|| Box::new(rooms));
        self.slots[index].seated = Some(Seated { id, partition, seat, revision, with_devices });
        gained == self.epoch
    }

    fn unseat(&mut self, index: usize) {
        if let Some(Seated { partition, seat, .. }) = self.slots[index].seated.take() {
            self.tables[partition].spaces.edit(seat, |row| row.fill(BLANK));
            self.tables[partition].free_seats.push(seat);
        }
    }
}

impl Table {
    fn new(width: usize) -> Self {
        Self { spaces: Peaks::new(width), seats: Vec::new(), free_seats: Vec::new() }
    }

    /// The seat that was left last is taken first, so a node that is read afresh keeps its own.
    fn seat(&mut self, slot: usize) -> usize {
        let seat = self.free_seats.pop().unwrap_or(self.seats.len());
        self.seats.resize(self.seats.len().max(seat + 1), slot);
        self.seats[seat] = slot;
        seat
    }
}
