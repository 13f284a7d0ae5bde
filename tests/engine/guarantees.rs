//! What a queue's guarantee promises when gangs, holds and preemption meet.

use futures_util::FutureExt;
use heddle::{
    AppSpec, Ask, Constraint, Devices, Engine, IntraQueue, Job, Label, Lease, NodeSpec, Pending,
    Preemption, Queue, Scope, Settings,
};

use crate::support::*;

pub(crate) const BOX: &str = "cpu=64,memory=512Gi,gpu=8";
pub(crate) const ONE: &str = "cpu=4,memory=16Gi,gpu=1";
pub(crate) const WHOLE: &str = "cpu=32,memory=128Gi,gpu=8";

/// Nodes `n0`, `n1` and so on with eight GPUs each, two to a rack.
pub(crate) fn cluster(settings: Settings, nodes: usize) -> Engine {
    let engine = simulated(settings);
    for n in 0..nodes {
        let node = NodeSpec::new(&format!("n{n}"), size(BOX)).rack(&format!("/r{}", n / 2));
        engine.register_node(node).wait().unwrap();
    }
    engine
}

pub(crate) fn halves() -> Settings {
    Settings::new().queue(Queue::new("a")).queue(Queue::new("b"))
}

pub(crate) fn on(job: &Job, each: &str, host: &str) -> Lease {
    job.acquire(size(each)).host(host).strict().wait().unwrap()
}

pub(crate) fn pass(engine: &Engine, seconds: u64) {
    engine.advance(secs(seconds)).wait().unwrap();
}

fn granted<T>(pending: &mut Pending<T>) -> Option<T> {
    pending.now_or_never().and_then(Result::ok)
}

fn kills(engine: &Engine) -> u64 {
    assert_clean(engine);
    engine.audit().wait().unwrap().preemptions
}

#[test]
fn preemption_for_an_affine_ask_clears_the_right_rack() {
    let engine = cluster(halves().preemption(Preemption::new()), 4);
    let (a, b) = (job(&engine, "a"), job(&engine, "b"));
    let _launcher =
        a.acquire(size("cpu=2,memory=4Gi")).host("n0").strict().tag("l").wait().unwrap();
    let mut batch = Vec::from_iter((0..4).map(|n| on(&b, WHOLE, &format!("n{n}"))));
    let mut worker =
        a.acquire(size(WHOLE)).constraint(Constraint::affinity(Scope::Rack, "l")).send();
    let mut asked_again = Vec::new();
    for _ in 0..100 {
        pass(&engine, 3);
        let lost = batch.extract_if(.., |lease| lease.revocation().is_some()).count();
        asked_again.extend((0..lost).map(|_| b.acquire(size(WHOLE)).send()));
    }
    let worker = granted(&mut worker);
    assert_eq!((worker.is_some(), kills(&engine)), (true, 1));
}

#[test]
fn an_urgent_gang_passes_a_gathering_one_of_low_priority() {
    let within = IntraQueue::new().priority_first(true);
    let engine = cluster(Settings::new().preemption(Preemption::new().within_queues(within)), 4);
    let open = |priority| engine.job("default").priority(priority).open().wait().unwrap();
    let _running = on(&open(100), ONE, "n0");
    let _low =
        open(0).acquire_gang(3, size(WHOLE)).host("n0").host("n1").host("n2").strict().send();
    pass(&engine, 1);
    let mut high = open(50).acquire_gang(2, size(WHOLE)).send();
    engine.settle().wait().unwrap();
    let high = granted(&mut high);
    assert_eq!((high.is_some(), kills(&engine)), (true, 0));
}

#[test]
fn a_gang_for_a_full_rack_does_not_block_an_idle_rack() {
    let engine = cluster(halves(), 4);
    let a = job(&engine, "a");
    let _running = (on(&a, ONE, "n0"), on(&a, ONE, "n1"));
    let _first = a.acquire_gang(2, size(WHOLE)).rack("/r0").strict().send();
    pass(&engine, 1);
    let gang = job(&engine, "b").acquire_gang(2, size(WHOLE)).rack("/r1").strict().wait();
    assert_eq!(gang.unwrap().len(), 2);
}

