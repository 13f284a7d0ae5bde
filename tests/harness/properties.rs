//! Properties of scenarios and random clusters, and the checks that must not pass in vain.

use std::time::Duration;

use heddle::check::{Check, Fault, Feature, Trace, View};
use heddle::harness::scenario::Scenario;
use heddle::{Preemption, Queue, Settings};

const QUEUE: &str = "set root.queues = default\nset root.default.capacity = 100\n";
const WORK: &str = "node n memory=2048 vcores=2 count=2\nsubmit a1 master=false\nask a1 count=2\n";

fn check(lines: &str) -> Check {
    Check::new(format!("{QUEUE}{lines}").parse().unwrap()).seeds(50)
}

fn refusal(check: &Check) -> String {
    check.run().unwrap_err().to_string()
}

fn runs(view: &View<'_>) -> bool {
    view.job("a1").is_some_and(|job| job.containers().count() == 2 && job.waits().count() == 0)
}

#[test]
fn always_says_why_and_a_panic_is_a_failure_like_any_other() {
    let on_one_node = |view: &View<'_>| match view.containers().find(|(_, node)| node.name != "n1")
    {
        Some((container, node)) => Err(format!("{} is on {}", container.id, node.name)),
        None => Ok(()),
    };
    let told = refusal(&check(WORK).always("one node", on_one_node));
    assert!(
        told.starts_with("# `one node` does not hold: container-1-1-")
            && told.contains(" is on n2"),
        "{told}"
    );

    let check = check(WORK).invariant("idle", |it| it.apps.first().is_none_or(|_| panic!("oh")));
    let failure = check.explore().unwrap().failures.remove(0);
    assert!(failure.detail.ends_with(": oh") && failure.trace.steps().count() <= 3, "{failure}");
    assert_eq!(check.replay(&failure.trace).failures[0].detail, failure.detail);
}

#[test]
fn sometimes_needs_one_run_and_eventually_needs_all() {
    let is_hit =
        |view: &View<'_>| view.notices().iter().any(|it| format!("{it:?}").contains("NodeLost"));
    check(WORK).sometimes("runs", runs).sometimes("is hit", is_hit).run().unwrap();
    let told = refusal(&check(WORK).faults([]).sometimes("is hit", is_hit));
    assert!(told.contains("`is hit` does not hold: it held in none of 50 runs"), "{told}");

    check(WORK)
        .faults([Fault::Refresh, Fault::StalledShard])
        .eventually("runs", runs)
        .run()
        .unwrap();
    let check = check(WORK).faults([Fault::Refresh, Fault::AppKill]).eventually("runs", runs);
    let failure = check.explore().unwrap().failures.remove(0);
    let lines = Vec::from_iter(failure.trace.steps());
    assert!(
        lines.len() == 6 && lines.contains(&"kill-now a1"),
        "it keeps its own lines: {failure}"
    );
}

#[test]
fn work_that_is_always_refused_does_not_pass() {
    for (lines, place, cause) in [
        ("node n memory=2048 vcores=2\nsubmit a1 queue=defualt", "line 4", "defualt"),
        ("node n memory=2048 vcores=2\nsubmit a1 queue=defualt\n> refused", "line 4", "defualt"),
        (&format!("{WORK}ask a1 memory=999999"), "line 6", "999999"),
        (&format!("{WORK}ask a2"), "line 6", "no application a2"),
    ] {
        let told = refusal(&check(lines).invariant("false", |cluster| cluster.apps.len() < 9));
        assert!(
            told.starts_with(place) && told.contains("in vain") && told.contains(cause),
            "{told}"
        );
    }
    check(&format!("{WORK}ask a1 memory=999999\n> refused")).run().unwrap();
}

#[test]
fn a_check_that_would_try_nothing_is_refused() {
    assert!(refusal(&check(WORK).seeds(0)).contains("at least one"));
    assert!(refusal(&check(WORK).with([Feature::Gpus])).contains("only random clusters"));
    assert!(
        refusal(&check(WORK).exhaustive(1).duration(Duration::ZERO)).contains("cannot stop early")
    );
    assert!(Check::random().duration(Duration::ZERO).run().unwrap().runs > 0);
}

#[test]
fn a_conf_file_that_has_gone_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (conf, file) = (folder.path().join("it.toml"), folder.path().join("it.scenario"));
    std::fs::write(&conf, "queues.default = {}").unwrap();
    std::fs::write(&file, format!("conf it.toml\n{WORK}")).unwrap();
    let check =
        Check::new(Scenario::load(&file).unwrap()).invariant("idle", |it| it.apps.is_empty());
    let trace = check.explore().unwrap().failures.remove(0).trace;
    std::fs::remove_file(&conf).unwrap();
    assert!(Check::random().replay(&trace).failures[0].detail.contains("it.toml"));
    assert!(refusal(&check).starts_with("# `idle` does not hold"));
}

#[test]
fn a_replay_whose_engine_never_starts_fails() {
    for lines in ["set root.queues = a\nset root.a.capacity = 7\nrest", "settings\nrest"] {
        let trace: Trace = format!("heddle-trace 1\n{lines}").parse().unwrap();
        assert_eq!(Check::random().replay(&trace).failures[0].invariant, "the engine starts");
    }
}

#[test]
fn an_exhaustive_search_varies_the_gap_shuffle() {
    let lines = "node n memory=2048 vcores=2 count=4\nsubmit a1 master=false\nask a1";
    for node in ["n1", "n2", "n3", "n4"] {
        let is_idle = move |view: &View<'_>| view.containers().all(|(_, it)| it.name != node);
        let check = check(lines).faults([]).schedulers(1).always("idle", is_idle).exhaustive(1);
        let trace = check.explore().unwrap().failures.remove(0).trace.to_string().parse().unwrap();
        assert_eq!(check.replay(&trace).failures.len(), 1);
    }
}

#[test]
fn settings_can_be_a_value() {
    let settings = Settings::new().queue(Queue::new("default")).queue(Queue::new("other"));
    let settings = settings.preemption(Preemption::new());
    let has_both = |view: &View<'_>| view.snapshot().queues.len() == 3;
    let report =
        Check::random().settings(settings.clone()).always("own", has_both).seeds(60).run().unwrap();
    assert!(report.paths.preemptions > 0);
    let scenario = Check::new(WORK.parse().unwrap()).settings(settings.clone());
    scenario.always("own", has_both).sometimes("runs", runs).seeds(20).run().unwrap();
    assert!(refusal(&check(WORK).settings(settings)).starts_with("line 1: the check has settings"));
}

#[test]
fn random_clusters_can_be_steered() {
    let paths = |check: Check| check.seeds(60).run().unwrap().paths;
    let gpus = paths(Check::random().with([Feature::Gpus]));
    assert!(gpus.gpu_grants * 10 > gpus.grants * 7, "{gpus:?}");
    let plain = paths(Check::random().without([Feature::Gpus, Feature::Gangs]));
    assert_eq!((plain.gpu_grants, plain.gangs), (0, 0));
}
