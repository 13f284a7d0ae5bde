//! A model of one partition's nodes, on which a round tries out its choices.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::super::Queues;
use super::super::books::{AppSlot, AskId};
use super::super::cluster::PartitionId;
use super::super::tree::QueueId;
use crate::ledger::{Shape, ShapeId};
use crate::model::{Arithmetic, ContainerId, Devices, GPU, Label, MILLI, NodeId, Vector};
use crate::protocol::Context;

/// A container that could be preempted.
#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub(super) container: ContainerId,
    pub(super) node: NodeId,
    pub(super) app: AppSlot,
    pub(super) size: Vector,
    pub(super) devices: Devices,
    /// It asked for another partition, and has no right to this one.
    pub(super) borrowed: bool,
}

/// What is free on one node.
#[derive(Debug, Clone)]
pub(super) struct Room {
    free: Vector,
    devices: SmallVec<[(usize, i64); 8]>,
    pub(super) reserved_for: Option<AskId>,
}

pub(super) struct Site {
    pub(super) rooms: FxHashMap<NodeId, Room>,
    pub(super) candidates: Vec<Candidate>,
    pub(super) rules: RoomRules,
    suitable: FxHashMap<ShapeId, Rc<[NodeId]>>,
}

#[derive(Clone, Copy)]
pub(super) struct RoomRules {
    arithmetic: Arithmetic,
    gpu: Option<usize>,
}

impl Queues {
    pub(super) fn site(
        &self,
        partition: PartitionId,
        donors: &FxHashSet<QueueId>,
        cx: &Context<'_>,
    ) -> Site {
        let label: &Label = &self.cluster.partitions[partition].label;
        let any = Shape {
            id: ShapeId(u64::MAX),
            partition: label.clone(),
            size: Vector::ZERO,
            filter: None,
        };
        let rules = RoomRules { arithmetic: self.arithmetic, gpu: self.plan.types.position(GPU) };
        let mut site = Site {
            rooms: FxHashMap::default(),
            candidates: Vec::new(),
            rules,
            suitable: FxHashMap::default(),
        };
        cx.ledger.read_all(|node| {
            if !node.suits(&any) {
                return;
            }
            let reserved_for = node.reservation().map(|(ticket, _)| AskId::paying(ticket.charge));
            site.rooms.insert(
                node.id(),
                Room { free: node.free(), devices: node.free_devices().collect(), reserved_for },
            );
            site.candidates.extend(node.holdings().filter_map(|holding| {
                let ask = &self.asks[AskId::paying(holding.charge)];
                donors.contains(&self.apps[ask.app].leaf).then(|| Candidate {
                    container: holding.container,
                    node: node.id(),
                    app: ask.app,
                    size: ask.demand.size,
                    devices: holding.devices,
                    borrowed: !ask.demand.label.matches(label),
                })
            }));
        });
        site
    }
}

impl Site {
    /// The nodes on which a shape may run, in order.
    pub(super) fn suitable(&mut self, shape: &Shape, cx: &Context<'_>) -> Rc<[NodeId]> {
        let nodes = self.suitable.entry(shape.id).or_insert_with(|| {
            let mut nodes = Vec::new();
            cx.ledger.read_all(|node| nodes.extend(node.suits(shape).then(|| node.id())));
            nodes.retain(|node| self.rooms.contains_key(node));
            nodes.sort_unstable();
            nodes.into()
        });
        Rc::clone(nodes)
    }
}

impl RoomRules {
    /// How many devices `size` needs, and how much of each.
    fn devices(self, size: &Vector) -> (usize, i64) {
        let amount = self.gpu.map_or(0, |kind| size[kind]);
        ((amount as u64).div_ceil(MILLI as u64) as usize, amount.min(MILLI))
    }
}

impl Room {
    pub(super) fn fits(&self, size: &Vector, rules: RoomRules) -> bool {
        let (count, part) = rules.devices(size);
        rules.arithmetic.covers(&self.free, size)
            && self.devices.iter().filter(|it| it.1 >= part).count() >= count
    }

    pub(super) fn take(&mut self, size: &Vector, rules: RoomRules) {
        let (count, part) = rules.devices(size);
        self.free -= *size;
        self.devices.sort_by_key(|&(_, free)| free);
        self.devices.iter_mut().filter(|it| it.1 >= part).take(count).for_each(|it| it.1 -= part);
    }

    pub(super) fn vacate(&mut self, victim: &Candidate, rules: RoomRules) {
        let (_, part) = rules.devices(&victim.size);
        self.free += victim.size;
        let held = |index: usize| victim.devices.iter().any(|device| device == index);
        self.devices.iter_mut().filter(|it| held(it.0)).for_each(|it| it.1 += part);
    }
}
