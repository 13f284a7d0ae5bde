//! The plain CSV of nodes: one node, or one kind of node, in each row.

use super::cells::{SizeColumns, label, yes};
use super::columns::{Finder, MEBIBYTES, MEMORY};
use super::job::{self, MOST_NODES, Machine, Place, Record};
use super::table::{Header, Row, Table};
use super::{Reader, TraceError};

const NAME: [&str; 6] = ["node", "host", "hostname", "node_name", "host_name", "name"];
/// How the states of YARN, Slurm and Kubernetes begin.
const UP: [&str; 18] = [
    "running",
    "new",
    "up",
    "active",
    "ready",
    "healthy",
    "ok",
    "online",
    "in service",
    "idle",
    "alloc",
    "mix",
    "comp",
    "normal",
    "reserved",
    "resv",
    "planned",
    "plnd",
];
const DOWN: [&str; 16] = [
    "decom",
    "lost",
    "unhealthy",
    "shutdown",
    "reboot",
    "down",
    "drain",
    "drng",
    "maint",
    "fail",
    "off",
    "not",
    "dead",
    "retired",
    "inactive",
    "stopped",
];

struct Columns {
    name: usize,
    rack: Option<usize>,
    /// The other groups of nodes that a gang can keep to.
    domains: [(&'static str, Option<usize>); 2],
    size: SizeColumns,
    label: Option<usize>,
    shared: Option<usize>,
    count: Option<usize>,
    state: Option<usize>,
}

pub(super) fn is_header(header: &Header) -> bool {
    NAME.iter().any(|name| header.has(name)) && Finder::new(header, None).has(MEMORY, MEBIBYTES)
}

pub(super) fn reader(mut table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let units = table.units()?;
    let mut finder = Finder::new(&table.header, units);
    let columns = Columns::find(&mut finder, &table.header).map_err(|it| table.error(it))?;
    let note = finder.ignored("Nodes: columns");
    Ok(table.each(note, move |row| columns.nodes(row.aligned()?)))
}

impl Columns {
    fn find(finder: &mut Finder<'_>, header: &Header) -> Result<Self, String> {
        let name = NAME.into_iter().find(|name| header.has(name)).unwrap_or(NAME[0]);
        Ok(Self {
            name: finder.column(&[name])?.ok_or("there is no column node; add it")?,
            rack: finder.column(&["rack"])?,
            domains: [("block", finder.column(&["block"])?), ("zone", finder.column(&["zone"])?)],
            size: finder.size()?,
            label: finder.column(&["label"])?,
            shared: finder.column(&["shared"])?,
            count: finder.column(&["count", "quantity"])?,
            state: finder.column(&["state", "status"])?,
        })
    }

    fn nodes(&self, row: Row<'_>) -> Result<Record, String> {
        let host = row.literal(self.name).ok_or_else(|| row.missing(self.name))?;
        if !self.is_up(row)? {
            return Ok(Record::Skipped("the node is not running"));
        }
        // Otherwise any stray line would be a node.
        if let Some(memory) = self.size.memory.filter(|it| row.text(it.index).is_none()) {
            return Err(row.missing(memory.index));
        }
        let mut size = self.size.stated(row)?;
        if self.size.gpus.is_some_and(|column| row.known(column).is_none()) {
            size = size.with("gpu", 0.0);
        }
        let like = Machine {
            place: Place {
                rack: row.literal(self.rack).unwrap_or_default().into(),
                host: host.into(),
            },
            size,
            label: label(row, self.label)?.unwrap_or_default(),
            shared: yes(row, self.shared)?,
            model: None,
            attributes: self
                .domains
                .iter()
                .filter_map(|&(name, column)| Some((name, row.literal(column)?.into())))
                .collect(),
        };
        let copy = |number| {
            let place = Place { host: format!("{host}#{number}"), ..like.place.clone() };
            Machine { place, ..like.clone() }
        };
        Ok(match job::count("count", row.whole(self.count)?.unwrap_or(1.0), MOST_NODES)? {
            0 => Record::Skipped("its count is 0"),
            1 => Record::Nodes(vec![like]),
            count => Record::Nodes((1..=count).map(copy).collect()),
        })
    }

    /// Slurm and Kubernetes join several states, of which one is enough to keep work away.
    fn is_up(&self, row: Row<'_>) -> Result<bool, String> {
        let Some((column, state)) = self.state.zip(row.text(self.state)) else { return Ok(true) };
        let state =
            state.to_lowercase().replace(['_', '-'], " ").replace("schedulingdisabled", "drain");
        let has = |starts: &[&str]| {
            state.split(['+', ',']).any(|it| starts.iter().any(|start| it.starts_with(start)))
        };
        match (has(&DOWN), has(&UP)) {
            (true, _) => Ok(false),
            (_, true) => Ok(true),
            _ => Err(row.wrong(column, "write running or down")),
        }
    }
}
