//! The deterministic driver: one thread, on which a seed chooses whose turn it is.

use fastrand::Rng;

use super::hub::Hub;
use super::lane::Lane;

pub(crate) struct Simulation {
    /// Empty once the engine has ended.
    lanes: Vec<Lane>,
    dice: Rng,
}

impl Simulation {
    pub(crate) fn new(lanes: Vec<Lane>, seed: u64) -> Self {
        Self { lanes, dice: Rng::with_seed(seed) }
    }

    /// Takes turns until no lane has mail.
    pub(crate) fn run(&mut self, hub: &Hub) {
        loop {
            let busy = || self.lanes.iter().filter(|lane| lane.has_mail());
            let count = busy().count();
            let Some(lane) = busy().nth(self.dice.usize(..count.max(1))).map(|lane| lane.index)
            else {
                break;
            };
            // A thread may find one piece of mail waiting, or all of them.
            let enough = if self.dice.bool() { 1 } else { usize::MAX };
            if !self.lanes[lane].turn(hub, enough) {
                break;
            }
        }
        if hub.door.closed().is_some() {
            self.lanes.clear();
            hub.announce_end();
        }
    }
}
