//! Fills in what the trace and the options leave open.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::time::Duration;

use super::{Pacing, Replay, ReplayError};
use crate::harness::trace::{MOST_NODES, Machine, Place, Trace};
use crate::{Calculator, HadoopConf, Queue, ResourceType, Resources, Settings};

pub(super) const HIGHEST_LOAD: f64 = 100.0;
const MOST_THREADS: usize = 256;
const DEEPEST_QUEUE: usize = 32;
const NODES_PER_RACK: u32 = 40;
/// Without a limit, masters could fill the cluster and leave no room for their tasks.
const MASTER_PERCENT: f64 = 50.0;

/// Settings, with what their folder says about the simulated nodes and masters.
#[derive(Debug)]
pub(super) struct Conf {
    pub(super) settings: Settings,
    name: String,
    is_hadoop: bool,
    pub(super) sizes: Sizes,
    node_interval: Duration,
    master_interval: Duration,
}

#[derive(Debug, Clone)]
pub(super) struct Sizes {
    node: Resources,
    pub(super) master: Resources,
    pub(super) task: Resources,
}

impl Conf {
    pub(super) fn native(settings: Settings, name: String) -> Self {
        let (container, second) = (Resources::new(1024, 1), Duration::from_secs(1));
        let sizes =
            Sizes { node: Resources::new(10240, 10), master: container.clone(), task: container };
        Self {
            settings,
            name,
            is_hadoop: false,
            sizes,
            node_interval: second,
            master_interval: second,
        }
    }

    pub(super) fn load(path: &Path) -> Result<Self, ReplayError> {
        let mut conf = Self::native(Settings::load(path)?, path.display().to_string());
        conf.is_hadoop =
            path.is_dir() || path.extension().is_some_and(|it| it == "xml" || it == "json");
        if !path.is_dir() {
            return Ok(conf);
        }
        // The simulator's own file has the last word.
        for file in ["yarn-site.xml", "sls-runner.xml"].map(|name| path.join(name)) {
            if file.exists() {
                for (key, value) in HadoopConf::load(&file)?.iter() {
                    conf.set(key, value.trim()).ok_or_else(|| {
                        let file = file.display();
                        ReplayError::Usage(format!("{file}: {key} is `{value}`; give a number"))
                    })?;
                }
            }
        }
        Ok(conf)
    }

    /// `None` if the key needs a number and has none.
    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let number = value.parse().ok().filter(|number: &f64| number.abs() <= 1e10);
        let interval = || Some(Duration::from_millis(number? as u64));
        let Sizes { node, master, task } = &mut self.sizes;
        let (size, name) = match key.strip_prefix("yarn.").unwrap_or_default() {
            "sls.nm.heartbeat.interval.ms"
            | "resourcemanager.nodemanagers.heartbeat-interval-ms" => {
                return interval().map(|interval| self.node_interval = interval);
            }
            "sls.am.heartbeat.interval.ms" => {
                return interval().map(|it| self.master_interval = it);
            }
            // A real node may take its size from its hardware or its environment.
            key if key.starts_with("nodemanager.") && number.is_none_or(|it| it <= 0.0) => {
                return Some(());
            }
            "sls.nm.memory.mb" | "nodemanager.resource.memory-mb" => (node, "memory"),
            "sls.nm.vcores" | "nodemanager.resource.cpu-vcores" => (node, "vcores"),
            "sls.am.container.memory" => (master, "memory"),
            "sls.am.container.vcores" => (master, "vcores"),
            "sls.container.memory.mb" => (task, "memory"),
            "sls.container.vcores" => (task, "vcores"),
            key => match key.strip_prefix("sls.nm.") {
                Some(name) if self.settings.resource_types().iter().any(|it| it == name) => {
                    (node, name)
                }
                _ => return Some(()),
            },
        };
        *size = size.with(name, number?);
        Some(())
    }
}

