//! The CapacityScheduler's keys, worked back from what it reports of each queue.

use std::collections::BTreeSet;

use super::Keys;
use super::keys::SCHEDULER;
use crate::harness::import::answer::{GPU, Partition, QueueInfo, Size};

pub(super) const CREATES_LEAVES: &str = "auto-create-child-queue.enabled";
pub(super) const CREATES_FLEXIBLY: &str = "auto-queue-creation-v2.enabled";
/// Hadoop's default, which the leaves divide by their capacities.
const MOST_APPLICATIONS: f64 = 10_000.0;

/// How a queue's capacity is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Percent,
    Weight,
    Absolute,
    /// Not the same for each type of resource.
    Mixed,
}

struct Builder<'a> {
    keys: Keys,
    root: &'a QueueInfo,
    /// The partitions of which any queue has a share.
    divided: BTreeSet<String>,
    preempts: bool,
    preempts_within: bool,
}

pub(super) fn keys(mut keys: Keys, root: &QueueInfo) -> Keys {
    if root.any(mixes_modes) {
        keys.fill(&format!("{SCHEDULER}legacy-queue-mode.enabled"), false);
    }
    let preempts = root.any(|it| it.preemption_disabled == Some(false));
    let preempts_within = root.any(|it| it.intra_queue_preemption_disabled == Some(false));
    // The root is shown with the whole of each label, even of one that no key mentions.
    let divided = Vec::from_iter(root.partitions().into_iter().filter(|it| is_divided(root, it)));
    for partition in divided.iter().filter(|it| !it.partition_name.is_empty()) {
        keys.set_on("root", &format!("{}capacity", prefix(partition)), 100);
    }
    let divided = divided.into_iter().map(|it| it.partition_name).collect();
    let mut builder = Builder { keys, root, divided, preempts, preempts_within };
    builder.parent("root", root, &["*".into()]);
    builder.keys
}

impl Builder<'_> {
    /// `inherited` are the labels of its parent.
    fn queue(&mut self, path: &str, queue: &QueueInfo, inherited: &[String]) {
        let is_leaf = queue.children().is_empty() && creation(queue).is_none();
        queue.partitions().iter().for_each(|partition| self.share(path, partition, is_leaf));
        if queue.node_labels != inherited {
            // A space stands for none, as an empty value would inherit.
            let labels = Some(queue.node_labels.join(",")).filter(|it| !it.is_empty());
            self.keys.set_on(path, "accessible-node-labels", labels.as_deref().unwrap_or(" "));
        }
        let largest =
            queue.maximum_allocation.filter(|&it| Some(it) != self.root.maximum_allocation);
        let is_stopped = matches!(&*queue.state, "STOPPED" | "DRAINING");
        self.set_all(
            path,
            [
                ("state", is_stopped.then(|| "STOPPED".into())),
                ("priority", text(Some(queue.queue_priority).filter(|&it| it != 0))),
                ("max-parallel-apps", text(queue.max_parallel_apps.filter(|&it| it != i32::MAX))),
                ("maximum-allocation-mb", text(largest.map(|it| it.memory))),
                ("maximum-allocation-vcores", text(largest.map(|it| it.vcores))),
            ],
        );
        match is_leaf {
            true => self.leaf(path, queue),
            false => self.parent(path, queue, &queue.node_labels),
        }
    }

    /// The queues that it has created are left to be created again.
    fn parent(&mut self, path: &str, queue: &QueueInfo, labels: &[String]) {
        if queue.ordering_policy_info == "priority-utilization" {
            self.keys.set_on(path, "ordering-policy", &queue.ordering_policy_info);
        }
        let is_idle = |it: &Partition| has_share(it) && !is_divided(queue, it);
        if path != "root" && creation(queue).is_none() && queue.partitions().iter().any(is_idle) {
            self.keys.set_on(path, "allow-zero-capacity-sum", true);
        }
        if let Some(way) = creation(queue) {
            self.keys.set_on(path, way, true);
            self.templates(path, queue, way);
        }
        let declared = || queue.children().iter().filter(|child| !child.is_dynamic());
        self.keys.set_on(path, "queues", Vec::from_iter(declared().map(QueueInfo::name)).join(","));
        declared().for_each(|child| self.queue(&format!("{path}.{}", child.name()), child, labels));
    }

    fn templates(&mut self, path: &str, queue: &QueueInfo, way: &str) {
        // Where the template is not shown, the best provided leaf is the nearest thing to it.
        let capacities = queue.children().iter().flat_map(QueueInfo::partitions);
        let unlabelled = capacities.filter(|it| it.partition_name.is_empty());
        let model = unlabelled.max_by(|one, other| one.capacity.total_cmp(&other.capacity));
        if let Some(model) = model.filter(|_| way == CREATES_LEAVES) {
            self.keys.set_on(path, "leaf-queue-template.capacity", capacity(&model));
        }
        queue.templates().for_each(|(property, value)| self.keys.set_on(path, &property, value));
    }

    fn leaf(&mut self, path: &str, queue: &QueueInfo) {
        let positive = |number: i64| text(Some(number).filter(|&it| it > 0));
        // A limit that follows from the capacity must go on following it.
        let derived = MOST_APPLICATIONS * queue.absolute_capacity / 100.0;
        let most_apps = queue.max_applications.filter(|&most| (most as f64 - derived).abs() > 1.0);
        let label = queue.default_node_label_expression.clone().filter(|it| !it.starts_with('<'));
        let is_fair = queue.ordering_policy_info.to_lowercase().starts_with("fair");
        let is_spared = self.preempts && queue.preemption_disabled == Some(true);
        let is_spared_within =
            self.preempts_within && queue.intra_queue_preemption_disabled == Some(true);
        self.set_all(
            path,
            [
                ("minimum-user-limit-percent", text(queue.user_limit)),
                ("user-limit-factor", text(queue.user_limit_factor)),
                ("maximum-applications", text(most_apps.map(|it| it.min(i32::MAX.into())))),
                ("default-node-label-expression", label),
                ("default-application-priority", positive(queue.default_priority.into())),
                ("maximum-application-lifetime", positive(queue.max_application_lifetime)),
                ("default-application-lifetime", positive(queue.default_application_lifetime)),
                ("ordering-policy", is_fair.then(|| "fair".into())),
                ("disable_preemption", text(is_spared.then_some(true))),
                (
                    "intra-queue-preemption.disable_preemption",
                    text(is_spared_within.then_some(true)),
                ),
            ],
        );
    }

    fn share(&mut self, path: &str, partition: &Partition, is_leaf: bool) {
        let prefix = prefix(partition);
        if !prefix.is_empty() && !self.divided.contains(&partition.partition_name) {
            return;
        }
        let masters = Some(partition.master_percent / 100.0).filter(|&it| is_leaf && it > 0.0);
        let properties = [
            ("capacity", has_share(partition).then(|| capacity(partition))),
            ("maximum-capacity", maximum(partition)),
            ("maximum-am-resource-percent", text(masters.map(rounded))),
        ];
        self.set_all(path, properties.map(|(name, value)| (format!("{prefix}{name}"), value)));
    }

    fn set_all<const N: usize>(&mut self, path: &str, all: [(impl AsRef<str>, Option<String>); N]) {
        for (property, value) in all {
            self.keys.set_on(path, property.as_ref(), value.unwrap_or_default());
        }
    }
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|it| it.to_string())
}

