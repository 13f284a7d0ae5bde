//! The one stripe that a placer has locked.

use super::Ledger;
use super::stripe::Stripe;
use crate::sync::MutexGuard;

/// After so many tickets the lock is let go, so that releases do not wait long.
const LONGEST_RUN: u32 = 16;

/// A scheduler's place in the pool, and the size of the pool.
pub(super) type Seat = (usize, usize);

/// Keeps a stripe locked from one ticket to the next. To unlock is to wait until the last grant has
/// reached memory, so a run of grants under one lock misses the cache side by side.
pub(crate) struct Grip<'l> {
    pub(super) ledger: &'l Ledger,
    locked: Option<(usize, MutexGuard<'l, Stripe>)>,
    tickets: u32,
    /// How many stripes were in use when it was made, and the one from which it counts its steps.
    stripes: usize,
    home: usize,
    /// How often it has had to wait for a lock, or found a chosen node taken.
    pub(super) collisions: u64,
}

impl<'l> Grip<'l> {
    pub(super) fn new(ledger: &'l Ledger, (seat, pool): Seat) -> Self {
        let stripes = ledger.stripes_in_use();
        let home = seat * stripes / pool;
        Self { ledger, locked: None, tickets: 0, stripes, home, collisions: 0 }
    }

    pub(crate) fn collisions(&self) -> u64 {
        self.collisions
    }

    pub(super) fn stripes(&self) -> usize {
        self.stripes
    }

    /// Locks a stripe in place of the last.
    #[inline]
    pub(super) fn lock(&mut self, number: usize) -> &mut Stripe {
        if self.locked.as_ref().is_none_or(|&(locked, _)| locked != number) {
            self.move_to(number);
        }
        &mut self.locked.as_mut().expect("a stripe has been locked").1
    }

    /// Locks the stripe that is so many steps after its home.
    #[inline]
    pub(super) fn lock_step(&mut self, step: usize) -> &mut Stripe {
        self.lock(self.number_at(step))
    }

    /// The same, unless somebody else has it.
    pub(super) fn try_step(&mut self, step: usize) -> Option<&mut Stripe> {
        self.let_go();
        let number = self.number_at(step);
        Some(&mut self.locked.insert((number, self.ledger.stripes[number].try_lock()?)).1)
    }

    /// The stripe that it has locked, with the steps that lead there.
    #[inline]
    pub(super) fn held(&mut self) -> (&mut Stripe, usize) {
        let (number, stripe) = self.locked.as_mut().expect("a node is chosen under its lock");
        let step =
            number.checked_sub(self.home).unwrap_or_else(|| *number + self.stripes - self.home);
        (stripe, step)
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

    #[inline]
    fn number_at(&self, step: usize) -> usize {
        (self.home + step).checked_sub(self.stripes).unwrap_or(self.home + step)
    }

    fn move_to(&mut self, number: usize) {
        self.let_go();
        let stripe = &self.ledger.stripes[number];
        let guard = stripe.try_lock().unwrap_or_else(|| {
            self.collisions += 1;
            stripe.lock()
        });
        self.locked = Some((number, guard));
    }
}
