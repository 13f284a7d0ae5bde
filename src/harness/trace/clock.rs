//! A column of moments. What one cell leaves open, the others settle.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::cells::{Measured, length};
use super::dates::{self, Doubt, Order};
use super::table::{Row, Table};
use super::{TraceError, job};

const DAY: f64 = 86_400.0;
/// A spreadsheet's numbers for the days from 2000 to 2069.
const SERIAL_DAYS: RangeInclusive<f64> = 36_526.0..=62_093.0;
const SERIAL_DAY_OF_1970: f64 = 25_569.0;

#[derive(Clone, Copy)]
pub(super) struct Clock {
    column: Measured,
    order: Option<Order>,
    numbers: Numbers,
    /// Whether the column's first time is a date, if that is known. The others must be of its kind.
    is_dated: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    /// In the column's unit.
    Plain,
    SerialDays,
    /// `20250127`, or `20250127060000`.
    Digits,
    Either,
}

impl Clock {
    /// Reads ahead in a copy of the table, as far as it takes.
    pub(super) fn settle(table: &Table, column: Measured) -> Result<Self, TraceError> {
        let (mut ahead, mut clock) =
            (table.again()?, Self { column, order: None, numbers: Numbers::Plain, is_dated: None });
        let (mut first, mut varies, mut is_fine) = (None, false, false);
        let mut has_digits = false;
        ahead.units()?;
        // A broken row is left for the reader to complain of, in its turn.
        while let Ok(Some(row)) = ahead.next() {
            let Some(text) = row.text(column.index).filter(|it| it.contains(char::is_numeric))
            else {
                continue;
            };
            if dates::is_date(text) {
                clock.is_dated = clock.is_dated.or(Some(first.is_none()));
                clock.order = dates::order(text);
                match clock.order.is_none() && dates::may_differ(text) {
                    true => continue,
                    false => return Ok(clock),
                }
            }
            if column.unit.is_none() && first.is_none() && dates::of_digits(text).is_some() {
                has_digits = true;
                continue;
            }
            let number = row.decimal(column.index).ok().flatten();
            let could_be_days = !has_digits && column.unit.is_none_or(|unit| unit == DAY);
            let Some(days) = number.filter(|it| could_be_days && SERIAL_DAYS.contains(it)) else {
                clock.is_dated = clock.is_dated.or(clock.read_any(row).ok().map(job::is_date));
                return Ok(clock);
            };
            varies |= *first.get_or_insert(days) != days;
            // Nobody records seconds more finely than to the millisecond, in four or five digits.
            is_fine |= (days * 1e3 - (days * 1e3).round()).abs() > 1e-4;
        }
        clock.numbers = match first {
            Some(_) if is_fine || column.unit.is_some() => Numbers::SerialDays,
            Some(_) if varies => Numbers::Either,
            None if has_digits => Numbers::Digits,
            _ => Numbers::Plain,
        };
        Ok(clock)
    }

    /// The cell of another column, if it is a date. Those are written as the ones of this column.
    pub(super) fn date_beside(
        self,
        row: Row<'_>,
        column: Measured,
    ) -> Result<Option<Duration>, String> {
        let is_serial =
            row.decimal(column.index).ok().flatten().is_some_and(|it| SERIAL_DAYS.contains(&it));
        let numbers = match self.numbers {
            Numbers::SerialDays if is_serial && column.unit.is_none_or(|it| it == DAY) => {
                Numbers::SerialDays
            }
            Numbers::Digits => Numbers::Digits,
            _ => Numbers::Plain,
        };
        Ok(Some(Self { column, numbers, ..self }.read_any(row)?).filter(|&it| job::is_date(it)))
    }

    /// What it has assumed.
    pub(super) fn note(self) -> Option<String> {
        match self.numbers {
            Numbers::SerialDays => Some("Times: a spreadsheet's serial days".into()),
            Numbers::Digits => Some("Times: dates without separators, such as 20250131".into()),
            Numbers::Plain | Numbers::Either => None,
        }
    }

    /// The time from the start, or since 1970.
    pub(super) fn read(self, row: Row<'_>) -> Result<Duration, String> {
        let (time, index) = (self.read_any(row)?, self.column.index);
        let is_written_date = || row.text(index).is_some_and(dates::is_date);
        let is_date = job::is_date(time);
        match self.is_dated.is_some_and(|it| it != is_date && it != is_written_date()) {
            true => Err(row.wrong(
                index,
                "the column mixes dates with times from the start, so write all of them alike",
            )),
            false => Ok(time),
        }
    }

    fn read_any(self, row: Row<'_>) -> Result<Duration, String> {
        let Measured { index, unit } = self.column;
        let (text, name) = (row.text(index).ok_or_else(|| row.missing(index))?, row.name(index));
        if dates::is_date(text) {
            return dates::parse(text, self.order)
                .map_err(|doubt| row.wrong(index, self.remedy(doubt)));
        }
        if let Some(date) =
            (self.numbers == Numbers::Digits).then(|| dates::of_digits(text)).flatten()
        {
            return Ok(date);
        }
        match (self.numbers, row.decimal(index).ok().flatten()) {
            (Numbers::SerialDays, Some(days)) => job::time(name, ((days - SERIAL_DAY_OF_1970) * DAY * 1e3).round(), 1e-3),
            (Numbers::Either, _) => Err(row.wrong(
                index,
                &format!(
                    "the column may hold seconds or a spreadsheet's serial days, so call it {name}_s \
                     or {name}_days, or format it as a date"
                ),
            )),
            // As seconds, these would be thousands of years: they count in a smaller unit since 1970.
            (_, Some(number @ 1e11..1e20)) if unit.is_none() => {
                job::time(name, number, 1e-3_f64.powi((number.log10() as i32 - 8) / 3))
            }
            _ => length(row, self.column),
        }
    }

    fn remedy(self, doubt: Doubt) -> &'static str {
        match (doubt, self.order) {
            (Doubt::Order, _) => {
                "no date in the column shows whether the day or the month comes first, so write them as 2025-01-31"
            }
            (Doubt::Clock, _) => "write its time as 14:05:00, and any time zone as +01:00",
            (_, Some(Order::DayFirst)) => {
                "others in the column have the day first, so write it as 31/01/2025 14:05:00"
            }
            (_, Some(Order::MonthFirst)) => {
                "others in the column have the month first, so write it as 1/31/2025 14:05:00"
            }
            (_, None) => {
                "write a date from 1970 to 2069 as 2025-01-31 14:05:00, and any time zone as +01:00"
            }
        }
    }
}
