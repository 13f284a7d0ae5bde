//! The containers that a round may take, and the order in which it tries them.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::census::{Census, Running};
use crate::model::{Arithmetic, ContainerId, Time, Vector};
use crate::queue::books::Books;
use crate::queue::ids::{PartitionId, QueueId, UserId};
use crate::queue::leaf::Rank;

/// A victim that is more than this many times as large as the ask goes after all that are not,
/// whatever their priorities.
const WASTEFUL: f64 = 4.0;

pub(in crate::queue) type Warned = FxHashMap<ContainerId, Warning>;

#[derive(Debug, Clone, Copy)]
pub(in crate::queue) struct Warning {
    pub(in crate::queue) since: Time,
    /// When its grace is over.
    pub(in crate::queue) until: Time,
}

/// A round first plans with the victims whose grace is over, and then with all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::queue) enum Phase {
    /// The time is now.
    Kill(Time),
    Warn,
}

pub(super) struct Candidates<'a> {
    partition: PartitionId,
    groups: Vec<Group<'a>>,
    warned: &'a Warned,
    phase: Phase,
}

/// The containers of one ask, which differ only in their age and their node.
pub(super) struct Group<'a> {
    pub(super) leaf: QueueId,
    pub(super) user: UserId,
    pub(super) priority: i32,
    /// The size of each container.
    pub(super) size: Vector,
    /// What goes with one victim in this partition: a gang is taken whole.
    pub(super) loss: Vector,
    pub(super) is_master: bool,
    is_gang: bool,
    /// Its ask is for another partition, so it has no right to this one.
    is_borrowed: bool,
    /// An ask's containers that have been warned are a group of their own.
    is_warned: bool,
    rank: Rank,
    all: &'a BTreeMap<ContainerId, Running>,
    /// Those of `all` that belong to the group, the newest first. Most groups are never looked into.
    members: OnceCell<Vec<Running>>,
}

/// What is taken in one piece: a container, or a gang.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Victim {
    pub(super) group: usize,
    pub(super) position: usize,
}

/// Where a group stands for one size of ask. The least is tried first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) is_master: bool,
    is_owned: bool,
    is_unwarned: bool,
    pub(super) is_wasteful: bool,
    priority: i32,
}

/// The groups in the order in which one size of ask tries them.
#[derive(Default)]
pub(super) struct Order {
    groups: Vec<(Class, usize)>,
    places: Vec<usize>,
}

impl Order {
    pub(super) fn groups(&self) -> &[(Class, usize)] {
        &self.groups
    }

    pub(super) fn place_of(&self, group: usize) -> usize {
        self.places[group]
    }
}

impl Warning {
    pub(in crate::queue) fn is_due(&self, now: Time) -> bool {
        self.until < now
    }
}

impl<'a> Candidates<'a> {
    /// The containers that `leaves` have in a partition.
    pub(super) fn new(
        books: &Books,
        partition: PartitionId,
        census: &'a Census,
        leaves: &FxHashSet<QueueId>,
        warned: &'a Warned,
        phase: Phase,
    ) -> Self {
        let mut candidates = Self { partition, groups: Vec::new(), warned, phase };
        let (here, is_only_one) = (
            &books.tree.cluster().partitions()[partition],
            books.tree.cluster().partitions().len() == 1,
        );
        let warned_apps = FxHashSet::from_iter(warned.keys().map(|container| container.app()));
        for (id, all) in census.asks() {
            let Some(at) = books.leaves.locate(id).filter(|at| leaves.contains(&at.leaf)) else {
                continue;
            };
            let (ask, app) = (&books.leaves[at], &books.leaves[books.leaves.owner(at)]);
            let in_partition = || all.values().filter(|it| it.partition == partition);
            if !is_only_one && in_partition().next().is_none() {
                continue;
            }
            let together = if ask.gang.is_some() { in_partition().count() as i64 } else { 1 };
            let group = |is_warned| Group {
                leaf: at.leaf,
                user: app.user,
                priority: app.priority,
                size: ask.size,
                loss: ask.size.times(together),
                is_master: ask.is_master,
                is_gang: ask.gang.is_some(),
                is_borrowed: !here.is_exclusive && !ask.demand.label.matches(&here.label),
                is_warned,
                rank: app.rank,
                all,
                members: OnceCell::new(),
            };
            let kinds = [(true, warned_apps.contains(&app.id)), (false, phase == Phase::Warn)];
            candidates
                .groups
                .extend(kinds.into_iter().filter(|it| it.1).map(|(is_warned, _)| group(is_warned)));
        }
        candidates
    }

    pub(super) fn groups(&self) -> &[Group<'a>] {
        &self.groups
    }

    /// The groups in the order in which an ask that needs `need` tries them. Borrowers go first and
    /// masters last. Between them go low priorities, little waste, and then the last in line.
    pub(super) fn order(&self, need: &Vector, total: &Vector, arithmetic: &Arithmetic) -> Order {
        let needed = arithmetic.dominant_share(total, need);
        let mut keyed = Vec::from_iter(self.groups.iter().enumerate().map(|(index, group)| {
            let times = arithmetic.dominant_share(total, &group.loss) / needed;
            let class = Class {
                is_master: group.is_master,
                is_owned: !group.is_borrowed,
                is_unwarned: !group.is_warned,
                is_wasteful: times > WASTEFUL,
                priority: group.priority,
            };
            let newest = group.all.last_key_value().map(|(&container, _)| container);
            (
                class,
                times.max(1.0).log2().round() as u32,
                group.is_gang,
                Reverse((group.rank, newest)),
                index,
            )
        }));
        keyed.sort_unstable();
        let groups = Vec::from_iter(keyed.into_iter().map(|(class, .., index)| (class, index)));
        let mut places = vec![0; groups.len()];
        groups.iter().enumerate().for_each(|(place, &(_, index))| places[index] = place);
        Order { groups, places }
    }

    /// A victim's containers. There are none beyond the last victim of a group.
    pub(super) fn containers(&self, victim: Victim) -> &[Running] {
        let group = &self.groups[victim.group];
        let members = group.members.get_or_init(|| self.members(group));
        let range = match group.is_gang {
            true if victim.position == 0 => 0..members.len(),
            true => 0..0,
            false => victim.position..victim.position + 1,
        };
        members.get(range).unwrap_or_default()
    }

    fn members(&self, group: &Group<'_>) -> Vec<Running> {
        let is_warned = |running: &Running| {
            self.warned.get(&running.container).is_some_and(|warning| match self.phase {
                Phase::Kill(now) => warning.is_due(now),
                Phase::Warn => true,
            })
        };
        let all = group.all.values().rev().copied();
        match group.is_gang {
            true if group.all.values().all(is_warned) == group.is_warned => all.collect(),
            true => Vec::new(),
            false => all
                .filter(|it| it.partition == self.partition && is_warned(it) == group.is_warned)
                .collect(),
        }
    }
}
