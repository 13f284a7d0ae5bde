//! Checks of a host's own code: what they reach, what they report, and what they refuse.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use heddle::check::{Check, CheckError, Failure, Fault, Sim, Trace, View};
use heddle::{Departure, Engine, Error, Heartbeat, Job, Node, NoticeKind, Resources, Settings};
use parking_lot::Mutex;

fn gpus(count: u32) -> Resources {
    Resources::default().with("gpu", f64::from(count))
}

/// Two nodes with a GPU each, and two jobs.
async fn cluster(engine: &Engine) -> Result<([Node; 2], [Job; 2]), Error> {
    let nodes = [engine.add_node("a", gpus(1)).await?, engine.add_node("b", gpus(1)).await?];
    Ok((nodes, [engine.job("default").open().await?, engine.job("default").open().await?]))
}

fn failure(check: &Check) -> Failure {
    match check.run() {
        Err(CheckError::Failed(failure)) => *failure,
        other => panic!("{other:?}"),
    }
}

type Program = fn(Engine) -> LocalBoxFuture<'static, Result<String, Error>>;

/// Each tells what it saw.
const RACY: [(&str, Program); 5] = [
    ("a loss against its news", |engine| {
        Box::pin(async move {
            let ([a, _], [job, _]) = cluster(&engine).await?;
            let gang = job.acquire_gang(2, gpus(1)).await?;
            a.remove(Departure::Lost).await?;
            Ok(format!("{:?}", (gang[0].revocation(), gang[1].revocation())))
        })
    }),
    ("two jobs for the last GPU", |engine| {
        Box::pin(async move {
            let (_, jobs) = cluster(&engine).await?;
            let _taken = jobs[0].acquire(gpus(1)).await?;
            let [one, other] = jobs.map(|job| job.acquire(gpus(1)).timeout(Duration::ZERO).send());
            let (one, other) = (one.await, other.await);
            Ok(format!("{:?}", (one.is_ok(), other.is_ok())))
        })
    }),
    ("a release against the next ask", |engine| {
        Box::pin(async move {
            let (_, [first, second]) = cluster(&engine).await?;
            drop(first.acquire_gang(2, gpus(1)).await?);
            let mut lease = second.acquire(gpus(1)).timeout(Duration::ZERO).send();
            let early = (&mut lease).now_or_never();
            Ok(format!(
                "{:?}",
                (early.is_some(), if early.is_some() { None } else { Some(lease.await.is_ok()) })
            ))
        })
    }),
    ("a heartbeat against a grant", |engine| {
        Box::pin(async move {
            let ([a, _], [job, _]) = cluster(&engine).await?;
            let asked = job.acquire(gpus(1)).send();
            a.heartbeat(Heartbeat::new().unhealthy("a disk"))?;
            let lease = asked.await?;
            Ok(format!("{:?}", (lease.node(), lease.revocation())))
        })
    }),
    ("the notices of a loss and a kill", |engine| {
        Box::pin(async move {
            let ([a, _], [first, second]) = cluster(&engine).await?;
            let _lease = first.acquire(gpus(1)).host("a").strict().await?;
            engine.settle().await?;
            let mut notices = engine.subscribe(100);
            let _calls = (a.remove(Departure::Lost).send(), second.app().kill().send());
            engine.settle().await?;
            let letters =
                std::iter::from_fn(|| notices.try_recv()).filter_map(|it| match it.ok()?.kind {
                    NoticeKind::Node { .. } => Some('n'),
                    NoticeKind::App { .. } => Some('a'),
                    NoticeKind::Ended { .. } => Some('e'),
                    _ => None,
                });
            Ok(letters.collect())
        })
    }),
];

#[test]
fn every_outcome_on_threads_is_reached_by_the_checker() {
    let runs = std::env::var("HEDDLE_SEEDS").map_or(200, |runs| runs.parse().unwrap());
    let settings = Settings::new().shards(3).schedulers(2);
    for (name, program) in RACY {
        let on_threads = BTreeSet::from_iter((0..runs).map(|seed| {
            let engine = Engine::builder().settings(settings.clone()).threads(4).seed(seed);
            pollster::block_on(program(engine.start().unwrap())).unwrap()
        }));
        let reached = Arc::new(Mutex::new(BTreeSet::new()));
        let own = Arc::clone(&reached);
        let check = Check::host(settings.clone(), move |sim| {
            let own = Arc::clone(&own);
            program(sim.engine()).map(move |seen| seen.map(|seen| _ = own.lock().insert(seen)))
        });
        check.faults([]).shards(3).schedulers(2).run().unwrap();
        let reached = reached.lock();
        println!("{name}: {} on threads, {} in the checker", on_threads.len(), reached.len());
        assert!(
            reached.len() > 1 && on_threads.is_subset(&reached),
            "{name}: {on_threads:?} {reached:?}"
        );
    }
}

