//! The deterministic driver: one thread, on which a seed or a checker chooses whose turn it is.
#![cfg_attr(not(feature = "harness"), allow(dead_code, reason = "only the checker chooses"))]

use std::iter;

use fastrand::Rng;

use super::hub::Hub;
use super::journal::{self, Commit};
use super::lane::{Handled, Lane, Piece};
use crate::model::Time;
use crate::protocol::{Event, Outbox};

/// What could happen next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Turn {
    pub(crate) lane: usize,
    pub(crate) take: Take,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Take {
    AllMail,
    FirstPiece,
    /// No mail: the lane goes on with a flush that it has left unfinished.
    Nothing,
}

/// What the host does, at a moment when lanes on threads of their own would go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urge {
    Awaits,
    /// It cannot go on until they have.
    Blocks,
    /// It is about to read or send something, without a wait.
    Glances,
}

/// What a lane has yet to send.
pub(crate) struct Flush<'a> {
    pub(crate) turn: Turn,
    pub(crate) now: Time,
    /// With each answer as a piece of its own.
    pub(crate) pieces: &'a [Piece],
    pub(crate) outbox: &'a Outbox,
}

pub(crate) trait Chooser: Send {
    /// One of the turns that are possible, or none for now.
    fn turn(&mut self, possible: &[Turn], urge: Urge) -> Option<Turn>;

    /// How many pieces go out now. After [`Take::Nothing`] it is at least one.
    fn flush(&mut self, flush: &Flush<'_>) -> usize;

    /// The host has glanced, and sends this if anything.
    fn hear(&mut self, sent: Option<&Event>);
}

pub(crate) enum Order {
    /// Runs until all is quiet, in an order drawn from a seed.
    Seeded(Rng),
    /// Runs until all is quiet. The first lane, which is the queues', waits for the others.
    QueuesLast,
    /// Takes one turn at a time, so that the caller's next call can race with what is in flight.
    Chosen(Box<dyn Chooser>),
}

pub(crate) struct Simulation {
    /// Empty once the engine has ended.
    lanes: Vec<Lane>,
    /// By lane: the turn whose flush it has not finished.
    unflushed: Vec<Option<Handled>>,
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
        let unflushed = vec![None; lanes.len()];
        Self { lanes, unflushed, order, possible: Vec::new(), turns: 0, commit, is_aside: false }
    }

    /// How many have been taken.
    pub(crate) fn turns(&self) -> u64 {
        self.turns
    }

    /// Goes on as far as its order allows. Returns whether anything happened.
    pub(crate) fn run(&mut self, hub: &Hub, urge: Urge) -> bool {
        let progressed = self.take_next(hub, urge);
        while !matches!(self.order, Order::Chosen(_)) && self.take_next(hub, urge) {}
        progressed
    }

    /// Lets a chooser take turns before the host reads or sends something.
    pub(crate) fn glance(&mut self, hub: &Hub, sent: Option<&Event>) {
        if self.is_aside || !matches!(self.order, Order::Chosen(_)) {
            return;
        }
        while !self.possible().is_empty() && self.take_next(hub, Urge::Glances) {}
        if let Order::Chosen(chooser) = &mut self.order {
            chooser.hear(sent);
        }
    }

    /// Unfinished flushes come last, so that the plain order leaves them for as long as it can.
    pub(crate) fn possible(&mut self) -> &[Turn] {
        self.possible.clear();
        let lanes = || self.lanes.iter().zip(&self.unflushed);
        for (lane, _) in lanes().filter(|(_, unflushed)| unflushed.is_none()) {
            let takes = [Take::AllMail, Take::FirstPiece].into_iter().take(lane.mail());
            self.possible.extend(takes.map(|take| Turn { lane: lane.index, take }));
        }
        let flushing = lanes().filter(|(_, unflushed)| unflushed.is_some());
        self.possible.extend(flushing.map(|(it, _)| Turn { lane: it.index, take: Take::Nothing }));
        &self.possible
    }

    pub(crate) fn take(&mut self, turn: Turn, hub: &Hub) {
        self.turns += u64::from(!self.is_aside);
        let lane = &mut self.lanes[turn.lane];
        let enough = if turn.take == Take::FirstPiece { 1 } else { usize::MAX };
        let Order::Chosen(chooser) = &mut self.order else {
            _ = lane.turn(hub, enough) || self.end(hub);
            return;
        };
        let begin = || lane.begin_turn(hub, enough).inspect(|it| hub.door.sending(it.caused));
        let Some(handled) = self.unflushed[turn.lane].take().or_else(begin) else {
            self.end(hub);
            return;
        };
        let pieces = Vec::from_iter(lane.pieces().flat_map(|piece| match piece {
            Piece::Answers(count) => iter::repeat_n(Piece::Answers(1), count),
            other => iter::repeat_n(other, 1),
        }));
        let flush = Flush { turn, now: hub.now(), pieces: &pieces, outbox: lane.outbox() };
        let sent = if self.is_aside { pieces.len() } else { chooser.flush(&flush) };
        pieces[..sent].iter().for_each(|&piece| lane.send(piece, hub));
        match sent < pieces.len() {
            true => self.unflushed[turn.lane] = Some(handled),
            false => hub.door.handled(handled.mail, handled.commands),
        }
    }

    fn take_next(&mut self, hub: &Hub, urge: Urge) -> bool {
        if self.possible().is_empty() {
            return self.commit.as_mut().is_some_and(|commit| journal::keep_up(hub, commit))
                || (hub.door.closed().is_some() && self.end(hub));
        }
        let turn = match &mut self.order {
            _ if self.is_aside => Some(self.possible[0]),
            Order::Seeded(dice) => Some(self.possible[dice.usize(..self.possible.len())]),
            Order::QueuesLast => self.possible.iter().rfind(|it| it.take == Take::AllMail).copied(),
            Order::Chosen(chooser) => chooser.turn(&self.possible, urge),
        };
        turn.map(|turn| self.take(turn, hub)).is_some()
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
