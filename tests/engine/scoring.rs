//! Policies that score: which node wins, how often the policy is asked, and the gap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use heddle::{
    Allocate, Ask, AskView, Departure, Engine, Heartbeat, NodeView, Placement, Resources, Settings,
};

use crate::support::*;

/// A score that depends on the node, on what it has free and on the ask, in no orderly way.
#[derive(Default)]
struct Erratic {
    asked: Arc<AtomicUsize>,
}

fn erratic(node: usize, free: f64, wanted: f64) -> f64 {
    fastrand::Rng::with_seed((node as u64) << 20 | (free as u64) << 8 | wanted as u64).f64() - 0.5
}

fn number(name: &str) -> usize {
    name[1..].parse().unwrap()
}

impl Placement for Erratic {
    fn rank(&self, _: &NodeView<'_>) -> u8 {
        0
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        self.asked.fetch_add(1, Ordering::Relaxed);
        erratic(number(node.host()), node.free("cpu"), ask.amount("cpu"))
    }
}

/// Scores `n0` lowest, then `n1` and so on, whatever they hold.
struct ByName {
    shuffles: bool,
}

impl Placement for ByName {
    fn rank(&self, _: &NodeView<'_>) -> u8 {
        0
    }

    fn scores(&self) -> bool {
        true
    }

    fn shuffles(&self) -> bool {
        self.shuffles
    }

    fn score(&self, node: &NodeView<'_>, _: &AskView<'_>) -> f64 {
        number(node.host()) as f64
    }
}

#[test]
fn the_lowest_score_of_all_wins_while_containers_and_nodes_come_and_go() {
    let mut dice = fastrand::Rng::with_seed(1);
    let settings = Settings::new().schedulers(1);
    let engine =
        Engine::builder().settings(settings).placement(Erratic::default()).simulate().unwrap();
    let (nodes, job) =
        (add_nodes(&engine, 1100, "cpu=8,memory=1Ti"), app(&engine, "default", "ana"));
    let (mut free, mut running) =
        (BTreeMap::from_iter((0..nodes.len()).map(|it| (it, 8.0))), Vec::new());
    for _ in 0..60 {
        // More sizes than a stripe keeps the scores of, and a few that come again and again.
        let sizes = Vec::from_iter((0..8).map(|it| if it < 2 { 1 } else { dice.u64(2..2000) }));
        let ask = |(id, memory)| {
            Ask::new(Resources::new(memory, dice.u64(1..4))).id(id).count(dice.u32(1..5))
        };
        job.allocate((0..).zip(sizes).map(ask).fold(Allocate::new(), Allocate::ask))
            .wait()
            .unwrap();
        engine.settle().wait().unwrap();
        let mut granted = job.allocate(Allocate::new()).wait().unwrap().granted;
        granted.sort_by_key(|container| container.id);
        assert!(granted.len() >= 8);
        for container in granted {
            let wanted = container.size.vcores();
            let fitting = free.iter().filter(|&(_, &free)| free >= wanted);
            let scores = fitting.map(|(&node, &free)| (erratic(node, free, wanted), node));
            let (_, best) = scores.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
            assert_eq!(container.node, nodes[best].id());
            *free.get_mut(&best).unwrap() -= wanted;
            running.push((best, container));
        }
        for _ in 0..8 {
            let (node, container) = running.swap_remove(dice.usize(..running.len()));
            nodes[node].heartbeat(Heartbeat::new().completed(container.id, 0)).unwrap();
            free.entry(node).and_modify(|free| *free += container.size.vcores());
        }
        if let Some((lost, _)) = running.last().filter(|(node, _)| free.remove(node).is_some()) {
            nodes[*lost].remove(Departure::Lost).wait().unwrap();
        }
        engine.settle().wait().unwrap();
    }
    assert_clean(&engine);
}

#[test]
fn a_node_is_scored_again_only_when_it_has_changed() {
    let policy = Erratic::default();
    let asked = Arc::clone(&policy.asked);
    let engine = Engine::builder().placement(policy).simulate().unwrap();
    add_nodes(&engine, 2000, "cpu=8");
    let job = app(&engine, "default", "ana");
    (0..10).for_each(|_| assert_eq!(obtain(&engine, &job, cpus(100)).len(), 100));
    assert!(asked.load(Ordering::Relaxed) <= 2000 + 1000, "{asked:?}");
}

#[test]
fn a_policy_that_scores_takes_the_gap_only_if_it_says_so() {
    let chosen = |shuffles| {
        let builder = Engine::builder().settings(Settings::new().gap(5));
        let engine = builder.placement(ByName { shuffles }).simulate().unwrap();
        add_nodes(&engine, 50, "cpu=1000");
        let granted = obtain(&engine, &app(&engine, "default", "ana"), cpus(500));
        BTreeSet::from_iter(
            granted.iter().map(|it| number(engine.node_by_id(it.node).unwrap().name())),
        )
    };
    assert_eq!(chosen(false), BTreeSet::from([0]));
    assert_eq!(chosen(true), BTreeSet::from([0, 1, 2, 3, 4]));
}

/// Keeps a node for the jobs of one queue, and gives pairs of GPUs that share a link.
struct Linked;

impl heddle::Placement for Linked {
    fn rank(&self, _: &heddle::NodeView<'_>) -> u8 {
        0
    }

    fn sees_asks(&self) -> bool {
        true
    }

    fn admits(&self, node: &heddle::NodeView<'_>, ask: &heddle::AskView<'_>) -> bool {
        (node.host() == "n0")
            == (ask.queue() == Some("root.a") || ask.tags().any(|tag| tag == "vip"))
    }

    fn devices(
        &self,
        node: &heddle::NodeView<'_>,
        ask: &heddle::AskView<'_>,
    ) -> Option<heddle::Devices> {
        let is_free = |index| node.free_devices().any(|it| it == (index, 1.0));
        let first = (0..4)
            .step_by(2)
            .find(|&it| is_free(it) && is_free(it + 1) && ask.amount("gpu") == 2.0)?;
        heddle::Devices::new([first, first + 1])
    }
}

#[test]
fn a_policy_sees_whose_an_ask_is_rules_nodes_out_and_chooses_whole_gpus() {
    let settings =
        heddle::Settings::new().queue(heddle::Queue::new("a")).queue(heddle::Queue::new("b"));
    let engine = heddle::Engine::builder().settings(settings).placement(Linked).simulate().unwrap();
    add_nodes(&engine, 2, "gpu=4");
    let (a, b) = (job(&engine, "a"), job(&engine, "b"));
    let leases =
        [a.acquire(size("gpu=1")), b.acquire(size("gpu=1")), b.acquire(size("gpu=2")).tag("vip")];
    let leases = leases.map(|it| it.wait().unwrap());
    let gang = b.gang().role("worker", 1, size("gpu=2")).wait().unwrap();
    let places = Vec::from_iter(
        leases.iter().chain(&*gang).map(|it| format!("{} {}", it.node(), it.devices())),
    );
    assert_eq!(places, ["n0 0", "n1 0", "n0 2,3", "n1 2,3"]);

    let (_last, waiting) =
        (a.acquire(size("gpu=1")).wait().unwrap(), a.acquire(size("gpu=1")).send());
    assert_eq!(cause(&engine, &a), "constraint");
    a.app().move_to("b").wait().unwrap();
    assert_eq!(waiting.wait().unwrap().node(), "n1");
}
