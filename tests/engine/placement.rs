use std::collections::{BTreeMap, BTreeSet};

use heddle::{
    Allocate, Ask, Constraint, Engine, Heartbeat, LeastBusy, NodeSpec, NodeView, Pack, Placement,
    Scope, Settings,
};

use crate::support::*;

/// Ranks `n0` first, `n1` second and so on, whatever they hold.
struct ByName;

impl Placement for ByName {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        (node.host()[1..].parse::<usize>().unwrap() % 256) as u8
    }
}

/// The ranks of the nodes that `picks` containers land on, in the order of their tickets.
fn picked(nodes: usize, each: &str, gap: usize, picks: u32) -> Vec<usize> {
    let engine = Engine::builder()
        .settings(Settings::new().gap(gap).schedulers(1))
        .placement(ByName)
        .simulate()
        .unwrap();
    add_nodes(&engine, nodes, each);
    let mut granted = obtain(&engine, &app(&engine, "default", "ana"), cpus(picks));
    granted.sort_by_key(|container| container.id);
    granted
        .iter()
        .map(|it| engine.node_by_id(it.node).unwrap().name()[1..].parse().unwrap())
        .collect()
}

fn tally(ranks: Vec<usize>) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    ranks.into_iter().for_each(|rank| *counts.entry(rank).or_default() += 1);
    counts
}

#[test]
fn a_pick_stays_within_the_gap_and_is_even_there() {
    let counts = tally(picked(100, "cpu=10000", 10, 5000));
    assert!(counts.keys().copied().eq(0..10));
    assert!(counts.values().all(|count| (400..600).contains(count)), "{counts:?}");
}

#[test]
fn the_gap_is_counted_among_the_nodes_that_fit() {
    let mut free: BTreeSet<_> = (0..60).collect();
    for rank in picked(60, "cpu=1", 5, 60) {
        assert!(
            free.iter().take(5).any(|&best| best == rank),
            "{rank} is outside the gap of {free:?}"
        );
        free.remove(&rank);
    }
    assert!(free.is_empty());
}

#[test]
fn a_cluster_smaller_than_the_gap_is_shuffled_too() {
    let counts = tally(picked(4, "cpu=10000", 10, 4000));
    assert!(
        counts.len() == 4 && counts.values().all(|count| (880..1120).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn gap_one_is_strict_order() {
    assert!(picked(50, "cpu=2", 1, 100).into_iter().eq((0..50).flat_map(|rank| [rank, rank])));
}

#[test]
fn gap_one_is_strict_order_across_stripes() {
    let ranks: Vec<_> = picked(1500, "cpu=1", 1, 1500).into_iter().map(|node| node % 256).collect();
    assert!(ranks.len() == 1500 && ranks.is_sorted());
}

#[test]
fn spread_evens_out_a_large_cluster() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1100, "cpu=16");
    obtain(&engine, &app(&engine, "default", "ana"), cpus(4400));
    let nodes = engine.snapshot().wait().unwrap().nodes;
    assert!(nodes.iter().all(|node| (3..=5).contains(&node.containers)));
}

#[test]
fn pack_keeps_nodes_free() {
    let engine = Engine::builder().placement(Pack).simulate().unwrap();
    add_nodes(&engine, 600, "cpu=8");
    let granted = obtain(&engine, &app(&engine, "default", "ana"), cpus(20));
    assert_eq!(BTreeSet::from_iter(granted.iter().map(|it| it.node)).len(), 3);
}

#[test]
fn least_busy_avoids_a_node_that_is_really_busy() {
    let engine =
        Engine::builder().settings(Settings::new().gap(1)).placement(LeastBusy).simulate().unwrap();
    let nodes = add_nodes(&engine, 2, "cpu=10,gpu=4");
    nodes[0].heartbeat(Heartbeat::new().utilization(size("gpu=3.6"))).unwrap();
    engine.settle().wait().unwrap();
    let granted = obtain(&engine, &app(&engine, "default", "ana"), cpus(8));
    assert!(granted.len() == 8 && granted.iter().all(|it| it.node == nodes[1].id()));
}

#[test]
fn a_shared_gpu_is_counted_device_by_device() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=8,gpu=2");
    let job = app(&engine, "default", "ana");
    let devices = |granted: Vec<heddle::Container>| {
        Vec::from_iter(granted.iter().map(|it| it.devices.to_string()))
    };
    assert_eq!(devices(obtain(&engine, &job, Ask::new(size("gpu=0.6")).count(2))), ["0", "1"]);
    // 0.8 is free in all, but not on one device.
    assert_eq!(obtain(&engine, &job, Ask::new(size("gpu=0.8"))), []);
    assert_eq!(job.waits().wait().unwrap()[0].cause.name(), "fragmentation");
    assert_eq!(devices(obtain(&engine, &job, Ask::new(size("gpu=0.4")).count(2))), ["0", "1"]);
    assert!(job.allocate(Ask::new(size("gpu=1.5"))).wait().is_err());
    assert_clean(&engine);
}

