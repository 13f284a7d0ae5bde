//! A table of numbers that knows the largest in each column over stretches of its rows, so that a
//! search can skip a stretch by reading one row.

use std::mem;
use std::ops::ControlFlow::{self, Continue};

/// How many rows of one tier a row of the next stands for.
const FANOUT: usize = 8;

/// What a row holds until it is written.
pub(super) const BLANK: i64 = i64::MIN;

pub(super) struct Peaks {
    width: usize,
    /// The rows themselves come first. The last tier has no more than [`FANOUT`] rows.
    tiers: Vec<Tier>,
    /// The row that is being worked out.
    peaks: Vec<i64>,
}

#[derive(Default)]
struct Tier {
    cells: Vec<i64>,
    /// The groups of [`FANOUT`] rows whose row in the next tier is out of date.
    stale: Vec<usize>,
    is_stale: Vec<bool>,
}

impl Peaks {
    pub(super) fn new(width: usize) -> Self {
        Self { width, tiers: vec![Tier::default()], peaks: vec![BLANK; width] }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[i64] {
        self.tiers[0].row(row, self.width)
    }

    /// A row to be changed, which is added if need be. Searches must wait for [`settle`](Self::settle).
    #[inline]
    pub(super) fn edit(&mut self, row: usize) -> &mut [i64] {
        self.tiers[0].edit(row, self.width)
    }

    /// Brings the upper tiers up to date. Rows that have changed together share that work.
    pub(super) fn settle(&mut self) {
        let (width, mut tier) = (self.width, 0);
        while !self.tiers[tier].stale.is_empty() && self.tiers[tier].is_stale.len() > 1 {
            self.tiers.resize_with(self.tiers.len().max(tier + 2), Tier::default);
            let [below, above, ..] = &mut self.tiers[tier..] else { unreachable!() };
            for group in below.stale.drain(..) {
                below.is_stale[group] = false;
                let mut rows = below.cells[group * FANOUT * width..].chunks(width).take(FANOUT);
                self.peaks.copy_from_slice(rows.next().expect("a group has rows"));
                for row in rows {
                    let cells = self.peaks.iter_mut().zip(row);
                    cells.for_each(|(peak, &cell)| *peak = cell.max(*peak));
                }
                if above.cells.get(group * width..(group + 1) * width) != Some(&self.peaks) {
                    above.edit(group, width).copy_from_slice(&self.peaks);
                }
            }
            tier += 1;
        }
    }

    /// Visits the rows from `from` on that are `wanted`. That is asked about the peaks of stretches
    /// too, and must hold for those if it does for a row of the stretch.
    pub(super) fn walk<'a, B>(
        &'a self,
        from: usize,
        wanted: impl Fn(&'a [i64]) -> bool,
        mut visit: impl FnMut(usize) -> ControlFlow<B>,
    ) -> Option<B> {
        self.descend(self.tiers.len() - 1, 0, from, &wanted, &mut visit).break_value()
    }

    fn descend<'a, B>(
        &'a self,
        tier: usize,
        group: usize,
        from: usize,
        wanted: &impl Fn(&'a [i64]) -> bool,
        visit: &mut impl FnMut(usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let rows = &self.tiers[tier];
        let first = (from / FANOUT.pow(tier as u32)).max(group * FANOUT);
        for row in first..(group + 1).min(rows.is_stale.len()) * FANOUT {
            match tier {
                _ if !wanted(rows.row(row, self.width)) => {}
                0 => visit(row)?,
                _ => self.descend(tier - 1, row, from, wanted, visit)?,
            }
        }
        Continue(())
    }
}

impl Tier {
    #[inline]
    fn row(&self, row: usize, width: usize) -> &[i64] {
        &self.cells[row * width..][..width]
    }

    #[inline]
    fn edit(&mut self, row: usize, width: usize) -> &mut [i64] {
        let group = row / FANOUT;
        if group >= self.is_stale.len() {
            self.is_stale.resize(group + 1, false);
            self.cells.resize((group + 1) * FANOUT * width, BLANK);
        }
        if !mem::replace(&mut self.is_stale[group], true) {
            self.stale.push(group);
        }
        &mut self.cells[row * width..][..width]
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeMap;
    use std::ops::ControlFlow::Break;

    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_does() {
        for seed in 0..50 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (mut peaks, mut plain) = (Peaks::new(2), BTreeMap::new());
            for rows in 1..300 {
                for _ in 0..dice.usize(..4) {
                    let (row, cells) =
                        (dice.usize(..2 * rows), [dice.i64(0..100), dice.i64(0..100)]);
                    peaks.edit(row).copy_from_slice(&cells);
                    plain.insert(row, cells);
                }
                peaks.settle();
                let (from, least) = (dice.usize(..rows), [dice.i64(50..100), dice.i64(0..100)]);
                let wanted = |row: &[i64]| row[0] >= least[0] && row[1] >= least[1];
                let expected = plain.range(from..).find(|(_, cells)| wanted(&cells[..]));
                assert_eq!(peaks.walk(from, wanted, Break), expected.map(|(&row, _)| row));
            }
        }
    }

    #[test]
    fn a_search_of_many_rows_reads_few() {
        let (mut peaks, reads) = (Peaks::new(1), Cell::new(0));
        (0..100_000).for_each(|row| peaks.edit(row)[0] = i64::from(row == 99_990));
        peaks.settle();
        let wanted = |row: &[i64]| {
            reads.set(reads.get() + 1);
            row[0] > 0
        };
        assert_eq!(peaks.walk(0, wanted, Break), Some(99_990));
        assert!(reads.get() < 50, "{} reads", reads.get());
    }
}
