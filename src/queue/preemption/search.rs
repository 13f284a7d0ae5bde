//! Finding the victims that make room for one container.

use rustc_hash::FxHashMap;

use super::super::books::AskId;
use super::super::tree::QueueId;
use super::round::Round;
use super::site::{Candidate, Room, RoomRules};
use crate::model::{NodeId, Vector};

impl Round<'_> {
    /// The first node on which victims, taken in their order, add up to room for one container.
    pub(super) fn clear_a_node(
        &self,
        id: AskId,
        nodes: &[NodeId],
        rooms: &mut FxHashMap<NodeId, Room>,
        pledged: &mut Vec<Candidate>,
        yields: &impl Fn(&Self, &Candidate, &[Candidate]) -> bool,
    ) -> Option<NodeId> {
        let (size, rules) = (&self.queues.asks[id].demand.size, self.site.rules);
        let room_of = |node: &NodeId| rooms.get(node).unwrap_or(&self.site.rooms[node]);
        let usable = |node: &NodeId| {
            room_of(node).reserved_for.is_none_or(|other| other == id || self.may_displace(other))
        };
        if let Some(&node) =
            nodes.iter().find(|node| usable(node) && room_of(node).fits(size, rules))
        {
            return Some(node);
        }
        let mut trials: FxHashMap<NodeId, (Room, Vec<Candidate>)> = FxHashMap::default();
        for victim in self.candidates() {
            let chosen = trials.get(&victim.node).map_or(&pledged[..], |(_, chosen)| chosen);
            if !yields(self, victim, chosen)
                || nodes.binary_search(&victim.node).is_err()
                || !usable(&victim.node)
                || chosen.iter().any(|it| it.container == victim.container)
            {
                continue;
            }
            let (room, chosen) = trials
                .entry(victim.node)
                .or_insert_with(|| (room_of(&victim.node).clone(), pledged.clone()));
            room.vacate(victim, rules);
            chosen.push(*victim);
            if room.fits(size, rules) {
                // One that was taken early may have turned out not to be needed.
                let mut room = room_of(&victim.node).clone();
                for needed in
                    spare_the_needless(chosen.split_off(pledged.len()), &room, size, rules)
                {
                    room.vacate(&needed, rules);
                    pledged.push(needed);
                }
                rooms.insert(victim.node, room);
                return Some(victim.node);
            }
        }
        None
    }

    /// Takes more, on any node, where a queue on the asker's path is at its maximum.
    pub(super) fn clear_the_limits(
        &self,
        leaf: QueueId,
        need: &Vector,
        rooms: &mut FxHashMap<NodeId, Room>,
        pledged: &mut Vec<Candidate>,
        yields: &impl Fn(&Self, &Candidate, &[Candidate]) -> bool,
    ) -> bool {
        let (queues, tree) = (self.queues, &self.queues.tree);
        for queue in tree.lineage(leaf) {
            let below = |victim: &Candidate| {
                tree.lineage(queues.apps[victim.app].leaf).any(|it| it == queue)
            };
            let mut room =
                tree[queue].accounts[self.partition].allotment.maximum - self.standings[queue].used;
            room += pledged.iter().filter(|it| below(it)).map(|it| it.size).sum();
            let mut candidates = self.candidates();
            while !queues.arithmetic.covers(&room, need) {
                let is_new =
                    |victim: &Candidate| !pledged.iter().any(|it| it.container == victim.container);
                let helps = |victim: &Candidate| {
                    queues
                        .arithmetic
                        .kinds()
                        .any(|kind| need[kind] > room[kind] && victim.size[kind] > 0)
                };
                let Some(victim) = candidates
                    .find(|it| below(it) && helps(it) && is_new(it) && yields(self, it, pledged))
                else {
                    return false;
                };
                room += victim.size;
                rooms
                    .entry(victim.node)
                    .or_insert_with(|| self.site.rooms[&victim.node].clone())
                    .vacate(victim, self.site.rules);
                pledged.push(*victim);
            }
        }
        true
    }

    /// A queue that has all that is due to it must give up the nodes that it has reserved.
    fn may_displace(&self, id: AskId) -> bool {
        let ask = &self.queues.asks[id];
        !self.has_right(&self.standings[self.queues.apps[ask.app].leaf], &ask.demand.size)
    }

    /// The containers that are not chosen yet, in their order, for as long as the round may look.
    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        let rest = self.site.candidates[self.passed..].iter().take_while(|_| self.look(1));
        rest.filter(|it| !self.chosen.contains(&it.container))
    }

    /// Returns whether the round has not looked at too much yet.
    pub(super) fn look(&self, at: usize) -> bool {
        self.looks_left.replace(self.looks_left.get().saturating_sub(at)) > 0
    }
}

fn spare_the_needless(
    mut chosen: Vec<Candidate>,
    room: &Room,
    size: &Vector,
    rules: RoomRules,
) -> Vec<Candidate> {
    for spared in (0..chosen.len()).rev() {
        let mut without = room.clone();
        chosen
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != spared)
            .for_each(|(_, it)| without.vacate(it, rules));
        if without.fits(size, rules) {
            chosen.remove(spared);
        }
    }
    chosen
}
