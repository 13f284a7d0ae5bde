//! Native settings. Hadoop's rules are covered by the scenarios.

use heddle::{AppOrder, AppSpec, Ask, Engine, Error, Exit, Preemption, Queue, Settings};

use crate::support::*;

fn two_queues(a: Queue, b: Queue) -> Settings {
    Settings::new().queue(a).queue(b)
}

#[test]
fn hungry_queues_share_by_weight_however_many_schedulers_race() {
    for schedulers in [1, 2, 8] {
        let settings = two_queues(Queue::new("a").weight(3), Queue::new("b").weight(1));
        let engine =
            Engine::builder().settings(settings.schedulers(schedulers).threads(2)).start().unwrap();
        let apps = ["a", "b"].map(|queue| app(&engine, queue, "ana"));
        apps.iter().for_each(|app| drop(obtain(&engine, app, cpus(10_000))));
        add_nodes(&engine, 1, "cpu=4000");
        engine.settle().wait().unwrap();
        assert_eq!(apps.each_ref().map(held), [3000, 1000]);
    }
}

#[test]
fn percent_weight_and_absolute_capacities_mix() {
    let settings =
        two_queues(Queue::new("fixed").guarantee(size("cpu=20")), Queue::new("part").percent(25));
    let engine = simulated(settings.queue(Queue::new("rest").weight(2).max_percent(70)));
    add_nodes(&engine, 1, "cpu=100");
    let snapshot = engine.queues().wait().unwrap();
    let cpus = |queue| {
        let share = snapshot.queue(queue).unwrap().share();
        (share.guarantee.vcores(), share.maximum.vcores())
    };
    assert_eq!(
        ["root.fixed", "root.part", "root.rest"].map(cpus),
        [(20.0, 100.0), (20.0, 100.0), (60.0, 70.0)]
    );
}

#[test]
fn limits_are_exact_in_every_type() {
    let engine = simulated(two_queues(
        Queue::new("a").maximum(size("gpu=3")),
        Queue::new("b").user_limit_factor(0.5),
    ));
    add_nodes(&engine, 1, "cpu=100,gpu=8");
    let (a, b) = (app(&engine, "a", "ana"), app(&engine, "b", "ben"));
    assert_eq!(obtain(&engine, &a, Ask::new(size("cpu=1,gpu=2")).count(4)).len(), 1);
    assert_eq!(obtain(&engine, &b, Ask::new(size("cpu=10")).count(9)).len(), 2);
    let causes =
        engine.waits().wait().unwrap().iter().map(|wait| wait.cause.name()).collect::<Vec<_>>();
    assert_eq!(causes, ["queue-maximum", "user-limit"]);
    assert_eq!(b.headroom().wait().unwrap().vcores(), 5.0);
}

#[test]
fn a_backlog_for_gpus_does_not_stop_work_that_needs_none() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=10,gpu=1");
    let (train, etl) = (app(&engine, "default", "ana"), app(&engine, "default", "ben"));
    obtain(&engine, &train, Ask::new(size("cpu=2,gpu=1")).count(50));
    // Two of the eight that are free are kept for the next container that waits.
    assert_eq!(obtain(&engine, &etl, cpus(20)).len(), 6);
}

#[test]
fn an_ask_that_can_never_fit_holds_nothing_back() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=4");
    let (greedy, modest) = (app(&engine, "default", "ana"), app(&engine, "default", "ben"));
    obtain(&engine, &modest, cpus(4));
    obtain(&engine, &greedy, Ask::new(size("cpu=5")));
    obtain(&engine, &greedy, Ask::new(size("cpu=500")).id(1));
    assert_eq!(obtain(&engine, &modest, cpus(4)).len(), 4);
    assert!(
        greedy
            .waits()
            .wait()
            .unwrap()
            .iter()
            .all(|wait| wait.cause.name() == "no-node-large-enough")
    );
    engine.add_node("large", size("cpu=505")).wait().unwrap();
    assert_eq!(held(&greedy), 2);
}

#[test]
fn fair_order_levels_dominant_shares_and_fifo_does_not() {
    for (order, expected) in [(AppOrder::Fair, [30, 15]), (AppOrder::Fifo, [60, 0])] {
        let engine = simulated(Settings::new().queue(Queue::new("q").order(order)));
        let apps = ["ana", "ben"].map(|user| app(&engine, "q", user));
        obtain(&engine, &apps[0], cpus(100));
        obtain(&engine, &apps[1], Ask::new(size("cpu=2")).count(100));
        add_nodes(&engine, 1, "cpu=60");
        assert_eq!(apps.each_ref().map(held), expected);
    }
}

