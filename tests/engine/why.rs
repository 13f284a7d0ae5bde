//! What `why` says where gangs, holds and preemption meet.

use heddle::{Cause, Departure, Engine, Preemption, Queue, Settings, Wait};

use crate::guarantees::{ONE, WHOLE, cluster, halves, on, pass};
use crate::support::*;

fn last_wait(engine: &Engine) -> Wait {
    engine.settle().wait().unwrap();
    engine.waits().wait().unwrap().pop().unwrap()
}

#[test]
fn it_names_the_type_that_ran_out_and_no_share_that_is_whole() {
    let engine = cluster(Settings::new(), 1);
    let job = job(&engine, "default");
    let _running = on(&job, WHOLE, "n0");
    let _ask = job.acquire(size(ONE)).send();
    let cause = last_wait(&engine).cause;
    assert!(
        matches!(&cause, Cause::OthersAhead { lacks, .. } if lacks == &["yarn.io/gpu"]),
        "{cause:?}"
    );
    assert!(cause.to_string().starts_with("there is too little yarn.io/gpu"));
    assert_eq!(cause.remedy(), "add nodes");
}

#[test]
fn it_names_the_nodes_that_are_held_and_for_whom() {
    let engine = cluster(Settings::new(), 1);
    let (large, small) = (job(&engine, "default"), job(&engine, "default"));
    let _running = on(&large, ONE, "n0");
    let _first = large.acquire(size(WHOLE)).send();
    engine.settle().wait().unwrap();
    let _second = small.acquire(size(ONE)).send();
    let cause = last_wait(&engine).cause;
    assert_eq!(cause.to_string(), format!("the room on n0 is held for {}", large.app().id()));
    assert_eq!(engine.waits().wait().unwrap()[0].held_nodes, ["n0"]);
}

#[test]
fn it_names_a_gang_that_the_cluster_has_become_too_small_for() {
    let engine = cluster(Settings::new(), 3);
    let job = job(&engine, "default");
    let _running = on(&job, ONE, "n0");
    let _gang = job.acquire_gang(3, size(WHOLE)).send();
    engine.settle().wait().unwrap();
    engine.node("n2").unwrap().remove(Departure::Lost).wait().unwrap();
    let cause = last_wait(&engine).cause;
    assert!(matches!(cause, Cause::TooFewNodes { places: 2, members: 3, .. }), "{cause:?}");
}

#[test]
fn it_tells_of_preemption_under_way_and_never_advises_what_is_on() {
    let causes = |settings: Settings| {
        let engine = cluster(settings, 2);
        let b = job(&engine, "b");
        let _borrowed = (on(&b, WHOLE, "n0"), on(&b, WHOLE, "n1"));
        let _ask = job(&engine, "a").acquire(size(WHOLE)).send();
        [0, 5].map(|seconds| {
            pass(&engine, seconds);
            let cause = last_wait(&engine).cause;
            (cause.name(), cause.remedy())
        })
    };
    assert_eq!(causes(halves()), [("lent", "turn on preemption, or add nodes"); 2]);
    assert_eq!(
        causes(halves().preemption(Preemption::new())),
        [("lent", "add nodes"), ("preempting", "shorten the grace of preemption, or add nodes")]
    );
}

#[test]
fn a_user_limit_leaves_out_the_types_that_have_none() {
    let queue = Queue::new("a").user_limit_factor(0.5);
    let engine = Engine::builder().queue(queue).simulate().unwrap();
    engine.add_node("n0", size("memory=4096,vcores=4")).wait().unwrap();
    let job = job(&engine, "a");
    let _running = job.acquire(size("memory=2048,vcores=2")).wait().unwrap();
    let _ask = job.acquire(size("memory=1024,vcores=1")).send();
    let cause = last_wait(&engine).cause;
    assert!(
        matches!(&cause, Cause::UserLimit { limit, .. } if *limit == size("memory=2048,vcores=2")),
        "{cause:?}"
    );
}
