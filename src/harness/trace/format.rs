//! Tells the formats apart, and knows the defaults of each.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::json::{Fields, Stream};
use super::layout::{Head, Layout};
use super::source::Source;
use super::table::{Header, Table};
use super::{
    Reader, TraceError, TraceOptions, alibaba, history, inventory, rumen, sacct, sheet, sls, swf,
    swim, synth,
};
use crate::Resources;
use crate::harness::import;

/// The kinds of trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The jobs and topologies of Hadoop's Scheduler Load Simulator.
    Sls,
    /// That simulator's description of a synthetic load.
    Synth,
    /// Job histories from Hadoop's Rumen.
    Rumen,
    /// The pods and nodes of Alibaba's GPU trace of 2023.
    Alibaba,
    /// The SWIM workloads.
    Swim,
    /// The Standard Workload Format.
    Swf,
    /// A table with one job in each row.
    Csv,
    /// The history of a MapReduce job.
    Jhist,
    /// The event log of a Spark application.
    Spark,
    /// The output of Slurm's `sacct`.
    Sacct,
    /// Saved answers of a ResourceManager's REST API.
    Rest,
}

impl Format {
    pub(super) fn detect(file: &Arc<Path>) -> Result<Self, TraceError> {
        if history::is_rolled_log(file) {
            return Ok(Self::Spark);
        }
        if let Some(format) = history::format_of(file, &Source::head(file)?) {
            return Ok(format);
        }
        let mut source = Source::open(file)?;
        let Some(first) = source.peek_word()? else {
            return Err(TraceError::new(&source.file, None, "the file is empty; name a trace"));
        };
        if matches!(first, b'{' | b'[' | b'/') {
            if import::is_answer(source.again()?)? {
                return Ok(Self::Rest);
            }
            let mut stream = Stream::new(source);
            let unknown = "this JSON has no job.tasks, jobID, workloads or apps; give an SLS, Rumen or SYNTH trace, or a ResourceManager's answer";
            return stream
                .object(|it| Ok(Self::of_object(it)))?
                .flatten()
                .ok_or_else(|| stream.error(unknown));
        }
        let head = Head::read(&source)?;
        match () {
            () if swf::is_log(&head) => Ok(Self::Swf),
            () if head.find(alibaba::is_header).is_some() => Ok(Self::Alibaba),
            () if head.find_printed(sacct::is_header).is_some() => Ok(Self::Sacct),
            () if head.find(is_sheet).is_some() => Ok(Self::Csv),
            () if swim::is_workload(&head) => Ok(Self::Swim),
            () => Err(source.error(
                source.line,
                "this is no known kind of trace; a CSV of jobs needs a header with the columns \
                 submit and duration, one of nodes node and memory_mb, and --format names any other kind",
            )),
        }
    }

    fn of_object(object: &Fields<'_>) -> Option<Self> {
        let is_sls = |key: &str| key.starts_with("job.") || key == "rack" || key == "num.nodes";
        match () {
            () if object.has("jobID") => Some(Self::Rumen),
            () if object.has("workloads") => Some(Self::Synth),
            () => object.members.iter().any(|(key, _)| is_sls(key)).then_some(Self::Sls),
        }
    }

    /// For the formats whose records are read one at a time. What answers come to is a CSV.
    pub(super) fn reader(
        self,
        source: Source,
        options: &TraceOptions,
    ) -> Result<Box<dyn Reader>, TraceError> {
        let table = |source: Source, find: fn(&Head) -> Option<Layout>, names, needs: &str| {
            let layout = find(&Head::read(&source)?);
            let layout = layout.ok_or_else(|| {
                source.error(1, format!("the format needs {needs}; check --format"))
            })?;
            Table::open(source, layout, names)
        };
        match self {
            Self::Sls => Ok(sls::reader(Stream::new(source))),
            Self::Synth => Ok(Box::new(synth::Generator::new(Stream::new(source)))),
            Self::Rumen => Ok(Stream::new(source).each(rumen::job)),
            Self::Swf => Ok(Box::new(swf::Log::new(source))),
            Self::Alibaba => alibaba::reader(table(
                source,
                |it| it.find(alibaba::is_header),
                None,
                "a column cpu_milli",
            )?),
            Self::Sacct => sacct::reader(table(
                source,
                |it| it.find_printed(sacct::is_header),
                None,
                "sacct's header",
            )?),
            Self::Swim => {
                let needs = "a name and five numbers in each row";
                Ok(swim::reader(
                    table(source, |it| it.find(swim::is_row), Some(&swim::COLUMNS), needs)?,
                    options.swim,
                ))
            }
            Self::Csv | Self::Rest | Self::Jhist | Self::Spark => {
                let table =
                    table(source, |it| it.find(is_sheet), None, "the columns submit and duration")?;
                if sheet::is_header(&table.header) {
                    sheet::reader(table)
                } else {
                    inventory::reader(table)
                }
            }
        }
    }

    /// Whether a file has one job, which is much smaller than the file.
    pub(super) fn is_history(self) -> bool {
        matches!(self, Self::Jhist | Self::Spark)
    }

    /// For a trace that names no nodes.
    pub(crate) fn default_nodes(self) -> u32 {
        match self {
            Self::Swim => 600,
            Self::Alibaba => 800,
            _ => 20,
        }
    }

    /// For the formats whose jobs make no sense on Hadoop's usual node.
    pub(crate) fn node_size(self) -> Resources {
        match self {
            Self::Swf => swf::processor(),
            Self::Alibaba => Resources::new(786_432, 128).with("gpu", 8.0),
            _ => Resources::default(),
        }
    }
}

fn is_sheet(header: &Header) -> bool {
    sheet::is_header(header) || inventory::is_header(header)
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "sls" => Ok(Self::Sls),
            "synth" => Ok(Self::Synth),
            "rumen" => Ok(Self::Rumen),
            "alibaba" => Ok(Self::Alibaba),
            "swim" => Ok(Self::Swim),
            "swf" => Ok(Self::Swf),
            "csv" => Ok(Self::Csv),
            "jhist" => Ok(Self::Jhist),
            "spark" => Ok(Self::Spark),
            "sacct" => Ok(Self::Sacct),
            "rest" => Ok(Self::Rest),
            _ => Err(format!(
                "`{text}` is no format; use sls, synth, rumen, alibaba, swim, swf, csv, jhist, spark, sacct or rest"
            )),
        }
    }
}
