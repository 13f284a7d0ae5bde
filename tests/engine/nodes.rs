use heddle::{
    Allocate, Departure, Devices, Error, Exit, Heartbeat, Node, NodeSpec, NodeState, Outcome,
    Settings,
};

use crate::support::*;

fn state(node: &Node) -> NodeState {
    node.report().wait().unwrap().state
}

fn exits(app: &heddle::App) -> Vec<Exit> {
    app.allocate(Allocate::new()).wait().unwrap().completed.iter().map(|ended| ended.exit).collect()
}

#[test]
fn a_silent_node_is_lost_with_its_containers_and_may_return() {
    let engine = simulated(Settings::new().node_timeout(Some(secs(600))));
    let node = add_nodes(&engine, 1, "cpu=4").remove(0);
    let job = app(&engine, "default", "ana");
    obtain(&engine, &job, cpus(2));
    for _ in 0..3 {
        engine.advance(secs(599)).wait().unwrap();
        node.heartbeat(Heartbeat::new()).unwrap();
    }
    assert_eq!(state(&node), NodeState::Running);
    engine.advance(secs(600)).wait().unwrap();
    assert_eq!((state(&node), exits(&job)), (NodeState::Lost, vec![Exit::NodeLost; 2]));
    assert_eq!(node.heartbeat(Heartbeat::new()).unwrap().left, Some(NodeState::Lost));
    assert_eq!(node.heartbeat(Heartbeat::new()).unwrap().left, Some(NodeState::Lost));
    assert!(matches!(node.recommission().wait(), Err(Error::NodeGone { .. })));

    let returned = add_nodes(&engine, 1, "cpu=4").remove(0);
    assert_ne!(returned.id(), node.id());
    assert_eq!(obtain(&engine, &job, cpus(9)).len(), 4);
}

#[test]
fn an_unhealthy_node_holds_nothing_until_it_recovers() {
    let engine = simulated(Settings::new());
    let node = add_nodes(&engine, 1, "cpu=2").remove(0);
    let job = app(&engine, "default", "ana");
    let running = obtain(&engine, &job, cpus(3))[0].id;
    node.heartbeat(Heartbeat::new().running([running])).unwrap();
    engine.settle().wait().unwrap();
    node.heartbeat(Heartbeat::new().unhealthy("disk full")).unwrap();
    assert_eq!((state(&node), held(&job)), (NodeState::Unhealthy, 0));
    assert_eq!(node.heartbeat(Heartbeat::new().healthy()).unwrap().stop, [running]);
    assert_eq!((state(&node), held(&job)), (NodeState::Running, 1));
}

#[test]
fn decommissioning_waits_for_containers_and_for_the_apps_that_ran_there() {
    let engine = simulated(Settings::new());
    let node = add_nodes(&engine, 1, "cpu=4").remove(0);
    let job = app(&engine, "default", "ana");
    let container = obtain(&engine, &job, cpus(1))[0].id;
    node.heartbeat(Heartbeat::new().running([container])).unwrap();
    node.decommission(None).wait().unwrap();
    assert_eq!(obtain(&engine, &job, cpus(1)), []);
    node.heartbeat(Heartbeat::new().running([]).completed(container, 0)).unwrap();
    engine.advance(secs(86_400)).wait().unwrap();
    assert_eq!((state(&node), held(&job)), (NodeState::Decommissioning, 0));
    job.finish(Outcome::Succeeded).wait().unwrap();
    assert_eq!(state(&node), NodeState::Decommissioned);
    assert_at_zero(&engine);
}

#[test]
fn decommissioning_times_out_unless_it_is_called_off() {
    let engine = simulated(Settings::new());
    let nodes = add_nodes(&engine, 2, "cpu=1");
    let job = app(&engine, "default", "ana");
    obtain(&engine, &job, cpus(2));
    nodes.iter().for_each(|node| node.decommission(Some(secs(60))).wait().unwrap());
    nodes[1].recommission().wait().unwrap();
    engine.advance(secs(60)).wait().unwrap();
    assert_eq!(
        (state(&nodes[0]), state(&nodes[1]), held(&job)),
        (NodeState::Decommissioned, NodeState::Running, 1)
    );
}

