use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::ticket::Charge;
use crate::model::{ContainerId, Devices, prefetch_from};

/// Up to so many claims, a search along them is quicker than a hash table's misses of the cache.
const FEW: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(super) struct Claim {
    pub(super) charge: Charge,
    pub(super) devices: Devices,
}

/// The claims on one node. The newest are in a line, since the oldest tend to end first; on a node
/// with very many, the older ones move to a table.
#[derive(Debug, Default)]
pub(super) struct Claims {
    line: VecDeque<(ContainerId, Claim)>,
    #[allow(
        clippy::box_collection,
        reason = "it keeps the rare case out of the node's cache line"
    )]
    table: Option<Box<FxHashMap<ContainerId, Claim>>>,
}

impl Claims {
    pub(super) fn len(&self) -> usize {
        self.line.len() + self.table.as_ref().map_or(0, |table| table.len())
    }

    /// Starts to fetch the claims that are likeliest to end.
    #[inline]
    pub(super) fn prefetch_oldest(&self) {
        self.line.front().inspect(|&oldest| prefetch_from(oldest, 8 * size_of_val(oldest)));
    }

    /// Starts to fetch the place of the next claim.
    #[inline]
    pub(super) fn prefetch_next(&self) {
        self.line.back().inspect(|&newest| prefetch_from(newest, 2 * size_of_val(newest)));
    }

    #[inline]
    pub(super) fn insert(&mut self, container: ContainerId, claim: Claim) {
        if self.line.len() == FEW {
            self.table.get_or_insert_default().extend(self.line.drain(..));
        } else if self.line.len() == self.line.capacity() {
            // Doubling would leave a third of a large cluster's claims unused.
            self.line.reserve_exact(4 + self.line.len() / 4);
        }
        self.line.push_back((container, claim));
    }

    pub(super) fn remove(&mut self, container: ContainerId) -> Option<Claim> {
        if let Some((_, oldest)) = self.line.front().copied().filter(|&(id, _)| id == container) {
            self.line.pop_front();
            return Some(oldest);
        }
        self.table.as_mut().and_then(|table| table.remove(&container)).or_else(|| {
            let position = self.line.iter().position(|&(id, _)| id == container)?;
            self.line.swap_remove_front(position).map(|(_, claim)| claim)
        })
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Claim> {
        let older = self.table.iter_mut().flat_map(|table| table.values_mut());
        older.chain(self.line.iter_mut().map(|(_, claim)| claim))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (ContainerId, Claim)> {
        let older = self.table.iter().flat_map(|table| table.iter());
        older.map(|(&id, &claim)| (id, claim)).chain(self.line.iter().copied())
    }
}
