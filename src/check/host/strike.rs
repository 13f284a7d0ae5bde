//! The faults that strike under a host, and how they are mended.

use std::fmt;
use std::time::Duration;

use crate::check::Fault;
use crate::{
    AppId, Departure, Engine, Error, Heartbeat, NodeReport, NodeSpec, NodeState, Resources,
    Snapshot,
};

const DRAIN: Duration = Duration::from_secs(30);

/// It displays as its line of a trace.
pub(super) enum Strike {
    Node(Harm, Box<NodeReport>),
    Kill(AppId),
    Move(AppId, String),
    PanicApp(AppId),
    Stall(usize),
    Restore,
}

#[derive(Clone, Copy)]
pub(super) enum Harm {
    Loss,
    Unhealthy,
    Drain,
    Shrink,
    Panic,
}

impl Strike {
    /// How their lines begin.
    pub(super) const VERBS: [&str; 10] = [
        "remove-node",
        "unhealthy",
        "decommission",
        "resize",
        "panic-node",
        "kill-now",
        "move",
        "panic-app",
        "stall",
        "restore",
    ];

    /// None for the faults that only a scenario's nodes and masters can commit.
    pub(super) fn all(fault: Fault, cluster: &Snapshot, lanes: usize) -> Vec<Self> {
        let nodes = |harm| {
            let running = cluster.nodes.iter().filter(|node| node.state == NodeState::Running);
            running.map(move |node| Self::Node(harm, Box::new(node.clone())))
        };
        let apps = cluster.apps.iter().filter(|app| app.ended_at.is_none());
        match fault {
            Fault::NodeLoss => nodes(Harm::Loss).collect(),
            Fault::Flapping => nodes(Harm::Unhealthy).chain(nodes(Harm::Drain)).collect(),
            Fault::Resize => nodes(Harm::Shrink).collect(),
            Fault::AppKill => apps.map(|app| Self::Kill(app.id)).collect(),
            Fault::Move => Vec::from_iter(apps.flat_map(|app| {
                let others = cluster.queues.iter().filter(|it| it.leaf && it.path != app.queue);
                others.map(|leaf| Self::Move(app.id, leaf.path.clone()))
            })),
            Fault::HandlerPanic => {
                apps.map(|app| Self::PanicApp(app.id)).chain(nodes(Harm::Panic)).collect()
            }
            Fault::StalledShard => (0..lanes).map(Self::Stall).collect(),
            Fault::Restore => vec![Self::Restore],
            _ => Vec::new(),
        }
    }

    /// Sends it on its way, to race with all else. The run itself sees to a stall and a restore.
    pub(super) fn send(&self, engine: &Engine) -> Result<(), Error> {
        match self {
            Self::Node(harm, report) => {
                let Some(node) = engine.node_by_id(report.id) else { return Ok(()) };
                match harm {
                    Harm::Loss => drop(node.remove(Departure::Lost).try_send()),
                    Harm::Unhealthy => drop(node.heartbeat(Heartbeat::new().unhealthy("a fault"))?),
                    Harm::Drain => drop(node.decommission(Some(DRAIN)).try_send()),
                    Harm::Shrink => {
                        drop(engine.register_node(spec(report, half(&report.total))).try_send())
                    }
                    Harm::Panic => engine.panic_in_node(report.id)?,
                }
            }
            Self::Kill(app) => drop(engine.app(*app).kill().try_send()),
            Self::Move(app, queue) => drop(engine.app(*app).move_to(queue).try_send()),
            Self::PanicApp(app) => engine.panic_in_app(*app)?,
            Self::Stall(_) | Self::Restore => {}
        }
        Ok(())
    }
}

/// Undoes what is left of a harm in a node that is `now` so, and nothing that the host has done since.
pub(super) fn mend(harm: Harm, before: &NodeReport, now: Option<&NodeReport>, engine: &Engine) {
    let is_due = match (harm, engine.node(&before.name)) {
        (Harm::Unhealthy, Some(node)) => return drop(node.heartbeat(Heartbeat::new().healthy())),
        (Harm::Shrink, Some(_)) => now.is_some_and(|now| now.total == half(&before.total)),
        (Harm::Drain, None) => now.is_none_or(|now| now.state == NodeState::Decommissioned),
        (Harm::Loss | Harm::Panic, None) => true,
        _ => false,
    };
    if is_due {
        let spec = spec(before, before.total.clone()).devices(before.devices);
        let complaint = now
            .filter(|it| it.state == NodeState::Unhealthy)
            .and_then(|it| it.health_report.as_deref());
        drop(
            engine.register_node(complaint.into_iter().fold(spec, NodeSpec::unhealthy)).try_send(),
        );
    }
}

fn half(size: &Resources) -> Resources {
    size.iter()
        .fold(Resources::default(), |all, (kind, amount)| all.with(kind, (amount / 2.0).ceil()))
}

fn spec(node: &NodeReport, size: Resources) -> NodeSpec {
    let spec = NodeSpec::new(&node.name, size).host(&node.host).rack(&node.rack);
    let spec = spec.label(node.label.clone());
    node.attributes.iter().fold(spec, |spec, (name, value)| spec.attribute(name, value))
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name must not end its line or its word.
        let word = |name: &str| name.escape_debug().to_string().replace(' ', "\\u{20}");
        match self {
            Self::Node(harm, node) => {
                let name = word(&node.name);
                match harm {
                    Harm::Loss => write!(f, "remove-node {name}"),
                    Harm::Unhealthy => write!(f, "unhealthy {name}"),
                    Harm::Drain => write!(f, "decommission {name} timeout={}s", DRAIN.as_secs()),
                    Harm::Shrink => write!(f, "resize {name} 0.5"),
                    Harm::Panic => write!(f, "panic-node {name}"),
                }
            }
            Self::Kill(app) => write!(f, "kill-now {app}"),
            Self::Move(app, queue) => write!(f, "move {app} queue={}", word(queue)),
            Self::PanicApp(app) => write!(f, "panic-app {app}"),
            Self::Stall(lane) => write!(f, "stall {lane}"),
            Self::Restore => write!(f, "restore"),
        }
    }
}
