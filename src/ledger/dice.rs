use std::fmt;
use std::sync::Arc;

use fastrand::Rng;

/// Moves a draw among so many on by some places. It is how the checker tries other shuffles.
pub(crate) type Nudge = Arc<dyn Fn(usize) -> usize + Send + Sync>;

/// All the chance in the choice of nodes.
pub(super) struct Dice {
    pub(super) seeded: Rng,
    pub(super) nudge: Option<Nudge>,
}

impl Dice {
    #[inline]
    pub(super) fn below(&mut self, count: usize) -> usize {
        let drawn = self.seeded.usize(..count);
        self.nudge.as_ref().map_or(drawn, |nudge| (drawn + nudge(count)) % count)
    }

    pub(super) fn one_of<T>(
        &mut self,
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Option<T> {
        let mut all = all.into_iter();
        let place = (all.len() > 0).then(|| self.below(all.len()))?;
        all.nth(place)
    }
}

impl fmt::Debug for Dice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.seeded.fmt(f)
    }
}
