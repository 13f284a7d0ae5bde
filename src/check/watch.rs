//! The judges that see every change as it happens: of notices, and of what a policy is shown.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::gangs::Gangs;
use super::{Coverage, Violation};
use crate::{
    AppId, AppState, AskView, AttemptState, ContainerId, Exit, NodeId, NodeState, NodeView, Notice,
    NoticeKind, Placement,
};

/// How many ended containers are kept for late and repeated heartbeats.
const ENDED_KEPT: usize = 8;

/// Follows the notices, and knows nothing of the engine but them.
#[derive(Debug, Default)]
pub(super) struct History {
    nodes: HashMap<NodeId, NodeState>,
    apps: HashMap<AppId, AppHistory>,
    pub(super) live: BTreeMap<ContainerId, NodeId>,
    pub(super) recently_ended: Vec<(ContainerId, NodeId)>,
    pub(super) gangs: Gangs,
    pub(super) notices: u64,
    pub(super) grants: u64,
    pub(super) kills: u64,
    pub(super) starts: u64,
    /// An application may then begin at a later attempt.
    follows_a_restart: bool,
    /// The terms of its gangs are unknown, and so is whether a member was warned with the others.
    is_of_a_host: bool,
}

#[derive(Debug)]
struct AppHistory {
    state: AppState,
    attempt: Option<(u32, AttemptState)>,
    granted: BTreeSet<ContainerId>,
    warned: BTreeSet<ContainerId>,
}

fn require(holds: bool, invariant: &str, detail: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(invariant, detail())) }
}

const LEGAL: &str = "only legal transitions";
const ONCE: &str = "each container ends once";

impl History {
    pub(super) fn after_a_restart() -> Self {
        Self { follows_a_restart: true, ..Self::default() }
    }

    pub(super) fn of_a_host() -> Self {
        Self { is_of_a_host: true, ..Self::default() }
    }

    pub(super) fn follow(
        &mut self,
        notice: &Notice,
        coverage: &mut Coverage,
    ) -> Result<(), Violation> {
        self.notices += 1;
        self.note(&notice.kind, coverage)?;
        self.gangs.follow(notice, coverage);
        Ok(())
    }

