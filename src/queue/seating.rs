//! Looking through the books for the seats of one gang: now, soonest, or nearest to being free.

use std::ops::ControlFlow::{Break, Continue};

use rustc_hash::{FxHashMap, FxHashSet};

use super::books::Books;
use super::holds::Holder;
use super::ids::AskId;
use super::layout::{Layout, Seat, Site};
use super::leaf::AskAt;
use super::rooms::{Level, Node, Space};
use super::timeline::Timeline;
use crate::ledger::{Hold, Ledger, NodeBooks, Room, ShapeId};
use crate::model::{Name, NodeId, Time};

/// One gang's search in the books.
pub(super) struct Seating<'a> {
    books: &'a Books,
    ledger: &'a Ledger,
    id: AskId,
    shape: ShapeId,
    layout: Layout<'a>,
    /// Of other racks than its own, only those count that have gained room after this epoch.
    checked: u64,
}

/// What the holds on a node that are `kept` leave of `room`.
pub(super) fn beside(
    node: &NodeBooks<'_>,
    mut room: Room,
    kept: impl Fn(AskId) -> bool,
    ledger: &Ledger,
) -> Room {
    let holds = node.holds().iter().filter(|hold| kept(hold.account.into()));
    holds.for_each(|hold| room.take_many(&hold.size, hold.count, ledger.rules()));
    room
}

/// The nodes on which a member may fit at this level.
pub(super) fn candidates(
    books: &Books,
    layout: &Layout<'_>,
    shape: ShapeId,
    level: Level,
    ledger: &Ledger,
) -> Vec<NodeId> {
    fitting(books, layout, shape, level, &[], None, ledger)
}

/// Where a gang that holds nothing can start at once.
pub(super) fn open_seats(
    books: &Books,
    at: AskAt,
    shape: ShapeId,
    ledger: &Ledger,
) -> Option<Vec<Seat>> {
    Seating::new(books, at, shape, ledger).now(Level::Open, |_| true)
}

/// The same if only the holds that are `kept` were there.
pub(super) fn seats_beside(
    books: &Books,
    at: AskAt,
    shape: ShapeId,
    kept: impl Fn(AskId) -> bool,
    ledger: &Ledger,
) -> Option<Vec<Seat>> {
    Seating::new(books, at, shape, ledger).now(Level::Unclaimed, kept)
}