#[test]
fn users_with_different_dominant_types_do_not_block_each_other() {
    let engine = simulated(Settings::new().queue(Queue::new("q").minimum_user_percent(10)));
    let apps = ["ana", "ben"].map(|user| app(&engine, "q", user));
    obtain(&engine, &apps[0], cpus(1000));
    obtain(&engine, &apps[1], Ask::new(size("memory=1")).count(1000));
    add_nodes(&engine, 1, "cpu=100,memory=100");
    assert_eq!(apps.each_ref().map(held), [100, 100]);
}

#[test]
fn a_refresh_applies_whole_or_not_at_all() {
    let engine = simulated(two_queues(Queue::new("a").max_percent(25), Queue::new("b").weight(3)));
    add_nodes(&engine, 1, "cpu=8");
    let job = app(&engine, "a", "ana");
    obtain(&engine, &job, cpus(8));
    let without_a = Settings::new().queue(Queue::new("b")).queue(Queue::new("c"));
    assert!(matches!(engine.refresh(&without_a).wait(), Err(Error::Config(_))));
    assert!(matches!(engine.submit(AppSpec::new("c")).wait(), Err(Error::UnknownQueue { .. })));
    engine.refresh(&two_queues(Queue::new("a"), Queue::new("c"))).wait().unwrap();
    assert_eq!(held(&job), 8);
    job.move_to("c").wait().unwrap();
    engine.refresh(&without_a).wait().unwrap();
    assert_eq!(engine.queues().wait().unwrap().queue("root.c").unwrap().share().containers, 8);
    assert_clean(&engine);
}

#[test]
fn a_wildcard_is_charged_where_it_lands_and_only_where_the_queue_has_access() {
    let open = Queue::new("open");
    let narrow = Queue::new("narrow").labels(["GPU&SSD".parse().unwrap()]);
    let engine = simulated(two_queues(open, narrow));
    for label in ["GPU", "SSD&GPU", "GPU2"] {
        let spec = heddle::NodeSpec::new(label, size("cpu=4")).label(label.parse().unwrap());
        engine.register_node(spec).wait().unwrap();
    }
    let anywhere_with_gpus = |count| cpus(count).label("*GPU*".parse().unwrap());
    assert_eq!(obtain(&engine, &app(&engine, "narrow", "ana"), anywhere_with_gpus(3)).len(), 3);
    assert_eq!(obtain(&engine, &app(&engine, "open", "ben"), anywhere_with_gpus(9)).len(), 5);
    let snapshot = engine.queues().wait().unwrap();
    let used = |queue, label: &str| {
        snapshot.queue(queue).unwrap().share_in(&label.parse().unwrap()).unwrap().containers
    };
    assert_eq!(
        [used("root.narrow", "GPU&SSD"), used("root.open", "GPU&SSD"), used("root.open", "GPU")],
        [3, 1, 4]
    );
}

#[test]
fn preemption_warns_first_and_clears_one_node_for_a_large_ask() {
    let settings = two_queues(Queue::new("a"), Queue::new("b")).preemption(Preemption::new());
    let engine = simulated(settings);
    add_nodes(&engine, 4, "cpu=4");
    let borrower = engine.job("a").open().wait().unwrap();
    let leases = Vec::from_iter((0..16).map(|_| borrower.acquire(size("cpu=1")).wait().unwrap()));
    let owner = app(&engine, "b", "ben");
    obtain(&engine, &owner, Ask::new(size("cpu=4")));
    assert_eq!(owner.waits().wait().unwrap()[0].cause.name(), "lent");
    engine.advance(secs(10)).wait().unwrap();
    let warned = Vec::from_iter(leases.iter().filter(|lease| lease.warned().wait().is_ok()));
    assert_eq!((warned.len(), held(&owner)), (4, 0));
    assert!(warned.iter().all(|lease| lease.node() == warned[0].node()));
    engine.advance(secs(3600)).wait().unwrap();
    assert!(warned.iter().all(|lease| lease.revocation() == Some(Exit::Preempted)));
    assert_eq!((held(&owner), held(borrower.app()), engine.next_deadline()), (1, 12, None));
}
