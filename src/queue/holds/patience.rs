//! How long a holder waits on its nodes before it tries others. Nobody knows when containers end.

/// For so many turnovers a holder stays wherever something ends.
const PATIENT: u32 = 16;

/// When a holder is reviewed.
pub(in crate::queue) struct Patience {
    /// How many turnovers it has waited, and after how many it is reviewed next.
    waited: u32,
    due: u32,
    /// How many times it has been [restless](Review::is_restless).
    restarts: u32,
    /// The epoch of the rooms in which it was last reviewed.
    reviewed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::queue) struct Review {
    /// The epoch of the last review. A node that has gained no room since is still.
    pub(in crate::queue) since: u64,
    /// Whether it leaves even a node that is not still.
    pub(in crate::queue) is_restless: bool,
}

impl Patience {
    pub(super) fn new(epoch: u64) -> Self {
        Self { waited: 0, due: 2, restarts: 0, reviewed: epoch }
    }

    pub(in crate::queue) fn state(&self) -> (u32, u32, u32, u64) {
        (self.waited, self.due, self.restarts, self.reviewed)
    }

    pub(in crate::queue) fn from_state(
        (waited, due, restarts, reviewed): (u32, u32, u32, u64),
    ) -> Self {
        Self { waited, due, restarts, reviewed }
    }

    pub(super) fn is_restless(&self) -> bool {
        self.restarts > 0
    }

    /// Counts a turnover. The time between reviews doubles, until a single container has waited long.
    /// It then faces containers that may run for weeks, so most of its stays are short and idle little.
    pub(super) fn wait(&mut self, is_gang: bool, epoch: u64) -> Option<Review> {
        self.waited += 1;
        (self.waited == self.due).then(|| {
            let is_restless = !is_gang && self.waited >= PATIENT;
            self.restarts += u32::from(is_restless);
            self.due += if is_restless { luby(self.restarts) } else { self.waited };
            Review { since: std::mem::replace(&mut self.reviewed, epoch), is_restless }
        })
    }
}

/// Luby's sequence for restarts: 1, 1, 2, 1, 1, 2, 4 and so on. In the end it outlasts any container.
fn luby(nth: u32) -> u32 {
    match (nth + 1).is_power_of_two() {
        true => nth.div_ceil(2),
        false => luby(nth + 1 - (1 << nth.ilog2())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stays(is_gang: bool) -> Vec<(u64, bool)> {
        let mut patience = Patience::new(0);
        let review = |now| patience.wait(is_gang, now).map(|it| (now - it.since, it.is_restless));
        (1..=32).filter_map(review).collect()
    }

    #[test]
    fn a_gang_stays_twice_as_long_each_time() {
        assert_eq!(stays(true), [2, 2, 4, 8, 16].map(|stay| (stay, false)));
    }

    #[test]
    fn a_container_that_has_waited_long_mostly_stays_briefly() {
        let (patient, restless) = ([2, 2, 4], [8, 1, 1, 2, 1, 1, 2, 4, 1, 1, 2]);
        let expected =
            patient.map(|it| (it, false)).into_iter().chain(restless.map(|it| (it, true)));
        assert_eq!(stays(false), Vec::from_iter(expected));
    }
}
