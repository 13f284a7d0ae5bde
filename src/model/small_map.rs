//! An ordered map for owners that mostly have one entry, and now and then very many.

use std::collections::BTreeMap;
use std::mem;

/// The least entry is kept inline, so that reading it follows no pointer.
#[derive(Debug)]
pub(crate) struct SmallMap<K, V> {
    first: Option<(K, V)>,
    rest: BTreeMap<K, V>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self { first: None, rest: BTreeMap::new() }
    }
}

impl<K: Ord + Copy, V> SmallMap<K, V> {
    #[inline]
    pub(crate) fn first(&self) -> Option<&V> {
        self.first.as_ref().map(|(_, value)| value)
    }

    #[inline]
    pub(crate) fn get(&self, key: K) -> Option<&V> {
        match self.first.as_ref()? {
            (first, value) if *first == key => Some(value),
            _ => self.rest.get(&key),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        match self.first.as_mut()? {
            (first, value) if *first == key => Some(value),
            _ => self.rest.get_mut(&key),
        }
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        match &mut self.first {
            Some(first) if first.0 < key => self.rest.insert(key, value),
            Some(first) if first.0 > key => {
                let (later, value) = mem::replace(first, (key, value));
                self.rest.insert(later, value)
            }
            first => first.replace((key, value)).map(|(_, old)| old),
        };
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        match self.first.as_ref()?.0 == key {
            true => mem::replace(&mut self.first, self.rest.pop_first()).map(|(_, value)| value),
            false => self.rest.remove(&key),
        }
    }

    /// The entries in the order of their keys.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        let first = self.first.iter().map(|(key, value)| (key, value));
        first.chain(&self.rest).map(|(&key, value)| (key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map() {
        for seed in 0..100 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (keys, mut small, mut plain) =
                (dice.u8(1..9), SmallMap::default(), BTreeMap::new());
            for value in 0..200 {
                let key = dice.u8(..keys);
                if dice.bool() {
                    small.insert(key, value);
                    plain.insert(key, value);
                } else {
                    assert_eq!(small.remove(key), plain.remove(&key));
                }
                let key = dice.u8(..keys);
                assert_eq!(small.get(key), plain.get(&key));
                assert_eq!(small.get_mut(key), plain.get_mut(&key));
                assert!(small.iter().eq(plain.iter().map(|(&key, value)| (key, value))));
            }
        }
    }
}
