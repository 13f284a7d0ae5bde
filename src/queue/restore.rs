//! The queues' part in a restore. The steps come in the order of this file, with the events of the
//! restored nodes and applications between them, and no pass runs until all are done.

use std::sync::Arc;

use super::admission;
use super::books::Books;
use super::holds::{Patience, Terms as HoldTerms};
use super::layout::Seat;
use super::leaf::App;
use super::refit::{self, Entrances};
use super::schedule::Schedule;
use super::usage::Booking;
use crate::config::{Holding, Identity};
use crate::ledger::Hardware;
use crate::protocol::{
    Agenda, AppRecord, ClusterRecord, Context, CreatedLeaf, Error, Gap, HolderState, NodeRecord,
    NodeSpec, Terms,
};

pub(crate) struct Restorer<'a> {
    pub(super) books: &'a mut Books,
    pub(super) entrances: &'a mut Entrances,
    pub(super) schedule: &'a mut Schedule,
}

impl Restorer<'_> {
    /// The partitions stay even if the settings would now refuse them, since work may run there.
    pub(crate) fn cluster(&mut self, record: &ClusterRecord, cx: &mut Context<'_>) {
        self.books.is_paused = record.is_paused;
        for (label, is_exclusive) in record.partitions.iter().filter(|it| !it.0.is_default()) {
            self.books.tree.declare(label, *is_exclusive);
        }
        self.divide(cx);
    }

    pub(crate) fn node(&mut self, record: &NodeRecord) -> Result<Hardware, Error> {
        let NodeRecord { name, size, devices, host, rack, label, attributes, .. } = record.clone();
        if self.books.tree.cluster().find(&label).is_none() {
            self.books.tree.declare(&label, true);
        }
        let (devices, unhealthy) = (Some(devices), None);
        let spec = NodeSpec { name, size, host, rack, label, attributes, devices, unhealthy };
        refit::check_node(self.books, &spec)
    }

    pub(crate) fn created_leaves(&mut self, leaves: &[CreatedLeaf], cx: &mut Context<'_>) {
        self.divide(cx);
        leaves.iter().for_each(|leaf| self.books.tree.recreate(leaf));
        self.divide(cx);
    }

    /// Enters an application in its leaf, as a resumed one, and returns what that allows.
    pub(crate) fn app(
        &mut self,
        record: &AppRecord,
        cx: &mut Context<'_>,
    ) -> Result<Arc<Terms>, Error> {
        let leaf = self.books.tree.resume_leaf(&record.queue, cx.now)?;
        refit::apply_changes(self.books, self.entrances, cx);
        let owner = Identity { user: record.user.clone(), groups: record.groups.clone() };
        let app = App::new(record.id, owner, record.label.clone(), record.priority);
        admission::enter(self.books, leaf, app, cx.now);
        Ok(Arc::clone(&self.entrances[leaf].terms))
    }

    pub(crate) fn agenda(&mut self, agenda: &Agenda, gap: Gap, cx: &mut Context<'_>) {
        self.divide(cx);
        let books = &mut *self.books;
        books.tickets.restore(&agenda.tickets, books.tree.cluster());
        agenda.created.iter().for_each(|leaf| books.tree.backdate(leaf));
        for entrant in &agenda.entrants {
            let partition = entrant.master.as_ref().and_then(|it| books.tree.cluster().find(it));
            if let Some((app, partition)) = books.leaves.find_app(entrant.app).zip(partition)
                && books.leaves[app].attempt.master.is_some_and(|(now, _)| now != partition)
            {
                books.leaves.edit(app.leaf).move_master(app.slot, partition);
            }
        }
        for age in &agenda.waits {
            if let Some(at) = books.leaves.find_ask(age.app, age.ask) {
                books.leaves.edit(at.leaf).restore_age(at.slot, age);
            }
        }
        agenda.busy.iter().for_each(|&(node, busy)| cx.ledger.set_busy(node, busy, cx.out));
        agenda.rooms.seated.iter().for_each(|&(node, _)| books.read_room(node, cx.ledger));
        books.read_rooms(cx.ledger);
        agenda.holders.iter().for_each(|holder| _ = hold(books, holder, cx));
        for (node, asks) in &agenda.holds {
            let found = asks.iter().filter_map(|&(app, key)| books.leaves.find_ask(app, key));
            let order = Vec::from_iter(found.map(|at| books.leaves[at].id));
            cx.ledger.order_holds(*node, |it| order.iter().position(|&id| it == id.into()));
            books.holds.order_on(*node, &order);
        }
        books.read_rooms(cx.ledger);
        books.rooms.restore(&agenda.rooms, books.tree.cluster());
        self.schedule.restore(agenda, books, gap, cx);
    }

    /// Lets in those whom the limits on applications, as they are now, no longer hold back.
    pub(crate) fn admit(&mut self, cx: &mut Context<'_>) {
        self.books.parallel.ease_all();
        admission::dequeue(self.books, cx);
    }

    fn divide(&mut self, cx: &mut Context<'_>) {
        refit::divide_all(self.books, self.entrances, cx);
    }
}

/// Takes an ask's holds again, if they still suit it.
fn hold(books: &mut Books, state: &HolderState, cx: &Context<'_>) -> Option<()> {
    let at = books.leaves.find_ask(state.app, state.ask)?;
    let partition = books.tree.cluster().find(&state.partition)?;
    let (ask, nodes) =
        (&books.leaves[at], books.suitable(books.shape_in(at, partition)?, cx.ledger));
    let roles = ask.demand.formation().map_or(1, |formation| formation.roles.len());
    let (id, count) = (ask.id, state.seats.len() as i64);
    let may_reserve = books.plan.policies.holding == Holding::Reserves && ask.gang.is_none();
    let suits = state.seats.iter().all(|&(node, role)| role < roles && nodes.contains(node))
        && (1..=ask.outstanding()).contains(&count)
        && ask.gang.map_or(state.plan.is_none(), |members| i64::from(members) == count)
        && (state.plan.is_some() || ask.demand.formation().is_none())
        && (may_reserve || !state.is_reservation)
        && books.holds.get(id).is_none();
    let booking = if state.is_reservation { Booking::Reserved } else { Booking::Held };
    let terms = suits.then(|| HoldTerms { leaf: at.leaf, partition, booking, bulk: ask.bulk() })?;
    let seats = state.seats.iter().map(|&(node, role)| Seat { role, ..Seat::on(node) });
    if let Some((is_timed, checked, timed)) = state.plan {
        books.hold_seats(at, terms, seats.collect(), is_timed, cx.ledger);
        books.holds.note(id, |plan| (plan.checked, plan.timed) = (checked, timed));
    } else if !seats.into_iter().all(|seat| books.hold(at, terms, seat.node, cx.ledger)) {
        books.drop_holds(id, cx.ledger);
    }
    books.holds.set_patience(id, Patience::from_state(state.patience));
    Some(())
}
