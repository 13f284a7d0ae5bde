//! Fetching what the next events and picks will read, where the books are too large for the cache.

use smallvec::SmallVec;

use super::books::Books;
use super::ids::{DEFAULT, Pool, QueueId};
use super::leaf::AskAt;
use crate::model::prefetch;
use crate::protocol::{Event, QueueEvent};

/// How many asks are fetched together.
pub(super) const GROUP: usize = 16;

/// How many picks ahead a pass looks.
const PICKS: usize = 64;

/// Up to so many leaves stay in the processor's cache, and so many asks.
const CACHED_LEAVES: usize = 256;
const CACHED_ASKS: usize = 512;

type Group<T> = SmallVec<[T; GROUP]>;

/// Starts to fetch the leaves and asks that these events are about.
pub(super) fn of_events(books: &Books, events: &[Event]) {
    let leaves = &books.leaves;
    if leaves.ask_count() <= CACHED_ASKS {
        return;
    }
    let (mut released, mut wanted) = (Group::new(), Group::new());
    for event in events {
        match event {
            Event::Queue(QueueEvent::Released { charge, .. }) => {
                released.extend(charge.account.and_then(|it| leaves.locate(it.into())));
            }
            Event::Queue(QueueEvent::Wanted { app, .. }) => wanted.extend(leaves.find_app(*app)),
            _ => {}
        }
    }
    of_asks(books, released.into_iter());
    wanted.iter().for_each(|app| prefetch(&leaves[app.leaf]));
    wanted.iter().for_each(|&app| prefetch(&leaves[app]));
    for app in wanted {
        leaves[app].asks.first().inspect(|&&ask| prefetch(leaves[app.leaf].ask(ask)));
    }
}

/// Starts to fetch all that a charge to these asks changes.
pub(super) fn of_asks(books: &Books, asks: impl Iterator<Item = AskAt>) {
    let leaves = &books.leaves;
    if leaves.ask_count() <= CACHED_ASKS {
        return;
    }
    let asks = Group::from_iter(asks);
    if leaves.len() > CACHED_LEAVES {
        asks.iter().for_each(|ask| books.parents.prefetch(ask.leaf));
        of_leaves(books, &Group::from_iter(asks.iter().map(|it| it.leaf)), Pool::own(DEFAULT));
    }
    asks.iter().for_each(|&ask| prefetch(&leaves[ask]));
    asks.iter().for_each(|&ask| prefetch(&leaves[leaves.owner(ask)]));
    asks.iter()
        .for_each(|&ask| prefetch(&leaves[ask.leaf].users()[leaves[leaves.owner(ask)].user]));
}

/// Starts to fetch the asks that are likely to be picked next, but for those of the leaves that
/// have a streak, which `fetch_streak` fetches instead. Returns for how many picks that lasts.
pub(super) fn of_picks(books: &Books, pool: Pool, fetch_streak: impl Fn(QueueId) -> bool) -> u32 {
    if books.leaves.len() <= CACHED_LEAVES {
        return u32::MAX;
    }
    let mut next = books.parents.forecast(pool, PICKS);
    let picks = next.len().max(GROUP / 2) as u32;
    next.iter().for_each(|&leaf| books.parents.prefetch(leaf));
    next.retain(|&leaf| !fetch_streak(leaf));
    for group in next.chunks(GROUP) {
        of_leaves(books, group, pool);
        let leaves = group.iter().map(|&leaf| &books.leaves[leaf]);
        for (leaf, first) in Group::from_iter(leaves.filter_map(|it| Some((it, it.first(pool)?)))) {
            prefetch(leaf.ask(first.ask));
            prefetch(leaf.app(first.app));
            prefetch(&leaf.users()[first.user]);
        }
    }
    picks
}

fn of_leaves(books: &Books, leaves: &[QueueId], pool: Pool) {
    leaves.iter().for_each(|&leaf| prefetch(&books.leaves[leaf]));
    leaves.iter().for_each(|&leaf| books.leaves[leaf].prefetch_order(pool));
}
