//! Finds a table's columns by their names and units, and remembers which were asked for.

use super::cells::{Measured, SizeColumns};
use super::job::Record;
use super::table::Header;

/// Words for a unit, with what it multiplies by.
pub(super) type Units = &'static [(&'static [&'static str], f64)];

pub(super) const SECONDS: Units = &[
    (&["ns", "nanos", "nanoseconds"], 1e-9),
    (&["us", "µs", "micros", "microseconds"], 1e-6),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
];
pub(super) const MEBIBYTES: Units = &[
    (&["b", "bytes"], 1.0 / (1 << 20) as f64),
    (&["k", "kb", "ki", "kib", "kilobytes"], 1.0 / 1024.0),
    (&["m", "mb", "mi", "mib", "megabytes"], 1.0),
    (&["g", "gb", "gi", "gib", "gigabytes"], 1024.0),
    (&["t", "tb", "ti", "tib", "terabytes"], (1 << 20) as f64),
];
pub(super) const MEMORY: &[&str] = &["memory", "mem", "ram"];
/// Words in a row of units that give a format or a type, and so no factor.
const FORMATS: [&str; 14] = [
    "unit",
    "units",
    "hh",
    "mm",
    "yyyy",
    "date",
    "datetime",
    "timestamp",
    "utc",
    "iso",
    "epoch",
    "int",
    "float",
    "number",
];

pub(super) struct Finder<'a> {
    header: &'a Header,
    /// The row below the header, if it has units.
    units: Option<Header>,
    known: Vec<usize>,
    /// The measured columns whose cells in that row mean nothing.
    unknown_units: Vec<String>,
}

/// Whether a row has words for units or formats where there should be numbers.
pub(super) fn are_units(row: &Header) -> bool {
    let words = || row.0.iter().flat_map(|cell| cell.split('_'));
    let is_unit =
        |word| unit(word, SECONDS).or(unit(word, MEBIBYTES)).is_some() || FORMATS.contains(&word);
    // These two are part of `seconds since 1970` and `ISO 8601`.
    let is_value =
        |word: &str| word.starts_with(char::is_numeric) && !["1970", "8601"].contains(&word);
    words().any(is_unit) && !words().any(is_value)
}

fn unit(word: &str, units: Units) -> Option<f64> {
    units.iter().find(|(words, _)| words.contains(&word)).map(|&(_, factor)| factor)
}

impl<'a> Finder<'a> {
    pub(super) fn new(header: &'a Header, units: Option<Header>) -> Self {
        Self { header, units, known: Vec::new(), unknown_units: Vec::new() }
    }

    pub(super) fn column(&mut self, names: &[&str]) -> Result<Option<usize>, String> {
        self.header.column(names).inspect(|&found| self.known.extend(found))
    }

    /// The column with one of these names, which a unit may follow.
    pub(super) fn measured(
        &mut self,
        names: &[&str],
        units: Units,
    ) -> Result<Option<Measured>, String> {
        let named_unit = |title: &str| {
            let (name, word) = title.rsplit_once('_')?;
            unit(word, units).filter(|_| names.contains(&name.trim_end_matches("_in")))
        };
        let header = self.header;
        let with_units = header.0.iter().map(String::as_str).filter(|it| named_unit(it).is_some());
        let found = self.column(&Vec::from_iter(names.iter().copied().chain(with_units)))?;
        let Some(index) = found else { return Ok(None) };
        let below = self.units.as_ref().and_then(|row| row.0.get(index)).map_or("", |it| it);
        let is_format = below.is_empty() || below.split('_').any(|word| FORMATS.contains(&word));
        let unit = named_unit(&header.0[index])
            .or_else(|| below.split('_').find_map(|it| unit(it, units)));
        if unit.is_none() && !is_format {
            self.unknown_units.push(format!("the unit {below} of {}", header.0[index]));
        }
        Ok(Some(Measured { index, unit }))
    }

    pub(super) fn has(&mut self, names: &[&str], units: Units) -> bool {
        !matches!(self.measured(names, units), Ok(None))
    }

    pub(super) fn size(&mut self) -> Result<SizeColumns, String> {
        Ok(SizeColumns {
            memory: self.measured(MEMORY, MEBIBYTES)?,
            vcores: self.column(&[
                "vcores",
                "cpu",
                "cpus",
                "cores",
                "vcpu",
                "vcpus",
                "ncpus",
                "num_cpus",
                "num_cores",
            ])?,
            gpus: self.column(&["gpus", "gpu", "num_gpus", "num_gpu", "gpu_count"])?,
        })
    }

    /// A note of the columns and units that mean nothing.
    pub(super) fn ignored(self, lead: &str) -> Option<Record> {
        let names = self.header.0.iter().enumerate();
        let ignored = names.filter(|(index, name)| !name.is_empty() && !self.known.contains(index));
        let ignored = ignored.map(|(_, name)| name).chain(&self.unknown_units);
        let ignored = Vec::from_iter(ignored.map(String::as_str)).join(", ");
        (!ignored.is_empty()).then(|| Record::Note(format!("{lead} that are ignored: {ignored}")))
    }
}
