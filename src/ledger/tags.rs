use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::slot::Slot;
use super::ticket::{Change, Sink, Tagging};
use crate::model::{AppId, ContainerId, Name, NodeId, Scope};

/// Where a tagged container runs.
#[derive(Debug, Clone)]
pub(super) struct TaggedAt {
    node: NodeId,
    rack: Name,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Place {
    Node(NodeId),
    Rack(Name),
}

/// Counts allocation tags by node and by rack. A rack spans stripes, so this has a lock of its own.
#[derive(Debug, Default)]
pub(super) struct TagBook {
    counts: FxHashMap<(AppId, Name, Place), u32>,
    /// Where each was counted, since its node may change racks.
    sites: FxHashMap<ContainerId, TaggedAt>,
}

impl TagBook {
    pub(super) fn count(&self, app: AppId, tag: &Name, scope: Scope, site: &TaggedAt) -> u32 {
        self.counts.get(&(app, tag.clone(), site.place(scope))).copied().unwrap_or(0)
    }

    pub(super) fn enter(
        &mut self,
        tagging: &Tagging,
        container: ContainerId,
        slot: &Slot,
        sink: &mut impl Sink,
    ) {
        let site = TaggedAt::of(slot);
        self.book(tagging, &site, 1, sink);
        self.sites.insert(container, site);
    }

    pub(super) fn leave(
        &mut self,
        tagging: &Tagging,
        container: ContainerId,
        sink: &mut impl Sink,
    ) {
        if let Some(site) = self.sites.remove(&container) {
            self.book(tagging, &site, -1, sink);
        }
    }

    fn book(&mut self, tagging: &Tagging, site: &TaggedAt, change: i32, sink: &mut impl Sink) {
        for tag in &tagging.tags {
            for scope in [Scope::Node, Scope::Rack] {
                match self.counts.entry((tagging.app, tag.clone(), site.place(scope))) {
                    Entry::Occupied(count) if change < 0 && *count.get() == 1 => {
                        count.remove();
                    }
                    count => {
                        let count = count.or_default();
                        *count = count.saturating_add_signed(change);
                    }
                }
            }
        }
        if !tagging.tags.is_empty() {
            sink.note(Change::Retagged);
        }
    }
}

impl TaggedAt {
    pub(super) fn of(slot: &Slot) -> Self {
        Self { node: slot.id, rack: slot.spec.rack.clone() }
    }

    fn place(&self, scope: Scope) -> Place {
        match scope {
            Scope::Node => Place::Node(self.node),
            Scope::Rack => Place::Rack(self.rack.clone()),
        }
    }
}