#[test]
fn a_race_is_found_by_seeds_and_exhaustively_and_shrinks_to_one_deviation() {
    let host =
        |sim: Sim| RACY[0].1(sim.engine()).map(|seen| seen.is_ok_and(|it| !it.contains("None")));
    let check = || Check::host(Settings::new(), host).faults([]).shards(2);
    for check in [check(), check().exhaustive(1)] {
        let found = failure(&check);
        assert_eq!(
            (&*found.invariant, found.trace.deviations()),
            ("the host succeeds", 1),
            "{found}"
        );
        let trace: Trace = found.to_string().parse().unwrap();
        assert_eq!(check.replay(&trace).failures[0].to_string(), found.to_string());
        assert!(Check::random().replay(&trace).failures[0].detail.contains("a host's trace"));
    }
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let host =
        |sim: Sim| RACY[3].1(sim.engine()).map(|seen| seen.is_ok_and(|it| !it.contains("Some")));
    let checks: [fn() -> Check; 3] = [
        || Check::random().seeds(40),
        || Check::random().seeds(40).invariant("few", |it| it.apps.len() < 6),
        || Check::host(Settings::new(), |sim| RACY[1].1(sim.engine()).map(drop)).exhaustive(1),
    ];
    let told = |check: Check| serde_json::to_string(&check.explore().unwrap()).unwrap();
    checks.iter().for_each(|check| assert_eq!(told(check().threads(1)), told(check().threads(8))));
    let check = |threads| Check::host(Settings::new(), host).threads(threads);
    assert_eq!(told(check(1)), told(check(8)));
}

#[test]
fn a_restart_keeps_what_lasts_and_what_has_a_key() {
    let check = Check::host(Settings::new(), |sim| async move {
        let (engine, granted) =
            (sim.engine(), sim.lasting::<std::cell::Cell<Option<heddle::ContainerId>>>());
        engine.add_node("a", gpus(1)).await?;
        let job = match engine.claim("job") {
            Some(job) => job,
            None => engine.job("default").key("job").open().await?,
        };
        let lease = match job.claim("it") {
            Some(restored) => restored.await?,
            None => job.acquire(gpus(1)).key("it").await?,
        };
        assert!(
            granted
                .replace(Some(lease.id()))
                .is_none_or(|id| id == lease.id() && sim.restarts() > 0)
        );
        sim.sleep(Duration::from_secs(60)).await;
        Ok::<_, Error>(())
    });
    assert!(check.faults([Fault::Restore]).seeds(200).run().unwrap().faults[&Fault::Restore] > 100);
}

#[test]
fn every_fault_that_can_strike_a_host_does_and_nodes_come_back() {
    let settings =
        Settings::new().queue(heddle::Queue::new("default")).queue(heddle::Queue::new("b"));
    let check = Check::host(settings, |sim| async move {
        let Ok((_, [job, _])) = cluster(&sim.engine()).await else { return };
        let _gang = job.acquire_gang(2, gpus(1)).timeout(Duration::from_secs(600)).await;
        sim.sleep(Duration::from_secs(300)).await;
    });
    let is_whole = |view: &View<'_>| {
        let running =
            view.snapshot().nodes.iter().filter(|it| it.state == heddle::NodeState::Running);
        view.snapshot().at >= Duration::from_secs(60) && running.count() > 0
    };
    let report =
        check.faults(Fault::ALL.to_vec()).sometimes("whole", is_whole).seeds(300).run().unwrap();
    assert_eq!(
        report.faults.values().filter(|&&count| count > 0).count(),
        8,
        "{:?}",
        report.faults
    );
}

#[test]
fn a_host_that_hangs_is_told_what_it_waits_for() {
    let found = failure(&Check::host(Settings::new(), |sim| async move {
        let (_, [job, _]) = cluster(&sim.engine()).await?;
        let _all = job.acquire_gang(2, gpus(1)).await?;
        sim.spawn("greedy", job.acquire(gpus(1)).send().map(drop)).await;
        Ok::<_, Error>(())
    }));
    assert_eq!(found.invariant, "the host returns");
    assert!(
        found.detail.contains("`main`, `greedy`") && found.detail.contains("has waited"),
        "{found}"
    );
}

#[test]
fn the_error_or_panic_of_any_task_fails_the_run() {
    let with = |task: fn() -> Result<(), &'static str>| {
        let host = move |sim: Sim| async move {
            drop(sim.spawn("<b>", async move { task() }));
            sim.sleep(Duration::from_secs(1)).await;
        };
        failure(&Check::host(Settings::new(), host))
    };
    let failed = with(|| Err("<no luck>"));
    assert_eq!(failed.detail, "the task `<b>` failed: <no luck>");
    assert!(failed.to_html().contains("&lt;no luck&gt;") && !failed.to_html().contains("`<b>`"));
    assert!(
        with(|| panic!("no luck")).detail.starts_with("it panicked at tests/harness/hosts.rs:")
    );
    assert!(
        with(|| tokio::spawn(async {}).is_finished().then_some(()).ok_or(""))
            .detail
            .ends_with("in place of tokio's")
    );
}

