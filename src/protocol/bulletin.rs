//! News of containers, which travels in runs.

use smallvec::SmallVec;

use super::{ContainerEvent, Threat};
use crate::ledger::AskKey;
use crate::model::{AppId, ContainerId, Devices, Exit, NodeId};

/// Less news than this seldom has several items for one application.
const WORTH_GROUPING: usize = 256;

/// What has happened to the containers of one shard's applications, in the order in which it did.
pub(crate) struct Bulletin(Box<Contents>);

struct Contents {
    items: Vec<(ContainerId, Packed)>,
    /// What grants have besides their node. Those in a row that agree in it share an entry.
    terms: SmallVec<[(AskKey, Devices); 1]>,
    grants: u32,
    launches: u32,
}

/// A [`ContainerEvent`] in half the room.
#[derive(Clone, Copy)]
enum Packed {
    Granted { node: NodeId, terms: u32 },
    Launched(NodeId),
    Warned(Threat),
    Reprieved(Threat),
    Ended(Exit),
}

/// The items of a [`Bulletin`], threaded by application.
pub(crate) struct Digest<'b> {
    contents: &'b Contents,
    /// For each item, the place of its application's next.
    next: Vec<u32>,
    threads: Vec<Thread>,
}

/// Some items of one application: the places of the first and the last, and their number.
struct Thread {
    app: AppId,
    first: u32,
    last: u32,
    len: u32,
}

/// The items of a [`Thread`].
#[derive(Clone)]
pub(crate) struct Items<'d> {
    contents: &'d Contents,
    next: &'d [u32],
    place: u32,
    left: u32,
}

impl Bulletin {
    pub(super) fn with_capacity(items: usize) -> Self {
        let items = Vec::with_capacity(items);
        Self(Box::new(Contents { items, terms: SmallVec::new(), grants: 0, launches: 0 }))
    }

    #[inline(always)]
    pub(super) fn push(&mut self, container: ContainerId, event: ContainerEvent) {
        let Contents { items, terms, grants, launches } = &mut *self.0;
        let packed = match event {
            ContainerEvent::Granted { ask, node, devices } => {
                *grants += 1;
                if terms.last() != Some(&(ask, devices)) {
                    terms.push((ask, devices));
                }
                Packed::Granted { node, terms: terms.len() as u32 - 1 }
            }
            ContainerEvent::Launched(node) => {
                *launches += 1;
                Packed::Launched(node)
            }
            ContainerEvent::Warned(threat) => Packed::Warned(threat),
            ContainerEvent::Reprieved(threat) => Packed::Reprieved(threat),
            ContainerEvent::Ended(exit) => Packed::Ended(exit),
        };
        if items.len() == items.capacity() {
            // To double would copy each item once more.
            items.reserve(3 * items.len());
        }
        items.push((container, packed));
    }

    /// How many of its items are grants, launches, and others.
    pub(crate) fn counts(&self) -> [u32; 3] {
        let Contents { ref items, grants, launches, .. } = *self.0;
        [grants, launches, items.len() as u32 - grants - launches]
    }

    pub(crate) fn digest(&self) -> Digest<'_> {
        let items = &self.0.items;
        let (mut next, mut threads) = (vec![0; items.len()], Vec::<Thread>::new());
        // The latest thread for each hash of an application. A collision only begins another thread.
        let bits = if items.len() < WORTH_GROUPING { 0 } else { items.len().ilog2() + 1 };
        let mut latest = vec![u32::MAX; 1 << bits];
        for (place, app) in (0..).zip(items.iter().map(|(container, _)| container.app())) {
            let hash = app.number().wrapping_mul(0x9E37_79B9_7F4A_7C15).unbounded_shr(64 - bits);
            let at = &mut latest[hash as usize];
            match threads.get_mut(*at as usize).filter(|thread| thread.app == app) {
                Some(Thread { last, len, .. }) => {
                    next[*last as usize] = place;
                    (*last, *len) = (place, *len + 1);
                }
                None => {
                    *at = threads.len() as u32;
                    threads.push(Thread { app, first: place, last: place, len: 1 });
                }
            }
        }
        Digest { contents: &self.0, next, threads }
    }
}

impl Digest<'_> {
    /// The news application by application, so that each actor is fetched once. The order for any one
    /// application stays as it was.
    pub(crate) fn by_app(&self) -> impl ExactSizeIterator<Item = (AppId, Items<'_>)> + Clone {
        let (contents, next) = (self.contents, &self.next[..]);
        self.threads
            .iter()
            .map(move |it| (it.app, Items { contents, next, place: it.first, left: it.len }))
    }
}

impl Iterator for Items<'_> {
    type Item = (ContainerId, ContainerEvent);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let (container, packed) = self.contents.items[self.place as usize];
        self.place = self.next[self.place as usize];
        let event = match packed {
            Packed::Granted { node, terms } => {
                let (ask, devices) = self.contents.terms[terms as usize];
                ContainerEvent::Granted { ask, node, devices }
            }
            Packed::Launched(node) => ContainerEvent::Launched(node),
            Packed::Warned(threat) => ContainerEvent::Warned(threat),
            Packed::Reprieved(threat) => ContainerEvent::Reprieved(threat),
            Packed::Ended(exit) => ContainerEvent::Ended(exit),
        };
        Some((container, event))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left as usize, Some(self.left as usize))
    }
}

impl ExactSizeIterator for Items<'_> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_application_hears_all_of_its_news_in_order() {
        for seed in 0..50 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (apps, mut bulletin) = (dice.u64(1..500), Bulletin::with_capacity(0));
            let (mut sent, mut heard) =
                (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
            for sequence in 0..dice.u64(..3000) {
                let container = ContainerId::new(AppId(dice.u64(..apps) * 3), 1, sequence);
                bulletin.push(container, ContainerEvent::Warned(Threat::Drain));
                sent.entry(container.app()).or_default().push(container);
            }
            for (app, items) in bulletin.digest().by_app() {
                heard.entry(app).or_default().extend(items.map(|it| it.0));
            }
            assert_eq!(heard, sent);
        }
    }
}
