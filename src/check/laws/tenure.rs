//! Work is not preempted while it is protected, and does not outlast its time limit.

use std::time::Duration;

use super::TENURES_HOLD;
use super::amount::Amount;
use super::trial::Trial;
use super::view::{Queue, View, Work};
use crate::check::report::Violation;

pub(super) fn judge_time_limits(view: &View) -> Result<(), Violation> {
    let grace = view.settings().preemption.unwrap_or_default().grace;
    let is_overdue = |work: &&Work| {
        work.tenure()
            .time_limit
            .is_some_and(|limit| (view.now() - work.started).saturating_sub(grace) > limit)
    };
    view.work().iter().find(is_overdue).map_or(Ok(()), |work| {
        Err(Violation::new(
            TENURES_HOLD,
            format!("{} has outlasted its time limit and its grace", work.id),
        ))
    })
}

/// Judges a kill by the cluster as it was `before`.
pub(super) fn judge_kill(before: &Trial<'_>, victim: &Work) -> Result<(), Violation> {
    let (leaf, partition) = (&victim.app.leaf, victim.node.partition);
    let is_covered = protected(before, leaf, partition).is_within(leaf.shares[partition].guarantee);
    let complaint = match () {
        () if victim.tenure().is_protected && is_covered => "it is protected",
        () if is_young(before.view(), victim, victim.earliest_start) => {
            "it has not had its least run time"
        }
        () => return Ok(()),
    };
    Err(Violation::new(TENURES_HOLD, format!("{} was preempted, although {complaint}", victim.id)))
}

/// Whether preemption may have a reason to spare a container.
pub(super) fn may_be_spared(view: &View, work: &Work) -> bool {
    let is_in_doubt = view.has_queue_tenures() && view.now() - work.started < longest_run(view);
    work.tenure().is_protected || is_young(view, work, work.started) || is_in_doubt
}

/// What cannot be preempted of a leaf's use of a partition.
pub(super) fn protected(trial: &Trial<'_>, leaf: &Queue, partition: usize) -> Amount {
    let own =
        trial.work().filter(|it| it.node.partition == partition && leaf.contains(&it.app.leaf));
    own.filter(|it| it.tenure().is_protected).map(|it| it.size).sum()
}

fn is_young(view: &View, work: &Work, start: Duration) -> bool {
    work.tenure().least_run.is_some_and(|least| view.now() - start < least.min(longest_run(view)))
}

fn longest_run(view: &View) -> Duration {
    view.settings().preemption.map_or(Duration::ZERO, |it| it.max_least_run)
}
