//! Queues that are created on demand: the one entry that creates them, and their upkeep.

use super::Queues;
use super::cluster::DEFAULT;
use super::tree::{Dynamic, QueueId};
use crate::config::{Creation, Found, QueueDirectory};
use crate::model::Time;
use crate::protocol::{Context, Error, NoticeKind};

/// When the next round of each kind of upkeep is due.
pub(super) struct Upkeep {
    rebalance: Time,
    expiry: Time,
}

impl Default for Upkeep {
    fn default() -> Self {
        Self { rebalance: Time::NEVER, expiry: Time::NEVER }
    }
}

impl Queues {
    /// Creates the leaf at `path` with any parents that it lacks, in the legacy or the flexible way
    /// as its nearest existing ancestor says. Returns the topmost new queue, and the leaf.
    pub(super) fn create_leaf(
        &mut self,
        path: &str,
        cx: &mut Context<'_>,
    ) -> Result<(QueueId, QueueId), Error> {
        let (ancestor, names) = self.plan_creation(path)?;
        let mut created = Vec::new();
        for (position, name) in names.iter().enumerate() {
            let (parent, is_leaf) =
                (created.last().copied().unwrap_or(ancestor), position + 1 == names.len());
            let path = format!("{}.{name}", self.tree[parent].path);
            let rules = self.plan.created_rules(&path, is_leaf, &self.tree[parent].rules);
            let id = self.tree.add(parent, name, rules);
            self.tree[id].leaf = is_leaf.then(Default::default);
            self.tree[id].dynamic =
                Some(Dynamic { entitled: true, last_used: cx.now, idle: false });
            cx.notify(|| NoticeKind::QueueCreated { queue: path });
            created.push(id);
        }
        let (top, leaf) = (created[0], created[created.len() - 1]);
        if let Some(Creation::Legacy { refuse_when_full, .. }) = self.tree[ancestor].rules.creation
            && !self.entitle(leaf)
            && refuse_when_full
        {
            self.drop_queue(leaf, cx);
            return Err(cannot_create(path, "its parent has no capacity left for another leaf"));
        }
        self.recalculate(cx);
        self.arm_upkeep(cx);
        Ok((top, leaf))
    }

