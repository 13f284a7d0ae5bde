//! A scheduling pass over one pool: picking asks in exact order until nothing more can be served.
//!
//! An ask that cannot be served does not stop those behind it. Before they take room that it is
//! waiting for, it holds that room on a node, so that it is not starved and they use the rest.

use std::ops::ControlFlow::{self, Break, Continue};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::books::Books;
use super::bulk::Bulk;
use super::holds::Holder;
use super::ids::{DEFAULT, Pool, QueueId, UserId};
use super::leaf::{AskAt, Entry, Peers, Position};
use super::obstacle::{self, Obstacle};
use super::parent::{Limit, Offer, Standing};
use super::rooms::{Level, Space};
use super::streak::Streaks;
use super::tickets::Supply;
use super::usage::{Booking, Usage};
use super::waiting::Blocker;
use super::{ahead, grants, holding};
use crate::config::Holding;
use crate::ledger::{Placer, ShapeId};
use crate::model::{FIRST_CUSTOM_TYPE, Vector};
use crate::protocol::Context;

/// After so many tickets in one pool the turn ends, so that the schedulers can start on them.
const PASS_CAP: u32 = 1024;

/// After so many of a leaf's asks have failed, the pass looks only at those that might be served.
const FAILURES: usize = 8;

/// Why a pass ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// Nothing more can be served in the order as it stood.
    Complete,
    Capped,
    /// It must choose nodes itself, which has to wait until earlier tickets have taken theirs.
    Unsettled,
}

/// What a pass has done.
pub(super) struct Outcome {
    pub(super) end: End,
    /// Whether it may have made way for an ask that it had already passed.
    pub(super) is_worth_repeating: bool,
}

struct Pass<'a, 'c> {
    books: &'a mut Books,
    placer: &'a mut Placer,
    streaks: &'a mut Streaks,
    cx: &'a mut Context<'c>,
    pool: Pool,
    issued: u32,
    /// How many tickets will have been issued when the picks that were fetched ahead are used up.
    fetched: u32,
    is_worth_repeating: bool,
    has_read_rooms: bool,
    /// Whether it has taken a hold, and sent no ticket since. It then places containers itself, or
    /// each further hold would have to wait for the schedulers.
    is_placing: bool,
    /// How many tickets had been issued when the dormant leaves were last listed again.
    roused_at: Option<u32>,
    /// The leaves in which an ask has been passed.
    visits: FxHashMap<QueueId, Visit>,
    /// The first of each set of peers that has been passed.
    leaders: FxHashMap<(QueueId, Peers), AskAt>,
}

/// How far a pass has come in one leaf.
struct Visit {
    after: Position,
    /// The asks that have failed, which spares trying larger ones.
    failed: SmallVec<[Bulk; 1]>,
    failures: usize,
    /// The priority of the first ask that was passed.
    priority: i32,
    /// The smallest share of the partition for which an ask without a filter holds room.
    least_held: f64,
}

/// The ask that is next.
#[derive(Clone, Copy)]
struct Pick {
    at: AskAt,
    entry: Entry,
    shape: ShapeId,
    bulk: Bulk,
}

pub(super) fn serve(
    books: &mut Books,
    pool: Pool,
    placer: &mut Placer,
    streaks: &mut Streaks,
    cx: &mut Context<'_>,
) -> Outcome {
    streaks.enter(books, pool);
    let mut pass = Pass {
        books,
        placer,
        streaks,
        cx,
        pool,
        issued: 0,
        fetched: 1,
        is_worth_repeating: false,
        has_read_rooms: false,
        is_placing: false,
        roused_at: None,
        visits: FxHashMap::default(),
        leaders: FxHashMap::default(),
    };
    let end = loop {
        if let Break(end) = pass.step() {
            break end;
        }
    };
    if end != End::Capped {
        pass.end_streaks();
    }
    pass.books.parents.put_back(pool);
    // A grant can end a user's activity, which raises the limits in the pools before this one.
    let is_worth_repeating =
        pass.is_worth_repeating || (pass.issued > 0 && pool != Pool::own(DEFAULT));
    Outcome { end, is_worth_repeating }
}

