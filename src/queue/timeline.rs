//! When room comes free, as far as the time limits of its containers tell.

use super::books::Books;
use super::ids::AskId;
use crate::ledger::{Ledger, NodeBooks, Room, Rules};
use crate::model::{Devices, Time, Vector};

/// The room on one node from now on.
pub(super) struct Timeline {
    unclaimed: Room,
    /// The containers that have a time limit, the first to end first.
    ends: Vec<(Time, Vector, Devices)>,
}

impl Timeline {
    pub(super) fn of(node: &NodeBooks<'_>, books: &Books) -> Self {
        let mut ends = Vec::from_iter(node.claims().filter_map(|claim| {
            let end = books.leaves[books.leaves.locate(claim.charge.account?.into())?]
                .end_of(claim.container);
            (end < Time::NEVER).then(|| (end, node.size_of(claim.charge), claim.devices))
        }));
        ends.sort_by_key(|&(end, ..)| end);
        Self { unclaimed: node.unclaimed(), ends }
    }

    /// The times at which it gains room, after the start for the room that it has now.
    pub(super) fn times(&self) -> impl Iterator<Item = Time> {
        [Time::START].into_iter().chain(self.ends.iter().map(|&(end, ..)| end))
    }

    /// What is not granted at `time`.
    pub(super) fn at(&self, time: Time, rules: &Rules) -> Room {
        let mut room = self.unclaimed.clone();
        let ended = self.ends.iter().take_while(|&&(end, ..)| end <= time);
        ended.for_each(|(_, size, devices)| room.vacate(size, *devices, rules));
        room
    }
}

/// When a holder's room will be ready for one pick, or `NEVER` if that waits for work without a limit.
pub(super) fn start_of(books: &Books, id: AskId, ledger: &Ledger) -> Time {
    let Some(holder) = books.holds.get(id) else { return Time::NEVER };
    let (is_gang, rules) = (holder.terms().bulk.members > 1, ledger.rules());
    let ready_on = |node: NodeBooks<'_>| {
        let timeline = Timeline::of(&node, books);
        timeline.times().find(|&time| {
            let mut room = timeline.at(time, rules);
            let filled = node.holds().iter().map(|hold| (hold, hold.fill(&mut room, rules)));
            let mut own = filled.filter(|(hold, _)| hold.account == id.into());
            own.all(|(hold, ready)| ready >= if is_gang { hold.count } else { 1 })
        })
    };
    let times = holder
        .nodes()
        .map(|(node, _)| ledger.read(node, ready_on).flatten().unwrap_or(Time::NEVER));
    if is_gang { times.max() } else { times.min() }.unwrap_or(Time::NEVER)
}
