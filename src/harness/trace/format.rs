use super::json::Objects;
use super::source::Source;
use super::{Reader, TraceError, TraceOptions, sls};
use std::time::Duration;

/// The kinds of trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// The jobs and topologies of Hadoop's Scheduler Load Simulator.
    Sls,
}

impl Format {
    pub(super) fn detect(_: Source) -> Result<Self, TraceError> {
        Ok(Self::Sls)
    }

    pub(super) fn reader(
        self,
        source: Source,
        _: &TraceOptions,
    ) -> Result<Box<dyn Reader>, TraceError> {
        Ok(sls::reader(Objects::new(source)))
    }

    pub(super) fn is_dated(self, _: Duration) -> bool {
        false
    }

    pub(crate) fn default_nodes(self) -> u32 {
        20
    }

    pub(crate) fn node_size(self) -> crate::Resources {
        crate::Resources::default()
    }
}