#[test]
fn a_host_may_block_yield_choose_abort_and_shut_down() {
    let check = Check::host(Settings::new(), |sim| async move {
        let engine = sim.engine();
        let (_, [job, _]) = cluster(&engine).await?;
        let lease = job.acquire(gpus(1)).wait()?;
        let sleeper = sim.spawn("sleeper", sim.sleep(Duration::MAX));
        let _killed = job.app().kill().send();
        while lease.revocation().is_none() {
            sim.yield_now().await;
        }
        sleeper.abort();
        sleeper.await;
        assert!(engine.audit().await?.is_clean() && engine.forecast().await?.is_empty());
        engine.advance(Duration::from_secs(sim.choose(3) as u64)).await?;
        engine.shutdown().await
    });
    check.faults([Fault::StalledShard]).seeds(200).run().unwrap();
}

#[test]
fn a_host_that_is_not_deterministic_is_told_so() {
    let check = Check::host(Settings::new(), |sim| async move {
        for name in HashSet::from(["a", "b", "c", "d"]) {
            sim.engine().add_node(name, gpus(1)).await?;
        }
        Ok::<_, Error>(())
    });
    let refusal = check.faults([]).run().unwrap_err();
    assert!(
        matches!(refusal, CheckError::Unrepeatable(_)) && refusal.to_string().contains("HashMap")
    );
}

#[test]
fn a_host_that_has_an_engine_of_its_own_does_not_pass() {
    let host = |_| async { cluster(&Engine::builder().simulate()?).await.map(drop) };
    let refusal = Check::host(Settings::new(), host).seeds(5).run().unwrap_err();
    assert!(refusal.to_string().contains("give it `sim.engine()`"), "{refusal}");
}

/// `tests/planted_bugs.rs` runs this by its name.
#[test]
fn a_flush_tells_the_queues_first_and_the_caller_last() {
    let check = Check::host(Settings::new(), |sim| async move {
        let engine = sim.engine();
        let ([a, _], [job, _]) = cluster(&engine).await?;
        let mut notices = engine.subscribe(100);
        let lease = job.acquire(gpus(1)).host("a").strict().await?;
        let mut so_far = std::iter::from_fn(|| notices.try_recv()?.ok());
        assert!(so_far.any(|it| matches!(it.kind, NoticeKind::Granted { .. })), "no notice yet");
        let _removal = a.remove(Departure::Lost).send();
        lease.revoked().await?;
        assert!(
            engine.queues().await?.queues[0].share().used.is_zero(),
            "the queues have not heard"
        );
        Ok::<_, Error>(())
    });
    check.faults([]).seeds(300).run().unwrap();
}

#[test]
fn a_fault_strikes_in_the_midst_of_a_sleep_and_a_property_sees_time_pass() {
    let host = |sim: Sim| async move {
        let (_, [job, _]) = cluster(&sim.engine()).await?;
        let take = || job.acquire(gpus(1)).time_limit(Duration::from_secs(3600));
        let _all = (take().await?, take().await?);
        job.acquire(gpus(1)).await.map(drop)
    };
    let is_soon = |view: &View<'_>| view.waits().iter().all(|wait| wait.waited.as_secs() < 600);
    let found = failure(&Check::host(Settings::new(), host).faults([]).always("soon", is_soon));
    assert_eq!(found.invariant, "soon");

    let is_spared =
        |view: &View<'_>| !view.notices().iter().any(|it| (100..3500).contains(&it.at.as_secs()));
    let check =
        || Check::host(Settings::new(), host).faults([Fault::NodeLoss]).always("spared", is_spared);
    for check in [check(), check().exhaustive(2)] {
        let found = failure(&check);
        assert!(found.invariant == "spared" && found.trace.steps().count() <= 3, "{found}");
    }
}

#[test]
fn a_host_with_resizes_elastic_gangs_and_a_master_raises_no_false_alarm() {
    let check = Check::host(Settings::new(), |sim| async move {
        let (engine, minute) = (sim.engine(), Duration::from_secs(60));
        for name in ["a", "b", "c"] {
            engine.add_node(name, "cpu=8,gpu=4".parse()?).await?;
        }
        let job = engine.job("default").open().await?;
        let mut lease = job.acquire(gpus(1)).time_limit(minute).await?;
        let _ = lease.resize(gpus(2)).await;
        let gang =
            job.gang().role("worker", 1..=4, gpus(2)).repair_within(minute).time_limit(minute * 3);
        let app =
            engine.submit(heddle::AppSpec::new("default").master(Resources::new(0, 1))).await?;
        if let Ok(mut gang) = gang.timeout(minute * 10).await {
            while gang.changed().await.is_some() {}
        }
        app.kill().await
    });
    check.faults([Fault::NodeLoss, Fault::Flapping, Fault::Restore]).seeds(150).run().unwrap();
}