impl Pass<'_, '_> {
    #[inline]
    fn step(&mut self) -> ControlFlow<End> {
        if self.issued >= PASS_CAP {
            return Break(End::Capped);
        }
        self.books.reorder();
        if self.issued >= self.fetched {
            let picks = ahead::of_picks(self.books, self.pool, |leaf| self.streaks.prefetch(leaf));
            self.fetched = self.issued.saturating_add(picks);
        }
        let Some(offer) = self.books.parents.next(self.pool, self.books.plan.policies.blocked)
        else {
            return if self.rouse_dormant(&Vector::UNBOUNDED) {
                Continue(())
            } else {
                Break(End::Complete)
            };
        };
        if self.streaks.extend(self.books, &offer, self.has_read_rooms, self.cx.out) {
            self.issued += 1;
            self.note_charge();
            return Continue(());
        }
        self.ask_leaf(&offer)
    }

    /// Serves the ask that is next in the leaf that is next.
    #[inline(never)]
    fn ask_leaf(&mut self, offer: &Offer) -> ControlFlow<End> {
        let (leaf, pool) = (offer.leaf, self.pool);
        let limit = self.books.parents.limit(offer, pool.partition());
        let Some(pick) = &self.pick(leaf, limit.as_ref()) else {
            let has_demand = !matches!(self.books.leaves[leaf].standing(pool), Standing::Idle);
            match limit {
                _ if self.visits.contains_key(&leaf) => {
                    self.books.parents.pass_over(leaf, pool, Vector::ZERO)
                }
                Some(_) if has_demand && pool == Pool::own(DEFAULT) => {
                    self.books.parents.set_dormant(leaf)
                }
                _ => self.books.parents.set_idle(leaf, pool),
            }
            return Continue(());
        };
        if self.rouse_dormant(&pick.bulk.whole) {
            return Continue(());
        }
        match &limit {
            Some(limit) if self.books.leaves[pick.at].gang.is_none() => {
                self.serve_within(pick, &limit.headroom)
            }
            _ => self.serve(pick),
        }
    }

    /// Lists the dormant leaves again if a pick that needs `need` would be the last.
    #[inline]
    fn rouse_dormant(&mut self, need: &Vector) -> bool {
        let (parents, arithmetic) = (&mut self.books.parents, &self.books.arithmetic);
        let is_due = parents.has_dormant()
            && self.pool == Pool::own(DEFAULT)
            && self.roused_at != Some(self.issued)
            && arithmetic.fits_in(&arithmetic.minimum, &parents.free(DEFAULT))
            && !arithmetic.fits_in(&arithmetic.minimum, &(parents.free(DEFAULT) - *need));
        if is_due {
            self.roused_at = Some(self.issued);
            parents.rouse_dormant();
        }
        is_due
    }

    /// The next ask of a leaf whose user is within the user limit.
    #[inline]
    fn pick(&mut self, leaf: QueueId, limit: Option<&Limit>) -> Option<Pick> {
        let (state, pool) = (self.books.leaves.edit(leaf), self.pool);
        if let Some(limit) = limit.filter(|_| pool.partition() == DEFAULT) {
            state.see_limit(&limit.reach);
        }
        state.readmit(pool);
        loop {
            let entry = match self.visits.is_empty() {
                true => self.books.leaves[leaf].first(pool),
                false => self.next_unpassed(leaf),
            }?;
            let state = self.books.leaves.edit(leaf);
            if state.admits(entry.user, pool) {
                let (at, ask) = (AskAt { leaf, slot: entry.ask }, state.ask(entry.ask));
                return Some(Pick { at, entry, shape: ask.bid(pool)?.shape, bulk: ask.bulk() });
            }
        }
    }

    fn next_unpassed(&self, leaf: QueueId) -> Option<Entry> {
        let (books, state) = (&*self.books, &self.books.leaves[leaf]);
        let Some(visit) = self.visits.get(&leaf) else { return state.first(self.pool) };
        let room = obstacle::room_below(books, leaf, self.pool);
        state.search(self.pool, Some(visit.after), |user, bulk| {
            !visit.failed.iter().any(|failed| bulk.fails_with(failed, &books.arithmetic))
                && (visit.failures < FAILURES || self.might_be_served(leaf, user, &room, bulk))
        })
    }

    /// Every type is limited on its own.
    #[inline]
    fn serve(&mut self, pick: &Pick) -> ControlFlow<End> {
        let (books, whole) = (&*self.books, &pick.bulk.whole);
        if let Some(limit) =
            obstacle::limit(books, pick.at.leaf, pick.entry.user, self.pool, &pick.bulk)
        {
            return self.wait(pick, limit);
        }
        let is_gang = books.leaves[pick.at].gang.is_some();
        if !books.arithmetic.covers(&obstacle::unused(books, self.pool.partition()), whole) {
            self.wait(pick, Obstacle::Nodes)
        } else if is_gang {
            self.serve_gang(pick)
        } else if self.has_place(pick.shape) {
            self.send(pick)
        } else {
            self.wait(pick, Obstacle::Nodes)
        }
    }

