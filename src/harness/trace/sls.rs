//! The job and topology files of Hadoop's Scheduler Load Simulator.

use std::time::Duration;

use super::Reader;
use super::error::excerpt;
use super::job::{self, Job, MOST_COPIES, MOST_NODES, MOST_TASKS, Machine, Place, Record, Tasks};
use super::json::{Fields, Stream, number};
use crate::Resources;

/// What follows `container.`, or `am.`, and is no resource.
const NOT_RESOURCES: [&str; 9] = [
    "type",
    "host",
    "duration.ms",
    "start.ms",
    "end.ms",
    "priority",
    "execution.type",
    "allocation.id",
    "request.delay",
];

/// The kinds of master.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    MapReduce,
    Stream,
    Dag,
}

impl Kind {
    pub(super) fn parse(name: Option<String>) -> Result<Self, String> {
        match name.map(|name| name.to_lowercase()).as_deref() {
            None | Some("mapreduce") => Ok(Self::MapReduce),
            Some("stream") => Ok(Self::Stream),
            Some("dag") => Ok(Self::Dag),
            Some(other) => {
                Err(format!("{} is no kind of job; use mapreduce, stream or dag", excerpt(other)))
            }
        }
    }

    /// The stage of a task of this type.
    pub(super) fn stage(self, task_type: Option<String>) -> Result<u32, String> {
        match (self, task_type.map(|name| name.to_lowercase()).as_deref()) {
            (Self::Stream | Self::Dag, _) | (_, None | Some("map")) => Ok(0),
            (_, Some("reduce")) => Ok(1),
            (_, Some(other)) => Err(format!(
                "a mapreduce job has a task of type {}; use map or reduce",
                excerpt(other)
            )),
        }
    }
}

pub(super) fn reader(objects: Stream) -> Box<dyn Reader> {
    let mut jobs = 0_u64;
    objects.each(move |object| {
        if object.has("rack") {
            return rack(object).map(Record::Nodes);
        }
        if let Some(nodes) = object.number("num.nodes")? {
            let nodes = job::count("num.nodes", nodes, MOST_NODES)?;
            let racks = object.number("num.racks")?.unwrap_or(1.0) as u32;
            return Ok(Record::SomeNodes(Machine::numbered(nodes, racks)));
        }
        jobs += 1;
        job(object, jobs - 1)
    })
}

fn job(object: &Fields<'_>, number: u64) -> Result<Record, String> {
    let kind = Kind::parse(object.text("yarn.sls.am.type")?.or(object.text("am.type")?))?;
    let submit = object.millis("job.start.ms")?.unwrap_or_default();
    let copies = copies(object, "job.count", MOST_COPIES)?;
    let tasks = object.objects("job.tasks").enumerate().map(|(index, task)| {
        tasks(&task?, kind).map_err(|sentence| format!("in task {}, {sentence}", index + 1))
    });
    let tasks: Vec<_> = tasks.collect::<Result<_, _>>()?;
    if tasks.is_empty() {
        return Ok(Record::Skipped("the job has no tasks"));
    }
    if tasks.iter().any(|tasks| tasks.duration.is_zero()) {
        return Ok(Record::Skipped("a task's run time is missing or not positive"));
    }
    let lasts = match kind {
        Kind::Stream => {
            Some(object.millis("job.end.ms")?.unwrap_or_default().saturating_sub(submit))
        }
        Kind::MapReduce | Kind::Dag => None,
    };
    let label = object.text("job.label.expression")?.map(|label| label.parse());
    let job = Job {
        id: object.text("job.id")?.unwrap_or_else(|| number.to_string()),
        queue: object.text("job.queue.name")?,
        user: object.text("job.user")?,
        submit,
        priority: None,
        label: label.transpose().map_err(|error| format!("job.label.expression: {error}"))?,
        master: Some(size(object, "am.", &NOT_RESOURCES)?),
        lasts,
        tasks: tasks.into(),
        ..Job::default()
    };
    Ok(Record::Job(job.checked()?, copies))
}

fn tasks(task: &Fields<'_>, kind: Kind) -> Result<Tasks, String> {
    let stated = task.millis("container.duration.ms")?.or(task.millis("duration.ms")?);
    let duration = match stated {
        Some(duration) => duration,
        None => {
            let span = task.millis("container.start.ms")?.zip(task.millis("container.end.ms")?);
            span.map_or(Duration::ZERO, |(start, end)| end.saturating_sub(start))
        }
    };
    let delay = task.millis("container.request.delay")?.filter(|_| kind == Kind::Dag);
    Ok(Tasks {
        count: copies(task, "count", MOST_TASKS)?,
        duration,
        size: size(task, "container.", &NOT_RESOURCES)?,
        stage: kind.stage(task.text("container.type")?)?,
        delay: delay.unwrap_or_default(),
        host: task.text("container.host")?.map(|path| Place::parse(&path)),
        ..Tasks::default()
    })
}

fn copies(object: &Fields<'_>, key: &str, most: u32) -> Result<u32, String> {
    job::count(key, object.number(key)?.unwrap_or(1.0).max(1.0), most)
}

/// Any other key with the prefix names a resource if it holds a number, and is ignored if not.
fn size(object: &Fields<'_>, prefix: &str, others: &[&str]) -> Result<Resources, String> {
    const MOST_TYPES: usize = 64;
    let named = object
        .members
        .iter()
        .filter_map(|(key, value)| Some((key, key.strip_prefix(prefix)?, *value)));
    let mut size = Resources::default();
    for (key, name, value) in named.filter(|it| !others.contains(&it.1) && !it.2.is_null()) {
        match number(key, value) {
            Ok(amount) => size = size.with(name, job::amount(key, amount)?),
            Err(sentence) if matches!(name, "memory-mb" | "vcores") => return Err(sentence),
            Err(_) => {}
        }
        if size.iter().count() > MOST_TYPES {
            return Err(format!("a size names more than {MOST_TYPES} resources; remove some"));
        }
    }
    Ok(size)
}

fn rack(object: &Fields<'_>) -> Result<Vec<Machine>, String> {
    let name = object.text("rack")?.unwrap_or_else(|| "default-rack".into());
    let name = name.trim_start_matches('/');
    let machine = |(index, node): (usize, Result<Fields<'_>, String>)| {
        let node = &node?;
        let host = node.text("node")?.unwrap_or_else(|| format!("{name}-{}", index + 1));
        let labels = node.text("labels")?.unwrap_or_default();
        let labels: Vec<_> = labels.split(',').filter(|label| !label.trim().is_empty()).collect();
        let names = labels.iter().map(|label| label.split('(').next().unwrap_or(label).trim());
        let lends =
            |label: &&str| label.replace(' ', "").to_lowercase().contains("exclusive=false");
        Ok(Machine {
            place: Place { rack: format!("/{name}"), host },
            size: size(node, "", &["node", "labels"])?,
            label: Vec::from_iter(names).join("&").parse().map_err(|it| format!("labels: {it}"))?,
            shared: !labels.is_empty() && labels.iter().all(lends),
            ..Machine::default()
        })
    };
    object.objects("nodes").enumerate().map(machine).collect()
}
