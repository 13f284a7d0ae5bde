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
    /// Takes a new list.
    pub(super) fn update(
        &mut self,
        list: Arc<[ContainerId]>,
        completed: &[(ContainerId, Exit)],
    ) -> News {
        let mut news = News::default();
        if *list == *self.0 {
            return news;
        }
        // Nodes mostly keep their order and append, which one walk over the lists explains.
        let (mut rest, mut exits) = (&*list, completed.iter().peekable());
        for old in self.0.iter() {
            match rest.split_first() {
                Some((first, later)) if first == old => rest = later,
                _ if exits.next_if(|(id, _)| id == old).is_some() => {}
                _ => news.missing.push(*old),
            }
        }
        news.launched.extend(rest);
        if !news.missing.is_empty() && exits.peek().is_some() {
            let exited: FxHashSet<_> = exits.map(|(id, _)| id).collect();
            news.missing.retain(|id| !exited.contains(id));
        }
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