    /// Hadoop's rules for a single container: one that is larger than its leaf's `headroom` blocks
    /// the leaf, and one that fits no node reserves one.
    #[inline]
    fn serve_within(&mut self, pick: &Pick, headroom: &Vector) -> ControlFlow<End> {
        let (books, need, partition) = (&*self.books, &pick.bulk.member, self.pool.partition());
        let (arithmetic, leaf, free) =
            (books.arithmetic, pick.at.leaf, books.parents.free(partition));
        if self.is_covered(pick) {
            self.read_rooms();
            self.pass(pick, None);
            return Continue(());
        }
        let is_capped =
            || books.parents.caps(leaf, self.pool).any(|(_, it)| !arithmetic.fits_in(need, &it));
        if arithmetic.fits_in(need, headroom) && arithmetic.fits_in(need, &free) && !is_capped() {
            return match self.has_place(pick.shape) {
                true => self.send(pick),
                false => self.wait(pick, Obstacle::Nodes),
            };
        }
        self.end_streaks();
        // GPUs that are used up must not stall the work that needs none.
        let books = &*self.books;
        let room = headroom.least(&free).least(&obstacle::room_below(books, leaf, self.pool));
        if arithmetic.kinds().take(FIRST_CUSTOM_TYPE).all(|kind| need[kind] <= room[kind]) {
            let limit = obstacle::limit(books, leaf, pick.entry.user, self.pool, &pick.bulk);
            return self.wait(pick, limit.unwrap_or(Obstacle::Nodes));
        }
        if !obstacle::could_ever_fit(self.books, pick.shape, 1, self.cx.ledger) {
            self.file_under_cluster(pick);
        } else if !arithmetic.fits_in(need, headroom) {
            let withheld =
                arithmetic.larger(self.books.parents.total(partition), headroom, &Vector::ZERO);
            self.books.parents.pass_over(leaf, self.pool, withheld);
        } else if arithmetic.fits_in(need, &free) {
            self.books.parents.pass_over(leaf, self.pool, Vector::ZERO);
        } else {
            return Break(End::Complete);
        }
        Continue(())
    }

    fn serve_gang(&mut self, pick: &Pick) -> ControlFlow<End> {
        self.read_rooms();
        let (members, ledger) = (pick.bulk.members, self.cx.ledger);
        if self.books.suitable(pick.shape, ledger).places(Level::Open, 0, members) < members {
            return self.wait(pick, Obstacle::Nodes);
        }
        self.settled()?;
        self.place(pick);
        Continue(())
    }

    /// Grants a pick without the schedulers. If a node has changed meanwhile, the rooms then show it.
    fn place(&mut self, pick: &Pick) {
        self.end_streaks();
        let (ledger, now) = (self.cx.ledger, self.cx.now);
        let nodes = holding::open_nodes(self.books, pick.at, pick.shape, self.placer, ledger, now);
        grants::pin(self.books, pick.at, pick.shape, nodes, self.cx);
        self.note_grant(pick);
    }

    #[inline]
    fn send(&mut self, pick: &Pick) -> ControlFlow<End> {
        if self.is_placing && self.books.leaves[pick.at].near.is_none() {
            self.place(pick);
        } else {
            self.is_placing = false;
            let holds = self.books.holds.get(self.books.leaves[pick.at].id).is_some();
            if holds {
                self.end_streaks();
            }
            let ticket = grants::send(self.books, pick.at, pick.shape, self.cx);
            if !holds && !self.visits.contains_key(&pick.at.leaf) {
                self.streaks.begin(self.books, pick.at, ticket);
            }
            self.note_grant(pick);
        }
        Continue(())
    }

    #[inline]
    fn note_grant(&mut self, pick: &Pick) {
        self.issued += pick.bulk.members;
        self.note_charge();
    }

    /// A grant or a hold moves the order and the limits, by which earlier asks have been passed.
    #[inline]
    fn note_charge(&mut self) {
        self.is_worth_repeating |=
            !self.visits.is_empty() || self.books.parents.has_passed_over_any();
        // Those who keep headroom may since have fallen behind others in the order.
        if self.books.parents.is_withholding() {
            self.books.parents.put_back(self.pool);
        }
    }

