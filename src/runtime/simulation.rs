//! The deterministic driver: one thread, on which a seed or a checker chooses whose turn it is.

use fastrand::Rng;

use super::hub::Hub;
use super::journal::{self, Commit};
use super::lane::Lane;

/// What could happen next: a lane handles all of its mail, or only the first piece.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) lane: usize,
    pub(crate) all: bool,
}

/// Picks one of the turns that are possible, or none for now.
pub(crate) type Chooser = Box<dyn FnMut(&[Turn]) -> Option<Turn> + Send>;

pub(crate) enum Order {
    /// Runs until all is quiet, in an order drawn from a seed.
    Seeded(Rng),
    /// Runs until all is quiet. The first lane, which is the queues', waits for the others.
    QueuesLast,
    /// Takes one turn at a time, so that the caller's next call can race with what is in flight.
    #[cfg_attr(not(feature = "harness"), expect(dead_code, reason = "only the checker chooses"))]
    Chosen(Chooser),
}

pub(crate) struct Simulation {
    /// Empty once the engine has ended.
    lanes: Vec<Lane>,
    order: Order,
    possible: Vec<Turn>,
    turns: u64,
    /// Set if the engine is durable.
    commit: Option<Commit>,
    /// While set, turns are taken in the plain order, and count for nothing.
    pub(crate) is_aside: bool,
}

impl Simulation {
    pub(crate) fn new(lanes: Vec<Lane>, order: Order, commit: Option<Commit>) -> Self {
        Self { lanes, order, possible: Vec::new(), turns: 0, commit, is_aside: false }
    }

    /// How many have been taken.
    pub(crate) fn turns(&self) -> u64 {
        self.turns
    }

    /// Goes on as far as its order allows. Returns whether anything happened.
    pub(crate) fn run(&mut self, hub: &Hub) -> bool {
        let progressed = self.take_turn(hub);
        while !matches!(self.order, Order::Chosen(_)) && self.take_turn(hub) {}
        progressed
    }

    fn take_turn(&mut self, hub: &Hub) -> bool {
        self.possible.clear();
        for lane in &self.lanes {
            let kinds = [true, false].into_iter().take(lane.mail());
            self.possible.extend(kinds.map(|all| Turn { lane: lane.index, all }));
        }
        let turn = match &mut self.order {
            _ if self.possible.is_empty() => {
                return self.commit.as_mut().is_some_and(|commit| journal::keep_up(hub, commit))
                    || (hub.door.closed().is_some() && self.end(hub));
            }
            _ if self.is_aside => Some(self.possible[0]),
            Order::Seeded(dice) => Some(self.possible[dice.usize(..self.possible.len())]),
            Order::QueuesLast => self.possible.iter().rfind(|turn| turn.all).copied(),
            Order::Chosen(choose) => choose(&self.possible),
        };
        turn.is_some_and(|Turn { lane, all }| {
            self.turns += u64::from(!self.is_aside);
            self.lanes[lane].turn(hub, if all { usize::MAX } else { 1 }) || self.end(hub)
        })
    }

    /// Returns whether that was news.
    fn end(&mut self, hub: &Hub) -> bool {
        let was_running = !self.lanes.is_empty();
        self.lanes.clear();
        self.commit = None;
        hub.announce_end();
        was_running
    }
}
