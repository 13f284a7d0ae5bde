//! Draining queues for resumed applications whose own the settings no longer allow.

use super::created::Tenure;
use super::{LONGEST_PATH, Tree};
use crate::model::Time;
use crate::protocol::Error;
use crate::queue::ids::QueueId;

/// The end of a leftover's name, if another queue has taken its place in the tree.
const STAND_IN: &str = "draining";

pub(super) fn is_stand_in(path: &str) -> bool {
    path.trim_end_matches('_').ends_with(STAND_IN)
}

impl Tree {
    /// The leaf for an application that was admitted to `path` earlier: the one that is there, or
    /// else one that is created on demand, or else a leftover.
    pub(in crate::queue) fn resume_leaf(
        &mut self,
        path: &str,
        now: Time,
    ) -> Result<QueueId, Error> {
        match self.find(path)? {
            Some(queue) if self[queue].is_leaf => return Ok(queue),
            Some(_) => {}
            None => {
                if let Ok((_, leaf)) = self.create_leaf(path, now) {
                    return Ok(leaf);
                }
            }
        }
        let is_path =
            |rest: &&str| rest.len() <= LONGEST_PATH && !rest.split('.').any(str::is_empty);
        let below_root = path.strip_prefix("root.").filter(is_path);
        let names = Vec::from_iter(below_root.ok_or_else(|| self.unknown_queue(path))?.split('.'));
        Ok(self.leftover(&names, now))
    }

    fn leftover(&mut self, mut names: &[&str], now: Time) -> QueueId {
        let mut parent = self.root;
        while let [name, rest @ ..] = names
            && let Some(child) = self.child(parent, name).filter(|&child| !self[child].is_leaf)
        {
            (parent, names) = (child, rest);
        }
        // Its path is taken if it has become a parent, or if one of its parents has become a leaf.
        let is_free = names.first().is_some_and(|name| self.child(parent, name).is_none());
        let mut stand_in = [names, &[STAND_IN]].concat().join("-");
        while !is_free && let Some(taken) = self.child(parent, &stand_in) {
            if self[taken].is_leftover() && self[taken].is_leaf {
                return taken;
            }
            stand_in.push('_');
        }
        let names = if is_free { names } else { &[&*stand_in] };
        let (top, leaf) = self.add_created(parent, names, Tenure::Leftover, now);
        self.allot_created(top);
        leaf
    }

    fn child(&self, parent: QueueId, name: &str) -> Option<QueueId> {
        self.by_path.get(&*format!("{}.{name}", self[parent].path)).copied()
    }
}
