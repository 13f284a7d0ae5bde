//! Leases and containers that grow and shrink in place.

use std::pin::pin;

use futures_util::FutureExt;
use heddle::{Error, Exit, Preemption, Queue, Settings};

use crate::support::*;

#[test]
fn a_lease_grows_and_shrinks_on_its_node_and_keeps_its_gpus() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=8,gpu=4");
    let job = job(&engine, "default");
    let (first, mut lease) = (
        job.acquire(size("gpu=1")).wait().unwrap(),
        job.acquire(size("cpu=2,gpu=1")).wait().unwrap(),
    );
    let id = lease.id();
    for (new, devices) in [("cpu=6,gpu=3", "1,2,3"), ("cpu=8,gpu=2", "1,2"), ("cpu=1,gpu=0.5", "1")]
    {
        lease.resize_blocking(size(new)).unwrap();
        assert_eq!(
            (lease.id(), lease.size().get("cpu"), &*lease.devices().to_string()),
            (id, size(new).get("cpu"), devices)
        );
        assert_clean(&engine);
    }
    assert_eq!(job.acquire(size("cpu=7,gpu=2")).wait().unwrap().devices().to_string(), "2,3");
    drop((first, lease));
    assert_at_zero(&engine);
}

#[test]
fn growth_waits_for_room_and_for_limits_and_changes_nothing_if_given_up() {
    let engine = simulated(
        Settings::new().queue(Queue::new("half").max_percent(50)).queue(Queue::new("all")),
    );
    add_nodes(&engine, 2, "cpu=8");
    let (own, other) = (job(&engine, "half"), job(&engine, "all"));
    let mut lease = own.acquire(size("cpu=2")).host("n0").strict().wait().unwrap();
    let _far = own.acquire(size("cpu=2")).host("n1").strict().wait().unwrap();
    let neighbour = other.acquire(size("cpu=4")).host("n0").strict().wait().unwrap();
    for (new, why) in [("cpu=7", "queue-maximum"), ("cpu=6", "node-full")] {
        let mut resize = pin!(lease.resize(size(new)));
        assert!((&mut resize).now_or_never().is_none());
        assert_eq!(cause(&engine, &own), why);
    }
    engine.settle().wait().unwrap();
    assert_eq!((own.waits().wait().unwrap(), lease.size().get("cpu")), (Vec::new(), 2.0));

    // Room that comes after the last look, and before the wait is given up, goes back too.
    let mut resize = Box::pin(lease.resize(size("cpu=6")));
    assert!((&mut resize).now_or_never().is_none());
    drop(neighbour);
    engine.settle().wait().unwrap();
    drop(resize);
    engine.settle().wait().unwrap();
    assert_eq!(own.app().report().wait().unwrap().used.get("cpu"), 4.0);
    assert!(matches!(lease.resize_blocking(size("cpu=0")), Err(Error::BadAsk { .. })));
    assert_clean(&engine);
}

#[test]
fn growth_within_the_guarantee_preempts_on_its_own_node() {
    let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b"));
    let engine = simulated(settings.preemption(Preemption::new()));
    add_nodes(&engine, 2, "cpu=4");
    let app = app(&engine, "a", "ana");
    let small = obtain(&engine, &app, cpus(1).host("n0").strict()).remove(0);
    let rival = job(&engine, "b");
    let leases = [3, 4].map(|cpus| {
        rival
            .acquire(size(&format!("cpu={cpus}")))
            .host(&format!("n{}", cpus - 3))
            .strict()
            .wait()
            .unwrap()
    });
    let grown = app.resize(small.id, size("cpu=4")).send();
    engine.advance(secs(60)).wait().unwrap();
    let grown = grown.wait().unwrap();
    assert_eq!((grown.id, grown.node, grown.size.get("cpu")), (small.id, small.node, 4.0));
    assert_eq!(leases.each_ref().map(|it| it.revocation()), [Some(Exit::Preempted), None]);
    assert_clean(&engine);
}

#[test]
fn growth_beyond_the_size_of_the_node_is_refused() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=4");
    let mut lease = job(&engine, "default").acquire(size("cpu=2")).wait().unwrap();
    engine.add_node("large", size("cpu=64")).wait().unwrap();
    let refusal = lease.resize_blocking(size("cpu=5")).unwrap_err();
    assert!(matches!(&refusal, Error::BadAsk { reason, .. } if reason.contains("n0")), "{refusal}");
}
