//! The kinds of value that a cell holds.

use std::str::FromStr;
use std::time::Duration;

use super::job;
use super::table::Row;
use crate::{LabelError, Resources};

/// A column of amounts.
#[derive(Clone, Copy)]
pub(super) struct Measured {
    pub(super) index: usize,
    /// What its numbers are multiplied by to give seconds or megabytes, if the table says.
    pub(super) unit: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct SizeColumns {
    pub(super) memory: Option<Measured>,
    pub(super) vcores: Option<usize>,
    pub(super) gpus: Option<usize>,
}

impl SizeColumns {
    pub(super) fn stated(&self, row: Row<'_>) -> Result<Resources, String> {
        let memory = self.memory.map(|column| memory(row, column)).transpose()?.flatten();
        let amounts = [
            ("memory", memory),
            ("vcores", row.decimal(self.vcores)?),
            ("gpu", row.decimal(row.given(self.gpus))?),
        ];
        let mut stated = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
        stated.try_fold(Resources::default(), |size, (name, amount)| {
            Ok(size.with(name, job::amount(name, amount)?))
        })
    }

    /// Leaves out 0 GPUs, as a cluster without any need not know the type.
    pub(super) fn asked(&self, row: Row<'_>) -> Result<Resources, String> {
        let gpus = if row.decimal(row.given(self.gpus))? == Some(0.0) { None } else { self.gpus };
        Self { gpus, ..*self }.stated(row)
    }
}

/// A number, `1:30:00`, `1-02:00:00` or `1h 30m`.
pub(super) fn length(row: Row<'_>, Measured { index, unit }: Measured) -> Result<Duration, String> {
    let text = row.text(index).ok_or_else(|| row.missing(index))?;
    let wrong =
        || row.wrong(index, "write seconds, hours:minutes:seconds, or a time such as 1h 30m");
    let (amount, unit) = if text.contains(':') {
        (clock_seconds(text).ok_or_else(wrong)?, 1.0)
    } else if text.ends_with(char::is_alphabetic) {
        (worded_seconds(text).ok_or_else(wrong)?, 1.0)
    } else {
        (row.decimal(index)?.unwrap_or_default(), unit.unwrap_or(1.0))
    };
    job::time(row.name(index), amount, unit)
}

pub(super) fn optional_length(
    row: Row<'_>,
    column: Option<Measured>,
) -> Result<Option<Duration>, String> {
    column.filter(|it| row.known(it.index).is_some()).map(|it| length(row, it)).transpose()
}

/// Hours, minutes and seconds, after any days: `1-` as Slurm writes them, `1 day, ` as Python
/// does, or `1.` as .NET does. After days, the seconds may be left out.
pub(super) fn clock_seconds(text: &str) -> Option<f64> {
    let marked = text.split_once(['-', '.']).filter(|(days, _)| !days.contains(':'));
    let (days, clock) = match (text.rsplit_once(' '), marked) {
        (Some((days, clock)), _) => (Some(worded_seconds(days.trim_end_matches(','))?), clock),
        (None, Some((days, clock))) => {
            (Some(f64::from(days.parse::<u32>().ok()?) * 86_400.0), clock)
        }
        (None, None) => (None, text),
    };
    let part =
        |part: &str| part.replace(',', ".").parse().ok().filter(|it: &f64| it.is_sign_positive());
    match clock.split(':').map(part).collect::<Option<Vec<_>>>()?[..] {
        [hours, minutes, seconds] => {
            Some(days.unwrap_or(0.0) + hours * 3600.0 + minutes * 60.0 + seconds)
        }
        [hours, minutes] if !text.contains('.') => Some(days? + hours * 3600.0 + minutes * 60.0),
        _ => None,
    }
}

/// `1h 30m`, or ISO's `P1DT1H30M`.
fn worded_seconds(text: &str) -> Option<f64> {
    let iso = || {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        Some(text.parse::<jiff::Span>().ok()?.to_duration(days).ok()?.as_secs_f64())
    };
    humantime::parse_duration(&text.to_lowercase()).ok().map(|it| it.as_secs_f64()).or_else(iso)
}

fn memory(row: Row<'_>, Measured { index, unit }: Measured) -> Result<Option<f64>, String> {
    let Some(text) = row.text(index).filter(|text| text.ends_with(char::is_alphabetic)) else {
        let unit = unit.unwrap_or(1.0);
        let amount = if unit <= 1.0 { row.whole(index)? } else { row.decimal(index)? };
        return Ok(amount.map(|amount| (amount * unit).ceil()));
    };
    megabytes(text)
        .map(Some)
        .ok_or_else(|| row.wrong(index, "write megabytes, or an amount such as 4 GB"))
}

/// From an amount with its unit. As in YARN, a GB is 1024 MB.
pub(super) fn megabytes(text: &str) -> Option<f64> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power =
        ["k", "m", "g", "t", "p"].iter().position(|&it| it == unit.trim_end_matches(['i', 'b']))?;
    Some((number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32 - 1)).ceil())
}

pub(super) fn label<T: FromStr<Err = LabelError>>(
    row: Row<'_>,
    column: Option<usize>,
) -> Result<Option<T>, String> {
    let label = row.text(column).map(str::parse).transpose();
    label.map_err(|error| format!("label: {error}").replace(char::is_control, " "))
}

pub(super) fn yes(row: Row<'_>, column: Option<usize>) -> Result<bool, String> {
    let Some((column, text)) = column.zip(row.text(column)) else { return Ok(false) };
    match &*text.to_lowercase() {
        "yes" | "y" | "true" | "1" | "x" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(row.wrong(column, "write yes or no")),
    }
}

/// From a percentage.
pub(super) fn fraction(row: Row<'_>, column: Option<usize>) -> Result<Option<f64>, String> {
    let Some((column, text)) = column.zip(row.text(column)) else { return Ok(None) };
    let percent = text.trim_end_matches('%').trim().replace(',', ".").parse().ok();
    let fraction =
        percent.filter(|it| (0.0..=100.0).contains(it)).map(|percent: f64| percent / 100.0);
    fraction.map(Some).ok_or_else(|| row.wrong(column, "give a percentage from 0 to 100"))
}