/// The nodes on which a member fits at this level, and the gang's `own`. It goes by the index alone,
/// and leaves out the racks, or all nodes, that have too few places for the gang's main role.
/// With `racks`, it looks at no others.
fn fitting(
    books: &Books,
    layout: &Layout<'_>,
    shape: ShapeId,
    level: Level,
    own: &[NodeId],
    racks: Option<FxHashSet<&Name>>,
    ledger: &Ledger,
) -> Vec<NodeId> {
    let (suitable, cluster, main) =
        (books.suitable(shape, ledger), books.tree.cluster(), layout.main_role());
    let (least, most) =
        (books.tickets.shapes()[shape].size(), u64::from(main.per_node.min(main.count)));
    let by_rack = layout.keeps_to_a_rack();
    let mut places = FxHashMap::<_, u64>::default();
    let mut count = |node, more| {
        let rack = by_rack.then(|| cluster.member(node)).flatten().map(|it| &it.rack);
        let sum = places.entry(rack).or_default();
        *sum += more;
        if by_rack || *sum < main.count.into() { Continue(()) } else { Break(()) }
    };
    own.iter().for_each(|&node| _ = count(node, most));
    let mut visit = |node: Node<'_>| {
        count(node.id(), node.room(level).places(&main.size, ledger.rules()).min(most))
    };
    match racks {
        Some(racks) => {
            let nodes = racks.into_iter().flat_map(|rack| cluster.at(rack));
            nodes.filter_map(|id| books.rooms.node(id)).for_each(|node| _ = visit(node));
        }
        // Nearly every rack has enough once its work has ended, so counting would spare nothing.
        None if matches!(level, Level::Attainable | Level::Whole) => {
            places = [(None, u64::MAX)].into_iter().collect()
        }
        None => _ = suitable.walk(0, |space| space.fits(&main.size, level), visit),
    }
    let (fits, mut nodes) = (|space: Space<'_>| space.fits(least, level), own.to_vec());
    for (rack, _) in places.into_iter().filter(|&(_, places)| places >= main.count.into()) {
        match rack {
            Some(rack) => nodes.extend(cluster.at(rack).filter(|&id| {
                books.rooms.node(id).is_some_and(|it| fits(it.space)) && suitable.contains(id)
            })),
            None => {
                _ = suitable.walk(0, fits, |node| {
                    nodes.push(node.id());
                    Continue::<()>(())
                })
            }
        }
    }
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

/// The nodes that suit a gang, with the room and the cost that `judge` gives them.
pub(super) fn sites(
    layout: &Layout<'_>,
    nodes: &[NodeId],
    judge: impl Fn(&NodeBooks<'_>) -> (Room, u64),
    ledger: &Ledger,
) -> Vec<Site> {
    let site = |node: NodeBooks<'_>| {
        let (room, cost) = judge(&node);
        layout.site(&node, room, cost)
    };
    nodes.iter().filter_map(|&node| ledger.read(node, site)?).collect()
}

impl<'a> Seating<'a> {
    pub(super) fn new(books: &'a Books, at: AskAt, shape: ShapeId, ledger: &'a Ledger) -> Self {
        let ask = &books.leaves[at];
        let layout =
            Layout::new(books.tickets.shapes()[shape].shape(), ask.members(), ledger.rules());
        Self { books, ledger, id: ask.id, shape, layout, checked: 0 }
    }

    /// For a holder, which has found nothing better than it has as of an epoch of the rooms.
    pub(super) fn since(self, checked: u64) -> Self {
        Self { checked, ..self }
    }

    /// The nodes on which a member fits at this level, and those on which it holds room.
    fn nodes(&self, level: Level) -> Vec<NodeId> {
        let own = self.books.holds.get(self.id).into_iter().flat_map(Holder::nodes);
        let own = Vec::from_iter(own.map(|(node, _)| node));
        let racks = (self.checked > 0 && self.layout.keeps_to_a_rack()).then(|| {
            let (mut news, cluster) = (own.clone(), self.books.tree.cluster());
            self.books.suitable(self.shape, self.ledger).walk(
                0,
                |space| space.gained() > self.checked,
                |node| {
                    news.push(node.id());
                    Continue::<()>(())
                },
            );
            news.into_iter().filter_map(|node| Some(&cluster.member(node)?.rack)).collect()
        });
        fitting(self.books, &self.layout, self.shape, level, &own, racks, self.ledger)
    }

    fn beside(&self, node: &NodeBooks<'_>, room: Room, kept: impl Fn(AskId) -> bool) -> Room {
        beside(node, room, |holder| holder != self.id && kept(holder), self.ledger)
    }

    /// Seats in the room that is free, beside the holds that are `kept`. Preferred places come first.
    pub(super) fn now(&self, level: Level, kept: impl Fn(AskId) -> bool) -> Option<Vec<Seat>> {
        let near =
            self.books.leaves[self.books.locate(self.id)].near.as_ref().map(|it| it.preference());
        let judge = |node: &NodeBooks<'_>| {
            let is_other = |holder: &Hold| holder.account != self.id.into();
            let distance = near.map_or(0, |near| near.distance(node));
            (
                self.beside(node, node.unclaimed(), &kept),
                4 * u64::from(node.holds().iter().any(is_other)) + distance,
            )
        };
        self.layout.arrange(sites(&self.layout, &self.nodes(level), judge, self.ledger))
    }

    /// Seats in room that can be gathered, where most of it is free. A node that is not `lively` has
    /// only what it has now.
    pub(super) fn nearest(
        &self,
        level: Level,
        kept: impl Fn(AskId) -> bool,
        is_lively: impl Fn(NodeId) -> bool,
    ) -> Option<Vec<Seat>> {
        let judge = |node: &NodeBooks<'_>| {
            let free = self.beside(node, node.unclaimed(), &kept);
            let all = self.beside(node, node.beside_masters(|_| true), &kept);
            let taken = self
                .books
                .arithmetic
                .dominant_share(all.amount(), &(*all.amount() - *free.amount()));
            if is_lively(node.id()) { (all, (taken.min(1.0) * 1e3) as u64) } else { (free, 0) }
        };
        self.layout.arrange(sites(&self.layout, &self.nodes(level), judge, self.ledger))
    }

    /// The first time at which it fits if containers end by their limits, and its seats then. Those
    /// are the last to come free, which leaves the others to work that would not end in time.
    pub(super) fn soonest(&self) -> Option<(Time, Vec<Seat>)> {
        let (rules, size) = (self.ledger.rules(), self.books.tickets.shapes()[self.shape].size());
        let read = |node: NodeBooks<'_>| {
            let holds = Vec::from_iter(
                node.holds().iter().copied().filter(|it| it.account != self.id.into()),
            );
            Some((
                self.layout.site(&node, Room::default(), 0)?,
                Timeline::of(&node, self.books),
                holds,
            ))
        };
        let nodes = self.books.has_time_limits.then(|| self.nodes(Level::Attainable))?;
        let mut zones = FxHashMap::<_, Vec<_>>::default();
        for node in nodes.into_iter().filter_map(|node| self.ledger.read(node, read)?) {
            zones
                .entry(node.0.zone.clone().filter(|_| self.layout.formation.is_confined))
                .or_default()
                .push(node);
        }
        let site_at = |(site, timeline, holds): &(Site, Timeline, Vec<Hold>), time: Time| {
            let mut room = timeline.at(time, rules);
            holds.iter().for_each(|hold| room.take_many(&hold.size, hold.count, rules));
            let since = timeline.times().take_while(|&it| it <= time).last()?;
            room.fits(size, rules).then(|| site.with(room, (time - since).as_secs()))
        };
        let sites_at =
            |zone: &[_], time| Vec::from_iter(zone.iter().filter_map(|node| site_at(node, time)));
        let (mut first, mut best) = (Time::NEVER, Vec::new());
        for zone in zones.values() {
            let mut times = Vec::from_iter(
                zone.iter().flat_map(|(_, it, _)| it.times()).filter(|&it| it <= first),
            );
            times.sort_unstable();
            times.dedup();
            let is_too_soon = |&time: &Time| !self.layout.has_seats(&sites_at(zone, time));
            if times.last().is_some_and(|last| !is_too_soon(last)) {
                let own = times[times[..times.len() - 1].partition_point(is_too_soon)];
                if own < std::mem::replace(&mut first, own) {
                    best.clear();
                }
                best.extend(sites_at(zone, own));
            }
        }
        Some((first, self.layout.arrange(best)?))
    }

    /// How many of these seats are free already.
    pub(super) fn idle(&self, seats: &[Seat]) -> usize {
        let (rules, mut rooms) = (self.ledger.rules(), FxHashMap::default());
        let is_idle = |seat: &&Seat| {
            let size = &self.layout.formation.roles[seat.role].size;
            let free = || {
                self.ledger
                    .read(seat.node, |it| self.beside(&it, it.unclaimed(), |_| true))
                    .unwrap_or_default()
            };
            let room = rooms.entry(seat.node).or_insert_with(free);
            room.fits(size, rules).then(|| room.take(size, rules)).is_some()
        };
        seats.iter().filter(is_idle).count()
    }
}
