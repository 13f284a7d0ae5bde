//! What the checker needs beyond the public API: control of the order, a nudge, the records as they
//! change, and two faults that no call can cause.

use std::sync::Arc;

use super::{Engine, EngineBuilder};
use crate::ledger::Placement;
use crate::model::{AppId, NodeId, Time};
pub(crate) use crate::protocol::{AppEvent, Event, Layout, QueueEvent};
use crate::protocol::{Error, NodeEvent, Tap};
use crate::runtime::{Checkpoint, Mail, Order};
pub(crate) use crate::runtime::{Chooser, Flush, Piece, Take, Turn, Urge, kinds_of};

impl EngineBuilder {
    /// Like [`simulate`](Self::simulate), but the queues go last, and so hear of all that has happened
    /// at one instant before they act on any of it.
    pub(crate) fn simulate_in_step(self) -> Result<Engine, Error> {
        self.simulation(Order::QueuesLast)
    }

    /// Like [`simulate`](Self::simulate), but a wait takes only as many turns as its answer needs.
    pub(crate) fn simulate_in_order(
        self,
        chooser: impl Chooser + 'static,
    ) -> Result<Engine, Error> {
        self.simulation(Order::Chosen(Box::new(chooser)))
    }

    pub(crate) fn nudge(mut self, nudge: impl Fn(usize) -> usize + Send + Sync + 'static) -> Self {
        self.nudge = Some(Arc::new(nudge));
        self
    }

    /// Wraps the policy that would be used: `own`, or else the one in the settings.
    pub(crate) fn wrap_placement<P: Placement>(
        self,
        own: Option<Arc<dyn Placement>>,
        wrap: impl FnOnce(Arc<dyn Placement>) -> P,
    ) -> Self {
        let inner = own.unwrap_or_else(|| self.policy());
        self.placement(wrap(inner))
    }
}

/// An engine's records as a store would get them: all at first, and then each change.
pub(crate) struct Recording(Engine, Tap);

impl Recording {
    pub(crate) fn finish(self) -> Result<Checkpoint, Error> {
        self.0.aside(move |engine| engine.checkpoint_from(&self.1)).wait()
    }
}

impl Engine {
    pub(crate) fn follow_records(&self) -> Result<Recording, Error> {
        Ok(Recording(self.clone(), self.aside(Self::record).wait()?))
    }

    /// Takes turns for as long as the chooser picks one.
    pub(crate) fn run_on(&self) {
        while self.drive() {}
    }

    pub(crate) fn possible_turns(&self) -> Vec<Turn> {
        self.with_simulation(|simulation| simulation.possible().to_vec()).unwrap_or_default()
    }

    pub(crate) fn take_turn(&self, turn: Turn) {
        self.with_simulation(|simulation| simulation.take(turn, self.hub()));
    }

    pub(crate) fn turns(&self) -> u64 {
        self.with_simulation(|simulation| simulation.turns()).unwrap_or_default()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.hub().door.closed().is_none()
    }

    /// Whether a node or an application has a deadline. The queues' own can come round for ever.
    pub(crate) fn has_actor_deadlines(&self) -> bool {
        self.hub().has_actor_alarms()
    }

    /// Moves the clock without waiting for quiet, so that alarms race with what is in flight.
    pub(crate) fn jump_to(&self, time: std::time::Duration) -> Result<(), Error> {
        self.hub().jump_to((Time::START + time).min(Time(Time::NEVER.0 - 1)))
    }

    /// Has the queues work out afresh all that they keep up to date step by step.
    pub(crate) fn rethink(&self) -> Result<(), Error> {
        self.hub().slip(|| Some(Mail::Signal(Event::Queue(QueueEvent::Rethink))))
    }

    pub(crate) fn panic_in_app(&self, app: AppId) -> Result<(), Error> {
        self.hub().slip(|| Some(Mail::Signal(Event::App(app, AppEvent::Panic))))
    }

    pub(crate) fn panic_in_node(&self, node: NodeId) -> Result<(), Error> {
        self.hub().slip(|| Some(Mail::Signal(Event::Node(node, NodeEvent::Panic))))
    }
}
