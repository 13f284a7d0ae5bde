//! The states of attempts, applications and containers, as tables.

use crate::model::Exit;
use crate::protocol::{AppState, AttemptState, ContainerState};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// For an application without a master.
    Activate,
    GrantMaster,
    Register,
    /// The master says that it is done, and will exit.
    Unregister,
    /// An application without a master says that it is done.
    Close,
    /// The master exited, fell silent or could not be started.
    LoseMaster,
    Kill,
}

/// `None` if the step means nothing in that state.
pub(super) fn next(state: AttemptState, step: Step) -> Option<AttemptState> {
    use AttemptState as S;
    match (state, step) {
        (S::Finished | S::Failed | S::Killed, _) => None,
        (S::Scheduled, Step::Activate) | (S::Allocated, Step::Register) => Some(S::Running),
        (S::Scheduled, Step::GrantMaster) => Some(S::Allocated),
        (S::Running, Step::Unregister) => Some(S::Finishing),
        (S::Scheduled | S::Running, Step::Close) => Some(S::Finished),
        // Having unregistered, it has finished however it goes.
        (S::Finishing, Step::LoseMaster | Step::Kill) => Some(S::Finished),
        (S::Scheduled | S::Allocated | S::Running, Step::LoseMaster) => Some(S::Failed),
        (S::Scheduled | S::Allocated | S::Running, Step::Kill) => Some(S::Killed),
        (
            S::Scheduled | S::Allocated | S::Running | S::Finishing,
            Step::Activate | Step::GrantMaster | Step::Register | Step::Unregister | Step::Close,
        ) => None,
    }
}

/// An application is where its latest attempt is, since a failed one is replaced at once.
pub(super) fn app_state(attempt: AttemptState) -> AppState {
    match attempt {
        AttemptState::Scheduled | AttemptState::Allocated => AppState::Accepted,
        AttemptState::Running => AppState::Running,
        AttemptState::Finishing | AttemptState::Finished => AppState::Finished,
        AttemptState::Failed => AppState::Failed,
        AttemptState::Killed => AppState::Killed,
    }
}

/// Whether a master that ended like this uses up one of its application's attempts.
pub(super) fn counts_as_failure(exit: Exit) -> bool {
    // Aborted, disks failed, preempted, killed by the resource manager: not the master's fault.
    !matches!(exit.yarn_code(), -100 | -101 | -102 | -106)
}

/// Whether the next master should keep away from the node on which this one ended.
pub(super) fn blames_node(exit: Exit) -> bool {
    !matches!(exit.yarn_code(), 0 | -107..=-100)
}

/// Whether a container's node must be ordered to stop it when the engine ends it. A node that has
/// not reported it yet gets that order if it ever does.
pub(super) fn needs_stopping(state: ContainerState, exit: Exit) -> bool {
    state == ContainerState::Running && !matches!(exit, Exit::Code(_) | Exit::Missing)
}
