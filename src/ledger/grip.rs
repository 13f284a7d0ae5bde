//! The one stripe that a placer has locked.

use super::Ledger;
use super::stripe::Stripe;
use crate::sync::MutexGuard;

/// After so many tickets the lock is let go, so that releases do not wait long.
const LONGEST_RUN: u32 = 16;

/// Keeps a stripe locked from one ticket to the next. To unlock is to wait until the last grant has
/// reached memory, so a run of grants under one lock misses the cache side by side.
pub(crate) struct Grip<'l> {
    pub(super) ledger: &'l Ledger,
    locked: Option<(usize, MutexGuard<'l, Stripe>)>,
    tickets: u32,
}

impl<'l> Grip<'l> {
    pub(crate) fn new(ledger: &'l Ledger) -> Self {
        Self { ledger, locked: None, tickets: 0 }
    }

    /// Locks a stripe in place of the last, and counts a collision if it must wait.
    #[inline]
    pub(super) fn lock(&mut self, number: usize, collisions: &mut u64) -> &mut Stripe {
        if self.locked.as_ref().is_some_and(|&(locked, _)| locked != number) {
            self.let_go();
        }
        let stripe = &self.ledger.stripes[number];
        let wait = || {
            *collisions += 1;
            stripe.lock()
        };
        &mut self.locked.get_or_insert_with(|| (number, stripe.try_lock().unwrap_or_else(wait))).1
    }

    #[inline]
    pub(super) fn count_ticket(&mut self) {
        self.tickets += 1;
        if self.tickets == LONGEST_RUN {
            self.let_go();
        }
    }

    #[inline]
    pub(super) fn let_go(&mut self) {
        (self.locked, self.tickets) = (None, 0);
    }
}