    /// Deals with an ask that cannot be served: it holds room if it must, and makes way for the next
    /// ask that can.
    fn wait(&mut self, pick: &Pick, obstacle: Obstacle) -> ControlFlow<End> {
        self.end_streaks();
        let (pool, ledger, leaf) = (self.pool, self.cx.ledger, pick.at.leaf);
        if !obstacle::is_within_limits(self.books, pick.at, pool, |_| Vector::ZERO)
            || !obstacle::could_ever_fit(self.books, pick.shape, pick.bulk.members, ledger)
        {
            self.file_under_cluster(pick);
            return Continue(());
        }
        let is_contested = self.is_contested(pick, obstacle);
        if self.wants_hold(pick, obstacle, is_contested) {
            if grants::delay(self.books, pick.at, pool, self.cx) {
                return Continue(());
            }
            self.settled()?;
            if self.hold(pick, obstacle) {
                self.is_placing = true;
                self.note_charge();
                return Continue(());
            }
        }
        let (books, user) = (&mut *self.books, pick.entry.user);
        let state = &books.leaves[leaf];
        match obstacle {
            _ if is_contested => self.pass(pick, Some(obstacle)),
            Obstacle::Nodes => return Break(End::Complete),
            Obstacle::Ceiling
                if state.users().has_room(user, pool, &state.summary_of(user, pool)) =>
            {
                self.pass(pick, Some(obstacle));
            }
            Obstacle::Ceiling => books.leaves.edit(leaf).hold_at_ceiling(user, pool),
            Obstacle::Maximum(queue) => {
                let is_full = |(capped, room): (QueueId, Vector)| {
                    capped == leaf && !books.arithmetic.covers(&room, &state.summary(pool).whole)
                };
                match queue == leaf && books.parents.caps(leaf, pool).any(is_full) {
                    true => books.parents.set_idle(leaf, pool),
                    false => books.parents.pass_over(queue, pool, Vector::ZERO),
                }
            }
        }
        Continue(())
    }

    /// Whether some ask might now take what this one waits for.
    fn is_contested(&mut self, pick: &Pick, obstacle: Obstacle) -> bool {
        let (pool, leaf) = (self.pool, pick.at.leaf);
        let scope = match obstacle {
            Obstacle::Maximum(queue) => queue,
            Obstacle::Ceiling => leaf,
            Obstacle::Nodes => self.books.tree.root(),
        };
        let room = obstacle::room_below(self.books, scope, pool);
        let arithmetic = self.books.arithmetic;
        let fits = |bulk: &Bulk| arithmetic.covers(&room, &bulk.to_get_on().whole);
        if obstacle == Obstacle::Ceiling {
            self.read_rooms();
            let (user, least) =
                (pick.entry.user, self.books.leaves[leaf].summary_of(pick.entry.user, pool));
            return self.might_be_served(leaf, Some(user), &room, &least);
        }
        if self.reserves(pick, obstacle) && self.is_any_node_reservable(pick) {
            return true;
        }
        self.books.read_backlog();
        // In a cluster that is simply full, the nodes need not be read.
        if self.books.backlog.asking(pool, &self.books.leaves, fits, Break).is_none() {
            return false;
        }
        self.read_rooms();
        let books = &*self.books;
        let contends = |leaf: QueueId| {
            let room = obstacle::room_below(books, leaf, pool);
            let wanted = |user, bulk: &Bulk| self.might_be_served(leaf, user, &room, bulk);
            books.tree.is_below(leaf, scope)
                && books.leaves[leaf].search(pool, None, wanted).is_some()
        };
        if scope == leaf {
            return contends(leaf);
        }
        let might_fit = |bulk: &Bulk| {
            fits(bulk) && obstacle::might_take_room(books, pool, bulk, self.cx.ledger)
        };
        let visit = |leaf| if contends(leaf) { Break(()) } else { Continue(()) };
        books.backlog.asking(pool, &books.leaves, might_fit, visit).is_some()
    }

    fn is_any_node_reservable(&mut self, pick: &Pick) -> bool {
        self.read_rooms();
        let is_reservable =
            |space: Space<'_>| obstacle::is_reservable(self.books, &pick.bulk.member, space);
        self.books.rooms.any(self.pool.partition(), is_reservable)
    }