    fn note(&mut self, notice: &NoticeKind, coverage: &mut Coverage) -> Result<(), Violation> {
        match *notice {
            NoticeKind::Node { node, state, .. } => {
                let before = self.nodes.insert(node, state);
                if state.has_left() {
                    self.nodes.remove(&node);
                }
                require(node_may(before, state), LEGAL, || {
                    format!("{node} went from {before:?} to {state:?}")
                })
            }
            NoticeKind::App { app, state, .. } => {
                let before = self.apps.get(&app).map(|history| history.state);
                let (granted, warned) = Default::default();
                self.apps
                    .entry(app)
                    .or_insert(AppHistory { state, attempt: None, granted, warned })
                    .state = state;
                self.starts += u64::from(state == AppState::Running);
                require(app_may(before, state), LEGAL, || {
                    format!("{app} went from {before:?} to {state:?}")
                })
            }
            NoticeKind::Attempt { app, attempt, state, .. } => {
                let before = self.app(app)?.attempt.replace((attempt, state));
                self.starts += u64::from(state == AttemptState::Allocated);
                let number = if before.is_none() && self.follows_a_restart { 1 } else { attempt };
                require(attempt_may(before, (number, state)), LEGAL, || {
                    format!("{app} went from attempt {before:?} to attempt {attempt}, {state:?}")
                })
            }
            NoticeKind::Resized { .. } => {
                coverage.resizes += 1;
                Ok(())
            }
            NoticeKind::Granted { ref container, .. } => {
                let (id, app) = (container.id, self.app(container.id.app())?);
                require(!app.state.has_ended(), LEGAL, || {
                    format!("{id} was granted after its application's end")
                })?;
                require(app.granted.insert(id), ONCE, || format!("{id} was granted twice"))?;
                self.live.insert(id, container.node);
                self.grants += 1;
                coverage.grants += 1;
                coverage.gpu_grants += u64::from(container.size.get("gpu") > 0.0);
                Ok(())
            }
            NoticeKind::Warned { container, .. } => {
                let is_news = self.app(container.app())?.warned.insert(container);
                require(is_news, LEGAL, || format!("{container} was warned twice"))
            }
            NoticeKind::Reprieved { container, .. } => {
                let was_warned = self.app(container.app())?.warned.remove(&container);
                // A restore also warns the extras that have joined a gang since its warning.
                let is_fair =
                    was_warned || self.is_of_a_host || self.gangs.is_warned_with_others(container);
                require(is_fair, LEGAL, || format!("{container} was reprieved without a warning"))
            }
            NoticeKind::Ended { container, exit, .. } => {
                let node = self.live.remove(&container);
                let node = node.ok_or_else(|| {
                    Violation::new(ONCE, format!("{container} ended, but was not live"))
                })?;
                self.recently_ended.insert(0, (container, node));
                self.recently_ended.truncate(ENDED_KEPT);
                self.kills += u64::from(exit == Exit::Preempted);
                let warned = self.app(container.app())?.warned.remove(&container);
                let is_sudden = !matches!(exit, Exit::Preempted | Exit::TimeLimit);
                require(
                    is_sudden
                        || warned
                        || self.is_of_a_host
                        || self.gangs.is_warned_with_others(container),
                    "a warning comes first",
                    || format!("{container} was ended without one: {exit}"),
                )
            }
            NoticeKind::QueueRemoved { .. } => {
                coverage.queue_removals += 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// What must hold whenever nothing is in flight. Applications that have ended are then dropped.
    pub(super) fn at_rest(&mut self) -> Result<(), Violation> {
        let finishing = |history: &AppHistory| {
            history.attempt.is_some_and(|it| it.1 == AttemptState::Finishing)
        };
        self.apps.retain(|_, history| !history.state.has_ended() || finishing(history));
        let orphan = self.live.keys().find(|container| !self.apps.contains_key(&container.app()));
        require(orphan.is_none(), ONCE, || format!("{orphan:?} has outlived its application"))
    }

    fn app(&mut self, app: AppId) -> Result<&mut AppHistory, Violation> {
        self.apps
            .get_mut(&app)
            .ok_or_else(|| Violation::new(LEGAL, format!("{app} acted outside its life")))
    }
}

fn node_may(before: Option<NodeState>, after: NodeState) -> bool {
    use NodeState::{Decommissioning, Running, Unhealthy};
    match before {
        None => matches!(after, Running | Unhealthy),
        Some(Decommissioning) => after == Running || after.has_left(),
        Some(before) => before != after,
    }
}

fn app_may(before: Option<AppState>, after: AppState) -> bool {
    before.map_or(after == AppState::Accepted, |before| !before.has_ended() && before != after)
}

fn attempt_may(before: Option<(u32, AttemptState)>, (number, after): (u32, AttemptState)) -> bool {
    use AttemptState::{Allocated, Failed, Finished, Finishing, Killed, Running, Scheduled};
    match before {
        None => (number, after) == (1, Scheduled),
        Some((failed, Failed)) => (number, after) == (failed + 1, Scheduled),
        Some((same, before)) => {
            let step = (before, after);
            same == number
                && matches!(
                    step,
                    (Scheduled, Allocated | Running | Finished | Failed | Killed)
                        | (Allocated, Running | Failed | Killed)
                        | (Running, Finishing | Finished | Failed | Killed)
                        | (Finishing, Finished)
                )
        }
    }
}

/// Stands around a policy. A policy sees each node after each change, so this catches a grant past
/// capacity even if it is released again before anything comes to rest.
pub(super) struct Sentry {
    pub(super) policy: Arc<dyn Placement>,
    pub(super) log: Arc<Mutex<SentryLog>>,
}

#[derive(Debug, Default)]
pub(super) struct SentryLog {
    /// By node index: its id, and the total and free amount of each type.
    seen: HashMap<usize, (NodeId, [(f64, f64); 3])>,
    pub(super) violation: Option<Violation>,
}

impl SentryLog {
    pub(super) fn forget_nodes(&mut self) {
        self.seen.clear();
    }
}

impl Placement for Sentry {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        let now = ["memory", "vcores", "gpu"].map(|kind| (node.total(kind), node.free(kind)));
        let mut log = self.log.lock();
        let before =
            log.seen.insert(node.id().index(), (node.id(), now)).filter(|(id, _)| *id == node.id());
        // A node that has shrunk may be overdrawn, but never more so without shrinking again.
        let worse = |((total, free), (old_total, old_free)): ((f64, f64), (f64, f64))| {
            total == old_total && free < old_free.min(0.0)
        };
        let overdrawn = node.allocated_share() > 1.0
            && before.is_some_and(|(_, before)| now.into_iter().zip(before).any(worse));
        if overdrawn || node.free_devices().any(|(_, free)| free < 0.0) {
            log.violation.get_or_insert(Violation::new(
                super::judge::CAPACITY,
                format!("a grant overdrew {node:?}"),
            ));
        }
        drop(log);
        self.policy.rank(node)
    }

    fn scores(&self) -> bool {
        self.policy.scores()
    }

    fn shuffles(&self) -> bool {
        self.policy.shuffles()
    }

    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        self.policy.score(node, ask)
    }

    fn device(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<usize> {
        self.policy.device(node, ask)
    }

    fn devices(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<crate::Devices> {
        self.policy.devices(node, ask)
    }

    fn sees_asks(&self) -> bool {
        self.policy.sees_asks()
    }

    fn admits(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> bool {
        self.policy.admits(node, ask)
    }

    fn learn(&self, ask: &AskView<'_>, count: u32) -> bool {
        self.policy.learn(ask, count)
    }
}
