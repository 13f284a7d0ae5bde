use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::model::{ContainerId, Exit};

/// The containers that a node last listed as running.
#[derive(Debug, Default)]
pub(super) struct Roster(Arc<[ContainerId]>);

/// How a list differs from the one before.
#[derive(Debug, Default)]
pub(super) struct News {
    pub(super) launched: Vec<ContainerId>,
    /// Gone from the list without an exit code.
    pub(super) missing: Vec<ContainerId>,
}

impl Roster {
    /// Takes a new list. `completed` is sorted.
    pub(super) fn update(
        &mut self,
        list: Arc<[ContainerId]>,
        completed: &[(ContainerId, Exit)],
    ) -> News {
        let mut news = News::default();
        if *list == *self.0 {
            return news;
        }
        // Nodes mostly keep their order and append, which one walk over both lists explains.
        let mut rest = &*list;
        for old in self.0.iter() {
            match rest.split_first() {
                Some((first, later)) if first == old => rest = later,
                _ if completed.binary_search_by_key(old, |&(id, _)| id).is_ok() => {}
                _ => news.missing.push(*old),
            }
        }
        news.launched.extend(rest);
        // What seems both to have gone and to have come has only moved.
        if !news.missing.is_empty() && !news.launched.is_empty() {
            let (before, after): (FxHashSet<_>, FxHashSet<_>) =
                (news.missing.iter().copied().collect(), rest.iter().collect());
            news.missing.retain(|id| !after.contains(id));
            news.launched.retain(|id| !before.contains(id));
        }
        self.0 = list;
        news
    }
}
