//! The containers that run, by their ask. A round reads only the nodes that have changed since the last.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::ledger::{Ledger, ShapeId};
use crate::model::{ContainerId, Devices, NodeId};
use crate::queue::ids::{AskId, PartitionId};
use crate::queue::tickets::Shapes;

/// A container that runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::queue) struct Running {
    pub(in crate::queue) container: ContainerId,
    pub(in crate::queue) node: NodeId,
    pub(super) devices: Devices,
    pub(super) partition: PartitionId,
    pub(super) shape: ShapeId,
}

#[derive(Default)]
pub(in crate::queue) struct Census {
    /// By [`NodeId::index`], and in the order of the containers.
    on_node: FxHashMap<usize, Vec<(AskId, Running)>>,
    of_ask: FxHashMap<AskId, BTreeMap<ContainerId, Running>>,
}

impl Census {
    /// Reads the nodes in these slots again.
    pub(in crate::queue) fn catch_up(
        &mut self,
        slots: Vec<usize>,
        shapes: &Shapes,
        ledger: &Ledger,
    ) {
        for index in slots {
            let now = ledger.read_slot(index, |node| {
                Vec::from_iter(node.claims().filter_map(|claim| {
                    let (container, partition) =
                        (claim.container, shapes[claim.charge.shape].partition());
                    let running = Running {
                        container,
                        node: node.id(),
                        devices: claim.devices,
                        partition,
                        shape: claim.charge.shape,
                    };
                    Some((claim.charge.account?.into(), running))
                }))
            });
            self.replace(index, now.unwrap_or_default());
        }
    }

    /// Each ask that has containers, with them in their order.
    pub(super) fn asks(&self) -> impl Iterator<Item = (AskId, &BTreeMap<ContainerId, Running>)> {
        self.of_ask.iter().map(|(&ask, containers)| (ask, containers))
    }

    fn replace(&mut self, index: usize, mut now: Vec<(AskId, Running)>) {
        now.sort_unstable_by_key(|(_, running)| running.container);
        let before = self.on_node.remove(&index).unwrap_or_default();
        let is_in = |list: &[(AskId, Running)], entry: &(AskId, Running)| {
            let found =
                list.binary_search_by_key(&entry.1.container, |(_, running)| running.container);
            found.is_ok_and(|position| list[position] == *entry)
        };
        for (ask, ended) in before.iter().filter(|entry| !is_in(&now, entry)) {
            if let Some(containers) = self.of_ask.get_mut(ask)
                && containers.remove(&ended.container).is_some()
                && containers.is_empty()
            {
                self.of_ask.remove(ask);
            }
        }
        for &(ask, new) in now.iter().filter(|entry| !is_in(&before, entry)) {
            self.of_ask.entry(ask).or_default().insert(new.container, new);
        }
        self.on_node.extend((!now.is_empty()).then_some((index, now)));
    }
}
