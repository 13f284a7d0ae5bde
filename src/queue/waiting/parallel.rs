//! The limits on applications that run in parallel, and the applications that they hold back.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::{AppId, Name};
use crate::queue::ids::QueueId;

/// Whose parallel applications are counted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::queue) enum Limit {
    User(Name),
    Queue(QueueId),
}

/// The applications of one user in one leaf, which the same limits hold back.
type Group = (QueueId, Name);

/// Only the oldest application of a group can be next, so a group is filed as one, under a limit
/// that it has reached. The end of an attempt then moves no backlog.
#[derive(Default)]
pub(in crate::queue) struct Parallel {
    running: FxHashMap<Limit, u32>,
    groups: BTreeMap<Group, Queued>,
    /// The groups that each limit holds back, by their oldest application.
    blocked: BTreeMap<Limit, BTreeSet<(AppId, Group)>>,
    /// The limits in `blocked` that may have room again.
    eased: BTreeSet<Limit>,
}

struct Queued {
    apps: BTreeSet<AppId>,
    under: Limit,
}

impl Parallel {
    pub(in crate::queue) fn running(&self, limit: &Limit) -> u32 {
        self.running.get(limit).copied().unwrap_or(0)
    }

    pub(in crate::queue) fn holds_any_back(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Counts an application that begins or ceases to run against one limit.
    pub(in crate::queue) fn count(&mut self, limit: Limit, runs: bool) {
        if runs {
            *self.running.entry(limit).or_default() += 1;
            return;
        }
        match self.running.get_mut(&limit) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = self.running.remove(&limit),
        }
        self.eased.extend(self.blocked.contains_key(&limit).then_some(limit));
    }

    /// For new settings, or a move, after which any limit may have room.
    pub(in crate::queue) fn ease_all(&mut self) {
        self.eased.extend(self.blocked.keys().cloned());
    }

    pub(in crate::queue) fn add(&mut self, leaf: QueueId, user: &Name, app: AppId, reached: Limit) {
        let group = (leaf, user.clone());
        let mut apps = self.take(&group).map(|queued| queued.apps).unwrap_or_default();
        apps.insert(app);
        self.put(group, Queued { apps, under: reached });
    }

    pub(in crate::queue) fn remove(&mut self, leaf: QueueId, user: &Name, app: AppId) {
        let group = (leaf, user.clone());
        if let Some(mut queued) = self.take(&group) {
            queued.apps.remove(&app);
            self.put(group, queued);
        }
    }

    /// The oldest application that no limit holds back any more. `reached` names a limit that a user
    /// has reached in a leaf, trying the one that it is given first.
    pub(in crate::queue) fn next(
        &mut self,
        reached: impl Fn(&Self, QueueId, &Name, &Limit) -> Option<Limit>,
    ) -> Option<AppId> {
        loop {
            let blocked = &self.blocked;
            self.eased.retain(|limit| blocked.contains_key(limit));
            let fronts = self.eased.iter().filter_map(|it| Some((blocked[it].first()?, it)));
            let ((app, group), limit) = fronts.min()?;
            let (group, limit) = (group.clone(), limit.clone());
            match reached(self, group.0, &group.1, &limit) {
                None => return Some(*app),
                Some(same) if same == limit => _ = self.eased.remove(&limit),
                Some(other) => {
                    let apps = self.take(&group)?.apps;
                    self.put(group, Queued { apps, under: other });
                }
            }
        }
    }

    fn take(&mut self, group: &Group) -> Option<Queued> {
        let queued = self.groups.remove(group)?;
        let line = self.blocked.get_mut(&queued.under)?;
        line.remove(&(*queued.apps.first()?, group.clone()));
        if line.is_empty() {
            self.blocked.remove(&queued.under);
        }
        Some(queued)
    }

    fn put(&mut self, group: Group, queued: Queued) {
        if let Some(&oldest) = queued.apps.first() {
            self.blocked.entry(queued.under.clone()).or_default().insert((oldest, group.clone()));
            self.groups.insert(group, queued);
        }
    }
}