#[test]
fn a_draining_node_takes_no_room_from_the_others() {
    let engine = simulated(Settings::new());
    let nodes = add_nodes(&engine, 2, "cpu=2");
    let job = app(&engine, "default", "ana");
    obtain(&engine, &job, cpus(2).host("n0").strict());
    nodes[0].decommission(None).wait().unwrap();
    assert_eq!(obtain(&engine, &job, cpus(5)).len(), 2);
}

#[test]
fn heartbeat_lists_reveal_missing_and_unknown_containers_in_any_order() {
    let engine = simulated(Settings::new());
    let node = add_nodes(&engine, 1, "cpu=4").remove(0);
    let job = app(&engine, "default", "ana");
    let ids = Vec::from_iter(obtain(&engine, &job, cpus(4)).iter().map(|it| it.id));
    let beat = |heartbeat| {
        let orders = node.heartbeat(heartbeat).unwrap();
        engine.settle().wait().unwrap();
        orders.stop
    };
    job.allocate(Allocate::new().release(ids[3])).wait().unwrap();
    beat(Heartbeat::new().running(&ids[..]));
    assert_eq!(beat(Heartbeat::new().running([ids[2], ids[1], ids[0]])), [ids[3]]);
    assert_eq!(exits(&job), [Exit::Released]);
    beat(Heartbeat::new().running([ids[1]]).completed(ids[2], 7).completed(ids[2], 7));
    assert_eq!(exits(&job), [Exit::Code(7), Exit::Missing]);
    assert_eq!(held(&job), 1);
}

#[test]
fn a_node_that_shrinks_keeps_its_containers_and_their_devices() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=8,gpu=2");
    let job = engine.job("default").open().wait().unwrap();
    let lease = job.acquire(size("gpu=2")).wait().unwrap();
    let with_devices = |indices: &[usize]| {
        let devices = Devices::new(indices.iter().copied()).unwrap();
        engine.register_node(NodeSpec::new("n0", size("cpu=8")).devices(devices)).wait().unwrap();
    };
    with_devices(&[]);
    assert_eq!(lease.revocation(), None);
    let _cpu = job.acquire(size("cpu=1")).wait().unwrap();
    with_devices(&[1, 2, 5]);
    assert_eq!(job.acquire(size("gpu=1")).wait().unwrap().devices().to_string(), "2");
    assert_clean(&engine);
}

#[test]
fn utilization_is_summed_from_node_to_queue_to_cluster() {
    let engine =
        simulated(Settings::new().queue(heddle::Queue::new("a")).queue(heddle::Queue::new("b")));
    let nodes = add_nodes(&engine, 2, "cpu=8,gpu=4");
    obtain(&engine, &app(&engine, "a", "ana"), heddle::Ask::new(size("gpu=3")).host("n0").strict());
    obtain(&engine, &app(&engine, "b", "ben"), heddle::Ask::new(size("gpu=1")).host("n0").strict());
    nodes[0].heartbeat(Heartbeat::new().utilization(size("gpu=2.4,unheard-of=1"))).unwrap();
    nodes[1].heartbeat(Heartbeat::new().utilization(size("gpu=0"))).unwrap();
    let snapshot = engine.snapshot().wait().unwrap();
    let gpus = |it: &heddle::Utilization| (it.total.get("gpu"), it.average_per_unit.get("gpu"));
    assert_eq!(gpus(&snapshot.node("n0").unwrap().utilization), (2.4, 0.6));
    assert_eq!(gpus(&snapshot.queue("root.a").unwrap().utilization), (1.8, 0.6));
    assert_eq!(gpus(&snapshot.utilization), (2.4, 0.3));

    nodes[0].remove(Departure::Shutdown).wait().unwrap();
    assert_eq!(gpus(&engine.snapshot().wait().unwrap().utilization), (0.0, 0.0));
}

#[test]
fn a_node_that_shrinks_below_its_containers_takes_no_room_from_the_others() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=8");
    let job = app(&engine, "default", "ana");
    obtain(&engine, &job, cpus(8).host("n0").strict());
    engine.add_node("n0", size("cpu=1")).wait().unwrap();
    assert_eq!(obtain(&engine, &job, cpus(20)).len(), 8);
    job.kill().wait().unwrap();
    assert_eq!(engine.queues().wait().unwrap().partitions[0].total, size("cpu=9"));
}
