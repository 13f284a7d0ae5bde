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
}

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    /// In the column's unit.
    Plain,
    SerialDays,
    Either,
}

impl Clock {
    /// Reads ahead in a copy of the table, as far as it takes.
    pub(super) fn settle(table: &Table, column: Measured) -> Result<Self, TraceError> {
        let (mut ahead, mut clock) =
            (table.again()?, Self { column, order: None, numbers: Numbers::Plain });
        let (mut first, mut varies, mut is_fine) = (None, false, false);
        // A broken row is left for the reader to complain of, in its turn.
        while let Ok(Some(row)) = ahead.next() {
            let Some(text) = row.text(column.index).filter(|it| it.contains(char::is_numeric))
            else {
                continue;
            };
            if dates::is_date(text) {
                clock.order = dates::order(text);
                match clock.order.is_none() && dates::may_differ(text) {
                    true => continue,
                    false => return Ok(clock),
                }
            }
            let number = row.decimal(column.index).ok().flatten();
            let could_be_days = column.unit.is_none_or(|unit| unit == DAY);
            let Some(days) = number.filter(|it| could_be_days && SERIAL_DAYS.contains(it)) else {
                return Ok(clock);
            };
            varies |= *first.get_or_insert(days) != days;
            // Nobody records seconds more finely than to the millisecond, in four or five digits.
            is_fine |= (days * 1e3 - (days * 1e3).round()).abs() > 1e-4;
        }
        clock.numbers = match first {
            Some(_) if is_fine || column.unit.is_some() => Numbers::SerialDays,
            Some(_) if varies => Numbers::Either,
            _ => Numbers::Plain,
        };
        Ok(clock)
    }

    /// For another column of the table, whose dates are written in the same order.
    pub(super) fn like(self, column: Measured) -> Self {
        Self { column, numbers: Numbers::Plain, ..self }
    }

    /// What it has assumed.
    pub(super) fn note(self) -> Option<String> {
        (self.numbers == Numbers::SerialDays).then(|| "Times: a spreadsheet's serial days".into())
    }

    /// The time from the start, or since 1970.
    pub(super) fn read(self, row: Row<'_>) -> Result<Duration, String> {
        let Measured { index, unit } = self.column;
        let (text, name) = (row.text(index).ok_or_else(|| row.missing(index))?, row.name(index));
        if dates::is_date(text) {
            return dates::parse(text, self.order)
                .map_err(|doubt| row.wrong(index, self.remedy(doubt)));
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
