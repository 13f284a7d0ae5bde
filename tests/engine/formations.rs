//! Gangs with roles, topologies and extras.

use std::collections::BTreeSet;

use heddle::{
    Allocate, Ask, Departure, Domain, Engine, Error, Exit, Gang, GangChange, NodeSpec, Preemption,
    Queue, Settings,
};

use crate::support::*;

/// Nodes called `r0-n0` and so on, in the racks `/r0` and so on. Two racks make a block.
fn add_racks(engine: &Engine, nodes: &[usize], each: &str) {
    for (rack, &nodes) in nodes.iter().enumerate() {
        for node in 0..nodes {
            let spec =
                NodeSpec::new(&format!("r{rack}-n{node}"), size(each)).rack(&format!("/r{rack}"));
            engine.register_node(spec.attribute("block", &(rack / 2).to_string())).wait().unwrap();
        }
    }
}

fn racks(gang: &Gang) -> Vec<&str> {
    Vec::from_iter(BTreeSet::from_iter(gang.iter().map(|lease| &lease.node()[..2])))
}

fn changes(gang: &mut Gang) -> Vec<GangChange> {
    std::iter::from_fn(|| gang.try_changed()).collect()
}

fn lose(engine: &Engine, node: &str) {
    engine.node(node).unwrap().remove(Departure::Lost).wait().unwrap();
    engine.settle().wait().unwrap();
}

#[test]
fn two_jobs_with_launchers_do_not_deadlock() {
    for seed in 0..50 {
        let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b")).schedulers(2);
        let engine = Engine::builder().settings(settings).seed(seed).simulate().unwrap();
        add_nodes(&engine, 2, "cpu=4");
        let ask = |queue| {
            job(&engine, queue)
                .gang()
                .role("launcher", 1, size("cpu=1"))
                .role("worker", 2, size("cpu=3"))
                .send()
        };
        let [first, second] = [ask("a"), ask("b")];
        let first = first.wait().unwrap();
        let sizes = |role| Vec::from_iter(first.role(role).map(|it| it.size().get("cpu")));
        assert_eq!((sizes("launcher"), sizes("worker")), (vec![1.0], vec![3.0, 3.0]));
        drop(first);
        assert_eq!(second.wait().unwrap().len(), 3);
        assert_at_zero(&engine);
    }
}

/// Whether members of these sizes can go on these nodes, by trying every assignment.
fn can_be_placed(members: &[(usize, u32)], per_node: usize, nodes: &[u32]) -> bool {
    (0..nodes.len().pow(members.len() as u32)).any(|code| {
        let node_of = |member: usize| code / nodes.len().pow(member as u32) % nodes.len();
        nodes.iter().enumerate().all(|(node, &cpus)| {
            let here = Vec::from_iter(
                (0..members.len()).filter(|&it| node_of(it) == node).map(|it| members[it]),
            );
            here.iter().map(|it| it.1).sum::<u32>() <= cpus
                && here.iter().all(|own| here.iter().filter(|it| it.0 == own.0).count() <= per_node)
        })
    })
}

#[test]
fn a_gang_is_granted_exactly_if_some_assignment_fits() {
    let mut granted = 0;
    for seed in 0..400 {
        let (mut dice, engine) = (fastrand::Rng::with_seed(seed), simulated(Settings::new()));
        let nodes = Vec::from_iter((0..dice.usize(2..=6)).map(|_| dice.u32(2..=9)));
        for (n, cpus) in nodes.iter().enumerate() {
            let node = NodeSpec::new(&format!("n{n}"), size(&format!("cpu={cpus}")));
            engine.register_node(node.rack(&format!("/r{}", n / 3))).wait().unwrap();
        }
        let (per_node, is_confined, mut members) = (dice.u32(1..=3), dice.bool(), Vec::new());
        let mut gang = job(&engine, "default").gang().per_node(per_node);
        for role in 0..dice.usize(1..=3) {
            let (count, cpus) = (dice.u32(1..=2), dice.u32(1..=6));
            members.extend((0..count).map(|_| (role, cpus)));
            gang = gang.role(&format!("role{role}"), count, size(&format!("cpu={cpus}")));
        }
        let answer = if is_confined { gang.within(Domain::Rack) } else { gang }.wait();
        let mut zones = nodes.chunks(if is_confined { 3 } else { 6 });
        let fits = zones.any(|zone| can_be_placed(&members, per_node as usize, zone));
        assert_eq!(answer.is_ok(), fits, "seed {seed}: {members:?} on {nodes:?}: {answer:?}");
        assert!(matches!(answer, Ok(_) | Err(Error::ImpossibleGang { .. })), "{answer:?}");
        granted += usize::from(fits);
        assert_clean(&engine);
    }
    assert!((100..350).contains(&granted), "{granted}");
}

