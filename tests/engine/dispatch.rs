use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use heddle::{
    Allocate, App, AppSpec, Call, Engine, Error, Heartbeat, Job, Lease, Node, NodeView, Notice,
    Pending, Placement, Settings, Subscription,
};

use crate::support::*;

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    fn sent<T: Send + 'static>() {}
    let _ = (
        shared::<Engine>,
        shared::<Node>,
        shared::<App>,
        shared::<Job>,
        shared::<Lease>,
        shared::<Error>,
    );
    let _ = (sent::<Call<App>>, sent::<Pending<Lease>>, shared::<Subscription>);
}

#[test]
fn calls_for_one_application_keep_their_order_on_many_shards() {
    let engine = Engine::builder()
        .settings(Settings::new().shards(8).threads(3).door_capacity(16))
        .start()
        .unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let job = app(&engine, "default", "ana");
                let reports = Vec::from_iter((1..=500).map(|count| {
                    drop(job.allocate(cpus(count)).send());
                    job.report().send()
                }));
                assert!(
                    reports
                        .into_iter()
                        .map(|report| report.wait().unwrap().outstanding)
                        .eq(1..=500)
                );
            });
        }
    });
    assert_clean(&engine);
}

#[test]
fn a_full_door_hands_the_command_back() {
    let engine = simulated(Settings::new().door_capacity(2));
    let submit = || engine.submit(AppSpec::new("default")).try_send();
    let admitted = [submit().unwrap(), submit().unwrap()];
    let handed_back = submit().unwrap_err();
    assert_eq!(engine.stats().backlog(), 2);
    assert_eq!(admitted.map(|app| app.wait().unwrap().id().number()), [1, 2]);
    assert_eq!(handed_back.try_send().unwrap().wait().unwrap().id().number(), 3);
}

#[test]
fn heartbeats_that_outrun_the_dispatcher_merge_and_lose_no_completion() {
    let engine = simulated(Settings::new());
    let node = add_nodes(&engine, 1, "cpu=1000").remove(0);
    let job = app(&engine, "default", "ana");
    for container in obtain(&engine, &job, cpus(1000)) {
        node.heartbeat(Heartbeat::new().completed(container.id, 0)).unwrap();
    }
    assert_eq!(engine.stats().backlog(), 1);
    engine.settle().wait().unwrap();
    assert_eq!(job.allocate(Allocate::new()).wait().unwrap().completed.len(), 1000);
    let stats = engine.stats();
    let handled = |kind| {
        stats
            .lanes
            .iter()
            .flat_map(|lane| &lane.events)
            .filter(|it| it.kind == kind)
            .map(|it| it.handled)
            .sum::<u64>()
    };
    // The releases of one ask travel as one run.
    assert_eq!([handled("heartbeat"), handled("release"), stats.backlog()], [1, 1, 0]);
}

#[test]
fn shutdown_answers_all_that_was_accepted_and_refuses_the_rest() {
    let engine = Engine::builder().start().unwrap();
    let mut notices = engine.subscribe(1 << 16);
    let never = engine.job("default").open().wait().unwrap().acquire(size("cpu=1")).send();
    let accepted = Vec::from_iter((0..2000).map(|_| engine.submit(AppSpec::new("default")).send()));
    engine.shutdown().wait().unwrap();
    assert!(accepted.into_iter().all(|app| app.wait().is_ok()));
    assert!(matches!(never.wait(), Err(Error::ShutDown)));
    assert!(matches!(engine.snapshot().wait(), Err(Error::ShutDown)));
    assert!(matches!(engine.audit().wait(), Err(Error::ShutDown)));
    engine.settle().wait().unwrap();
    assert!(std::iter::from_fn(|| notices.wait()).count() >= 2000);
}

#[test]
fn dropping_the_last_handle_ends_the_engine() {
    let mut notices = Engine::builder().start().unwrap().subscribe(1);
    assert!(notices.wait().is_none());
}

