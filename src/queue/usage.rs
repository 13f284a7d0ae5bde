//! What a queue or a user is charged in one partition.

use crate::model::Vector;

/// How an amount enters a [`Usage`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Booking {
    /// A ticket, whether in flight or granted.
    Used,
    /// A hold that is booked apart.
    Held,
    /// A hold that is charged as if it were granted.
    Reserved,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Usage {
    charged: Vector,
    held: Vector,
    reserved: Vector,
}

impl Usage {
    /// Adds `amount`, which is negative for a release.
    #[inline]
    pub(super) fn book(&mut self, booking: Booking, amount: &Vector) {
        let sum = if booking == Booking::Held { &mut self.held } else { &mut self.charged };
        *sum += *amount;
        if booking == Booking::Reserved {
            self.reserved += *amount;
        }
    }

    /// What counts for order and for every limit: tickets and reservations.
    #[inline]
    pub(super) fn charged(&self) -> &Vector {
        &self.charged
    }

    /// Tickets alone.
    pub(super) fn used(&self) -> Vector {
        self.charged - self.reserved
    }

    /// The holds that are booked apart. They count only against maximums and ceilings.
    #[inline]
    pub(super) fn held(&self) -> &Vector {
        &self.held
    }

    /// Holds of both kinds.
    pub(super) fn set_aside(&self) -> Vector {
        self.held + self.reserved
    }
}
