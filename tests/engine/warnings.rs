//! What a lease says of itself is true, on threads as in a simulation.

use std::thread;

use heddle::{
    Allocate, Departure, Engine, Error, Exit, GangChange, Lease, Preemption, Queue, Settings,
};

use crate::support::*;

/// With the queues `a` and `b`, preemption and a manual clock.
fn on_both_drivers(test: impl Fn(&Engine)) {
    let settings = Settings::new()
        .queue(Queue::new("a"))
        .queue(Queue::new("b"))
        .preemption(Preemption::default());
    let builder = || Engine::builder().settings(settings.clone());
    for engine in [builder().simulate(), builder().manual_clock().start()] {
        let engine = engine.unwrap();
        test(&engine);
        assert_at_zero(&engine);
    }
}

fn pass(engine: &Engine, seconds: u64) {
    engine.advance(secs(seconds)).wait().unwrap();
}

#[test]
fn a_gang_that_has_lost_a_node_holds_nothing() {
    on_both_drivers(|engine| {
        let nodes = add_nodes(engine, 3, "cpu=4");
        let gang = job(engine, "a").acquire_gang(3, size("cpu=4")).wait().unwrap();
        nodes[1].remove(Departure::Lost).wait().unwrap();
        assert_eq!(gang[0].revoked().wait().unwrap(), Exit::NodeLost);
        assert_at_zero(engine);
    });
}

#[test]
fn a_lost_lease_has_its_reason_by_the_time_that_it_is_warned() {
    let engine = Engine::builder().start().unwrap();
    let job = job(&engine, "default");
    for _ in 0..500 {
        let node = add_nodes(&engine, 1, "cpu=1").remove(0);
        let lease = job.acquire(size("cpu=1")).wait().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| node.remove(Departure::Lost).wait().unwrap());
            lease.warned().wait().unwrap();
            assert_eq!(lease.revocation(), Some(Exit::NodeLost));
        });
    }
}

#[test]
fn a_warning_is_withdrawn_when_its_preemption_is_called_off_and_can_come_again() {
    on_both_drivers(|engine| {
        add_nodes(engine, 2, "cpu=4");
        let (a, b) = (job(engine, "a"), job(engine, "b"));
        let leases = [(); 2].map(|()| a.acquire(size("cpu=4")).wait().unwrap());
        let warned = || leases.iter().find(|lease| lease.is_warned());

        let rival = b.acquire(size("cpu=4")).send();
        pass(engine, 5);
        let reprieved = warned().unwrap().reprieved();
        drop(rival);
        pass(engine, 5);
        assert!(reprieved.wait().unwrap() && warned().is_none());

        let rival = b.acquire(size("cpu=4")).send();
        pass(engine, 14);
        let victim = warned().unwrap();
        assert_eq!(victim.revocation(), None, "its grace has begun again");
        pass(engine, 10);
        assert!(!victim.reprieved().wait().unwrap() && rival.wait().is_ok());
    });
}

#[test]
fn a_master_hears_that_a_warning_is_withdrawn() {
    on_both_drivers(|engine| {
        add_nodes(engine, 2, "cpu=1");
        let master = app(engine, "a", "ana");
        obtain(engine, &master, cpus(2));
        let news = || master.allocate(Allocate::new()).wait().unwrap();
        let rival = job(engine, "b").acquire(size("cpu=1")).send();
        pass(engine, 5);
        let warned = news().warned;
        engine.pause().wait().unwrap();
        pass(engine, 1);
        assert_eq!((warned.len(), news().reprieved), (1, warned));
        drop(rival);
        master.kill().wait().unwrap();
    });
}

#[test]
fn a_drain_warns_one_grace_before_its_end_unless_it_is_called_off() {
    on_both_drivers(|engine| {
        let node = add_nodes(engine, 1, "cpu=4").remove(0);
        let lease = job(engine, "a").acquire(size("cpu=4")).wait().unwrap();
        let after = |seconds| {
            pass(engine, seconds);
            (lease.is_warned(), lease.revocation())
        };
        node.decommission(Some(secs(60))).wait().unwrap();
        assert_eq!([after(44), after(1)], [(false, None), (true, None)]);
        node.recommission().wait().unwrap();
        assert_eq!(after(100), (false, None));
        node.decommission(Some(secs(10))).wait().unwrap();
        assert_eq!([after(0), after(10)], [(true, None), (true, Some(Exit::NodeLost))]);
    });
}

