//! Searches of the index among the nodes that suit one shape.

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};

use super::{Level, Node, Rooms, Space};
use crate::ledger::{Ledger, Shape};
use crate::model::NodeId;
use crate::queue::ids::PartitionId;
use crate::queue::tree::Cluster;

/// The nodes of one partition that suit a shape.
#[derive(Clone, Copy)]
pub(in crate::queue) struct Suitable<'a> {
    rooms: &'a Rooms,
    cluster: &'a Cluster,
    ledger: &'a Ledger,
    partition: PartitionId,
    shape: &'a Shape,
    /// Whether a constraint on tags rules nodes out too, as the tags are now.
    heeds_tags: bool,
}

impl<'a> Suitable<'a> {
    pub(in crate::queue) fn new(
        rooms: &'a Rooms,
        partition: PartitionId,
        shape: &'a Shape,
        cluster: &'a Cluster,
        ledger: &'a Ledger,
    ) -> Self {
        Self { rooms, cluster, ledger, partition, shape, heeds_tags: true }
    }

    /// The nodes that could ever suit the shape, whatever becomes of the tags.
    pub(in crate::queue) fn whatever_the_tags(self) -> Self {
        Self { heeds_tags: false, ..self }
    }

    pub(in crate::queue) fn contains(&self, id: NodeId) -> bool {
        self.rooms.node(id).is_some_and(|node| node.seated.partition == self.partition)
            && self.admits(id)
    }

    /// Visits those that are `wanted`, from a [seat](Node::seat) on.
    pub(in crate::queue) fn walk<B>(
        &self,
        from_seat: usize,
        wanted: impl Fn(Space<'_>) -> bool,
        mut visit: impl FnMut(Node<'a>) -> ControlFlow<B>,
    ) -> Option<B> {
        let visit = |it: Node<'a>| if self.admits(it.id()) { visit(it) } else { Continue(()) };
        let Some(named) = self.named() else {
            return self.rooms.walk(self.partition, from_seat, wanted, visit);
        };
        let mut nodes = named.into_iter().filter(|it| it.seat() >= from_seat && wanted(it.space));
        nodes.try_for_each(visit).break_value()
    }

    /// How many containers of the shape fit on those that have gained room after the epoch `since`,
    /// counted up to `enough`.
    pub(in crate::queue) fn places(&self, level: Level, since: u64, enough: u32) -> u32 {
        let (size, mut count) = (&self.shape.size, 0u64);
        let fits = |space: Space<'_>| space.gained() > since && space.fits(size, level);
        self.walk(0, fits, |node| {
            count = count.saturating_add(node.room(level).places(size, self.ledger.rules()));
            if count >= enough.into() { Break(()) } else { Continue(()) }
        });
        count.min(enough.into()) as u32
    }

    /// Whether one container of the shape fits on any.
    pub(in crate::queue) fn has_place(&self, level: Level) -> bool {
        match self.shape.filter {
            None => self.rooms.any(self.partition, |space| space.fits(&self.shape.size, level)),
            Some(_) => self.places(level, 0, 1) > 0,
        }
    }

    /// Of those that are `wanted`, one whose open room lacks little of one container. It begins where
    /// a node was last found, and once it has one it takes only so many more `looks`, at nodes or
    /// stretches of them.
    pub(in crate::queue) fn near_to_fitting(
        &self,
        wanted: impl Fn(Space<'_>) -> bool,
        looks: u32,
    ) -> Option<NodeId> {
        let starts = [self.rooms.lucky_seat(self.partition), 0];
        starts.into_iter().find_map(|seat| self.nearest_from(seat, &wanted, looks))
    }

    fn nearest_from(
        &self,
        seat: usize,
        wanted: impl Fn(Space<'_>) -> bool,
        looks: u32,
    ) -> Option<NodeId> {
        let (least, looks, mut nearest) = (Cell::new(f64::INFINITY), Cell::new(looks), None);
        let is_nearer = |space: Space<'_>| {
            let left = looks.get().checked_sub(least.get().is_finite().into());
            left.inspect(|&left| looks.set(left)).is_some()
                && wanted(space)
                && self.lack(space) < least.get()
        };
        self.walk(seat, is_nearer, |node| {
            least.set(self.lack(node.space));
            nearest = Some(node.id());
            Continue::<()>(())
        });
        nearest
    }

    /// The largest part of one container that open room lacks in any type. Between nodes that lack
    /// as much of one type, the other types decide.
    fn lack(&self, space: Space<'_>) -> f64 {
        let lacking = self.shape.size.0.iter().zip(space.at(Level::Open));
        let parts = lacking
            .filter(|&(&size, &open)| size > open.max(0))
            .map(|(&size, &open)| (size - open.max(0)) as f64 / size as f64);
        let (most, sum) = parts.fold((0.0, 0.0), |(most, sum), it| (it.max(most), sum + it));
        most + sum / 64.0
    }

    /// The only nodes that a strict shape may use, by their seat.
    fn named(&self) -> Option<Vec<Node<'a>>> {
        let only = &self.shape.filter.as_ref().filter(|filter| !filter.only.is_empty())?.only;
        let ids = only.iter().flat_map(|place| self.cluster.at(place));
        let nodes = ids.filter_map(|id| self.rooms.node(id));
        let mut nodes = Vec::from_iter(nodes.filter(|it| it.seated.partition == self.partition));
        nodes.sort_unstable_by_key(|node| node.seat());
        nodes.dedup_by_key(|node| node.seat());
        Some(nodes)
    }

    fn admits(&self, node: NodeId) -> bool {
        match self.shape.filter {
            None => true,
            Some(_) if !self.shape.rules_out_nodes() => true,
            Some(_) if self.heeds_tags => self.ledger.admits(node, self.shape),
            Some(_) => self.ledger.read(node, |books| books.suits(self.shape)).unwrap_or(false),
        }
    }
}
