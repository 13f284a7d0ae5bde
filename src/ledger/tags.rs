use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::ticket::{Change, ShapeId, Sink, Tagging};
use crate::model::{AppId, ContainerId, Name, NodeId, Scope};

/// Where a tagged container runs.
#[derive(Debug, Clone)]
pub(super) struct Site {
    pub(super) node: NodeId,
    pub(super) rack: Name,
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
    sites: FxHashMap<ContainerId, Site>,
    /// The shapes that found no node, and may once their application's tags change.
    waiting: FxHashMap<AppId, Vec<ShapeId>>,
}

impl TagBook {
    pub(super) fn count(&self, app: AppId, tag: &Name, scope: Scope, site: &Site) -> u32 {
        self.counts.get(&(app, tag.clone(), site.place(scope))).copied().unwrap_or(0)
    }

    pub(super) fn watch(&mut self, app: AppId, shape: ShapeId) {
        let shapes = self.waiting.entry(app).or_default();
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }

    pub(super) fn forget(&mut self, app: AppId) {
        self.waiting.remove(&app);
    }

    pub(super) fn enter(
        &mut self,
        tagging: &Tagging,
        container: ContainerId,
        site: Site,
        sink: &mut impl Sink,
    ) {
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

    fn book(&mut self, tagging: &Tagging, site: &Site, change: i32, sink: &mut impl Sink) {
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
            let woken = self.waiting.remove(&tagging.app).unwrap_or_default();
            woken.into_iter().for_each(|shape| sink.note(Change::Room(shape)));
        }
    }
}

impl Site {
    fn place(&self, scope: Scope) -> Place {
        match scope {
            Scope::Node => Place::Node(self.node),
            Scope::Rack => Place::Rack(self.rack.clone()),
        }
    }
}
