use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A set of a node's GPUs, by index. It displays as `0,2`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Devices(pub(crate) u64);

impl Devices {
    /// Indices are below this.
    pub const LIMIT: usize = u64::BITS as usize;

    /// The set of these indices, or `None` if one is not below [`LIMIT`](Self::LIMIT).
    pub fn new(indices: impl IntoIterator<Item = usize>) -> Option<Self> {
        let add = |set: u64, index: usize| (index < Self::LIMIT).then(|| set | 1 << index);
        indices.into_iter().try_fold(0, add).map(Self)
    }

    /// The indices in rising order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        ones(self.0)
    }

    pub(crate) fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    /// How many there are.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// The positions of the set bits, lowest first.
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|index| index.to_string()).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl Serialize for Devices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Devices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom(format!("a GPU's index is below {}", Self::LIMIT)))
    }
}
