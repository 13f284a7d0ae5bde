use std::collections::BTreeSet;

use crate::model::Time;

/// At most one alarm for each actor. An actor that is woken too early sets it again, so a
/// heartbeat, which only moves a deadline later, never touches this.
#[derive(Debug)]
pub(super) struct Timers<K>(BTreeSet<(Time, K)>);

impl<K: Ord + Copy> Timers<K> {
    pub(super) fn new() -> Self {
        Self(BTreeSet::new())
    }

    /// Moves an actor's alarm, kept in `armed`, forward to `wanted`.
    #[inline]
    pub(super) fn arm(&mut self, key: K, armed: &mut Time, wanted: Time) {
        if wanted < *armed {
            self.cancel(key, *armed);
            self.0.insert((wanted, key));
            *armed = wanted;
        }
    }

    pub(super) fn cancel(&mut self, key: K, armed: Time) {
        self.0.remove(&(armed, key));
    }

    pub(super) fn next(&self) -> Time {
        self.0.first().map_or(Time::NEVER, |&(time, _)| time)
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<K> {
        if self.next() > now { None } else { self.0.pop_first().map(|(_, key)| key) }
    }
}
