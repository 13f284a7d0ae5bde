//! Finds a table's columns by their names and units, and remembers which were asked for.

use super::cells::{Measured, SizeColumns};
use super::job::Record;
use super::table::Header;

/// Words for a unit, with what it multiplies by.
pub(super) type Units = &'static [(&'static [&'static str], f64)];

pub(super) const SECONDS: Units = &[
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
];
pub(super) const MEBIBYTES: Units = &[
    (&["b", "bytes"], 1.0 / (1 << 20) as f64),
    (&["kb", "kib"], 1.0 / 1024.0),
    (&["mb", "mib"], 1.0),
    (&["gb", "gib"], 1024.0),
    (&["tb", "tib"], (1 << 20) as f64),
];
pub(super) const MEMORY: &[&str] = &["memory", "mem", "ram"];

pub(super) struct Finder<'a> {
    header: &'a Header,
    /// The row below the header, if it has units.
    units: Option<Header>,
    known: Vec<usize>,
}

/// Whether a row has words for units or formats where there should be numbers.
pub(super) fn are_units(row: &Header) -> bool {
    let words = || row.0.iter().flat_map(|cell| cell.split('_'));
    let is_unit = |word| {
        unit(word, SECONDS).or(unit(word, MEBIBYTES)).is_some()
            || ["hh", "yyyy", "unit", "units"].contains(&word)
    };
    words().any(is_unit) && !words().any(|word| word.starts_with(char::is_numeric))
}

fn unit(word: &str, units: Units) -> Option<f64> {
    units.iter().find(|(words, _)| words.contains(&word)).map(|&(_, factor)| factor)
}

impl<'a> Finder<'a> {
    pub(super) fn new(header: &'a Header, units: Option<Header>) -> Self {
        Self { header, units, known: Vec::new() }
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
        Ok(found.map(|index| {
            let below = self.units.as_ref().and_then(|row| row.0.get(index));
            let below = below.and_then(|cell| unit(cell.trim_start_matches("in_"), units));
            Measured { index, unit: named_unit(&header.0[index]).or(below) }
        }))
    }

    pub(super) fn has(&mut self, names: &[&str], units: Units) -> bool {
        !matches!(self.measured(names, units), Ok(None))
    }

    pub(super) fn size(&mut self) -> Result<SizeColumns, String> {
        Ok(SizeColumns {
            memory: self.measured(MEMORY, MEBIBYTES)?,
            vcores: self.column(&["vcores", "cpu", "cpus", "cores", "num_cpus", "num_cores"])?,
            gpus: self.column(&["gpus", "gpu", "num_gpus", "num_gpu", "gpu_count"])?,
        })
    }

    /// A note of the columns that mean nothing.
    pub(super) fn ignored(self, lead: &str) -> Option<Record> {
        let names = self.header.0.iter().enumerate();
        let ignored = names.filter(|(index, name)| !name.is_empty() && !self.known.contains(index));
        let ignored = Vec::from_iter(ignored.map(|(_, name)| name.as_str())).join(", ");
        (!ignored.is_empty()).then(|| Record::Note(format!("{lead} that are ignored: {ignored}")))
    }
}