#[test]
fn a_reserved_node_is_kept_for_the_large_ask() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=4");
    let (large, small) = (app(&engine, "default", "ana"), app(&engine, "default", "ben"));
    let mut fillers =
        ["n0", "n1"].map(|host| obtain(&engine, &small, cpus(2).host(host).strict())).concat();
    assert_eq!(obtain(&engine, &large, Ask::new(size("cpu=4"))), []);
    let reserved = engine
        .snapshot()
        .wait()
        .unwrap()
        .nodes
        .into_iter()
        .find(|it| it.reserved_for == Some(large.id()));
    fillers.retain(|it| it.node == reserved.as_ref().unwrap().id);
    obtain(&engine, &small, cpus(100));
    for filler in fillers {
        small.allocate(Allocate::new().release(filler.id)).wait().unwrap();
    }
    assert_eq!((held(&large), held(&small)), (1, 4));
    assert_clean(&engine);
}

#[test]
fn a_preferred_host_is_waited_for_and_then_given_up() {
    let engine = simulated(Settings::new().heartbeat_interval(secs(1)).host_delay(1).rack_delay(1));
    for (name, rack) in [("a", "/east"), ("b", "/east"), ("c", "/west"), ("d", "/west")] {
        engine.register_node(NodeSpec::new(name, size("cpu=1")).rack(rack)).wait().unwrap();
    }
    let job = app(&engine, "default", "ana");
    let mut hosts = Vec::from_iter(obtain(&engine, &job, cpus(3).host("b")));
    assert_eq!(job.waits().wait().unwrap()[0].cause.name(), "locality");
    for _ in 0..2 {
        engine.advance(secs(1) / 4).wait().unwrap();
        hosts.extend(job.allocate(Allocate::new()).wait().unwrap().granted);
    }
    let names = Vec::from_iter(
        hosts.iter().map(|it| engine.node_by_id(it.node).unwrap().name().to_string()),
    );
    assert!(
        matches!(&names[..], [b, a, west] if b == "b" && a == "a" && ["c", "d"].contains(&&**west)),
        "{names:?}"
    );
}

#[test]
fn constraints_on_tags_and_attributes_hold_and_wake() {
    let engine = simulated(Settings::new());
    for (name, java) in [("a", "17"), ("b", "17"), ("c", "8")] {
        engine
            .register_node(NodeSpec::new(name, size("cpu=8")).attribute("java", java))
            .wait()
            .unwrap();
    }
    let job = app(&engine, "default", "ana");
    let follower = cpus(1).id(1).constraint(Constraint::affinity(Scope::Node, "db"));
    assert_eq!(obtain(&engine, &job, follower), []);
    let rule = Constraint::all([
        Constraint::anti_affinity(Scope::Node, "db"),
        Constraint::attribute_is("java", "17"),
    ]);
    let granted = obtain(&engine, &job, cpus(3).id(2).tag("db").constraint(rule));
    let of = |ask| BTreeSet::from_iter(granted.iter().filter(|it| it.ask == ask).map(|it| it.node));
    assert_eq!(
        (granted.len(), of(2)),
        (3, ["a", "b"].map(|name| engine.node(name).unwrap().id()).into())
    );
    assert!(of(1).is_subset(&of(2)));
    assert_eq!(job.waits().wait().unwrap()[0].cause.name(), "constraint");

    let db = granted.iter().find(|it| it.ask == 2).unwrap();
    job.allocate(Allocate::new().release(db.id)).wait().unwrap();
    assert_eq!((held(&job), job.waits().wait().unwrap()), (3, vec![]));
}

#[test]
fn a_tag_leaves_the_rack_that_it_was_counted_in() {
    let engine = simulated(Settings::new());
    let join = |name, rack| {
        engine.register_node(NodeSpec::new(name, size("cpu=4")).rack(rack)).wait().unwrap()
    };
    let one_to_a_rack =
        || cpus(1).tag("db").constraint(Constraint::anti_affinity(Scope::Rack, "db"));
    join("a", "/east");
    let job = app(&engine, "default", "ana");
    let first = obtain(&engine, &job, one_to_a_rack())[0].id;
    join("a", "/west");
    join("b", "/east");
    job.allocate(Allocate::new().release(first)).wait().unwrap();
    assert_eq!(obtain(&engine, &job, one_to_a_rack().count(3)).len(), 2);
}
