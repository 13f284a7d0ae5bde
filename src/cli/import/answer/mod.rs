//! The parts of a ResourceManager's JSON that an import uses.

mod lenient;
mod scheduler;

use std::io::{BufReader, Read};

use serde::Deserialize;

use self::lenient::{Entries, OneOrMany, Scalar};
pub(super) use self::scheduler::{Partition, QueueInfo, Scheduler};

pub(super) const GPU: &str = "yarn.io/gpu";

/// Any answer. Its keys tell which it is, and one that is of no use has none of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Answer {
    #[serde(deserialize_with = "lenient::present")]
    pub(super) apps: Option<Apps>,
    pub(super) app: Option<App>,
    #[serde(deserialize_with = "lenient::present")]
    pub(super) nodes: Option<Nodes>,
    pub(super) node: Option<Node>,
    pub(super) scheduler: Option<Scheduler>,
    pub(super) node_label_info: Option<OneOrMany<LabelInfo>>,
    /// `/scheduler-conf` has the one name, and `/conf` the other.
    #[serde(alias = "properties")]
    pub(super) property: Option<Vec<Property>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Apps {
    #[serde(default)]
    pub(super) app: Vec<App>,
}

#[derive(Default, Deserialize)]
pub(super) struct Nodes {
    #[serde(default)]
    pub(super) node: Vec<Node>,
}

/// Times are milliseconds from 1970, and 0 until they have come.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct App {
    pub(super) id: String,
    pub(super) user: String,
    pub(super) queue: String,
    state: String,
    pub(super) application_type: String,
    pub(super) priority: i32,
    pub(super) unmanaged_application: bool,
    app_node_label_expression: String,
    /// When it was submitted.
    pub(super) started_time: i64,
    /// When its first master was launched. Old releases do not say.
    pub(super) launch_time: i64,
    pub(super) finished_time: i64,
    pub(super) memory_seconds: i64,
    pub(super) vcore_seconds: i64,
    resource_seconds_map: Entries,
    /// Only while it runs.
    resource_info: Option<Usages>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usages {
    resource_usages_by_partition: Vec<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    am_used: Size,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    pub(super) id: String,
    pub(super) rack: String,
    pub(super) state: String,
    pub(super) node_labels: Vec<String>,
    total_resource: Option<Size>,
    used_resource: Size,
    available_resource: Size,
    #[serde(rename = "usedMemoryMB")]
    used_memory: i64,
    #[serde(rename = "availMemoryMB")]
    available_memory: i64,
    used_virtual_cores: i64,
    available_virtual_cores: i64,
}

#[derive(Deserialize)]
pub(super) struct LabelInfo {
    pub(super) name: String,
    exclusivity: Option<Scalar>,
}

#[derive(Deserialize)]
pub(super) struct Property {
    #[serde(alias = "key")]
    pub(super) name: String,
    pub(super) value: Option<Scalar>,
}

/// Memory is in MiB. What is free on a node may be negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "Resource")]
pub(super) struct Size {
    pub(super) memory: i64,
    pub(super) vcores: i64,
    pub(super) gpus: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    memory: i64,
    v_cores: i64,
    resource_informations: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Amounts {
    resource_information: Vec<Amount>,
}

#[derive(Deserialize)]
struct Amount {
    name: String,
    value: i64,
}

impl Answer {
    /// A file to which answers were appended has several.
    pub(super) fn each(text: impl Read) -> impl Iterator<Item = serde_json::Result<Self>> {
        serde_json::Deserializer::from_reader(BufReader::new(text)).into_iter()
    }
}

impl App {
    pub(super) fn has_ended(&self) -> bool {
        matches!(&*self.state, "FINISHED" | "FAILED" | "KILLED")
    }

    /// Hadoop has words such as `<Not set>` for none.
    pub(super) fn label(&self) -> Option<&str> {
        Some(self.app_node_label_expression.trim())
            .filter(|it| !it.is_empty() && !it.starts_with('<'))
    }

    pub(super) fn master(&self) -> Option<Size> {
        let usages = &self.resource_info.as_ref()?.resource_usages_by_partition;
        usages.iter().map(|usage| usage.am_used).find(|size| size.memory > 0)
    }

    pub(super) fn gpu_seconds(&self) -> i64 {
        self.resource_seconds_map.0.iter().find(|(name, _)| name == GPU).map_or(0, |it| it.1)
    }

    /// The types that it has used, other than memory, vcores and GPUs.
    pub(super) fn other_types(&self) -> impl Iterator<Item = &str> {
        let used = self.resource_seconds_map.0.iter().filter(|(_, seconds)| *seconds > 0);
        used.map(|(name, _)| &**name).filter(|name| !["memory-mb", "vcores", GPU].contains(name))
    }
}

impl Node {
    /// Old releases give only what is used and what is free.
    pub(super) fn size(&self) -> Size {
        self.total_resource.unwrap_or(Size {
            memory: self.used_memory.saturating_add(self.available_memory),
            vcores: self.used_virtual_cores.saturating_add(self.available_virtual_cores),
            gpus: self.used_resource.gpus.saturating_add(self.available_resource.gpus),
        })
    }
}

impl LabelInfo {
    pub(super) fn is_shared(&self) -> bool {
        self.exclusivity.as_ref().is_some_and(|it| it.0 == "false")
    }
}

impl From<Resource> for Size {
    fn from(resource: Resource) -> Self {
        let amounts = resource.resource_informations.resource_information;
        let gpus = amounts.iter().find(|amount| amount.name == GPU).map_or(0, |it| it.value);
        Self { memory: resource.memory, vcores: resource.v_cores, gpus }
    }
}