    fn might_be_served(
        &self,
        leaf: QueueId,
        user: Option<UserId>,
        room: &Vector,
        bulk: &Bulk,
    ) -> bool {
        let books = &*self.books;
        books.arithmetic.covers(room, &bulk.to_get_on().whole)
            && user.is_none_or(|user| books.leaves[leaf].users().has_room(user, self.pool, bulk))
            && obstacle::might_take_room(books, self.pool, bulk, self.cx.ledger)
    }

    fn wants_hold(&self, pick: &Pick, obstacle: Obstacle, is_contested: bool) -> bool {
        let (books, partition) = (&*self.books, self.pool.partition());
        let holder = books.holds.get(books.leaves[pick.at].id);
        let is_tagged = books.tickets.shapes()[pick.shape].shape().tagging().is_some();
        // Each grant of an ask with tags changes where the next may go, so it holds one at a time.
        let has_enough = holder.is_some_and(|it| is_tagged || it.terms().partition != partition);
        if self.pool.is_borrowing() || has_enough || self.is_covered(pick) {
            return false;
        }
        if self.reserves(pick, obstacle) {
            return is_contested;
        }
        // The room that seems contested, or scattered, may all lie on nodes that a filter rules out.
        if holder.is_some() && pick.bulk.is_filtered {
            return false;
        }
        // One more hold, beyond the guarantee, would make a loan of those that are within it.
        let is_firm = |holder| !obstacle::is_loan(books, books.leaves[pick.at].id, holder);
        if holder.is_some_and(is_firm) && !self.is_owed(pick) {
            return false;
        }
        // Within a leaf, the room that is held for an ask stands in for all larger ones behind it.
        let least_held = self.visits.get(&pick.at.leaf).map_or(f64::INFINITY, |it| it.least_held);
        let is_first = holder.is_none() && (pick.bulk.is_filtered || self.share(pick) < least_held);
        match obstacle {
            Obstacle::Nodes => {
                self.is_fragmented(pick) || (is_contested && (is_first || self.is_owed(pick)))
            }
            _ => {
                is_contested
                    && is_first
                    && obstacle::is_within_limits(books, pick.at, self.pool, Usage::set_aside)
            }
        }
    }

    /// Whether the partition has room for the pick in all, beside what is held already.
    fn is_fragmented(&self, pick: &Pick) -> bool {
        self.fits_guarantee_of(self.books.tree.root(), pick)
    }

    /// Whether the leaf's guarantee has room for the pick, beside what is held already.
    fn is_owed(&self, pick: &Pick) -> bool {
        self.fits_guarantee_of(pick.at.leaf, pick)
    }

    fn fits_guarantee_of(&self, queue: QueueId, pick: &Pick) -> bool {
        let account = self.books.parents.account(queue, self.pool.partition());
        self.books
            .arithmetic
            .covers(&(account.unused() - account.usage().set_aside()), &pick.bulk.whole)
    }

    /// Whether the pick would hold room as a reservation, which must fit as if it were granted.
    fn reserves(&self, pick: &Pick, obstacle: Obstacle) -> bool {
        let books = &*self.books;
        let holder = books.holds.get(books.leaves[pick.at].id);
        books.plan.policies.holding == Holding::Reserves
            && obstacle == Obstacle::Nodes
            && books.leaves[pick.at].gang.is_none()
            && holder.is_none_or(|it| it.terms().booking == Booking::Reserved)
            && books
                .arithmetic
                .fits_in(&pick.bulk.member, &books.parents.free(self.pool.partition()))
    }

    fn hold(&mut self, pick: &Pick, obstacle: Obstacle) -> bool {
        self.read_rooms();
        let (at, ledger) = (pick.at, self.cx.ledger);
        if self.reserves(pick, obstacle) {
            return holding::reserve(self.books, at, pick.shape, ledger);
        }
        if holding::take(self.books, at, pick.shape, self.placer, self.cx) {
            return true;
        }
        // Behind a higher priority, an ask's claim on the guarantee could displace holds in a circle.
        let priority = self.books.leaves[at.leaf].app(pick.entry.app).priority;
        let is_foremost = self.visits.get(&at.leaf).is_none_or(|visit| priority >= visit.priority);
        let may_recall = is_foremost && self.is_owed(pick);
        let has_none = self.books.holds.get(self.books.leaves[at].id).is_none();
        let yields = |books: &Books, holder| obstacle::yields(books, holder, at, may_recall);
        let made_way = has_none && holding::make_way(self.books, at, pick.shape, yields, ledger);
        made_way && holding::take(self.books, at, pick.shape, self.placer, self.cx)
    }

