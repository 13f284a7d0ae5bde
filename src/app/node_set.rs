use crate::model::{NodeId, ones, prefetch};

/// A set of node slots, with a bit for each.
#[derive(Debug, Default)]
pub(super) struct NodeSet(Vec<u64>);

impl NodeSet {
    pub(super) fn from_words(words: &[u64]) -> Self {
        Self(words.into())
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.0
    }

    #[inline]
    pub(super) fn prefetch(&self, node: NodeId) {
        self.0.get(node.index() / 64).inspect(|&word| prefetch(word));
    }

    #[inline]
    pub(super) fn insert(&mut self, node: NodeId) {
        let word = node.index() / 64;
        if word >= self.0.len() {
            self.0.reserve_exact(word + 1 - self.0.len());
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (node.index() % 64);
    }

    pub(super) fn contains(&self, node: NodeId) -> bool {
        self.0.get(node.index() / 64).is_some_and(|word| word >> (node.index() % 64) & 1 == 1)
    }

    /// Whichever node is in each slot now.
    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        let slots = (0..)
            .zip(&self.0)
            .flat_map(|(at, &word)| ones(word).map(move |bit| at * 64 + bit as u32));
        slots.map(NodeId::whoever_is_in)
    }
}