/// Hadoop computes in single precision, and reports 60% as 60.000004.
fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

fn prefix(partition: &Partition) -> String {
    match &*partition.partition_name {
        "" => String::new(),
        label => format!("accessible-node-labels.{label}."),
    }
}

/// The key that lets it create queues. Where the answer does not say, its children do.
fn creation(queue: &QueueInfo) -> Option<&'static str> {
    let created = queue.children().iter().find(|child| child.is_dynamic());
    let is_weighted =
        |child: &QueueInfo| child.partitions().iter().any(|it| mode(it) == Mode::Weight);
    match &*queue.auto_creation_eligibility {
        "flexible" => Some(CREATES_FLEXIBLY),
        way if way == "legacy" || queue.auto_create_child_queue_enabled => Some(CREATES_LEAVES),
        _ => {
            created.map(|child| if is_weighted(child) { CREATES_FLEXIBLY } else { CREATES_LEAVES })
        }
    }
}

/// Whether its children's capacities are of kinds that the legacy queue mode does not allow.
fn mixes_modes(queue: &QueueInfo) -> bool {
    let partitions = queue.children().iter().flat_map(QueueInfo::partitions);
    let in_use = partitions.filter(has_share);
    let modes = BTreeSet::from_iter(in_use.map(|it| (it.partition_name.clone(), mode(&it))));
    let labels = BTreeSet::from_iter(modes.iter().map(|(label, _)| label));
    labels.len() < modes.len() || modes.iter().any(|(_, mode)| *mode == Mode::Mixed)
}

/// Whether any of its children has a share of this partition.
fn is_divided(queue: &QueueInfo, partition: &Partition) -> bool {
    let mut shares = queue.children().iter().flat_map(QueueInfo::partitions);
    shares.any(|it| it.partition_name == partition.partition_name && has_share(&it))
}

fn has_share(partition: &Partition) -> bool {
    mode(partition) != Mode::Percent || partition.capacity > 0.0
}

fn mode(partition: &Partition) -> Mode {
    let kinds = partition.vector().map(|entry| (entry.ends_with('%'), entry.ends_with('w')));
    match () {
        () if BTreeSet::from_iter(kinds).len() > 1 => Mode::Mixed,
        () if partition.weight.is_some_and(|weight| weight >= 0.0) => Mode::Weight,
        () if partition.configured_min_resource.memory > 0 => Mode::Absolute,
        () => Mode::Percent,
    }
}

fn capacity(partition: &Partition) -> String {
    match mode(partition) {
        Mode::Percent => rounded(partition.capacity).to_string(),
        Mode::Weight => format!("{}w", partition.weight.unwrap_or_default()),
        Mode::Absolute => amounts(partition.configured_min_resource),
        Mode::Mixed => {
            let entries = partition.vector().map(|it| it.strip_suffix(".0").unwrap_or(it));
            format!("[{}]", Vec::from_iter(entries).join(","))
        }
    }
}

fn maximum(partition: &Partition) -> Option<String> {
    let percent = partition.max_capacity.filter(|&percent| percent < 100.0);
    match mode(partition) {
        Mode::Absolute if partition.configured_max_resource.memory > 0 => {
            Some(amounts(partition.configured_max_resource))
        }
        Mode::Absolute => percent.map(|_| amounts(partition.effective_max_resource)),
        Mode::Percent | Mode::Weight | Mode::Mixed => text(percent.map(rounded)),
    }
}

fn amounts(Size { memory, vcores, gpus }: Size) -> String {
    let gpus = if gpus > 0 { format!(",{GPU}={gpus}") } else { String::new() };
    format!("[memory={memory},vcores={vcores}{gpus}]")
}
