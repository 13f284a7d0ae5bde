use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::model::{ContainerId, Exit, prefetch};

/// The containers that a node last listed as running.
#[derive(Debug, Default)]
pub(super) struct Roster(Arc<[ContainerId]>);

impl Roster {
    pub(super) fn new(running: Vec<ContainerId>) -> Self {
        Self(running.into())
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(&*self.0);
    }

    /// Takes a new list, and tells `launched` of each container that is new on it. Returns those that
    /// have gone from it without an exit code.
    pub(super) fn update(
        &mut self,
        list: Arc<[ContainerId]>,
        completed: &[(ContainerId, Exit)],
        launched: impl FnMut(ContainerId),
    ) -> Vec<ContainerId> {
        let mut missing = Vec::new();
        if *list == *self.0 {
            return missing;
        }
        // Nodes mostly keep their order and append, which one walk over the lists explains.
        let (mut rest, mut exits) = (&*list, completed.iter().peekable());
        for old in self.0.iter() {
            match rest.split_first() {
                Some((first, later)) if first == old => rest = later,
                _ if exits.next_if(|(id, _)| id == old).is_some() => {}
                _ => missing.push(*old),
            }
        }
        if !missing.is_empty() && exits.peek().is_some() {
            let exited: FxHashSet<_> = exits.map(|(id, _)| id).collect();
            missing.retain(|id| !exited.contains(id));
        }
        if missing.is_empty() || rest.is_empty() {
            rest.iter().copied().for_each(launched);
        } else {
            // What seems both to have gone and to have come has only moved.
            let (before, after) =
                (FxHashSet::from_iter(missing.iter().copied()), FxHashSet::from_iter(rest));
            missing.retain(|id| !after.contains(id));
            rest.iter().copied().filter(|id| !before.contains(id)).for_each(launched);
        }
        self.0 = list;
        missing
    }
}
