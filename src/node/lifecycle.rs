//! The states of a node, as a table.

use crate::protocol::{Departure, NodeState};

#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Healthy,
    Unhealthy,
    Drain,
    Recommission,
    Leave(Departure),
}

pub(super) fn next(state: NodeState, step: Step) -> NodeState {
    use NodeState as S;
    match (state, step) {
        (S::Decommissioned | S::Lost | S::Rebooted | S::Shutdown, _) => state,
        (_, Step::Leave(Departure::Decommissioned)) => S::Decommissioned,
        (_, Step::Leave(Departure::Lost)) => S::Lost,
        (_, Step::Leave(Departure::Rebooted)) => S::Rebooted,
        (_, Step::Leave(Departure::Shutdown)) => S::Shutdown,
        (_, Step::Drain) => S::Decommissioning,
        (S::Running | S::Unhealthy, Step::Healthy) => S::Running,
        (S::Running | S::Unhealthy, Step::Unhealthy) => S::Unhealthy,
        (S::Decommissioning, Step::Recommission) => S::Running,
        // A node on its way out keeps its containers, whatever its health.
        (S::Decommissioning, Step::Healthy | Step::Unhealthy) => state,
        (S::Running | S::Unhealthy, Step::Recommission) => state,
    }
}