#[test]
fn a_gang_takes_the_smallest_group_that_will_do_and_spreads_only_if_it_may() {
    let engine = simulated(Settings::new());
    add_racks(&engine, &[4, 2, 3, 1], "cpu=4");
    let job = job(&engine, "default");
    let gang = |count| job.acquire_gang(count, size("cpu=4"));
    assert_eq!(racks(&gang(3).within(Domain::Rack).wait().unwrap()), ["r2"]);
    assert_eq!(racks(&gang(5).within(Domain::attribute("block")).wait().unwrap()), ["r0", "r1"]);
    assert_eq!(racks(&gang(7).prefer_within(Domain::Rack).wait().unwrap()), ["r0", "r2"]);
    for domain in [Domain::Rack, Domain::attribute("zone")] {
        assert!(matches!(gang(5).within(domain).wait(), Err(Error::ImpossibleGang { .. })));
    }
}

#[test]
fn a_gang_that_waits_for_one_rack_takes_another_that_empties_first() {
    for emptied in ["r0", "r1"] {
        let engine = simulated(Settings::new());
        add_racks(&engine, &[2, 2], "cpu=4");
        let (others, own) = (job(&engine, "default"), job(&engine, "default"));
        let take = |host: &str| others.acquire(size("cpu=3")).host(host).strict().wait().unwrap();
        let mut leases = Vec::from(["r0-n0", "r1-n0"].map(take));
        let gang = own.acquire_gang(2, size("cpu=4")).within(Domain::Rack).send();
        assert_eq!(cause(&engine, &own), "topology");
        leases.retain(|lease| !lease.node().starts_with(emptied));
        assert_eq!(racks(&gang.wait().unwrap()), [emptied]);
        assert_clean(&engine);
    }
}

#[test]
fn others_can_keep_away_from_a_gangs_tag() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 3, "cpu=8");
    let job = job(&engine, "default");
    let gang = job.acquire_gang(2, size("cpu=1")).per_node(1).tag("trainer").wait().unwrap();
    let apart = heddle::Constraint::anti_affinity(heddle::Scope::Node, "trainer");
    let lease = job.acquire(size("cpu=1")).constraint(apart).wait().unwrap();
    let nodes = BTreeSet::from_iter(gang.iter().chain([&lease]).map(|it| it.node()));
    assert_eq!(nodes.len(), 3);
}

#[test]
fn an_elastic_gang_grows_in_its_rack_and_gives_up_its_extras_first() {
    let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b").weight(3));
    let engine = simulated(settings.preemption(Preemption::new()));
    add_racks(&engine, &[5, 1], "cpu=4");
    let (own, rival) = (job(&engine, "a"), job(&engine, "b"));
    let mut gang =
        own.gang().role("worker", 2..=8, size("cpu=4")).within(Domain::Rack).wait().unwrap();
    assert_eq!(gang.len(), 2);
    assert!(matches!(changes(&mut gang)[..], [GangChange::Joined(_), _, _]));
    assert_eq!((gang.len(), racks(&gang)), (5, vec!["r0"]));

    let taken = rival.acquire_gang(3, size("cpu=4")).send();
    engine.advance(secs(10)).wait().unwrap();
    assert!(matches!(changes(&mut gang)[..], [GangChange::Warned(_), GangChange::Warned(_)]));
    engine.advance(secs(60)).wait().unwrap();
    let taken = taken.wait().unwrap();
    assert!(matches!(
        changes(&mut gang)[..],
        [GangChange::Lost(_, Exit::Preempted), GangChange::Lost(..)]
    ));
    assert_eq!((gang.len(), gang.revocation()), (3, None));

    drop(taken);
    assert_eq!(changes(&mut gang).len(), 2);
    drop(gang);
    assert_at_zero(&engine);
}

#[test]
fn an_extra_stands_in_for_a_lost_member_until_there_is_none() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 3, "cpu=4");
    let mut gang =
        job(&engine, "default").gang().role("worker", 2..=3, size("cpu=4")).wait().unwrap();
    for left in [2, 0] {
        let node = gang[0].node().to_owned();
        lose(&engine, &node);
        changes(&mut gang);
        assert_eq!(engine.containers().wait().unwrap().len(), left);
        assert_eq!(gang.revocation(), (left == 0).then_some(Exit::NodeLost));
    }
}

