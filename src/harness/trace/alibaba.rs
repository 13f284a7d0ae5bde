//! The lists of pods and of nodes in Alibaba's GPU trace of 2023.

use std::path::Path;
use std::time::Duration;

use super::job::{self, Job, Machine, Place, Record, Tasks};
use super::layout::Head;
use super::source::Source;
use super::table::{Header, Row, Table};
use super::{Reader, TraceError};
use crate::Resources;

const MOST_GPUS: u32 = 1024;

/// What a pod asks for.
#[derive(Debug, Clone)]
pub(crate) struct Pod {
    pub(crate) name: String,
    /// A pod that shares a GPU has a fraction of one.
    pub(crate) size: Resources,
    /// For [`model_constraint`](super::model_constraint).
    pub(crate) models: Vec<String>,
}

struct PodColumns {
    name: usize,
    size: [usize; 3],
    share: Option<usize>,
    models: Option<usize>,
}

pub(super) fn is_header(header: &Header) -> bool {
    header.has("cpu_milli")
}

pub(super) fn reader(table: Table) -> Result<Box<dyn Reader>, TraceError> {
    let header = &table.header;
    if header.has("sn") || (header.has("gpu") && !header.has("num_gpu")) {
        let columns =
            || Ok((header.needed("sn")?, size_columns(header, "gpu")?, header.column(&["model"])?));
        let (name, amounts, model) = columns().map_err(|it| table.error(it))?;
        return Ok(table.each(None, move |row| {
            let host = row.aligned()?.text(name).ok_or_else(|| row.missing(name))?.into();
            let machine = Machine::at(Place { host, ..Place::default() });
            let (size, model) = (size(row, amounts)?, row.text(model).map(String::from));
            Ok(Record::Nodes(vec![Machine { size, model, ..machine }]))
        }));
    }
    if !header.has("creation_time") {
        let sentence = "these pods have no times, so they cannot be replayed; use `heddle pack`";
        return Err(table.error(sentence.into()));
    }
    let columns = || {
        let [created, scheduled, deleted] =
            ["creation_time", "scheduled_time", "deletion_time"].map(|it| header.needed(it));
        Ok((PodColumns::find(header)?, [created?, scheduled?, deleted?]))
    };
    let (columns, times) = columns().map_err(|it| table.error(it))?;
    Ok(table.each(None, move |row| job(columns.pod(row)?, row, times)))
}

/// Every pod of a list, with or without times, in the order of the file.
pub(crate) fn read_pods(path: &Path) -> Result<Vec<Pod>, TraceError> {
    let source = Source::open(&path.into())?;
    let layout = Head::read(&source)?.find(is_header);
    let layout = layout
        .ok_or_else(|| source.error(1, "there is no column cpu_milli; give a list of pods"))?;
    let mut table = Table::open(source, layout, None)?;
    let columns = PodColumns::find(&table.header).map_err(|it| table.error(it))?;
    let mut pods = Vec::new();
    while let Some(row) = table.next()? {
        let pod = (!row.is_total()).then(|| columns.pod(row));
        pods.extend(pod.transpose().map_err(|it| table.error(it))?);
    }
    Ok(pods)
}

impl PodColumns {
    fn find(header: &Header) -> Result<Self, String> {
        Ok(Self {
            name: header.needed("name")?,
            size: size_columns(header, "num_gpu")?,
            share: header.column(&["gpu_milli"])?,
            models: header.column(&["gpu_spec"])?,
        })
    }

    fn pod(&self, row: Row<'_>) -> Result<Pod, String> {
        let name = row.aligned()?.text(self.name).ok_or_else(|| row.missing(self.name))?.into();
        let mut size = size(row, self.size)?;
        if let Some(share) = row.whole(self.share)?.filter(|_| size.get("gpu") == 1.0) {
            size = size.with("gpu", f64::from(job::count("gpu_milli", share, 1000)?) / 1e3);
        }
        let models = row.text(self.models).unwrap_or_default().split('|').map(str::trim);
        let mut models: Vec<_> = models.filter(|it| !it.is_empty()).map(String::from).collect();
        models.sort_unstable();
        models.dedup();
        Ok(Pod { name, size, models })
    }
}

fn size_columns(header: &Header, gpus: &str) -> Result<[usize; 3], String> {
    Ok([header.needed("cpu_milli")?, header.needed("memory_mib")?, header.needed(gpus)?])
}

fn size(row: Row<'_>, [cpu, memory, gpus]: [usize; 3]) -> Result<Resources, String> {
    let amount = |column| job::amount(row.name(column), row.needed(column)?);
    let gpus = job::count(row.name(gpus), row.needed(gpus)?, MOST_GPUS)?;
    let size = Resources::default().with("memory", amount(memory)?).with("cpu", amount(cpu)? / 1e3);
    Ok(size.with("gpu", gpus.into()))
}

fn job(
    pod: Pod,
    row: Row<'_>,
    [created, scheduled, deleted]: [usize; 3],
) -> Result<Record, String> {
    let time = |column| -> Result<Option<Duration>, String> {
        row.whole(column)?.map(|seconds| job::time(row.name(column), seconds, 1.0)).transpose()
    };
    let submit = time(created)?.ok_or_else(|| row.missing(created))?;
    let (scheduled, deleted) = match (time(scheduled)?, time(deleted)?) {
        (None, _) => {
            return Ok(Record::Skipped("the pod was never scheduled, so its run time is unknown"));
        }
        (_, None) => {
            return Ok(Record::Skipped("the pod was never deleted, so its run time is unknown"));
        }
        (Some(scheduled), Some(deleted)) => (scheduled, deleted),
    };
    let Some(duration) = deleted.checked_sub(scheduled) else {
        return Ok(Record::Skipped("the pod was deleted before it was scheduled"));
    };
    let Pod { name, size, models } = pod;
    let tasks = [Tasks { count: 1, duration, size, models, ..Tasks::default() }].into();
    Ok(Record::Job(Job { id: name, submit, tasks, ..Job::default() }, 1))
}
