//! Time limits, backfilling, and protection from preemption.

use heddle::{Engine, Exit, Job, Preemption, Queue, Settings};

use crate::support::*;

fn pass(engine: &Engine, seconds: u64) {
    engine.advance(secs(seconds)).wait().unwrap();
}

fn rivals(preemption: Preemption) -> (Engine, Job, Job) {
    let engine = simulated(
        Settings::new().queue(Queue::new("a")).queue(Queue::new("b")).preemption(preemption),
    );
    add_nodes(&engine, 2, "cpu=4");
    let (a, b) = (job(&engine, "a"), job(&engine, "b"));
    (engine, a, b)
}

#[test]
fn a_lease_is_warned_at_its_time_limit_and_revoked_after_the_grace() {
    let engine = simulated(Settings::new().queue(Queue::new("short").time_limit(secs(100))));
    add_nodes(&engine, 1, "cpu=4");
    let job = job(&engine, "short");
    for (asked, limit) in [(Some(60), 60), (Some(600), 100), (None, 100)] {
        let lease = asked
            .map(secs)
            .into_iter()
            .fold(job.acquire(size("cpu=4")), |it, limit| it.time_limit(limit));
        let lease = lease.wait().unwrap();
        pass(&engine, limit - 1);
        assert!(lease.warned().wait().is_err());
        pass(&engine, 15);
        assert_eq!((lease.warned().wait().is_ok(), lease.revocation()), (true, None));
        pass(&engine, 1);
        assert_eq!(lease.revocation(), Some(Exit::TimeLimit));
    }
    assert_at_zero(&engine);
}

#[test]
fn held_room_is_lent_only_to_work_that_ends_before_the_gang_could_start() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=4");
    let [first, second, long, endless, short] = [(); 5].map(|()| job(&engine, "default"));
    let running = first.acquire(size("cpu=4")).time_limit(secs(100)).wait().unwrap();
    let gang = second.acquire_gang(2, size("cpu=4")).send();
    assert_eq!(cause(&engine, &second), "others-ahead");
    let _long = long.acquire(size("cpu=4")).time_limit(secs(101)).send();
    let _endless = endless.acquire(size("cpu=4")).send();
    let lent = short.acquire(size("cpu=4")).time_limit(secs(100)).wait().unwrap();
    drop(lent);
    assert_eq!((cause(&engine, &long), cause(&engine, &endless)), ("time-limit", "held"));
    assert!(long.waits().wait().unwrap()[0].to_string().contains("ends within 1m 40s"));
    pass(&engine, 100);
    drop(running);
    assert_eq!(gang.wait().unwrap().len(), 2);
    assert_clean(&engine);
}

#[test]
fn protected_work_stays_within_its_guarantee_and_is_never_preempted() {
    let (engine, own, rival) = rivals(Preemption::new());
    let ordinary = own.acquire(size("cpu=4")).wait().unwrap();
    let protected = own.acquire(size("cpu=4")).non_preemptable().wait().unwrap();
    let taken = rival.acquire(size("cpu=4")).send();
    pass(&engine, 60);
    assert_eq!((ordinary.revocation(), protected.revocation()), (Some(Exit::Preempted), None));
    drop(taken.wait().unwrap());

    let more = own.acquire(size("cpu=1")).non_preemptable().send();
    assert_eq!(cause(&engine, &own), "protection");
    drop(protected);
    assert!(more.wait().is_ok());
}

#[test]
fn protection_lapses_while_the_guarantee_is_too_small_for_it() {
    let (engine, own, rival) = rivals(Preemption::new());
    let protected = own.acquire(size("cpu=4")).non_preemptable().wait().unwrap();
    let _held = rival.acquire(size("cpu=4")).wait().unwrap();
    let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b").weight(7));
    engine.refresh(&settings.preemption(Preemption::new())).wait().unwrap();
    let _wanted = rival.acquire(size("cpu=3")).send();
    pass(&engine, 60);
    assert_eq!(protected.revocation(), Some(Exit::Preempted));
}

#[test]
fn nothing_is_preempted_before_its_least_run_time_up_to_the_limit_of_the_settings() {
    for (asked, granted) in [(200, 200), (9999, 300)] {
        let (engine, own, rival) = rivals(Preemption::new().max_least_run(secs(300)));
        let gang = own.acquire_gang(2, size("cpu=4")).least_run(secs(asked)).wait().unwrap();
        let taken = rival.acquire(size("cpu=4")).send();
        pass(&engine, granted - 1);
        assert_eq!((gang[0].warned().wait().is_ok(), cause(&engine, &rival)), (false, "least-run"));
        pass(&engine, 30);
        assert_eq!(gang.revocation(), Some(Exit::Preempted));
        assert!(taken.wait().is_ok());
    }
}
