use rustc_hash::FxHashMap;

use crate::model::{NodeId, ones};

/// A set of node slots: a bit for each, in words that exist only where a bit is set. A large
/// application touches every node and a small one a few, and both must be cheap.
#[derive(Debug, Default)]
pub(super) struct NodeSet(FxHashMap<u32, u64>);

impl NodeSet {
    pub(super) fn insert(&mut self, node: NodeId) {
        *self.0.entry(node.slot / 64).or_default() |= 1 << (node.slot % 64);
    }

    pub(super) fn contains(&self, node: NodeId) -> bool {
        self.0.get(&(node.slot / 64)).is_some_and(|word| word >> (node.slot % 64) & 1 == 1)
    }

    /// Whichever node is in each slot now.
    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        let slots =
            self.0.iter().flat_map(|(&at, &word)| ones(word).map(move |bit| at * 64 + bit as u32));
        slots.map(NodeId::whoever_is_in)
    }
}
