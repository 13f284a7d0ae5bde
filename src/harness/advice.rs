//! The warnings that only a queue's figures can give.

use std::collections::HashMap;

use crate::{Problem, QueueReport, QueueState, Resources, Snapshot};

/// How many queues one warning names.
const MOST_NAMED: usize = 10;
/// Shares of the cluster that differ by less count as equal.
const ROUNDING: f64 = 1e-3;

pub(crate) fn warnings(cluster: &Snapshot, node: &Resources) -> Vec<Problem> {
    let is_open = |queue: &&QueueReport| queue.leaf && queue.state == QueueState::Running;
    let leaves = cluster.queues.iter().filter(is_open);
    let (closed, leaves): (Vec<_>, Vec<_>) =
        leaves.partition(|leaf| leaf.max_apps == Some(0) || leaf.max_apps_per_user == Some(0));
    let smallest_mb = cluster.minimum_allocation.memory_mb();
    let (cramped, mut held_back): (Vec<_>, Vec<_>) =
        leaves.into_iter().partition(|leaf| leaf.share().maximum.memory_mb() < smallest_mb);
    held_back.retain(|leaf| lone_user_mb(leaf) < leaf.share().maximum.memory_mb());

    let warnings = [
        (node.memory_mb() < smallest_mb).then(|| {
            let cause =
                format!("no container fits a node, as the minimum allocation is {smallest_mb} MB");
            Problem::new(cause, "give --node-size the size of your nodes, or lower the minimum")
        }),
        warning(
            &clipped(&cluster.queues),
            "the guarantee is cut down to the queue's maximum, and nobody is guaranteed the rest",
            |queue| Some(format!("{:.1}%", queue.share().max_fraction * 100.0)),
            "raise the maximum, or lower the queue's share",
        ),
        warning(
            &closed,
            "no master can ever start, because no application is allowed",
            |_| None,
            "give the queue a capacity above 0, or raise its maximum-applications",
        ),
        warning(
            &cramped,
            &format!(
                "no master can ever start on a node without a label, because the queue's maximum \
                 is below the minimum allocation of {smallest_mb} MB"
            ),
            |leaf| Some(format!("{} MB", leaf.share().maximum.memory_mb())),
            "raise the queue's maximum capacity, or its parent's",
        ),
        warning(
            &held_back,
            "a lone user is held below the queue's maximum, however idle the cluster is",
            |leaf| {
                Some(format!("{} of {} MB", lone_user_mb(leaf), leaf.share().maximum.memory_mb()))
            },
            "if that is not meant, raise user-limit-factor",
        ),
    ];
    warnings.into_iter().flatten().collect()
}

/// The queues that are at their maximum, under a parent whose share is not all handed on.
fn clipped(queues: &[QueueReport]) -> Vec<&QueueReport> {
    let mut unclaimed: HashMap<_, _> =
        queues.iter().map(|queue| (&*queue.path, queue.share().fraction)).collect();
    let children = queues.iter().filter_map(|it| Some((it.path.rsplit_once('.')?.0, it)));
    for (parent, queue) in children.clone() {
        let share = queue.share();
        *unclaimed.entry(parent).or_default() -= share.fraction.min(share.max_fraction);
    }
    let is_clipped = |(parent, queue): &(&str, &QueueReport)| {
        let share = queue.share();
        share.absolute.is_none()
            && share.fraction > (share.max_fraction - ROUNDING).max(0.0)
            && unclaimed[parent] > ROUNDING
    };
    children.filter(is_clipped).map(|(_, queue)| queue).collect()
}

fn lone_user_mb(leaf: &QueueReport) -> u64 {
    leaf.share().lone_user_limit.as_ref().map_or(u64::MAX, Resources::memory_mb)
}

/// One warning for all of `queues`, if there are any.
fn warning(
    queues: &[&QueueReport],
    cause: &str,
    figure: impl Fn(&QueueReport) -> Option<String>,
    remedy: &str,
) -> Option<Problem> {
    let name = |queue: &&QueueReport| match figure(queue) {
        Some(figure) => format!("{} ({figure})", queue.path),
        None => queue.path.clone(),
    };
    let mut names = queues.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    if queues.len() > MOST_NAMED {
        names += &format!(" and {} more", queues.len() - MOST_NAMED);
    }
    (!queues.is_empty()).then(|| Problem::new(format!("{cause}: {names}"), remedy))
}
