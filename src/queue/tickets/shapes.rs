//! The shapes that are asked for or granted, and what is known of the room for each.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::{DefaultKey, Key, KeyData, SlotMap};

use crate::ledger::{Filter, Shape, ShapeId};
use crate::model::{Label, Vector};
use crate::queue::ids::PartitionId;

type Description = (PartitionId, Vector, Option<Box<Filter>>);

#[derive(Default)]
pub(in crate::queue) struct Shapes {
    entries: SlotMap<DefaultKey, Entry>,
    ids: FxHashMap<Description, ShapeId>,
}

pub(in crate::queue) struct Entry {
    partition: PartitionId,
    size: Vector,
    /// The bids and tickets that refer to it.
    references: i64,
    supply: Supply,
    /// The batch of tickets in which it was last listed, and where.
    pub(super) listed_in: (u64, u8),
    /// A version of the cluster, and how many of it that cluster's nodes are known to hold if empty.
    known_places: (u64, u32),
    shape: Arc<Shape>,
}

/// What is known of the room for a shape. While every ticket finds a place, nobody counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::queue) enum Supply {
    Plenty,
    /// The places must be counted before the next goes out.
    Unknown,
    /// So many places are left of those that the nodes had in this epoch of the rooms.
    Counted {
        left: u32,
        epoch: u64,
    },
    /// The nodes had no place in this epoch, so only those that have gained room since can have one.
    None {
        epoch: u64,
    },
}

impl Entry {
    pub(in crate::queue) fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    #[inline]
    pub(in crate::queue) fn partition(&self) -> PartitionId {
        self.partition
    }

    #[inline]
    pub(in crate::queue) fn size(&self) -> &Vector {
        &self.size
    }

    #[inline]
    pub(in crate::queue) fn supply(&self) -> Supply {
        self.supply
    }

    pub(in crate::queue) fn set_supply(&mut self, supply: Supply) {
        self.supply = supply;
    }

    /// Has the places counted afresh before another ticket goes out.
    pub(in crate::queue) fn doubt_supply(&mut self) {
        if matches!(self.supply, Supply::Plenty | Supply::Counted { left: 1.., .. }) {
            self.supply = Supply::Unknown;
        }
    }

    /// Whether this version of the cluster is known to hold `members` of it when empty.
    pub(in crate::queue) fn is_known_to_fit(&self, members: u32, version: u64) -> bool {
        self.known_places.0 == version && self.known_places.1 >= members
    }

    pub(in crate::queue) fn note_that_it_fits(&mut self, members: u32, version: u64) {
        self.known_places = (version, members);
    }

    /// Counts tickets that are issued.
    #[inline]
    pub(super) fn spend(&mut self, count: u32) {
        self.references += i64::from(count);
        if let Supply::Counted { left, .. } = &mut self.supply {
            *left = left.saturating_sub(count);
        }
    }
}

impl Shapes {
    /// Takes a reference to the shape with this description.
    pub(in crate::queue) fn intern(
        &mut self,
        partition: PartitionId,
        label: &Label,
        size: Vector,
        filter: Option<Box<Filter>>,
    ) -> ShapeId {
        let id = *self.ids.entry((partition, size, filter)).or_insert_with_key(|(.., filter)| {
            id_of(self.entries.insert_with_key(|key| Entry {
                partition,
                size,
                references: 0,
                // What the partition has free says little about the nodes that a filter leaves.
                supply: if filter.is_some() { Supply::Unknown } else { Supply::Plenty },
                listed_in: (u64::MAX, 0),
                known_places: (0, 0),
                shape: Arc::new(Shape {
                    id: id_of(key),
                    partition: label.clone(),
                    size,
                    filter: filter.clone(),
                }),
            }))
        });
        self[id].references += 1;
        id
    }

    /// The partition of each shape.
    #[cfg(feature = "server")]
    pub(in crate::queue) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.entries.values().map(Entry::partition)
    }

    /// Gives up references to a shape, which goes with the last.
    #[inline]
    pub(in crate::queue) fn release(&mut self, id: ShapeId, count: u32) {
        self[id].references -= i64::from(count);
        if self[id].references == 0
            && let Some(entry) = self.entries.remove(key_of(id))
        {
            self.ids.remove(&(entry.partition, entry.size, entry.shape.filter.clone()));
        }
    }
}

fn id_of(key: DefaultKey) -> ShapeId {
    ShapeId(key.data().as_ffi())
}

#[inline]
fn key_of(id: ShapeId) -> DefaultKey {
    KeyData::from_ffi(id.0).into()
}

impl Index<ShapeId> for Shapes {
    type Output = Entry;

    #[inline]
    fn index(&self, id: ShapeId) -> &Entry {
        &self.entries[key_of(id)]
    }
}

impl IndexMut<ShapeId> for Shapes {
    #[inline]
    fn index_mut(&mut self, id: ShapeId) -> &mut Entry {
        &mut self.entries[key_of(id)]
    }
}
