//! Tells the formats apart, and knows the defaults of each.

use std::str::FromStr;
use std::time::Duration;

use super::json::Objects;
use super::source::Source;
use super::table::{Head, Header, Table};
use super::{Reader, TraceError, TraceOptions, alibaba, rumen, sheet, sls, swf, swim, synth};
use crate::Resources;

/// A trace that starts later than this counts its times from 1970.
const TWENTY_YEARS: Duration = Duration::from_secs(20 * 365 * 86_400);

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
}

impl Format {
    pub(super) fn detect(mut source: Source) -> Result<Self, TraceError> {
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
        source: Source,
        options: &TraceOptions,
    ) -> Result<Box<dyn Reader>, TraceError> {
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
            Self::Sls => sls::reader(Objects::new(source)),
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

    /// Whether the times of a file whose first job comes at `first` are dates.
    pub(super) fn is_dated(self, first: Duration) -> bool {
        self == Self::Rumen || first > TWENTY_YEARS
    }

    /// For a trace that names no nodes.
    pub(crate) fn default_nodes(self) -> u32 {
        match self {
            Self::Swim => 600,
            Self::Alibaba => 800,
            Self::Sls | Self::Synth | Self::Rumen | Self::Swf | Self::Csv => 20,
        }
    }

    /// For the formats whose jobs make no sense on Hadoop's usual node.
    pub(crate) fn node_size(self) -> Resources {
        match self {
            Self::Swf => swf::processor(),
            Self::Alibaba => Resources::new(786_432, 128).with("gpu", 8.0),
            Self::Sls | Self::Synth | Self::Rumen | Self::Swim | Self::Csv => Resources::default(),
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
            _ => Err(format!(
                "`{text}` is no format; use sls, synth, rumen, alibaba, swim, swf or csv"
            )),
        }
    }
}