#[test]
fn a_restart_does_not_change_who_is_preempted() {
    let victims = |is_restarted: bool| {
        let (engine, label) = (simulated(halves().preemption(Preemption::new())), "H100");
        let nodes = ["n0", "n1"].map(|name| {
            let node = NodeSpec::new(name, size(BOX)).label(label.parse().unwrap());
            engine.register_node(node).wait().unwrap()
        });
        let open =
            |queue, priority| engine.job(queue).priority(priority).label(label.parse().unwrap());
        let vital = if is_restarted {
            let job = open("root.b", 100).resumed().open().wait().unwrap();
            job.adopt(nodes[0].id(), size(WHOLE), Devices::new(0..8).unwrap()).wait().unwrap()
        } else {
            open("b", 100).open().wait().unwrap().acquire(size(WHOLE)).wait().unwrap()
        };
        let cheap = open("b", 0).open().wait().unwrap().acquire(size(WHOLE)).wait().unwrap();
        let _ask = open("a", 0).open().wait().unwrap().acquire(size(WHOLE)).send();
        pass(&engine, 60);
        (vital.revocation().is_some(), cheap.revocation().is_some())
    };
    assert_eq!([victims(false), victims(true)], [(false, true); 2]);
}

#[test]
fn a_gang_behind_another_causes_no_kill_until_it_may_start() {
    let settings = halves().queue(Queue::new("c")).preemption(Preemption::new());
    let engine = cluster(settings, 6);
    let (a, b, c) = (job(&engine, "a"), job(&engine, "b"), job(&engine, "c"));
    let blocker = on(&a, ONE, "n0");
    let mut first = b.acquire_gang(2, size(WHOLE)).rack("/r0").strict().send();
    let _borrowed = Vec::from_iter((2..6).map(|n| on(&c, WHOLE, &format!("n{n}"))));
    let mut second =
        a.acquire_gang(2, size("cpu=16,memory=64Gi,gpu=7")).host("n1").host("n2").strict().send();
    pass(&engine, 3600);
    assert_eq!((granted(&mut first).is_some(), granted(&mut second).is_some()), (false, false));
    assert_eq!(kills(&engine), 0);
    drop(blocker);
    engine.settle().wait().unwrap();
    drop(granted(&mut first).unwrap());
    pass(&engine, 60);
    let second = granted(&mut second);
    assert_eq!((second.is_some(), kills(&engine)), (true, 1));
}

#[test]
fn to_free_one_gpu_a_single_lease_is_taken_before_a_member_of_a_gang() {
    let engine = cluster(halves().preemption(Preemption::new()), 4);
    let singles =
        Vec::from_iter((0..8).map(|_| job(&engine, "b").acquire(size(ONE)).wait().unwrap()));
    let gang = job(&engine, "b").acquire_gang(24, size(ONE)).wait().unwrap();
    let mut ask = job(&engine, "a").acquire(size(ONE)).send();
    pass(&engine, 60);
    let lost = singles.iter().filter(|lease| lease.revocation().is_some()).count();
    assert_eq!((granted(&mut ask).is_some(), lost, gang[0].revocation()), (true, 1, None));
}

#[test]
fn gpus_come_back_from_a_tenant_that_strands_them_with_borrowed_cpus() {
    let engine = cluster(halves().preemption(Preemption::new()), 2);
    let b = job(&engine, "b");
    let hog = "cpu=16,memory=16Gi,gpu=1";
    let _leases = Vec::from_iter((0..8).map(|n| on(&b, hog, &format!("n{}", n % 2))));
    let mut ask = job(&engine, "a").acquire(size(WHOLE)).send();
    pass(&engine, 600);
    let ask = granted(&mut ask);
    assert_eq!((ask.is_some(), kills(&engine)), (true, 4));
}

#[test]
fn a_hold_leaves_a_node_that_starts_to_drain() {
    for members in [1, 2] {
        let engine = cluster(Settings::new(), 4);
        let job = job(&engine, "default");
        let mut running = Vec::from_iter((0..4).map(|n| Some(on(&job, ONE, &format!("n{n}")))));
        let mut gang = job.acquire_gang(members, size(WHOLE)).send();
        let held = || {
            engine.settle().wait().unwrap();
            let nodes = engine.snapshot().wait().unwrap().nodes;
            Vec::from_iter((0..4).filter(|&n| !nodes[n].holds.is_empty()))
        };
        let drained = held()[0];
        let node = engine.node(&format!("n{drained}")).unwrap();
        node.decommission(None).wait().unwrap();
        assert!(held().len() == members as usize && !held().contains(&drained));
        running[drained] = None;
        engine.settle().wait().unwrap();
        assert!(granted(&mut gang).is_none());
        running.clear();
        let _gang = gang.wait().unwrap();
        let containers = job.app().containers().wait().unwrap();
        assert!(containers.iter().all(|it| it.container.node != node.id()));
    }
}

