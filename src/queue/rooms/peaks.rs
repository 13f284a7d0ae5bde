//! A table of numbers that knows the largest in each column over stretches of its rows, so that a
//! search can skip a stretch by reading one row.

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};

/// How many rows of one tier a row of the next stands for.
const FANOUT: usize = 8;

/// What a row holds until it is written.
pub(super) const BLANK: i64 = i64::MIN;

pub(super) struct Peaks {
    width: usize,
    /// The cells of each tier, in whole groups of [`FANOUT`] rows. The rows themselves come first,
    /// and the last tier has one group.
    tiers: Vec<Vec<i64>>,
    /// What the row that is being edited was before.
    before: Vec<i64>,
    /// Where [`any`](Self::any) last found a row.
    pub(super) lucky: Cell<usize>,
}

impl Peaks {
    pub(super) fn new(width: usize) -> Self {
        let (tiers, before) = (vec![vec![BLANK; FANOUT * width]], vec![BLANK; width]);
        Self { width, tiers, before, lucky: Cell::new(0) }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[i64] {
        &self.tiers[0][row * self.width..][..self.width]
    }

    /// Changes a row, which is added if need be.
    #[inline]
    pub(super) fn edit<T>(&mut self, row: usize, change: impl FnOnce(&mut [i64]) -> T) -> T {
        if row * self.width >= self.tiers[0].len() {
            self.grow_to(row);
        }
        let (rows, above) = self.tiers.split_first_mut().expect("there is a tier of rows");
        let (start, width) = (row * self.width, self.width);
        self.before.copy_from_slice(&rows[start..][..width]);
        let result = change(&mut rows[start..][..width]);
        for (column, (&old, &new)) in self.before.iter().zip(&rows[start..]).enumerate() {
            if old != new {
                pass_up(rows, above, width, (row, column), (old, new));
            }
        }
        result
    }

    /// Whether some row is `wanted`, as for [`walk`](Self::walk). The same question tends to come
    /// again, so it looks first where it last found one.
    pub(super) fn any<'a>(&'a self, wanted: impl Fn(&'a [i64]) -> bool) -> bool {
        let lucky = self.lucky.get();
        let near = (lucky..(lucky + 1).next_multiple_of(FANOUT)).find(|&it| wanted(self.row(it)));
        near.or_else(|| self.walk(0, wanted, Break)).inspect(|&row| self.lucky.set(row)).is_some()
    }

    /// The first row of the group in which [`any`](Self::any) last found one.
    pub(super) fn lucky_group(&self) -> usize {
        self.lucky.get() / FANOUT * FANOUT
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
        let first = (from >> (FANOUT.ilog2() * tier as u32)).max(group * FANOUT);
        let mut rest = self.tiers[tier].get(first * self.width..).unwrap_or_default();
        for row in first..(group + 1) * FANOUT {
            let Some(cells) = rest.split_off(..self.width) else { break };
            match tier {
                _ if !wanted(cells) => {}
                0 => visit(row)?,
                _ => self.descend(tier - 1, row, from, wanted, visit)?,
            }
        }
        Continue(())
    }

    #[cold]
    fn grow_to(&mut self, row: usize) {
        let (width, mut groups) = (self.width, row / FANOUT + 1);
        for tier in 0.. {
            if tier == self.tiers.len() {
                let peaks = (0..width).map(|it| peak(&self.tiers[tier - 1], width, (0, it)));
                self.tiers.push(peaks.collect());
            }
            self.tiers[tier].resize(groups * FANOUT * width, BLANK);
            if groups == 1 {
                break;
            }
            groups = groups.div_ceil(FANOUT);
        }
    }
}

/// The largest cell of a column in a group of rows.
#[inline]
fn peak(cells: &[i64], width: usize, (group, column): (usize, usize)) -> i64 {
    (0..FANOUT).fold(BLANK, |most, row| most.max(cells[(group * FANOUT + row) * width + column]))
}

/// Brings the tiers `above` in line with a cell that has changed.
#[inline]
fn pass_up<'a>(
    mut below: &'a [i64],
    above: &'a mut [Vec<i64>],
    width: usize,
    (mut row, column): (usize, usize),
    (mut old, mut new): (i64, i64),
) {
    for cells in above {
        row /= FANOUT;
        let known = cells[row * width + column];
        if new < known && old == known {
            new = peak(below, width, (row, column));
        } else if new < known {
            return;
        }
        if new == known {
            return;
        }
        (cells[row * width + column], old) = (new, known);
        below = cells;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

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
                    peaks.edit(row, |row| row.copy_from_slice(&cells));
                    plain.insert(row, cells);
                }
                let (from, least) = (dice.usize(..rows), [dice.i64(50..100), dice.i64(0..100)]);
                let wanted = |row: &[i64]| row[0] >= least[0] && row[1] >= least[1];
                let expected = plain.range(from..).find(|(_, cells)| wanted(&cells[..]));
                assert_eq!(peaks.walk(from, wanted, Break), expected.map(|(&row, _)| row));
                assert_eq!(peaks.any(wanted), plain.values().any(|cells| wanted(cells)));
            }
        }
    }

    #[test]
    fn a_search_of_many_rows_reads_few() {
        let (mut peaks, reads) = (Peaks::new(1), Cell::new(0));
        (0..100_000).for_each(|row| peaks.edit(row, |cells| cells[0] = 1));
        (0..99_990).for_each(|row| peaks.edit(row, |cells| cells[0] = 0));
        let wanted = |row: &[i64]| {
            reads.set(reads.get() + 1);
            row[0] > 0
        };
        assert_eq!(peaks.walk(0, wanted, Break), Some(99_990));
        assert!(reads.get() < 50, "{} reads", reads.get());
    }
}
