//! The read-only records of a view. A partition is named by its position in the view.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::rc::Rc;

use crate::check::laws::amount::Amount;
use crate::check::terms::Terms;
use crate::{AppId, AppOrder, ContainerId, Devices, Label, LabelSelector, NodeId, Settings, Wait};

pub(in crate::check::laws) struct Partition {
    pub(crate) label: Label,
    pub(crate) exclusive: bool,
    pub(crate) total: Amount,
}

pub(in crate::check::laws) struct Node {
    pub(crate) id: NodeId,
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) rack: String,
    pub(crate) attributes: BTreeMap<String, String>,
    pub(crate) partition: usize,
    pub(crate) takes_containers: bool,
    pub(crate) total: Amount,
    pub(crate) devices: Devices,
}

pub(in crate::check::laws) struct Queue {
    pub(crate) path: String,
    pub(crate) parent: Option<Rc<Queue>>,
    /// By partition.
    pub(crate) shares: Vec<Share>,
    pub(crate) app_order: AppOrder,
    pub(crate) ranks_children_by_priority: bool,
    pub(crate) minimum_user_percent: f64,
    pub(crate) user_limit_factor: Option<f64>,
    pub(crate) max_parallel_apps: Option<u32>,
    pub(crate) preemptable: bool,
}

pub(in crate::check::laws) struct Share {
    pub(crate) accessible: bool,
    pub(crate) guarantee: Amount,
    pub(crate) maximum: Amount,
    pub(crate) master_fraction: f64,
}

pub(in crate::check::laws) struct App {
    pub(crate) id: AppId,
    pub(crate) leaf: Rc<Queue>,
    pub(crate) user: String,
    pub(crate) priority: i32,
    pub(crate) attempt: u32,
    pub(crate) blacklist: BTreeSet<String>,
    /// The terms of its asks, by id.
    pub(crate) asks: BTreeMap<u64, Terms>,
}

/// A container.
pub(in crate::check::laws) struct Work {
    pub(crate) id: ContainerId,
    pub(crate) ask: u64,
    pub(crate) app: Rc<App>,
    pub(crate) node: Rc<Node>,
    pub(crate) size: Amount,
    pub(crate) devices: Devices,
}

pub(in crate::check::laws) struct Hold {
    pub(crate) app: Rc<App>,
    /// `None` for a master.
    pub(crate) ask: Option<u64>,
    pub(crate) node: Rc<Node>,
    pub(crate) size: Amount,
}

/// An ask that waits, or an application that waits to start.
pub(in crate::check::laws) struct Waiter {
    pub(crate) wait: Wait,
    pub(crate) app: Rc<App>,
    pub(crate) size: Amount,
    pub(crate) terms: Terms,
    /// The ask's own label, or the one that it has from its application or its queue.
    pub(crate) label: LabelSelector,
}

impl Queue {
    /// The queue and its ancestors, up to the root.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |queue| queue.parent.as_deref())
    }

    /// The part of the [lineage](Self::lineage) below the ancestor that is shared with `other`.
    pub(crate) fn apart_from<'q>(&'q self, other: &'q Self) -> impl Iterator<Item = &'q Self> {
        self.lineage().take_while(|queue| !queue.contains(other))
    }

    /// Whether `other` is this queue or below it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        other.lineage().any(|queue| std::ptr::eq(queue, self))
    }
}

impl App {
    pub(crate) fn shares_leaf_with(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.leaf, &other.leaf)
    }
}

impl Work {
    /// `None` for a master, and for an adopted container, of whose terms the engine knows nothing.
    pub(crate) fn terms(&self) -> Option<&Terms> {
        self.app.asks.get(&self.ask).filter(|_| !self.id.is_master())
    }

    pub(crate) fn is_in_a_gang(&self) -> bool {
        self.terms().is_some_and(|terms| terms.members().is_some())
    }

    /// Whether the two are one container, or members of one gang.
    pub(crate) fn goes_with(&self, other: &Self) -> bool {
        self.id == other.id
            || (self.app.id == other.app.id && self.ask == other.ask && self.is_in_a_gang())
    }
}

impl Hold {
    pub(crate) fn terms(&self) -> Option<&Terms> {
        self.app.asks.get(&self.ask?)
    }

    /// The size of its gang, if it is for one.
    pub(crate) fn members(&self) -> Option<u64> {
        self.terms()?.members()
    }
}

impl Waiter {
    /// No report says which of a queue's applications are active, so this trusts `why`.
    pub(crate) fn is_active(&self) -> bool {
        let limits = ["parallel-apps", "master-limit", "empty-cluster"];
        self.wait.ask.is_some()
            || !(self.size.is_zero() || limits.contains(&self.wait.cause.name()))
    }

    /// Whether the checker knows every node that it would take now. It does not while a locality
    /// delay may last, or where a master may avoid hosts on which it failed.
    pub(crate) fn is_ripe(&self, settings: &Settings) -> bool {
        match self.wait.ask {
            Some(_) => self.wait.waited >= self.terms.longest_delay(settings),
            None => self.app.attempt == 1 || settings.avoid_failed_hosts.is_none(),
        }
    }
}
