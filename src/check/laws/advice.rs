//! Law 6: the remedy that `why` names gets the ask granted or changes its cause. It never names a
//! setting that is already so, or one that the settings cannot express.

use super::remedy::{Change, Remedy, named_queue};
use super::view::{Claim, View, Waiter};
use super::{ADVICE_WORKS, Violation};
use crate::{AppId, Wait};

pub(super) fn judge_wording(view: &View) -> Result<(), Violation> {
    view.waiters().iter().try_for_each(|it| judge_remedy(view, it, it.wait.cause.remedy()))
}

fn judge_remedy(view: &View, waiter: &Waiter, text: &str) -> Result<(), Violation> {
    Remedy::all_in(text).try_for_each(|(words, remedy)| {
        let Some(objection) = remedy.objection(view, waiter) else { return Ok(()) };
        let cause = &waiter.wait.cause;
        let detail =
            format!("{waiter} waits because {cause}, and is told to {words}, but {objection}");
        Err(Violation::new(ADVICE_WORKS, detail))
    })
}

/// One remedy for one waiting ask, with what was said of the ask before the remedy was applied.
pub(in crate::check) struct Advice {
    wait: Wait,
    named_queue: String,
    words: &'static str,
    remedy: Remedy,
}

impl Advice {
    /// A remedy that is named and can be applied, chosen by `seed`, and how to apply it.
    pub(in crate::check) fn choose(view: &View, seed: u64) -> Option<(Self, Change)> {
        let mut named = Vec::from_iter(view.waiters().iter().flat_map(|waiter| {
            Remedy::all_in(waiter.wait.cause.remedy()).map(move |remedy| (waiter, remedy))
        }));
        fastrand::Rng::with_seed(seed).shuffle(&mut named);
        named.into_iter().find_map(|(waiter, (words, remedy))| {
            let (wait, named_queue) = (waiter.wait.clone(), named_queue(waiter).path.clone());
            Some((Self { wait, named_queue, words, remedy }, remedy.change(view, waiter)?))
        })
    }

    pub(in crate::check) fn app(&self) -> AppId {
        self.wait.app
    }

    /// Judges the view after the remedy was applied and has had time.
    pub(in crate::check) fn judge(&self, view: &View) -> Result<(), Violation> {
        let Some(waiter) = view.waiters().iter().find(|it| self.has_left_as_it_was(view, it))
        else {
            return Ok(());
        };
        let (words, before, after) = (self.words, &self.wait.cause, &waiter.wait.cause);
        let detail = format!(
            "{waiter} waited because {before}, and was told to {words}; that was done, and it \
             waits because {after}"
        );
        Err(Violation::new(ADVICE_WORKS, detail))
    }

    /// A cause has changed if its name, its remedy or the queue that it names has.
    fn has_left_as_it_was(&self, view: &View, waiter: &Waiter) -> bool {
        let (before, after) = (&self.wait, &waiter.wait);
        let is_unserved = match self.remedy {
            Remedy::FewerMembers => true,
            // The least that can be asked for is the minimum allocation, which a node may lack.
            Remedy::AskForLess => {
                let mut nodes = view.nodes().filter(|node| waiter.size.is_within(node.total));
                let could_run =
                    nodes.any(|node| Claim::all_of(waiter, view).any(|it| it.names(node)));
                after.count == before.count && after.size != before.size && could_run
            }
            // A capacity has no top that is sure to be enough, so new figures count as a change.
            Remedy::Capacity | Remedy::CapacityAbove => {
                after.count == before.count && after.cause == before.cause
            }
            _ => after.count == before.count,
        };
        (after.app, after.ask) == (before.app, before.ask)
            && (after.wanted == before.wanted || self.remedy == Remedy::AskForLess)
            && is_unserved
            && after.cause.name() == before.cause.name()
            && after.cause.remedy() == before.cause.remedy()
            && named_queue(waiter).path == self.named_queue
    }
}

#[cfg(test)]
mod tests {
    use super::super::view::sketch::{Sketch, ask};
    use super::*;
    use crate::Cause;

    #[test]
    fn a_remedy_that_is_already_so_is_refused() {
        let judged = |cluster: Sketch, text| {
            let view = cluster.waits("a", ask(1)).view();
            judge_remedy(&view, &view.waiters()[0], text).map_err(|it| it.detail)
        };
        let (native, hadoop) = (|| Sketch::native(&[4]), || Sketch::hadoop(&[4]));
        let text = "add nodes, or turn on preemption";
        assert_eq!(judged(native(), text), Ok(()));
        assert!(judged(native().preempting(), text).unwrap_err().ends_with("but it is on"));
        let text = "raise that queue's maximum capacity";
        assert!(judged(native().maximum("a", 2), text).is_ok() && judged(native(), text).is_err());
        for text in ["raise its priority", "label a node"] {
            assert!(judged(native(), text).is_ok() && judged(hadoop(), text).is_err());
        }
    }

    #[test]
    fn a_remedy_that_was_applied_serves_the_ask_or_changes_its_cause() {
        let waiting = |cause| Sketch::native(&[]).because(cause).waits("a", ask(2)).view();
        let (advice, change) = Advice::choose(&waiting(Cause::EmptyCluster), 0).unwrap();
        assert!(matches!(change, Change::AddNodes(_)));
        assert!(advice.judge(&Sketch::native(&[4]).runs("a", 0, 2).view()).is_ok());
        assert!(advice.judge(&waiting(Cause::NoNodeLargeEnough)).is_ok());
        assert!(advice.judge(&waiting(Cause::EmptyCluster)).is_err());
    }
}
