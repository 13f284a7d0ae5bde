use super::ticket::Ticket;

/// The queues' half of the promise that no wake-up is lost, for one shape.
///
/// A failed search and a report of room come from different threads, so the report can arrive
/// first. Each ticket is therefore stamped with the reports seen before it, and a failure counts
/// only if there has been none since.
#[derive(Debug, Default)]
pub(crate) struct Parking {
    reports: u32,
    parked: bool,
}

impl Parking {
    pub(crate) fn stamp(&self) -> u32 {
        self.reports
    }

    pub(crate) fn is_parked(&self) -> bool {
        self.parked
    }

    /// Whether room has been reported since a ticket got this stamp.
    pub(crate) fn is_stale(&self, stamp: u32) -> bool {
        stamp != self.reports
    }

    pub(crate) fn found_no_fit(&mut self, ticket: &Ticket) {
        self.parked |= !self.is_stale(ticket.stamp);
    }

    pub(crate) fn heard_of_room(&mut self) {
        self.reports = self.reports.wrapping_add(1);
        self.parked = false;
    }
}