    /// Goes on to the asks behind this one. With an `obstacle`, larger ones need not be tried.
    fn pass(&mut self, pick: &Pick, obstacle: Option<Obstacle>) {
        let (books, leaf, pool) = (&*self.books, pick.at.leaf, self.pool);
        let state = &books.leaves[leaf];
        let holder = books.holds.get(state.ask(pick.at.slot).id);
        let holds = holder.is_some();
        // An equal ask behind a holder may hold too, while the guarantee or the free room lasts.
        let has_failed =
            obstacle.is_some() && !(holds && (self.is_owed(pick) || self.is_fragmented(pick)));
        // Where one ask has idled a node for long, the smaller ones behind it idle no more.
        let share = if holder.is_some_and(Holder::is_restless) { 0.0 } else { self.share(pick) };
        let (after, priority) = (pick.entry.position, state.app(pick.entry.app).priority);
        let first = || Visit {
            after,
            failed: SmallVec::new(),
            failures: 0,
            priority,
            least_held: f64::INFINITY,
        };
        let visit = self.visits.entry(leaf).or_insert_with(first);
        visit.after = after;
        if holds && !pick.bulk.is_filtered {
            visit.least_held = visit.least_held.min(share);
        }
        visit.failures += usize::from(has_failed);
        if has_failed && visit.failures <= FAILURES && obstacle != Some(Obstacle::Ceiling) {
            visit.failed.push(pick.bulk);
        }
        // Its size does not tell a search that an ask's own nodes are full, so only one peer stays.
        if let Some(bid) =
            state.ask(pick.at.slot).bid(pool).filter(|_| pick.bulk.is_filtered && !holds)
        {
            let peers = state.peers(pick.at.slot, bid);
            let leader = *self.leaders.entry((leaf, peers)).or_insert(pick.at);
            if leader != pick.at && books.leaves[leader].bid(pool).is_some_and(|bid| bid.is_listed)
            {
                self.books.file(pick.at, pool, vec![Blocker::Peer(leaf, peers)]);
            }
        }
    }

    fn file_under_cluster(&mut self, pick: &Pick) {
        let (ask, books) = (self.books.leaves[pick.at].id, &mut *self.books);
        if books.holds.get(ask).is_some_and(|it| it.terms().partition == self.pool.partition()) {
            books.drop_holds(ask, self.cx.ledger);
        }
        // Once woken, it must not send a ticket that is sure to come back.
        books.tickets.shapes_mut()[pick.shape].set_supply(Supply::Unknown);
        books.file(pick.at, self.pool, vec![Blocker::Cluster]);
    }

    /// Whether the ask holds room in this pool for all that it wants.
    #[inline]
    fn is_covered(&self, pick: &Pick) -> bool {
        let ask = &self.books.leaves[pick.at];
        self.books.holds.get(ask.id).is_some_and(|holder| {
            Pool::own(holder.terms().partition) == self.pool
                && i64::from(holder.count().held) >= ask.pending
        })
    }

    fn share(&self, pick: &Pick) -> f64 {
        self.books
            .arithmetic
            .dominant_share(self.books.parents.total(self.pool.partition()), &pick.bulk.whole)
    }

    #[inline]
    fn has_place(&mut self, shape: ShapeId) -> bool {
        let (books, entry) = (&*self.books, &self.books.tickets.shapes()[shape]);
        if self.is_placing {
            return books.suitable(shape, self.cx.ledger).has_place(Level::Open);
        }
        if entry.supply() != Supply::Plenty {
            self.read_rooms();
            return obstacle::has_place(self.books, shape, self.cx.ledger);
        }
        // A ticket that is sure to come back would meanwhile move the order and the user limits.
        let fits = |space: Space<'_>| space.fits(entry.size(), Level::Open);
        !self.has_read_rooms || books.rooms.any(entry.partition(), fits)
    }

    fn read_rooms(&mut self) {
        if !std::mem::replace(&mut self.has_read_rooms, true) {
            self.end_streaks();
            self.books.read_rooms(self.cx.ledger);
        }
    }

    #[inline]
    fn end_streaks(&mut self) {
        self.streaks.end_all(self.books);
    }

    fn settled(&self) -> ControlFlow<End> {
        if self.books.tickets.are_settled() { Continue(()) } else { Break(End::Unsettled) }
    }
}