/// Everything about one replay, with nothing left open.
pub(super) struct Setup {
    pub(super) settings: Settings,
    pub(super) has_conf: bool,
    pub(super) machines: Vec<Machine>,
    pub(super) sizes: Sizes,
    pub(super) pacing: Pacing,
    pub(super) node_interval: Duration,
    pub(super) master_interval: Duration,
    /// Where the settings and the nodes came from, in sentences.
    pub(super) assumptions: Vec<String>,
}

impl Setup {
    pub(super) fn new(replay: &Replay, trace: &Trace) -> Result<Self, ReplayError> {
        check(replay)?;
        let derived;
        let conf = match &replay.conf {
            Some(conf) => conf,
            None => {
                let name = "the queues that the jobs name, at equal weight and free to borrow";
                derived = Conf::native(equal_queues(replay, trace), name.into());
                &derived
            }
        };
        let (machines, nodes) = machines(replay, trace, &conf.sizes.node);
        let pacing =
            replay.pacing.unwrap_or(if conf.is_hadoop { Pacing::Hadoop } else { Pacing::None });
        let [node_interval, master_interval] = [conf.node_interval, conf.master_interval]
            .map(|interval| if pacing == Pacing::None { Duration::ZERO } else { interval });

        // Nodes and masters speak only when they have news, so silence must mean nothing.
        let mut settings =
            conf.settings.clone().node_timeout(None).master_timeout(None).launch_timeout(None);
        if conf.is_hadoop || pacing == Pacing::Hadoop {
            settings = settings.heartbeat_interval(node_interval);
        }
        let mut assumptions = vec![format!("Settings: {}", conf.name), format!("Nodes: {nodes}")];
        assumptions.extend(trace.census.notes.iter().cloned());
        assumptions.extend(replay.failures.describe());
        let mut spellings = HashSet::new();
        let twin = trace.census.queues.iter().find(|name| !spellings.insert(name.to_lowercase()));
        assumptions.extend(twin.map(|name| {
            format!("Queues: letter case counts, and {name} is also written another way")
        }));
        let offered = machines.iter().flat_map(|machine| machine.size.iter());
        let offered: BTreeSet<_> = offered.filter(|it| it.1 > 0.0).map(|(name, _)| name).collect();
        for name in offered {
            let probe = Resources::default().with(name, 1.0);
            if !settings.resource_types().iter().any(|known| probe.get(known) > 0.0) {
                settings = settings
                    .resource_type(ResourceType::new(name))
                    .calculator(Calculator::Dominant);
                assumptions.push(format!(
                    "Resources: {name} is declared, as nodes have it, and every type counts"
                ));
            }
        }
        let (has_conf, sizes) = (replay.conf.is_some(), conf.sizes.clone());
        Ok(Self {
            settings,
            has_conf,
            machines,
            sizes,
            pacing,
            node_interval,
            master_interval,
            assumptions,
        })
    }
}

/// The nodes for a load on a real server.
pub(crate) struct Hardware {
    pub(crate) machines: Vec<Machine>,
    /// Where they came from.
    pub(crate) origin: String,
    pub(crate) task_size: Resources,
}

impl Replay {
    /// The server's keys give the sizes that are left open, as they do in a replay.
    pub(crate) fn hardware(
        &self,
        trace: &Trace,
        keys: &HadoopConf,
    ) -> Result<Hardware, ReplayError> {
        check(self)?;
        let mut conf = Conf::native(Settings::new(), String::new());
        keys.iter().for_each(|(key, value)| _ = conf.set(key, value.trim()));
        let (machines, origin) = machines(self, trace, &conf.sizes.node);
        Ok(Hardware { machines, origin, task_size: conf.sizes.task })
    }
}

