//! The least of many keys, each of which changes often.

use std::hint::select_unpredictable;

/// The key of a seat that has none. No real key is this large.
const ABSENT: u128 = u128::MAX;

/// A key for each of some numbered seats, and the winner of every match between them.
///
/// A new key replays the matches on one path. Unlike the steps of a heap, those are known in advance
/// and have no branch to mispredict.
#[derive(Debug, Default)]
pub(crate) struct Tournament {
    /// By seat. Their number is a power of two.
    keys: Vec<u128>,
    /// The final is match 1, matches `2n` and `2n + 1` lead to match `n`, and the seats come last.
    winners: Vec<u32>,
}

impl Tournament {
    /// The least key, and its seat.
    #[inline]
    pub(crate) fn first(&self) -> Option<(u128, usize)> {
        let seat = *self.winners.get(1)? as usize;
        Some((self.get(seat)?, seat))
    }

    #[inline]
    pub(crate) fn get(&self, seat: usize) -> Option<u128> {
        self.keys.get(seat).copied().filter(|&key| key != ABSENT)
    }

    /// Gives a seat a key, or with `None` takes it out.
    #[inline]
    pub(crate) fn set(&mut self, seat: usize, key: Option<u128>) {
        if seat >= self.keys.len() {
            if key.is_none() {
                return;
            }
            self.grow_to(seat);
        }
        let (mut least, mut winner) = (key.unwrap_or(ABSENT), seat as u32);
        let (keys, winners) = (&mut self.keys[..], &mut self.winners[..]);
        keys[seat] = least;
        let mut place = keys.len() + seat;
        while place > 1 {
            let rival = winners[place ^ 1];
            let key = keys[rival as usize];
            let has_lost = key < least;
            winner = select_unpredictable(has_lost, rival, winner);
            least = select_unpredictable(has_lost, key, least);
            place /= 2;
            winners[place] = winner;
        }
    }

    /// The seats of the `count` least keys, least first.
    pub(crate) fn firsts(&mut self, count: usize) -> Vec<usize> {
        let take = || self.first().inspect(|&(_, seat)| self.set(seat, None));
        let taken = Vec::from_iter(std::iter::from_fn(take).take(count));
        taken.iter().for_each(|&(key, seat)| self.set(seat, Some(key)));
        taken.into_iter().map(|(_, seat)| seat).collect()
    }

    /// The seats that reach the round with `count` places, which is a power of two. Most of the least
    /// keys are among theirs.
    pub(crate) fn finalists(&self, count: usize) -> impl Iterator<Item = usize> {
        let count = count.min(self.keys.len());
        let seats = self.winners[count..2 * count].iter().map(|&seat| seat as usize);
        seats.filter(|&seat| self.keys[seat] != ABSENT)
    }

    #[cold]
    fn grow_to(&mut self, seat: usize) {
        *self = (0..=seat).map(|seat| self.get(seat)).collect();
    }
}

/// From the keys of the seats, in their order.
impl FromIterator<Option<u128>> for Tournament {
    fn from_iter<I: IntoIterator<Item = Option<u128>>>(keys: I) -> Self {
        let mut keys = Vec::from_iter(keys.into_iter().map(|key| key.unwrap_or(ABSENT)));
        keys.resize(keys.len().next_power_of_two(), ABSENT);
        let mut winners = vec![0; keys.len()];
        winners.extend(0..keys.len() as u32);
        for place in (1..keys.len()).rev() {
            let (left, right) = (winners[2 * place], winners[2 * place + 1]);
            let is_right = keys[right as usize] < keys[left as usize];
            winners[place] = select_unpredictable(is_right, right, left);
        }
        Self { keys, winners }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn its_winners_are_those_of_a_sorted_list() {
        for seed in 0..100 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (mut tournament, mut plain) = (Tournament::default(), BTreeMap::new());
            for seats in 1..100 {
                let seat = dice.usize(..seats);
                let key = (dice.u8(..4) > 0).then(|| dice.u128(..20) << 64 | seat as u128);
                tournament.set(seat, key);
                plain.insert(seat, key);
                let keys = plain.iter().filter_map(|(&seat, &key)| Some((key?, seat)));
                let mut sorted = Vec::from_iter(keys);
                sorted.sort_unstable();
                assert!(tournament.firsts(3).into_iter().eq(sorted.iter().take(3).map(|it| it.1)));
                assert_eq!(tournament.first(), sorted.first().copied());
                assert!(
                    sorted
                        .first()
                        .is_none_or(|it| tournament.finalists(4).any(|seat| seat == it.1))
                );
            }
        }
    }
}