#[test]
fn a_lost_member_is_replaced_within_the_time_for_repair_or_the_gang_ends() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 3, "cpu=4");
    let gang = job(&engine, "default").acquire_gang(2, size("cpu=1")).per_node(1);
    let mut gang = gang.repair_within(secs(60)).wait().unwrap();
    for has_a_spare in [true, false] {
        let (lost, node) = (gang[0].id(), gang[0].node().to_owned());
        lose(&engine, &node);
        assert_eq!(changes(&mut gang), [GangChange::Lost(lost, Exit::NodeLost)]);
        gang.replace(lost).wait().unwrap();
        assert!(gang.replace(lost).wait().is_err());
        engine.advance(secs(59)).wait().unwrap();
        assert_eq!((changes(&mut gang).len(), gang.revocation()), (usize::from(has_a_spare), None));
        engine.advance(secs(1)).wait().unwrap();
    }
    assert_eq!(gang.revocation(), Some(Exit::NodeLost));
    assert_at_zero(&engine);
}

#[test]
fn a_master_collects_members_with_their_roles_and_can_stop_the_growth() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=5");
    let app = app(&engine, "default", "ana");
    let ask =
        Ask::roles().id(7).role("chief", 1, size("cpu=2")).role("worker", 1..=9, size("cpu=1"));
    let members = obtain(&engine, &app, ask);
    assert_eq!(
        Vec::from_iter(members.iter().map(|it| (it.ask, it.role))),
        [(7, 0), (7, 1), (7, 1), (7, 1)]
    );
    assert!(app.waits().wait().unwrap()[0].to_string().contains("for 6 x"));
    app.allocate(Allocate::new().ask(cpus(0).id(7)).release(members[3].id)).wait().unwrap();
    assert_eq!((held(&app), app.waits().wait().unwrap()), (3, Vec::new()));
}

#[test]
fn a_formation_that_makes_no_sense_is_refused_with_the_reason() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=8");
    let (job, one) = (job(&engine, "default"), || size("cpu=1"));
    for (gang, reason) in [
        (job.gang(), "at least one member"),
        (job.gang().role("a", 0..=4, one()), "at least one member"),
        (job.gang().role("a", std::ops::RangeInclusive::new(3, 2), one()), "the least first"),
        (job.gang().role("a", 1, one()).role("a", 1, one()), "two roles"),
        (job.gang().role("a", 1, one()).per_node(0), "no member on a node"),
        (job.gang().role("a", u32::MAX, one()), "valid number"),
        (job.gang().role("a", 1, one()).time_limit(secs(0)), "time limit"),
    ] {
        let error = gang.wait().unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn members_that_complement_each_other_are_seated_on_any_number_of_nodes() {
    for nodes in [4, 12, 500] {
        let engine = simulated(Settings::new());
        add_nodes(&engine, nodes as usize, "cpu=10");
        let gang = job(&engine, "default").gang().role("a", nodes, size("cpu=4"));
        assert_eq!(
            gang.role("b", 2 * nodes, size("cpu=3")).wait().unwrap().len(),
            3 * nodes as usize
        );
    }
}

#[test]
fn an_elastic_gang_takes_the_smallest_rack_in_which_it_can_grow_to_its_most() {
    let engine = simulated(Settings::new());
    add_racks(&engine, &[2, 8, 4], "cpu=4");
    let gang = job(&engine, "default").gang().role("worker", 2..=4, size("cpu=4"));
    assert!(gang.within(Domain::Rack).wait().unwrap()[0].node().starts_with("r2"));
}

#[test]
fn a_role_joins_the_members_that_a_gang_already_has() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=4");
    let gang = job(&engine, "default").acquire_gang(3, size("cpu=2"));
    let gang = gang.role("launcher", 1, size("cpu=1")).wait().unwrap();
    assert_eq!((gang.role("member").count(), gang.role("launcher").count()), (3, 1));
}

#[test]
fn a_refusal_names_the_attribute_or_the_member_that_no_node_suits() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=4");
    let gang = || job(&engine, "default").gang().role("worker", 2, size("cpu=1"));
    let refusal = |gang: heddle::Acquiring<Gang>| gang.wait().unwrap_err().to_string();
    assert!(refusal(gang().within(Domain::attribute("row"))).contains("attribute `row`"));
    assert!(refusal(gang().role("launcher", 1, size("cpu=7"))).contains("vcores=7"));
}