#[test]
fn a_paused_engine_converts_no_hold() {
    let engine = cluster(Settings::new(), 2);
    let job = job(&engine, "default");
    let running = (on(&job, ONE, "n0"), on(&job, ONE, "n1"));
    let mut whole = job.acquire(size(WHOLE)).send();
    engine.settle().wait().unwrap();
    assert_eq!(engine.audit().wait().unwrap().reservations, 1);
    engine.pause().wait().unwrap();
    drop(running);
    pass(&engine, 60);
    assert!(granted(&mut whole).is_none());
    engine.resume().wait().unwrap();
    assert!(whole.wait().is_ok());
}

#[test]
fn a_relabelled_nodes_containers_are_charged_to_its_new_partition() {
    let (engine, ssd) = (simulated(Settings::new()), "ssd".parse::<Label>().unwrap());
    add_nodes(&engine, 2, "cpu=4");
    let app = engine.submit(AppSpec::new("default")).wait().unwrap();
    assert_eq!(obtain(&engine, &app, cpus(3).host("n0").strict()).len(), 3);
    engine.register_node(NodeSpec::new("n0", size("cpu=4")).label(ssd.clone())).wait().unwrap();
    engine.settle().wait().unwrap();
    let snapshot = engine.snapshot().wait().unwrap();
    let root = snapshot.queue("root").unwrap();
    assert_eq!((root.share().containers, root.share_in(&ssd).unwrap().containers), (0, 3));
    // The default partition has its whole node again, and the new one only what is free.
    assert_eq!(obtain(&engine, &app, cpus(9).id(1)).len(), 4);
    assert_eq!(
        obtain(&engine, &app, Ask::new(size("cpu=1")).count(9).id(2).label(ssd.into())).len(),
        1
    );
    app.kill().wait().unwrap();
    assert_at_zero(&engine);
}

#[test]
fn a_relabelled_nodes_masters_count_against_the_new_partitions_limit() {
    let settings = Settings::new().queue(Queue::new("q").master_percent(25));
    let (engine, ssd) = (simulated(settings), "ssd".parse::<Label>().unwrap());
    add_nodes(&engine, 1, "cpu=4");
    let submit = || engine.submit(AppSpec::new("q").master(size("cpu=1"))).wait().unwrap();
    submit().master().wait().unwrap();
    let mut second = submit().master().send();
    engine.register_node(NodeSpec::new("n0", size("cpu=4")).label(ssd.clone())).wait().unwrap();
    engine.add_node("n1", size("cpu=4")).wait().unwrap();
    engine.settle().wait().unwrap();
    assert!(granted(&mut second).is_some());
    let snapshot = engine.snapshot().wait().unwrap();
    assert_eq!(snapshot.queue("root.q").unwrap().share_in(&ssd).unwrap().masters.vcores(), 1.0);
}

#[test]
fn a_higher_priority_passes_its_peers_that_wait_for_the_same_host() {
    let engine = cluster(Settings::new(), 2);
    let jobs = [(); 4].map(|()| job(&engine, "default"));
    let running = on(&jobs[0], WHOLE, "n0");
    let mut waiting = jobs.each_ref().map(|job| {
        let pending = job.acquire(size(WHOLE)).host("n0").strict().send();
        engine.settle().wait().unwrap();
        pending
    });
    jobs[3].app().set_priority(5).wait().unwrap();
    drop(running);
    engine.settle().wait().unwrap();
    assert!(granted(&mut waiting[3]).is_some());
}

#[test]
fn a_backlog_that_is_pinned_to_a_full_host_is_served_in_order() {
    let engine = cluster(Settings::new(), 2);
    let job = job(&engine, "default");
    let mut running = on(&job, WHOLE, "n0");
    let backlog =
        Vec::from_iter((0..50).map(|_| job.acquire(size(WHOLE)).host("n0").strict().send()));
    assert!(job.acquire(size(WHOLE)).wait().is_ok());
    for next in backlog {
        drop(running);
        running = next.wait().unwrap();
    }
}

#[test]
fn a_hold_moves_on_from_a_node_whose_container_never_ends() {
    let engine = cluster(Settings::new(), 2);
    let (large, small) = (job(&engine, "default"), job(&engine, "default"));
    let _service = on(&small, ONE, "n0");
    let mut stream = std::collections::VecDeque::from_iter((0..8).map(|_| on(&small, ONE, "n1")));
    let mut whole = large.acquire(size(WHOLE)).send();
    let mut asks = Vec::new();
    for _ in 0..200 {
        asks.push(small.acquire(size(ONE)).host("n1").strict().send());
        drop(stream.pop_front());
        engine.settle().wait().unwrap();
        asks.retain_mut(|ask| granted(ask).map(|lease| stream.push_back(lease)).is_none());
    }
    assert!(granted(&mut whole).is_some());
}