fn check(replay: &Replay) -> Result<(), ReplayError> {
    let sentence = if !(replay.draw.load > 0.0 && replay.draw.load <= HIGHEST_LOAD) {
        format!("the load is {}; give a factor above 0 and up to {HIGHEST_LOAD}", replay.draw.load)
    } else if replay.nodes.is_some_and(|nodes| nodes > MOST_NODES as usize) {
        format!("the limit is {MOST_NODES} nodes; give fewer")
    } else if replay.threads.is_some_and(|threads| !(1..=MOST_THREADS).contains(&threads)) {
        format!("the number of threads is out of range; give 1 to {MOST_THREADS}")
    } else if replay.failures.every.is_some_and(|every| every < Duration::from_secs(1)) {
        "nodes would fail all the time; leave at least 1s between failures".into()
    } else {
        return Ok(());
    };
    Err(ReplayError::Usage(sentence))
}

/// The nodes, and where they came from.
fn machines(replay: &Replay, trace: &Trace, conf_size: &Resources) -> (Vec<Machine>, String) {
    let mut size = conf_size.overlaid(&trace.format().node_size());
    if trace.census.needs_gpus && size.get("gpu") == 0.0 && replay.conf.is_none() {
        size = size.with("gpu", 8.0);
    }
    let size = size.overlaid(&replay.node_size);
    let (mut list, mut origin) = match &replay.machines {
        Some(list) => (list.machines.clone(), format!("those of {}", list.file.display())),
        None => (trace.census.machines(), "those that the trace names".into()),
    };
    if list.is_empty() {
        let count = replay.nodes.map_or(trace.format().default_nodes(), |count| count as u32);
        list = Machine::numbered(count, count.div_ceil(NODES_PER_RACK));
        for (machine, model) in list.iter_mut().zip(trace.census.models.iter().cycle()) {
            machine.model = Some(model.clone());
        }
        origin = format!("{count}{}", if replay.nodes.is_none() { " by default" } else { "" });
    } else if let Some(count) = replay.nodes.filter(|&count| count != list.len()) {
        origin = format!("{count} like {origin}");
        list = (0..count).map(|index| list[index * list.len() / count].clone()).collect();
    }
    let mut names = HashSet::new();
    for (index, machine) in list.iter_mut().enumerate() {
        let Place { host, .. } = &mut machine.place;
        while !names.insert(host.clone()) {
            *host = format!("{host}+{index}");
        }
        machine.size = size.overlaid(&machine.size);
    }
    match list.first().filter(|first| list.iter().all(|machine| machine.size == first.size)) {
        Some(first) => origin = format!("{origin}, each with {}", first.size),
        None => origin += ", of several sizes",
    }
    (list, origin)
}

/// The full path that a name has among the queues of [`equal_queues`].
pub(super) fn rooted(name: &str) -> String {
    format!("root.{}", name.strip_prefix("root.").unwrap_or(name))
}

fn equal_queues(replay: &Replay, trace: &Trace) -> Settings {
    #[derive(Default)]
    struct Tree<'a>(BTreeMap<&'a str, Tree<'a>>);
    fn grow(queue: Queue, tree: &Tree<'_>) -> Queue {
        let children = tree.0.iter().map(|(name, below)| grow(Queue::new(name), below));
        children.fold(queue.master_percent(MASTER_PERCENT), Queue::child)
    }
    let census = &trace.census;
    let named = census.queues.iter().map(String::as_str);
    let names: Vec<_> = match replay.queues.is_empty() {
        true => named.chain(census.has_jobs_without_queue.then_some("default")).collect(),
        false => replay.queues.iter().map(String::as_str).collect(),
    };
    let mut root = Tree::default();
    for name in names {
        let parts = name.strip_prefix("root.").unwrap_or(name).splitn(DEEPEST_QUEUE, '.');
        // A name that no queue may have costs only its own jobs, which are rejected.
        if parts.clone().all(|part| Settings::new().queue(Queue::new(part)).validate().is_ok()) {
            parts.fold(&mut root, |tree, part| tree.0.entry(part).or_default());
        }
    }
    Settings::new().root(|queue| grow(queue, &root))
}
