//! Tells the formats apart, and knows the defaults of each.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::json::Objects;
use super::source::Source;
use super::table::{Head, Header, Table};
use super::{
    Reader, TraceError, TraceOptions, alibaba, history, rumen, sheet, sls, swf, swim, synth,
};
use crate::Resources;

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
            let mut objects = Objects::new(source);
            let object = objects.next()?.unwrap_or_default();
            let is_sls =
                |key: &String| key.starts_with("job.") || key == "rack" || key == "num.nodes";
            return match () {
                () if object.contains_key("jobID") => Ok(Self::Rumen),
                () if object.contains_key("workloads") => Ok(Self::Synth),
                () if object.keys().any(is_sls) => Ok(Self::Sls),
                () => Err(objects.error("this JSON has no job.tasks, jobID or workloads; give an SLS, Rumen or SYNTH trace")),
            };
        }
        let head = Head::read(&source)?;
        match () {
            () if swf::is_log(&head) => Ok(Self::Swf),
            () if head.find(alibaba::is_header).is_some() => Ok(Self::Alibaba),
            () if head.find(sheet::is_header).is_some() => Ok(Self::Csv),
            () if swim::is_workload(&head) => Ok(Self::Swim),
            () => Err(source.error(
                source.line,
                "this is no known kind of trace; a CSV of jobs needs a header with the columns \
                 submit and duration, one of nodes node and memory_mb, and --format names any other kind",
            )),
        }
    }

    pub(super) fn reader(
        self,
        file: &Arc<Path>,
        options: &TraceOptions,
    ) -> Result<Box<dyn Reader>, TraceError> {
        if self.is_history() {
            return Ok(Box::new(history::read(self, file)?.into_iter()));
        }
        let source = Source::open(file)?;
        let table =
            |source: Source, is_first: fn(&Header) -> bool, names, needs: &str| match Head::read(
                &source,
            )?
            .find(is_first)
            {
                Some(layout) => Table::open(source, layout, names),
                None => Err(source.error(1, format!("the format needs {needs}; check --format"))),
            };
        Ok(match self {
            Self::Sls | Self::Jhist | Self::Spark => sls::reader(Objects::new(source)),
            Self::Synth => Box::new(synth::Generator::new(Objects::new(source))),
            Self::Rumen => Objects::new(source).each(rumen::job),
            Self::Swf => Box::new(swf::Log::new(source)),
            Self::Alibaba => {
                alibaba::reader(table(source, alibaba::is_header, None, "a column cpu_milli")?)?
            }
            Self::Csv => sheet::reader(table(
                source,
                sheet::is_header,
                None,
                "the columns submit and duration",
            )?)?,
            Self::Swim => {
                let needs = "a name and five numbers in each row";
                swim::reader(
                    table(source, swim::is_row, Some(&swim::COLUMNS), needs)?,
                    options.swim,
                )
            }
        })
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
            _ => Err(format!(
                "`{text}` is no format; use sls, synth, rumen, alibaba, swim, swf, csv, jhist or spark"
            )),
        }
    }
}