#[test]
fn a_slow_subscriber_is_told_what_it_missed() {
    let engine = simulated(Settings::new());
    let mut notices = engine.subscribe(4);
    add_nodes(&engine, 10, "cpu=1");
    assert_eq!(notices.try_recv().unwrap().unwrap_err().count, 6);
    assert_eq!(std::iter::from_fn(|| notices.try_recv()).filter(Result::is_ok).count(), 4);
}

#[test]
fn an_audit_is_clean_while_other_threads_keep_the_engine_busy() {
    let engine = Engine::builder().start().unwrap();
    add_nodes(&engine, 3, "cpu=2");
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let job = engine.job("default").open().wait().unwrap();
                while !done.load(Ordering::Relaxed) {
                    drop(job.acquire(size("cpu=2")).wait().unwrap());
                }
            });
        }
        let audits = Vec::from_iter((0..200).map(|_| engine.audit().wait()));
        done.store(true, Ordering::Relaxed);
        assert!(
            audits.iter().all(|audit| audit.as_ref().is_ok_and(|audit| audit.is_clean())),
            "{audits:?}"
        );
    });
}

struct Fuse(Arc<AtomicBool>);

impl Placement for Fuse {
    fn rank(&self, _: &NodeView<'_>) -> u8 {
        assert!(!self.0.load(Ordering::SeqCst), "the policy blew up");
        0
    }
}

#[test]
fn a_panic_in_the_ledger_stops_the_engine_loudly_and_answers_every_waiter() {
    // On a grant it strikes a scheduler, and on a release a shard.
    for on_release in [false, true] {
        let blown = Arc::new(AtomicBool::new(false));
        let engine = Engine::builder().placement(Fuse(Arc::clone(&blown))).start().unwrap();
        add_nodes(&engine, 1, "cpu=2");
        let job = engine.job("default").open().wait().unwrap();
        let (lease, waiter) =
            (job.acquire(size("cpu=1")).wait().unwrap(), job.acquire(size("cpu=9")).send());
        blown.store(true, Ordering::SeqCst);
        let _kept = if on_release {
            drop(lease);
            None
        } else {
            Some((lease, job.acquire(size("cpu=1")).send()))
        };
        let error = waiter.wait().unwrap_err();
        assert!(error.is_fatal() && error.to_string().contains("the policy blew up"), "{error}");
        assert!(matches!(engine.shutdown().wait(), Err(Error::Failed { .. })));
    }
}

#[test]
fn the_same_seed_gives_the_same_history() {
    let history = |seed| -> Vec<Notice> {
        let engine = Engine::builder().seed(seed).simulate().unwrap();
        let mut notices = engine.subscribe(1000);
        add_nodes(&engine, 8, "cpu=4");
        let apps = Vec::from_iter((0..4).map(|_| app(&engine, "default", "ana")));
        apps.iter().for_each(|app| drop(app.allocate(cpus(10)).send()));
        std::iter::from_fn(|| notices.wait()).map(Result::unwrap).collect()
    };
    assert_eq!(history(7), history(7));
    assert_ne!(history(7), history(8));
}

#[test]
fn a_threaded_engine_jumps_a_manual_clock_and_a_real_one_refuses() {
    let engine = Engine::builder().manual_clock().start().unwrap();
    let job = engine.submit(AppSpec::new("default").lifetime(secs(86_400 * 30))).wait().unwrap();
    engine.advance(secs(86_400 * 365)).wait().unwrap();
    assert_eq!(job.report().wait().unwrap().ended_at, Some(secs(86_400 * 30)));
    assert!(matches!(
        Engine::builder().start().unwrap().advance(secs(1)).wait(),
        Err(Error::RealClock)
    ));
}

#[test]
fn a_simulated_engine_says_when_a_wait_would_never_end() {
    let job = simulated(Settings::new()).job("default").open().wait().unwrap();
    assert!(matches!(job.acquire(size("cpu=1")).wait(), Err(Error::WouldHang)));
}
