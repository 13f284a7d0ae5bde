use std::future::IntoFuture;
use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;

use heddle::{AppState, Departure, Engine, Error, Exit, Queue, Settings};

use crate::support::*;

#[test]
fn a_lease_names_its_node_and_devices_and_is_released_on_drop() {
    let engine = Engine::builder().start().unwrap();
    add_nodes(&engine, 1, "cpu=8,gpu=4");
    let job = engine.job("default").open().wait().unwrap();
    let first = job.acquire(size("cpu=1,gpu=3")).wait().unwrap();
    assert_eq!((first.node(), first.devices().to_string()), ("n0", "0,1,2".into()));
    let second = job.acquire(size("gpu=2")).send();
    drop(first);
    let second = second.wait().unwrap();

    let app = job.app().clone();
    drop(job);
    engine.settle().wait().unwrap();
    assert_eq!(app.report().wait().unwrap().state, AppState::Running, "a lease keeps its job open");
    drop(second);
    assert_at_zero(&engine);
    assert_eq!(app.report().wait().unwrap().state, AppState::Finished);
}

#[test]
fn acquiring_can_time_out_on_the_real_clock() {
    let engine = Engine::builder().start().unwrap();
    let job = engine.job("default").open().wait().unwrap();
    let answer = job.acquire(size("cpu=1")).timeout(secs(1) / 100).wait();
    assert!(matches!(answer, Err(Error::TimedOut)));
    assert_at_zero(&engine);
}

#[test]
fn a_holder_is_told_why_its_lease_is_gone() {
    let engine = Engine::builder().start().unwrap();
    let nodes = add_nodes(&engine, 2, "cpu=1");
    let job = engine.job("default").open().wait().unwrap();
    let [lost, killed] =
        ["n0", "n1"].map(|host| job.acquire(size("cpu=1")).host(host).strict().wait().unwrap());
    let waiting = job.acquire(size("cpu=1")).send();
    nodes[0].remove(Departure::Lost).wait().unwrap();
    assert_eq!(lost.revoked().wait().unwrap(), Exit::NodeLost);
    assert_eq!(killed.revocation(), None);
    job.app().kill().wait().unwrap();
    assert_eq!(killed.revoked().wait().unwrap(), Exit::AppEnded);
    assert!(matches!(waiting.wait(), Err(Error::AppEnded { .. })));
}

#[test]
fn a_job_whose_opening_is_given_up_does_not_stay() {
    let engine = simulated(Settings::new());
    drop(engine.job("default").open().send());
    engine.settle().wait().unwrap();
    assert_eq!(engine.queues().wait().unwrap().queues[0].apps, 0);
}

#[test]
fn two_engines_share_nothing() {
    let [one, other] = [(), ()].map(|()| Engine::builder().start().unwrap());
    add_nodes(&one, 1, "cpu=1");
    assert!(other.node("n0").is_none());
    other.shutdown().wait().unwrap();
    assert!(one.job("default").open().wait().unwrap().acquire(size("cpu=1")).wait().is_ok());
}

#[test]
fn a_hundred_thousand_acquires_given_up_at_random_points_leave_everything_at_zero() {
    const THREADS: u64 = 4;
    let engine = Engine::builder()
        .queue(Queue::new("q0").weight(3))
        .queue(Queue::new("q1"))
        .start()
        .unwrap();
    add_nodes(&engine, 4, "cpu=8,gpu=2");
    let churn = |seed: u64| {
        let mut dice = fastrand::Rng::with_seed(seed);
        let job = engine.job(&format!("q{}", seed % 2)).open().wait().unwrap();
        let (mut waiting, mut granted) = (Vec::new(), 0);
        for _ in 0..100_000 / THREADS {
            let wanted = size(["cpu=1", "cpu=3", "cpu=1,gpu=0.3", "gpu=1"][dice.usize(..4)]);
            match dice.u8(..100) {
                0..5 => drop(job.acquire_gang(3, wanted).send()),
                5..30 => drop(job.acquire(wanted).send()),
                30..50 => drop(
                    pin!(job.acquire(wanted).into_future())
                        .poll(&mut Context::from_waker(Waker::noop())),
                ),
                50..60 => waiting.push(job.acquire(wanted).timeout(secs(0)).send()),
                60..95 => waiting.push(job.acquire(wanted).send()),
                _ => {
                    // A thread that blocks while it holds leases could wait for one that does the same.
                    waiting.clear();
                    granted += usize::from(job.acquire(wanted).wait().is_ok());
                }
            }
            if waiting.len() > 6 {
                drop(waiting.swap_remove(dice.usize(..waiting.len())));
            }
        }
        granted
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|seed| scope.spawn(move || churn(seed))));
        assert!(threads.into_iter().all(|thread| thread.join().unwrap() > 1000));
    });
    assert_at_zero(&engine);
    assert_eq!(engine.queues().wait().unwrap().queues[0].apps, 0);
}

#[tokio::test]
async fn it_works_inside_tokio_and_a_lost_select_gives_up_the_wait() {
    let engine = Engine::builder().start().unwrap();
    engine.add_node("n0", size("cpu=1")).await.unwrap();
    let job = engine.job("default").open().await.unwrap();
    let lease = job.acquire(size("cpu=1")).await.unwrap();
    assert!(tokio::time::timeout(secs(1) / 100, job.acquire(size("cpu=1"))).await.is_err());
    drop(lease);
    assert!(tokio::spawn(job.acquire(size("cpu=1")).into_future()).await.unwrap().is_ok());
    engine.shutdown().await.unwrap();
}

#[test]
fn it_works_inside_an_actix_system() {
    actix::System::new().block_on(async {
        let engine = Engine::builder().start().unwrap();
        engine.add_node("n0", size("cpu=1")).await.unwrap();
        let lease =
            engine.job("default").open().await.unwrap().acquire(size("cpu=1")).await.unwrap();
        assert_eq!(lease.node(), "n0");
        engine.shutdown().await.unwrap();
    });
}
