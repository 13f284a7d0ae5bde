use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::CheckError;
use super::host::Cue;
use super::step::Step;
use crate::engine::probe::Layout;

const HEADER: &str = "heddle-trace 1";
/// Sets off a line's choices of order. No command has it.
const ORDER: &str = " #order ";
const MOST_BYTES: u64 = 16 << 20;
/// The most shards, and the most schedulers, that a trace may name.
const MOST_LANES: usize = 64;

/// One run, written down so that it replays: the lines of a scenario with the faults among them,
/// each followed by the order in which mail was delivered, where that was not the plain one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    pub(super) setup: Setup,
    pub(super) lines: Vec<Line>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Setup {
    pub(super) seed: u64,
    pub(super) shards: usize,
    pub(super) schedulers: usize,
    /// What the paths of `conf` lines are relative to.
    pub(super) folder: PathBuf,
    pub(super) has_host: bool,
    /// Whether its orders have a choice for each flush, and one for each draw of the gap shuffle.
    pub(super) splits_flushes: bool,
    pub(super) varies_shuffle: bool,
}

impl Setup {
    pub(super) fn layout(&self) -> Layout {
        Layout { schedulers: self.schedulers, shards: self.shards }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Line {
    pub(super) text: String,
    pub(super) order: Vec<usize>,
}

impl Trace {
    /// Reads a file that holds what [`Display`](fmt::Display) writes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, CheckError> {
        let path = path.as_ref();
        let named =
            |cause: &dyn fmt::Display| CheckError::Input(format!("{}: {cause}", path.display()));
        if std::fs::metadata(path).map_err(|error| named(&error))?.len() > MOST_BYTES {
            return Err(named(&"it is larger than 16 MiB, so it is no trace"));
        }
        std::fs::read_to_string(path)
            .map_err(|error| named(&error))?
            .parse()
            .map_err(|error| named(&error))
    }

    pub(super) fn new(setup: Setup) -> Self {
        Self { setup, lines: Vec::new() }
    }

    /// How often its orders leave the plain one.
    pub fn deviations(&self) -> usize {
        self.lines.iter().flat_map(|line| &line.order).filter(|&&choice| choice != 0).count()
    }

    /// Its commands and faults, in order.
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|line| &*line.text)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Setup { seed, shards, schedulers, folder, has_host, splits_flushes, varies_shuffle } =
            &self.setup;
        writeln!(f, "{HEADER}\nseed {seed}\nshards {shards}\nschedulers {schedulers}")?;
        let flags = [
            (has_host, "host"),
            (splits_flushes, "split-flushes"),
            (varies_shuffle, "vary-shuffle"),
        ];
        flags.iter().filter(|flag| *flag.0).try_for_each(|(_, line)| writeln!(f, "{line}"))?;
        if self.steps().any(|step| step.to_lowercase().starts_with("conf")) {
            writeln!(f, "folder {}", folder.display())?;
        }
        for Line { text, order } in &self.lines {
            let order = Vec::from_iter(order.iter().map(usize::to_string)).join(" ");
            writeln!(f, "{text}{}{order}", if order.is_empty() { "" } else { ORDER })?;
        }
        Ok(())
    }
}

impl FromStr for Trace {
    type Err = CheckError;

    fn from_str(text: &str) -> Result<Self, CheckError> {
        let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut lines = numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        if lines.next().is_none_or(|(_, first)| first != HEADER) {
            let remedy =
                "give a file that `heddle explore` wrote, with this version or an earlier one";
            return Err(CheckError::Input(format!("it does not start with `{HEADER}`; {remedy}")));
        }
        let mut trace = Self::new(Setup { shards: 2, schedulers: 2, ..Setup::default() });
        for (number, line) in lines {
            let mistake = |what: &str| CheckError::Input(format!("line {number}: {what}"));
            let lanes = |count: &str| {
                let count = count.parse().ok().filter(|count| (1..=MOST_LANES).contains(count));
                count.ok_or_else(|| mistake(&format!("give a number from 1 to {MOST_LANES}")))
            };
            match line.split_once(' ').unwrap_or((line, "")) {
                ("seed", seed) => {
                    trace.setup.seed = seed.parse().map_err(|_| mistake("give a whole number"))?
                }
                ("shards", count) => trace.setup.shards = lanes(count)?,
                ("schedulers", count) => trace.setup.schedulers = lanes(count)?,
                ("folder", path) => trace.setup.folder = path.into(),
                ("host", "") => trace.setup.has_host = true,
                ("split-flushes", "") => trace.setup.splits_flushes = true,
                ("vary-shuffle", "") => trace.setup.varies_shuffle = true,
                _ => {
                    let (text, order) = line.split_once(ORDER).unwrap_or((line, ""));
                    let order = order.split_whitespace().map(str::parse).collect::<Result<_, _>>();
                    let order = order.map_err(|_| {
                        mistake("the order must be whole numbers; restore the line")
                    })?;
                    match trace.setup.has_host {
                        true => drop(text.parse::<Cue>().map_err(mistake)?),
                        false => drop(
                            Step::parse(text, &trace.setup.folder).map_err(|it| mistake(&it))?,
                        ),
                    }
                    trace.lines.push(Line { text: text.into(), order });
                }
            }
        }
        Ok(trace)
    }
}
