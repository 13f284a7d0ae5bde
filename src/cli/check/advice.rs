//! The warnings that only a queue's figures can give.

use heddle::{
    Acl, AppSpec, Engine, Error, Problem, QueueReport, QueueState, Resources, Settings, Snapshot,
};

/// How many queues one warning names.
const MOST_NAMED: usize = 10;

pub(super) fn warnings(settings: &Settings, cluster: &Snapshot) -> Result<Vec<Problem>, Error> {
    let is_open = |queue: &&QueueReport| queue.leaf && queue.state == QueueState::Running;
    let leaves = cluster.queues.iter().filter(is_open);
    let (closed, leaves): (Vec<_>, Vec<_>) =
        leaves.partition(|leaf| leaf.max_apps == Some(0) || leaf.max_apps_per_user == Some(0));
    let smallest_mb = smallest_container_mb(settings, &leaves)?;
    let (cramped, mut held_back): (Vec<_>, Vec<_>) =
        leaves.into_iter().partition(|leaf| leaf.share().maximum.memory_mb() < smallest_mb);
    held_back.retain(|leaf| lone_user_mb(leaf) < leaf.share().maximum.memory_mb());

    let warnings = [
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
    Ok(warnings.into_iter().flatten().collect())
}

fn lone_user_mb(leaf: &QueueReport) -> u64 {
    leaf.share().lone_user_limit.as_ref().map_or(u64::MAX, Resources::memory_mb)
}

/// What a master of 1 MB is rounded up to, as an engine without nodes reports it.
fn smallest_container_mb(settings: &Settings, leaves: &[&QueueReport]) -> Result<u64, Error> {
    let open_to_all = settings.clone().root(|root| root.submitters(Acl::everyone()));
    let engine = Engine::builder().settings(open_to_all).simulate()?;
    let size = leaves.iter().find_map(|leaf| {
        let app =
            engine.submit(AppSpec::new(&leaf.path).master(Resources::new(1, 0))).wait().ok()?;
        Some(app.waits().wait().ok()?.first()?.size.memory_mb())
    });
    Ok(size.unwrap_or(1))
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
    let mut warning = Problem::default();
    warning.cause = format!("{cause}: {names}");
    warning.remedy = remedy.into();
    (!queues.is_empty()).then_some(warning)
}
