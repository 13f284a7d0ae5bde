//! A partition's own clock, which runs as fast as its containers end.

/// A turnover is over when about as many containers have ended as the partition holds, so an ask that
/// has waited through a whole one has been passed by others.
///
/// Its moments are counts of all releases, in whatever partition.
#[derive(Debug, Default)]
pub(super) struct Turnover {
    /// The tickets that are out, but for masters', which do not turn over.
    workers: i64,
    /// How many tickets have been released in this turnover.
    released: u64,
    /// Whether one has been since the last look. Only a release ends a turnover.
    has_news: bool,
    began: u64,
    /// When the last whole turnover began, if there has been one.
    last_began: Option<u64>,
}

impl Turnover {
    pub(super) fn state(&self) -> (u64, u64, Option<u64>) {
        (self.released, self.began, self.last_began)
    }

    pub(super) fn restore(&mut self, state: (u64, u64, Option<u64>)) {
        (self.released, self.began, self.last_began) = state;
    }

    #[inline]
    pub(super) fn count_workers(&mut self, change: i64) {
        self.workers += change;
    }

    #[inline]
    pub(super) fn count_released(&mut self, count: u32) {
        self.released += u64::from(count);
        self.has_news = true;
    }

    /// Begins the next turnover if this one is over, and has had at least `shortest` releases.
    pub(super) fn turn(&mut self, now: u64, shortest: usize) -> bool {
        let length = (self.workers as u64).max(shortest as u64);
        let is_over = std::mem::take(&mut self.has_news) && self.released >= length;
        if is_over {
            (self.last_began, self.began, self.released) = (Some(self.began), now, 0);
        }
        is_over
    }

    /// Whether a whole turnover has passed since a moment, with a release before it too.
    pub(super) fn has_passed_since(&self, moment: u64) -> bool {
        self.last_began.is_some_and(|began| moment < began)
    }
}
