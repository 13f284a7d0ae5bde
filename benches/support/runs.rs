//! A figure as the median of several runs, with their range.

use std::fmt;

/// How often everything is measured.
pub(crate) const RUNS: usize = 5;

/// What each run gave, in rising order.
pub(crate) struct Runs(Vec<f64>);

impl Runs {
    pub(crate) fn median(&self) -> f64 {
        self.0.get(self.0.len() / 2).copied().unwrap_or(f64::NAN)
    }

    pub(crate) fn most(&self) -> f64 {
        self.0.last().copied().unwrap_or(f64::NAN)
    }
}

impl FromIterator<f64> for Runs {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        Self(figures)
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, least) = (f.precision().unwrap_or(0), self.0.first().unwrap_or(&f64::NAN));
        write!(f, "{:.digits$} ({least:.digits$} to {:.digits$})", self.median(), self.most())
    }
}
