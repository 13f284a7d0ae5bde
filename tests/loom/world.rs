//! A small ledger for the models, with one node in each stripe.

use std::sync::Arc;

use crate::ledger::{
    AskKey, Change, Charge, Filter, Hardware, Ledger, Placer, Route, Rules, Shape, ShapeId, Sink,
    Spread, Ticket,
};
use crate::model::{
    AppId, Arithmetic, Calculator, ContainerId, Devices, Exit, Label, MILLI, NodeId, ResourceType,
    ResourceTypes, Vector,
};
use crate::sync::spawn;

/// What the ledger told one thread.
#[derive(Debug, Default)]
pub(crate) struct Notes(pub(crate) Vec<Change>);

impl Sink for Notes {
    fn note(&mut self, change: Change) {
        self.0.push(change);
    }
}

impl Notes {
    pub(crate) fn count(&self, wanted: fn(&Change) -> bool) -> usize {
        self.0.iter().filter(|change| wanted(change)).count()
    }

    pub(crate) fn granted(&self) -> usize {
        self.count(|change| matches!(change, Change::Granted { .. }))
    }

    pub(crate) fn refunded(&self) -> usize {
        self.count(|change| matches!(change, Change::Refunded(..)))
    }

    pub(crate) fn released(&self) -> usize {
        self.count(|change| matches!(change, Change::Released { .. }))
    }
}

#[derive(Clone)]
pub(crate) struct World(pub(crate) Arc<Ledger>);

/// Memory in whole units, and thousandths of a GPU.
pub(crate) fn size(memory: i64, gpu: i64) -> Vector {
    Vector::from_fn(|kind| [memory * MILLI, 0, gpu].get(kind).copied().unwrap_or(0))
}

pub(crate) fn shape(id: u64, size: Vector, filter: Option<Filter>) -> Arc<Shape> {
    Arc::new(Shape {
        id: ShapeId(id),
        partition: Label::default(),
        size,
        filter: filter.map(Box::new),
    })
}

pub(crate) fn node(slot: u32) -> NodeId {
    NodeId { slot, generation: 1 }
}

pub(crate) fn container(sequence: u64) -> ContainerId {
    ContainerId::new(AppId(1), 1, sequence)
}

/// Each shape has an account of the same number.
pub(crate) fn ticket(sequence: u64, shape: &Shape) -> Ticket {
    let charge = Charge { account: shape.id.0, shape: shape.id };
    Ticket { container: container(sequence), ask: AskKey(0), charge, stamp: 0 }
}

impl World {
    pub(crate) fn new(nodes: &[Vector]) -> Self {
        let types = ResourceTypes::new(&[ResourceType::new("gpu")]);
        let arithmetic = Arithmetic::new(Calculator::Dominant, types.len(), Vector::ZERO, 1);
        let world =
            Self(Arc::new(Ledger::new(Rules::new(types, arithmetic, Arc::new(Spread)), 2, 1)));
        (0..).zip(nodes).for_each(|(slot, &total)| world.fit(slot, total, &mut Notes::default()));
        world
    }

    pub(crate) fn fit(&self, slot: u32, total: Vector, notes: &mut Notes) {
        let devices = Devices::new(0..(total[2] / MILLI) as usize).unwrap();
        self.0.fit(node(slot), Hardware { total, devices, ..Hardware::default() }, true, notes);
    }

    pub(crate) fn place(&self, sequence: u64, shape: &Arc<Shape>, notes: &mut impl Sink) {
        let mut route = Route::new(&self.0, Arc::clone(shape));
        Placer::new(0, 1, 1, 0).place(&self.0, &mut route, ticket(sequence, shape), None, notes);
    }

    /// Places a ticket before the race begins.
    pub(crate) fn given(&self, sequence: u64, shape: &Arc<Shape>) -> Change {
        let mut notes = Notes::default();
        self.place(sequence, shape, &mut notes);
        notes.0[0]
    }

    pub(crate) fn release(&self, slot: u32, sequence: u64, notes: &mut Notes) {
        self.0.release(node(slot), [(container(sequence), Exit::SUCCESS)], notes);
    }

    /// Runs two things at once, checks the books, and returns all that the ledger told either.
    pub(crate) fn race(
        &self,
        one: impl FnOnce(&Self, &mut Notes) + Send + 'static,
        other: impl FnOnce(&Self, &mut Notes),
    ) -> Notes {
        let world = self.clone();
        let thread = spawn(move || {
            let mut notes = Notes::default();
            one(&world, &mut notes);
            notes
        });
        let mut notes = Notes::default();
        other(self, &mut notes);
        notes.0.extend(thread.join().unwrap().0);
        self.0.read_all(|node| assert_eq!(node.faults(), [""; 0]));
        notes
    }

    /// How many claims and reservations there are.
    pub(crate) fn live(&self) -> (usize, usize) {
        let mut live = (0, 0);
        self.0.read_all(|node| {
            live = (live.0 + node.containers(), live.1 + node.reservation().iter().count())
        });
        live
    }
}