#[test]
fn a_warning_stands_while_any_of_its_reasons_does() {
    on_both_drivers(|engine| {
        let node = add_nodes(engine, 1, "cpu=4").remove(0);
        let lease = job(engine, "a").acquire(size("cpu=4")).time_limit(secs(5)).wait().unwrap();
        node.decommission(Some(secs(10))).wait().unwrap();
        pass(engine, 6);
        node.recommission().wait().unwrap();
        pass(engine, 1);
        assert!(lease.is_warned());
    });
}

#[test]
fn an_extra_says_what_has_become_of_it_alone() {
    on_both_drivers(|engine| {
        add_nodes(engine, 2, "cpu=4");
        let job = job(engine, "a");
        let mut gang = job.gang().role("worker", 1..=2, size("cpu=4")).wait().unwrap();
        pass(engine, 0);
        let Some(GangChange::Joined(extra)) = gang.try_changed() else { panic!("{gang:?}") };
        let node = engine.node(gang[1].node()).unwrap();
        node.decommission(Some(secs(10))).wait().unwrap();
        pass(engine, 1);
        assert_eq!(Vec::from_iter(gang.iter().map(Lease::is_warned)), [false, true]);
        node.recommission().wait().unwrap();
        assert!(gang[1].reprieved().wait().unwrap());
        node.remove(Departure::Lost).wait().unwrap();
        assert_eq!(gang[1].revoked().wait().unwrap(), Exit::NodeLost);
        pass(engine, 0);
        assert_eq!((gang[0].revocation(), gang.revocation()), (None, None));
        assert_eq!(
            Vec::from_iter(std::iter::from_fn(|| gang.try_changed())),
            [
                GangChange::Warned(extra),
                GangChange::Reprieved(extra),
                GangChange::Lost(extra, Exit::NodeLost)
            ]
        );
    });
}

#[test]
fn a_timeout_of_zero_takes_what_can_be_had_now() {
    on_both_drivers(|engine| {
        add_nodes(engine, 2, "cpu=4");
        let job = job(engine, "a");
        let one = || job.acquire(size("cpu=4")).timeout(secs(0)).wait();
        let pair = || job.acquire_gang(2, size("cpu=4")).timeout(secs(0)).wait();
        for _ in 0..200 {
            let first = one().unwrap();
            assert!(matches!(pair(), Err(Error::TimedOut)));
            let second = one().unwrap();
            assert!(matches!(one(), Err(Error::TimedOut)));
            drop((first, second));
            pass(engine, 0);
            drop(pair().unwrap());
            pass(engine, 0);
        }
        engine.pause().wait().unwrap();
        assert!(matches!(one(), Err(Error::TimedOut)));
    });
}

#[test]
fn every_ask_of_a_killed_job_is_told_that_it_has_ended() {
    on_both_drivers(|engine| {
        let job = job(engine, "a");
        let waiting = job.acquire(size("cpu=1")).send();
        job.app().kill().wait().unwrap();
        let has_ended = |error| matches!(error, Some(Error::AppEnded { .. }));
        assert!(has_ended(waiting.wait().err()));
        assert!(has_ended(job.acquire(size("cpu=1")).wait().err()));
        assert!(has_ended(job.acquire_gang(2, size("cpu=1")).wait().err()));
    });
}

#[tokio::test]
async fn in_a_simulation_a_dropped_lease_wakes_the_task_that_waits_for_it() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=1");
    let job = job(&engine, "default");
    let lease = job.acquire(size("cpu=1")).await.unwrap();
    let waiter = tokio::spawn(job.acquire(size("cpu=1")).send());
    tokio::task::yield_now().await;
    drop(lease);
    assert!(tokio::time::timeout(secs(60), waiter).await.unwrap().unwrap().is_ok());
}

#[tokio::test]
async fn in_a_simulation_holders_have_their_turn_within_the_grace() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=500");
    let (job, mut holders) = (job(&engine, "default"), Vec::new());
    for _ in 0..500 {
        let lease = job.acquire(size("cpu=1")).time_limit(secs(60)).await.unwrap();
        let engine = engine.clone();
        holders.push(tokio::spawn(async move {
            lease.warned().await.unwrap();
            tokio::task::yield_now().await;
            (engine.now(), lease.revocation())
        }));
    }
    engine.advance(secs(3600)).await.unwrap();
    for holder in holders {
        assert_eq!(holder.await.unwrap(), (secs(60), None));
    }
}
