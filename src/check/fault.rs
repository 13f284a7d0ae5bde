use std::fmt;

use serde::Serialize;

/// Something that goes wrong, or merely happens at a bad moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// A node is lost with its containers.
    NodeLoss,
    /// A node turns unhealthy and recovers, or starts to be decommissioned and is taken back.
    Flapping,
    /// A node registers again at another size.
    Resize,
    /// A node sends a list of containers that is out of date.
    LateHeartbeat,
    /// A node reports exits that it has reported before.
    RepeatedHeartbeat,
    /// A master exits with an error.
    MasterFailure,
    /// An application is killed.
    AppKill,
    /// An application is moved to another queue.
    Move,
    /// The settings are refreshed.
    Refresh,
    /// Time passes, enough for idle created queues to expire.
    QueueExpiry,
    /// Time passes, enough for warned containers to be preempted.
    Preemption,
    /// One dispatcher handles nothing for as long as another has work.
    StalledShard,
    /// The handler of a node or an application panics.
    HandlerPanic,
    /// The engine is gone at once. A new one resumes its applications and adopts their containers.
    Crash,
    /// At the next rest, a new engine goes on from a [checkpoint](crate::Engine::checkpoint). A host
    /// loses its tasks at once, and is started again on that engine.
    Restore,
}

impl Fault {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::NodeLoss,
        Self::Flapping,
        Self::Resize,
        Self::LateHeartbeat,
        Self::RepeatedHeartbeat,
        Self::MasterFailure,
        Self::AppKill,
        Self::Move,
        Self::Refresh,
        Self::QueueExpiry,
        Self::Preemption,
        Self::StalledShard,
        Self::HandlerPanic,
        Self::Crash,
        Self::Restore,
    ];

    /// Those that strike under a [host](super::Check::host) by default. `AppKill`, `Move` and
    /// `HandlerPanic` can too; the others need a scenario's nodes and masters.
    pub const OF_HOSTS: &[Self] =
        &[Self::NodeLoss, Self::Flapping, Self::Resize, Self::StalledShard, Self::Restore];

    /// The lines of a trace that bring it about, in each way in which it can strike `targets`.
    pub(super) fn strikes(self, targets: &Targets) -> Vec<Vec<String>> {
        let each = |names: &[String], ways: &[&[&str]]| -> Vec<Vec<String>> {
            let lines = |name: &String, way: &[&str]| {
                way.iter().map(|line| line.replace('@', name)).collect()
            };
            names.iter().flat_map(|name| ways.iter().map(|way| lines(name, way))).collect()
        };
        let Targets { nodes, apps, leaves, lanes, may_crash } = targets;
        match self {
            Self::NodeLoss => each(nodes, &[&["remove-node @"]]),
            Self::Flapping => {
                each(nodes, &[&["unhealthy @", "healthy @"], &["decommission @", "recommission @"]])
            }
            Self::Resize => each(nodes, &[&["resize @ 0.5"], &["resize @ 2"]]),
            Self::LateHeartbeat => each(nodes, &[&["late-heartbeat @"]]),
            Self::RepeatedHeartbeat => each(nodes, &[&["repeat-heartbeat @"]]),
            Self::MasterFailure => each(apps, &[&["fail @"]]),
            Self::AppKill => each(apps, &[&["kill-now @"]]),
            Self::Move => leaves
                .iter()
                .flat_map(|leaf| each(apps, &[&[&format!("move @ queue={leaf}")]]))
                .collect(),
            Self::Refresh => vec![vec!["refresh".into()]],
            Self::QueueExpiry => vec![vec!["advance 601s".into()]],
            Self::Preemption => vec![vec!["advance 20s".into()]],
            Self::StalledShard => (0..*lanes).map(|lane| vec![format!("stall {lane}")]).collect(),
            Self::Crash => Vec::from_iter(may_crash.then(|| vec!["crash".into()])),
            Self::Restore => Vec::from_iter(may_crash.then(|| vec!["restore".into()])),
            Self::HandlerPanic => {
                [each(apps, &[&["panic-app @"]]), each(nodes, &[&["panic-node @"]])].concat()
            }
        }
    }
}

/// What there is to strike.
#[derive(Debug, Default)]
pub(super) struct Targets {
    pub(super) nodes: Vec<String>,
    pub(super) apps: Vec<String>,
    pub(super) leaves: Vec<String>,
    pub(super) lanes: usize,
    /// Not in a stress run, where a new engine would hide the old one's leaks.
    pub(super) may_crash: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::to_value(self).map_err(|_| fmt::Error)?.as_str().unwrap_or_default())
    }
}
