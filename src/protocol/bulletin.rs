//! News of containers, which travels in runs.

use super::ContainerEvent;
use crate::model::{AppId, ContainerId};

/// Less news than this seldom has several items for one application.
const WORTH_GROUPING: usize = 256;

/// What has happened to the containers of one shard's applications, in the order in which it did.
#[derive(Default)]
pub(crate) struct Bulletin {
    items: Vec<(ContainerId, ContainerEvent)>,
    grants: u32,
    launches: u32,
}

impl Bulletin {
    #[inline(always)]
    pub(super) fn push(&mut self, container: ContainerId, event: ContainerEvent) {
        self.grants += u32::from(matches!(event, ContainerEvent::Granted { .. }));
        self.launches += u32::from(matches!(event, ContainerEvent::Launched(_)));
        if self.items.len() == self.items.capacity() {
            // To double would copy each item once more.
            self.items.reserve(3 * self.items.len());
        }
        self.items.push((container, event));
    }

    /// How many of its items are grants, launches, and others.
    pub(crate) fn counts(&self) -> [u32; 3] {
        [self.grants, self.launches, self.items.len() as u32 - self.grants - self.launches]
    }

    /// Visits the items application by application, so that each actor is fetched once. The order
    /// for any one application stays as it was.
    pub(crate) fn by_app(&self, mut visit: impl FnMut(AppId, Items<'_>)) {
        let app = |&place: &u32| self.items[place as usize].0.app();
        for places in self.grouped().chunk_by(|one, next| app(one) == app(next)) {
            visit(app(&places[0]), Items { all: &self.items, places: places.iter() });
        }
    }

    /// A counting sort of the items' places. Applications that share a bucket merely stay mixed.
    fn grouped(&self) -> Vec<u32> {
        let mut places = Vec::from_iter(0..self.items.len() as u32);
        if places.len() < WORTH_GROUPING {
            return places;
        }
        let bits = places.len().ilog2() + 1;
        let bucket = |&(container, _): &(ContainerId, _)| {
            (container.app().number().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - bits)) as usize
        };
        let mut starts = vec![0; 1 << bits];
        self.items.iter().for_each(|item| starts[bucket(item)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for (place, item) in (0..).zip(&self.items) {
            let next: &mut u32 = &mut starts[bucket(item)];
            places[*next as usize] = place;
            *next += 1;
        }
        places
    }
}

/// The items of a [`Bulletin`] for one application.
pub(crate) struct Items<'b> {
    all: &'b [(ContainerId, ContainerEvent)],
    places: std::slice::Iter<'b, u32>,
}

impl Iterator for Items<'_> {
    type Item = (ContainerId, ContainerEvent);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.places.next().map(|&place| self.all[place as usize])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.places.size_hint()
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
            let (apps, mut bulletin) = (dice.u64(1..500), Bulletin::default());
            let (mut sent, mut heard) =
                (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
            for sequence in 0..dice.u64(..3000) {
                let container = ContainerId::new(AppId(dice.u64(..apps) * 3), 1, sequence);
                bulletin.push(container, ContainerEvent::Warned);
                sent.entry(container.app()).or_default().push(container);
            }
            bulletin
                .by_app(|app, items| heard.entry(app).or_default().extend(items.map(|it| it.0)));
            assert_eq!(heard, sent);
        }
    }
}
