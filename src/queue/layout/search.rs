//! Seating the members of several sizes on some nodes. That is bin packing, so it backtracks.

use std::cmp::Reverse;

use super::Site;
use crate::ledger::{Room, Rules};
use crate::model::{Devices, Formation, Role};

/// After so many choices that had to be taken back, only an even deal is still tried.
const MOST_RETRIES: usize = 4096;
/// Each retry reads all sites, so beyond this many there are fewer.
const SITES_IN_FULL: usize = 8;

struct Search<'a> {
    roles: &'a [Role],
    sites: &'a [Site],
    rules: &'a Rules,
    /// What the members that are seated leave of each site.
    rooms: Vec<Room>,
    /// The site, the role and the devices of each.
    seated: Vec<(usize, usize, Devices)>,
    retries_left: usize,
}

/// The site, the role and the devices of each member, by role. Earlier sites are filled first.
pub(super) fn seat(
    formation: &Formation,
    sites: &[Site],
    rules: &Rules,
) -> Option<Vec<(usize, usize, Devices)>> {
    let (roles, rooms) = (&formation.roles[..], sites.iter().map(|it| it.room.clone()).collect());
    let retries_left = (MOST_RETRIES * SITES_IN_FULL / sites.len().max(1)).clamp(64, MOST_RETRIES);
    let mut search = Search { roles, sites, rules, rooms, seated: Vec::new(), retries_left };
    // Large members have the fewest choices, so they choose first.
    let mut order = Vec::from_iter((0..roles.len()).filter(|&role| roles[role].count > 0));
    let whole = formation.whole();
    order.sort_by_key(|&role| {
        Reverse(rules.arithmetic().dominant_share(&whole, &roles[role].size).to_bits())
    });
    let is_seated = search.seat(&order) || (search.retries_left == 0 && search.deal_evenly(&order));
    is_seated.then(|| {
        search.seated.sort_by_key(|&(_, role, _)| role);
        search.seated
    })
}

impl Search<'_> {
    /// Seats these roles, or changes nothing.
    fn seat(&mut self, roles: &[usize]) -> bool {
        let Some((&role, later)) = roles.split_first() else { return true };
        let has_places = |&role: &usize| {
            self.places(role).into_iter().sum::<u64>() >= self.roles[role].count.into()
        };
        if !roles.iter().all(has_places) {
            return false;
        }
        let places = self.places(role);
        let mut counts = vec![0; places.len()];
        fill(&mut counts, &places, self.roles[role].count.into());
        loop {
            let before = self.seated.len();
            self.take(role, &counts);
            if self.seat(later) {
                return true;
            }
            for (site, _, devices) in self.seated.drain(before..) {
                self.rooms[site].vacate(&self.roles[role].size, devices, self.rules);
            }
            self.retries_left = self.retries_left.saturating_sub(1);
            if self.retries_left == 0 || !advance(&mut counts, &places) {
                return false;
            }
        }
    }

    /// Spreads each role over all sites, which suits members that complement each other.
    fn deal_evenly(&mut self, roles: &[usize]) -> bool {
        roles.iter().all(|&role| {
            let (places, count) = (self.places(role), u64::from(self.roles[role].count));
            let up_to = |most: u64| Vec::from_iter(places.iter().map(|&it| it.min(most)));
            let levels = Vec::from_iter(1..=places.iter().copied().max().unwrap_or(0));
            let level = levels.partition_point(|&it| up_to(it).iter().sum::<u64>() < count) as u64;
            // All get that level, and the first ones one more.
            let mut counts = up_to(level);
            let mut left = count - counts.iter().sum::<u64>();
            for (count, &most) in counts.iter_mut().zip(&places) {
                let more = (most - *count).min(left).min(1);
                (*count, left) = (*count + more, left - more);
            }
            self.take(role, &counts);
            left == 0
        })
    }

    /// How many members of a role each site could still take.
    fn places(&self, role: usize) -> Vec<u64> {
        let Role { size, count, per_node, .. } = &self.roles[role];
        let places = |(site, room): (&Site, &Room)| match site.admits(role) {
            true => room.places(size, self.rules).min((*count).min(*per_node).into()),
            false => 0,
        };
        self.sites.iter().zip(&self.rooms).map(places).collect()
    }

    fn take(&mut self, role: usize, counts: &[u64]) {
        for (site, &count) in counts.iter().enumerate() {
            for _ in 0..count {
                self.seated.push((
                    site,
                    role,
                    self.rooms[site].take(&self.roles[role].size, self.rules),
                ));
            }
        }
    }
}

/// Deals out `left`, to the first as much as it has places for.
fn fill(counts: &mut [u64], places: &[u64], mut left: u64) {
    for (count, &most) in counts.iter_mut().zip(places) {
        *count = most.min(left);
        left -= *count;
    }
}

/// Goes on to the next way to deal out the same number: the last site that can pass one on does so.
fn advance(counts: &mut [u64], places: &[u64]) -> bool {
    let (mut behind, mut places_behind) = (0, 0);
    for site in (0..counts.len()).rev() {
        if counts[site] > 0 && behind < places_behind {
            counts[site] -= 1;
            fill(&mut counts[site + 1..], &places[site + 1..], behind + 1);
            return true;
        }
        (behind, places_behind) = (behind + counts[site], places_behind + places[site]);
    }
    false
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_way_to_deal_comes_once() {
        let places = [2, 0, 1, 3];
        for total in 0..=6 {
            let (mut counts, mut seen) = ([0; 4], BTreeSet::new());
            fill(&mut counts, &places, total);
            while seen.insert(counts) && advance(&mut counts, &places) {}
            let all =
                (0..=2).flat_map(|a| (0..=1).flat_map(move |b| (0..=3).map(move |c| [a, 0, b, c])));
            assert_eq!(seen, all.filter(|it| it.iter().sum::<u64>() == total).collect());
        }
    }
}
