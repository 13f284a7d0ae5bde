//! Law 2: room that is held beyond a queue's guarantee goes at once to an ask within its own
//! guarantee. Within a queue, a hold yields in the same way to a higher priority.

use super::limits::{blocked_asks, is_within_guarantee, is_within_limits, is_within_partition};
use super::trial::Trial;
use super::view::{Claim, Hold, Queue, View};
use super::{A_HOLD_IS_A_LOAN, Violation};
use crate::AppOrder;

pub(super) fn judge(view: &View) -> Result<(), Violation> {
    for claim in view.claims().filter(|claim| !view.is_lent(claim.partition())) {
        let trial = Trial::for_claim(view, claim);
        let outranking = trial.clone().without_holds(|hold| is_outranked(view, claim, hold));
        let reclaiming = outranking.clone().without_holds(|hold| is_loan(view, claim, hold));
        let (yielded, right) = match is_within_guarantee(&reclaiming, claim) {
            true => (reclaiming, "is within its guarantee"),
            false => (outranking, "has the higher priority"),
        };
        // Room that fits without any hold's yielding is for the first law to judge.
        if yielded.fits(claim)
            && !trial.fits(claim)
            && is_within_limits(&trial, claim)
            && is_within_partition(&yielded, claim)
            && blocked_asks(&Trial::of(view), claim).next().is_none()
        {
            let is_kept = |hold: &Hold| yielded.holds().any(|kept| std::ptr::eq(kept, hold));
            let loans = trial.holds().filter(|hold| claim.names(&hold.node) && !is_kept(hold));
            let loans = Vec::from_iter(loans.map(|hold| show(view, hold))).join(", and ");
            let detail = format!(
                "{claim} {right} and would fit {}, but {loans}",
                yielded.show_places(claim)
            );
            return Err(Violation::new(A_HOLD_IS_A_LOAN, detail));
        }
    }
    Ok(())
}

/// Whether a hold of another leaf must yield to a claim that is within its guarantee. It must if
/// its own ask alone would put its leaf above the guarantee, and likewise the leaf's ancestors
/// below the one that is shared with the claim.
pub(super) fn is_loan(view: &View, claim: Claim<'_>, hold: &Hold) -> bool {
    let (partition, need) = (claim.partition(), hold.gang.unwrap_or(hold.size));
    let would_be_above = |queue: &Queue| {
        let charged = Trial::of(view).used_by(partition, queue) + need;
        need.kinds().any(|kind| charged[kind] > claim.share_of(queue).guarantee[kind])
    };
    let is_preemptable = view.preemption().is_some() && hold.app.leaf.preemptable;
    hold.node.partition == partition
        && !hold.app.shares_leaf_with(claim.app())
        && (is_preemptable || !is_hadoops_reservation(view, hold))
        && hold.app.leaf.apart_from(claim.leaf()).all(would_be_above)
}

/// Whether a hold is for an application of lower priority in the claim's leaf. Priorities order
/// only a FIFO queue.
fn is_outranked(view: &View, claim: Claim<'_>, hold: &Hold) -> bool {
    let within_queues = view.preemption().and_then(|preemption| preemption.within_queues);
    let is_preemptable = hold.app.leaf.preemptable
        && within_queues.is_some_and(|it| it.priority_first || hold.app.user == claim.app().user);
    hold.app.shares_leaf_with(claim.app())
        && claim.leaf().app_order == AppOrder::Fifo
        && hold.app.priority < claim.app().priority
        && (is_preemptable || !is_hadoops_reservation(view, hold))
}

/// Such a hold yields only where preemption could take the container that it is for.
fn is_hadoops_reservation(view: &View, hold: &Hold) -> bool {
    !view.settings().is_native() && hold.gang.is_none()
}

fn show(view: &View, hold: &Hold) -> String {
    let (leaf, partition) = (&hold.app.leaf, hold.node.partition);
    format!(
        "{} holds {} of {} at priority {} in {}, which uses {} of its guarantee of {}",
        hold.app.id,
        view.show(hold.size),
        hold.node.name,
        hold.app.priority,
        leaf.path,
        view.show(Trial::of(view).used_by(partition, leaf)),
        view.show(leaf.shares[partition].guarantee),
    )
}

#[cfg(test)]
mod tests {
    use super::super::view::sketch::{Sketch, ask, gang};
    use super::judge;

    #[test]
    fn a_hold_beyond_the_guarantee_yields_and_one_within_it_stays() {
        let behind_a_gang_of = |members| {
            let cluster = Sketch::native(&[4, 4, 4, 4]).runs("b", 1, 1).runs("b", 2, 1);
            let cluster = cluster.runs("b", 3, 1).waits("a", gang(members, 4)).holding(0);
            judge(&cluster.waits("b", ask(4)).view())
        };
        assert_eq!(behind_a_gang_of(2), Ok(()));
        assert!(behind_a_gang_of(3).unwrap_err().detail.contains("app-4 holds memory=4096"));
    }

    #[test]
    fn a_hold_yields_to_a_higher_priority_of_its_queue() {
        let at_priority = |priority| {
            let cluster = Sketch::native(&[8]).runs("a", 0, 5).waits("a", ask(6)).holding(0);
            judge(&cluster.priority(priority).waits("a", ask(2)).view())
        };
        assert!(at_priority(0).is_ok() && at_priority(1).is_err());
    }

    #[test]
    fn hadoops_reservation_yields_only_if_preemption_is_on() {
        let judged = |cluster: Sketch| {
            let cluster = cluster.runs("a", 0, 5).waits("a", ask(6)).holding(0);
            judge(&cluster.waits("b", ask(2)).view())
        };
        assert!(judged(Sketch::hadoop(&[8])).is_ok());
        assert!(judged(Sketch::hadoop(&[8]).preempting()).is_err());
    }
}
