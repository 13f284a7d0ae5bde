//! A small ledger for the models, with one node in each stripe.

use std::sync::Arc;

use crate::ledger::{
    Account, AskKey, Change, Charge, Filter, Hardware, Hold, Ledger, Placement, Placer, Route,
    Rules, Shape, ShapeId, Sink, Spread, Ticket,
};
use crate::model::{
    AppId, Arithmetic, Calculator, ContainerId, Devices, Exit, Label, MILLI, NodeId, ResourceType,
    ResourceTypes, Vector,
};
use crate::sync::spawn;

/// What the ledger told one thread, and how many of its tickets found no place.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) changes: Vec<Change>,
    pub(crate) refunded: usize,
}

impl Sink for Notes {
    fn note(&mut self, change: Change) {
        self.changes.push(change);
    }
}

impl Notes {
    pub(crate) fn count(&self, wanted: fn(&Change) -> bool) -> usize {
        self.changes.iter().filter(|change| wanted(change)).count()
    }

    pub(crate) fn granted(&self) -> usize {
        self.count(|change| matches!(change, Change::Granted { .. }))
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
pub(crate) fn account(shape: &Shape) -> Account {
    Account(shape.id.0.try_into().unwrap())
}

pub(crate) fn ticket(sequence: u64, shape: &Shape) -> Ticket {
    let charge = Charge { account: Some(account(shape)), shape: shape.id };
    Ticket { container: container(sequence), ask: AskKey(0), charge }
}

impl World {
    pub(crate) fn new(nodes: &[Vector]) -> Self {
        Self::with_policy(nodes, Spread)
    }

    pub(crate) fn with_policy(nodes: &[Vector], policy: impl Placement) -> Self {
        let types = ResourceTypes::new(&[ResourceType::new("gpu")]);
        let arithmetic = Arithmetic::new(Calculator::Dominant, types.len(), Vector::ZERO, 1);
        let world =
            Self(Arc::new(Ledger::new(Rules::new(types, arithmetic, Arc::new(policy)), 2, 1)));
        (0..).zip(nodes).for_each(|(slot, &total)| world.fit(slot, total, &mut Notes::default()));
        world
    }

    pub(crate) fn fit(&self, slot: u32, total: Vector, notes: &mut Notes) {
        let devices = Devices::new(0..(total[2] / MILLI) as usize).unwrap();
        self.0.fit(node(slot), Hardware { total, devices, ..Hardware::default() }, true, notes);
    }

    pub(crate) fn drain(&self, slot: u32, total: Vector, notes: &mut Notes) {
        self.0.fit(node(slot), Hardware { total, ..Hardware::default() }, false, notes);
    }

    /// Returns whether the ticket found a place.
    pub(crate) fn try_place(
        &self,
        sequence: u64,
        shape: &Arc<Shape>,
        sink: &mut impl Sink,
    ) -> bool {
        let (mut route, ticket) = (Route::new(Arc::clone(shape)), ticket(sequence, shape));
        let mut placer = Placer::new(0, 1, 1, 0);
        placer.place(&mut placer.grip(&self.0), &mut route, ticket, None, sink).is_ok()
    }

    pub(crate) fn place(&self, sequence: u64, shape: &Arc<Shape>, notes: &mut Notes) {
        notes.refunded += usize::from(!self.try_place(sequence, shape, notes));
    }

    /// Places a ticket before the race begins.
    pub(crate) fn given(&self, sequence: u64, shape: &Arc<Shape>) {
        assert!(self.try_place(sequence, shape, &mut Notes::default()));
    }

    /// Holds room on a node for one container of a shape.
    pub(crate) fn hold(&self, slot: u32, shape: &Shape) -> bool {
        let hold =
            Hold { account: account(shape), app: AppId(1), ask: None, size: shape.size, count: 1 };
        self.0.hold(node(slot), hold)
    }

    pub(crate) fn claim_on(&self, slot: u32, sequence: u64, shape: &Arc<Shape>, notes: &mut Notes) {
        notes.refunded += usize::from(!self.0.claim_on(
            node(slot),
            ticket(sequence, shape),
            shape,
            Default::default(),
            notes,
        ));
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
        let theirs = thread.join().unwrap();
        notes.changes.extend(theirs.changes);
        notes.refunded += theirs.refunded;
        self.0.read_all(|node| assert_eq!(node.faults(), [""; 0]));
        notes
    }

    /// How many claims and holds there are.
    pub(crate) fn live(&self) -> (usize, usize) {
        let mut live = (0, 0);
        self.0.read_all(|node| live = (live.0 + node.containers(), live.1 + node.holds().len()));
        live
    }
}
