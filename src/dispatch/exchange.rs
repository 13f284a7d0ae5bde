use crate::sync::Mutex;

/// A report that can absorb a later one without losing what either says.
pub(crate) trait Merge {
    fn merge(&mut self, later: Self);
}

/// Orders that gather until they are picked up.
pub(crate) trait PickUp: Default {
    fn pick_up(&mut self) -> Self;
}

/// Where a node leaves its heartbeat and picks up its orders.
///
/// Reports merge until they are taken, so however fast a node talks it has one event in flight.
pub(crate) struct Exchange<Report, Orders> {
    state: Mutex<(Option<Report>, Orders)>,
}

impl<Report: Merge, Orders: PickUp> Exchange<Report, Orders> {
    pub(crate) fn new() -> Self {
        Self { state: Mutex::new((None, Orders::default())) }
    }

    /// Leaves a report. Returns whether the reader must be told of it, and the orders so far.
    pub(crate) fn leave(&self, report: Report) -> (bool, Orders) {
        let (waiting, orders) = &mut *self.state.lock();
        let first = waiting.is_none();
        match waiting {
            Some(earlier) => earlier.merge(report),
            None => *waiting = Some(report),
        }
        (first, orders.pick_up())
    }

    pub(crate) fn take(&self) -> Option<Report> {
        self.state.lock().0.take()
    }

    /// Looks at the report that waits, and leaves it there.
    pub(crate) fn peek<T>(&self, look: impl FnOnce(&Report) -> T) -> Option<T> {
        self.state.lock().0.as_ref().map(look)
    }

    pub(crate) fn order(&self, amend: impl FnOnce(&mut Orders)) {
        amend(&mut self.state.lock().1);
    }
}
