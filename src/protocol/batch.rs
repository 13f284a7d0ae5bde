//! Tickets on their way to a scheduler.

use std::sync::Arc;

use crate::ledger::{Account, AskKey, Charge, Preference, Reach, Shape, Ticket};
use crate::model::ContainerId;

/// Tickets for one scheduler, in the order in which they were issued. Shapes are listed once for
/// all of them, so that no reference count is touched for each.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) shapes: Vec<Arc<Shape>>,
    pub(crate) preferences: Vec<(Arc<Preference>, Reach)>,
    pub(crate) runs: Vec<Run>,
    /// Whether to answer with [`QueueEvent::Placed`](super::QueueEvent::Placed).
    pub(crate) wants_receipt: bool,
}

/// Tickets of one ask whose containers are numbered in a row.
pub(crate) struct Run {
    pub(crate) first: ContainerId,
    pub(crate) ask: AskKey,
    pub(crate) account: Option<Account>,
    pub(crate) count: u32,
    /// Indices into the lists of its batch.
    pub(crate) shape: u8,
    pub(crate) preference: Option<u8>,
}

impl Batch {
    /// Its most tickets: enough to spread the cost of the event, few enough to keep a pool busy, and
    /// no more than the indices of a [`Run`] can tell apart.
    pub(crate) const TICKETS: u32 = 1 << u8::BITS;

    #[inline]
    pub(crate) fn first_of(&self, run: &Run) -> Ticket {
        let charge = Charge { account: run.account, shape: self.shapes[usize::from(run.shape)].id };
        Ticket { container: run.first, ask: run.ask, charge }
    }

    #[inline]
    pub(crate) fn preference_of(&self, run: &Run) -> Option<(&Preference, Reach)> {
        let (preference, reach) = &self.preferences[usize::from(run.preference?)];
        Some((preference, *reach))
    }
}