    /// The existing ancestor of `path`, and the names to create below it.
    fn plan_creation<'p>(&self, path: &'p str) -> Result<(QueueId, Vec<&'p str>), Error> {
        let (mut rest, mut names) = (path, Vec::new());
        let ancestor = loop {
            let (parent, name) = rest.rsplit_once('.').ok_or_else(|| self.unknown_queue(path))?;
            if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
                return Err(cannot_create(path, "a part of its path is empty or has white space"));
            }
            names.push(name);
            match self.tree.find(parent)? {
                Some(ancestor) => break ancestor,
                None => rest = parent,
            }
        };
        names.reverse();
        let parent = &self.tree[ancestor];
        let created_above =
            self.tree.lineage(ancestor).take_while(|&it| self.tree[it].dynamic.is_some()).count();
        let (max_queues, max_depth) = match parent.rules.creation.filter(|_| parent.leaf.is_none())
        {
            Some(Creation::Legacy { max_queues, .. }) => (max_queues, 1),
            Some(Creation::Flexible { max_queues, max_depth }) => (max_queues, max_depth),
            None => return Err(self.unknown_queue(path)),
        };
        if created_above + names.len() > max_depth as usize {
            Err(cannot_create(path, &format!("only {max_depth} levels may be created there")))
        } else if parent.children.len() >= max_queues as usize {
            Err(cannot_create(
                path,
                &format!("`{}` already has its limit of {max_queues} children", parent.path),
            ))
        } else {
            Ok((ancestor, names))
        }
    }

    /// Gives a legacy leaf its template's guarantee if its parent has room for that.
    fn entitle(&mut self, leaf: QueueId) -> bool {
        let Some(parent) = self.tree[leaf].parent else { return false };
        self.set_entitled(leaf, true);
        let parent = &self.tree[parent];
        let rules: Vec<_> =
            parent.children.iter().map(|&it| self.effective_rules(it, DEFAULT)).collect();
        let has_room = self.divider(DEFAULT).has_room(&parent.accounts[DEFAULT].allotment, &rules);
        self.set_entitled(leaf, has_room);
        has_room
    }

    fn set_entitled(&mut self, leaf: QueueId, entitled: bool) {
        if let Some(dynamic) = &mut self.tree[leaf].dynamic {
            dynamic.entitled = entitled;
        }
    }

    pub(super) fn mark_used(&mut self, leaf: QueueId, cx: &Context<'_>) {
        self.tree.update_lineage(leaf, |queue| {
            if let Some(dynamic) = &mut queue.dynamic {
                (dynamic.last_used, dynamic.idle) = (cx.now, false);
            }
        });
    }

    /// Upkeep runs on a fixed beat, but only while there is a created queue.
    pub(super) fn arm_upkeep(&mut self, cx: &mut Context<'_>) {
        let needed = !self.created_queues().is_empty();
        let next = |interval: Option<_>| {
            interval.filter(|_| needed).map_or(Time::NEVER, |it| cx.now.next_beat(it))
        };
        self.upkeep = Upkeep {
            rebalance: next(self.plan.upkeep.rebalance),
            expiry: next(self.plan.upkeep.expiry),
        };
        cx.out.wake_at(self.upkeep.rebalance.min(self.upkeep.expiry));
    }

    pub(super) fn run_upkeep(&mut self, cx: &mut Context<'_>) {
        let Upkeep { rebalance, expiry } = self.upkeep;
        if cx.now < rebalance.min(expiry) {
            return cx.out.wake_at(rebalance.min(expiry));
        }
        let rebalanced = rebalance <= cx.now && self.rebalance();
        if (expiry <= cx.now && self.expire(cx)) || rebalanced {
            self.recalculate(cx);
        }
        self.arm_upkeep(cx);
    }

    /// Passes the guarantees of idle legacy leaves to busy ones, the longest waiting first.
    fn rebalance(&mut self) -> bool {
        let (mut changed, mut waiting) = (false, Vec::new());
        for (id, dynamic) in self.created_queues() {
            if !self.is_legacy(id) {
                continue;
            }
            match self.tree[id].leaf().apps.first_key_value() {
                Some((&oldest, _)) if !dynamic.entitled => waiting.push((oldest, id)),
                None if dynamic.entitled => {
                    self.set_entitled(id, false);
                    changed = true;
                }
                _ => {}
            }
        }
        waiting.sort_unstable();
        waiting.into_iter().fold(changed, |changed, (_, leaf)| self.entitle(leaf) || changed)
    }

    /// Removes the flexible queues that two sweeps in a row have found empty.
    fn expire(&mut self, cx: &mut Context<'_>) -> bool {
        let mut expired = Vec::new();
        for (id, dynamic) in self.created_queues() {
            let queue = &self.tree[id];
            let empty = queue.is_vacant()
                && queue.children.is_empty()
                && !self.is_legacy(id)
                && queue.rules.expires;
            if empty && dynamic.idle && dynamic.last_used.after(self.plan.upkeep.expiry) <= cx.now {
                expired.push(id);
            }
            self.tree[id].dynamic = Some(Dynamic { idle: empty, ..dynamic });
        }
        expired.iter().for_each(|&id| self.drop_queue(id, cx));
        !expired.is_empty()
    }

    /// Whether it is a leaf that was created in the legacy way.
    pub(super) fn is_legacy(&self, id: QueueId) -> bool {
        let creation = self.tree[id].parent.and_then(|parent| self.tree[parent].rules.creation);
        self.tree[id].dynamic.is_some()
            && self.tree[id].leaf.is_some()
            && matches!(creation, Some(Creation::Legacy { .. }))
    }

    fn created_queues(&self) -> Vec<(QueueId, Dynamic)> {
        let all = self.tree.subtree(self.tree.root).into_iter();
        all.filter_map(|id| Some((id, self.tree[id].dynamic?))).collect()
    }
}

fn cannot_create(path: &str, why: &str) -> Error {
    Error::Rejected { reason: format!("queue `{path}` cannot be created: {why}") }
}

impl QueueDirectory for Queues {
    fn find(&self, name_or_path: &str) -> Found {
        match self.tree.find(name_or_path).map(|found| found.map(|queue| &self.tree[queue])) {
            Err(_) => Found::Ambiguous,
            Ok(None) => Found::Missing,
            Ok(Some(queue)) if queue.leaf.is_some() => Found::Leaf(queue.path.clone()),
            Ok(Some(queue)) => Found::Parent(queue.path.clone()),
        }
    }

    fn can_create(&self, path: &str) -> bool {
        self.plan_creation(path).is_ok()
    }
}
