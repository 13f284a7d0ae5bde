//! Checkpoints: what a restored engine has, how a host claims it, and what is refused.

use heddle::{
    AppSpec, AppState, Checkpoint, Constraint, Departure, Engine, EngineBuilder, Error, Exit,
    GangChange, Heartbeat, NodeSpec, NodeState, Preemption, Queue, ResourceType, Scope, Settings,
};
use serde_json::{Value, json};

use crate::support::{add_nodes, assert_at_zero, assert_clean, cpus, job, secs, simulated, size};

/// It has every kind of record. It is never written again.
const FIXTURE: &str = include_str!("../samples/checkpoint-1.json");

type Start = fn(EngineBuilder) -> Engine;

const DRIVERS: [Start; 3] = [
    |builder| builder.simulate().unwrap(),
    |builder| builder.threads(1).manual_clock().start().unwrap(),
    |builder| builder.threads(4).manual_clock().start().unwrap(),
];

fn as_text(engine: &Engine) -> String {
    serde_json::to_string(&engine.checkpoint().wait().unwrap()).unwrap()
}

fn from(text: &str, settings: Settings) -> EngineBuilder {
    Engine::builder().settings(settings).restore(serde_json::from_str(text).unwrap())
}

/// From each driver to each, so that the number of shards changes too.
fn across_drivers(test: fn(Start, Start)) {
    DRIVERS.iter().for_each(|&old| DRIVERS.iter().for_each(|&new| test(old, new)));
}

fn two_queues() -> Settings {
    Settings::new().queue(Queue::new("a")).queue(Queue::new("b")).preemption(Preemption::new())
}

#[test]
fn leases_and_waits_come_back_with_their_ids_ages_and_order() {
    across_drivers(|old, new| {
        let engine = old(Engine::builder());
        let nodes = add_nodes(&engine, 5, "cpu=8,gpu=2");
        let job = engine.job("default").key("job").open().wait().unwrap();
        let gang = job.acquire_gang(4, size("gpu=2")).key("gang").wait().unwrap();
        let _spent = job.acquire(size("gpu=1")).wait().unwrap().id();
        let lease = job.acquire(size("gpu=2")).key("lease").wait().unwrap();
        let waits = ["z", "y"].map(|key| {
            let waiting = job.acquire(size("gpu=2")).key(key).send();
            engine.advance(secs(10)).wait().unwrap();
            waiting
        });
        let engine = new(from(&as_text(&engine), Settings::new()));

        assert_eq!((engine.now(), engine.unclaimed()), (secs(20), vec!["job".into()]));
        assert!(nodes.iter().all(|it| engine.node(it.name()).unwrap().id() == it.id()));
        let again = engine.claim("job").unwrap();
        assert_eq!(again.unclaimed(), ["gang", "lease", "y", "z"]);
        let ages = again.waits().wait().unwrap().into_iter().map(|wait| wait.waited);
        assert_eq!((again.app().id(), ages.collect()), (job.app().id(), vec![secs(20), secs(10)]));
        assert!(again.claim("gang").is_none() && again.claim_gang("lease").is_none());
        let members = again.claim_gang("gang").unwrap().wait().unwrap();
        let place = |it: &heddle::Lease| (it.id(), it.node().to_owned(), it.devices());
        assert!(members.iter().map(place).eq(gang.iter().map(place)));
        let [y, z] = ["y", "z"].map(|key| again.claim(key).unwrap().send());
        let kept = again.claim("lease").unwrap().wait().unwrap();
        assert_eq!(place(&kept), place(&lease));
        assert!(again.claim("lease").is_none() && engine.claim("job").is_none());

        drop(kept);
        let z = z.wait().unwrap();
        assert!(z.id() > lease.id() && z.node() == lease.node());
        assert!(engine.job("default").open().wait().unwrap().app().id() > job.app().id());
        drop((y, z, members, waits));
        assert_at_zero(&engine);
    });
}

#[test]
fn nodes_keep_their_labels_health_and_drains_and_register_again_under_any_number_of_shards() {
    across_drivers(|old, new| {
        let engine = old(Engine::builder());
        let spec = |name| NodeSpec::new(name, size("cpu=4")).label("SSD".parse().unwrap());
        engine.add_partition("SSD".parse().unwrap(), false).wait().unwrap();
        let nodes =
            ["n0", "n1", "n2", "n3"].map(|it| engine.register_node(spec(it)).wait().unwrap());
        let job =
            engine.job("default").key("job").label("SSD".parse().unwrap()).open().wait().unwrap();
        let _lease = job.acquire(size("cpu=1")).host("n1").strict().key("it").wait().unwrap();
        nodes[0].remove(Departure::Lost).wait().unwrap();
        nodes[1].decommission(Some(secs(100))).wait().unwrap();
        nodes[2].heartbeat(Heartbeat::new().unhealthy("a disk")).unwrap();
        engine.advance(secs(40)).wait().unwrap();
        let engine = new(from(&as_text(&engine), Settings::new()));

        let lease = engine.claim("job").unwrap().claim("it").unwrap().wait().unwrap();
        let snapshot = engine.snapshot().wait().unwrap();
        let states = Vec::from_iter(snapshot.nodes.iter().map(|node| node.state));
        assert_eq!(states, [NodeState::Decommissioning, NodeState::Unhealthy, NodeState::Running]);
        assert!(!snapshot.partitions[1].exclusive);
        for (node, is_live) in [(&nodes[0], false), (&nodes[2], true), (&nodes[3], true)] {
            let again = engine.register_node(spec(node.name())).wait().unwrap();
            assert_eq!(again.id() == node.id(), is_live);
        }
        engine.advance(secs(59)).wait().unwrap();
        assert!(lease.is_warned() && lease.revocation().is_none());
        engine.advance(secs(1)).wait().unwrap();
        assert_eq!(lease.revocation(), Some(Exit::NodeLost));
        assert_at_zero(&engine);
    });
}

#[test]
fn tags_still_count() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 2, "cpu=8");
    let job = engine.job("default").key("job").open().wait().unwrap();
    let apart = |job: &heddle::Job| {
        let ask = job.acquire(size("cpu=1")).tag("db").timeout(secs(0));
        ask.constraint(Constraint::anti_affinity(Scope::Node, "db"))
    };
    let first = apart(&job).wait().unwrap();
    let engine = from(&as_text(&engine), Settings::new()).simulate().unwrap();
    let job = engine.claim("job").unwrap();
    let second = apart(&job).wait().unwrap();
    assert_ne!(second.node(), first.node());
    assert!(matches!(apart(&job).wait(), Err(Error::TimedOut)));
}

#[test]
fn what_is_not_claimed_in_time_is_released() {
    for start in DRIVERS {
        let engine = simulated(Settings::new());
        add_nodes(&engine, 1, "cpu=8");
        let jobs =
            ["kept", "left"].map(|key| engine.job("default").key(key).open().wait().unwrap());
        let keyless = job(&engine, "default");
        let take = |job: &heddle::Job, key| job.acquire(size("cpu=1")).key(key).wait().unwrap();
        let _all =
            [take(&jobs[0], "a"), take(&jobs[0], "b"), take(&jobs[1], "a"), take(&keyless, "a")];
        let _nameless = jobs[0].acquire(size("cpu=1")).wait().unwrap();
        let engine = start(from(&as_text(&engine), Settings::new()).claim_within(secs(60)));

        assert_eq!(engine.unclaimed(), ["app-3", "kept", "left"]);
        let kept = engine.claim("kept").unwrap();
        let lease = kept.claim("a").unwrap().wait().unwrap();
        let held = |seconds| {
            engine.advance(secs(seconds)).wait().unwrap();
            engine.containers().wait().unwrap().len()
        };
        assert_eq!((held(59), held(1), lease.revocation()), (5, 1, None));
        assert!(engine.claim("left").is_none() && kept.claim("b").is_none());
        assert_eq!(
            engine.app(jobs[1].app().id()).report().wait().unwrap().state,
            AppState::Finished
        );
        drop(take(&kept, "b"));
    }
}

#[test]
fn a_key_names_one_thing_at_a_time() {
    for start in DRIVERS {
        let engine = start(Engine::builder());
        add_nodes(&engine, 1, "cpu=8");
        let open = |engine: &Engine| engine.job("default").key("job").open().wait();
        for _ in 0..50 {
            let job = open(&engine).unwrap();
            assert!(matches!(open(&engine), Err(Error::KeyInUse { .. })));
            drop(job.acquire_gang(2, size("cpu=1")).key("it").wait().unwrap());
            let _lease = job.acquire(size("cpu=1")).key("it").wait().unwrap();
            assert!(matches!(
                job.acquire(size("cpu=1")).key("it").wait(),
                Err(Error::KeyInUse { .. })
            ));
        }
        let _lease = open(&engine).unwrap().acquire(size("cpu=1")).key("it").wait().unwrap();
        let engine = start(from(&as_text(&engine), Settings::new()));
        assert!(matches!(open(&engine), Err(Error::KeyInUse { .. })));
        let again = engine.claim("job").unwrap().acquire(size("cpu=1")).key("it").wait();
        assert!(matches!(again, Err(Error::KeyInUse { .. })));
    }
}

#[test]
fn a_warning_stands_and_its_grace_runs_on() {
    for is_claimed_in_time in [true, false] {
        let engine = simulated(two_queues());
        add_nodes(&engine, 1, "cpu=2");
        let borrower = engine.job("a").key("a").open().wait().unwrap();
        let leases = ["0", "1"].map(|it| borrower.acquire(size("cpu=1")).key(it).wait().unwrap());
        let _owed = job(&engine, "b").acquire(size("cpu=1")).send();
        engine.advance(secs(10)).wait().unwrap();
        assert!(leases[1].is_warned());
        let engine = from(&as_text(&engine), two_queues()).simulate().unwrap();

        let call = engine.claim("a").unwrap().claim("1").unwrap();
        if is_claimed_in_time {
            let lease = call.wait().unwrap();
            assert!(lease.is_warned());
            engine.advance(secs(11)).wait().unwrap();
            assert_eq!(lease.revocation(), Some(Exit::Preempted));
        } else {
            engine.advance(secs(11)).wait().unwrap();
            assert!(matches!(call.wait(), Err(Error::Revoked { exit: Exit::Preempted, .. })));
        }
    }
}

#[test]
fn an_elastic_gang_goes_on_growing_and_tells_of_what_it_has_lost() {
    let engine = simulated(Settings::new());
    let nodes = add_nodes(&engine, 3, "gpu=8");
    let job = engine.job("default").key("job").open().wait().unwrap();
    let run = job.gang().role("worker", 1..=4, size("gpu=4")).per_node(1).time_limit(secs(100));
    let run = run.key("run").wait().unwrap();
    let core = nodes.iter().find(|node| node.name() == run[0].node()).unwrap();
    core.remove(Departure::Lost).wait().unwrap();
    engine.advance(secs(30)).wait().unwrap();
    let engine = from(&as_text(&engine), Settings::new()).simulate().unwrap();

    let mut again = engine.claim("job").unwrap().claim_gang("run").unwrap().wait().unwrap();
    assert_eq!(
        (again.role("worker").count(), again.try_changed()),
        (2, Some(GangChange::Lost(run[0].id(), Exit::NodeLost)))
    );
    again.replace(run[0].id()).wait().unwrap();
    assert_eq!(again.try_changed(), None, "a node has one member");
    engine.add_node("new", size("gpu=8")).wait().unwrap();
    assert!(matches!(again.try_changed(), Some(GangChange::Joined(_))));
    engine.advance(secs(70 + 15)).wait().unwrap();
    assert_eq!(again.revocation(), Some(Exit::TimeLimit));
    assert_at_zero(&engine);
}

#[test]
fn the_real_clock_counts_the_time_without_an_engine_but_no_grace_passes_in_it() {
    let engine = Engine::builder().start().unwrap();
    add_nodes(&engine, 1, "cpu=2");
    let job = engine.job("default").key("job").open().wait().unwrap();
    let _lease = job.acquire(size("cpu=1")).time_limit(secs(3600)).key("it").wait().unwrap();
    let mut text: Value = serde_json::from_str(&as_text(&engine)).unwrap();
    let date = &mut text["head"]["date"]["secs_since_epoch"];
    *date = json!(date.as_u64().unwrap() - 7200);
    let settings = Settings::new().preemption(Preemption::new().grace(secs(600)));
    let engine = from(&text.to_string(), settings.clone()).start().unwrap();
    let engine = from(&as_text(&engine), settings).start().unwrap();

    let lease = engine.claim("job").unwrap().claim("it").unwrap().wait().unwrap();
    engine.settle().wait().unwrap();
    assert!(engine.now() >= secs(7200) && lease.is_warned() && lease.revocation().is_none());
}

#[test]
fn other_settings_take_effect_and_lose_no_work() {
    let settings =
        Settings::new().queue(Queue::new("a").maximum(size("cpu=1"))).queue(Queue::new("b"));
    let engine = simulated(settings);
    add_nodes(&engine, 1, "cpu=4");
    let jobs = ["a", "b"].map(|it| engine.job(it).key(it).open().wait().unwrap());
    let _held = jobs.each_ref().map(|job| job.acquire(size("cpu=1")).key("held").wait().unwrap());
    let _waits = jobs[0].acquire(size("cpu=1")).key("waits").send();
    let settings =
        Settings::new().queue(Queue::new("a")).resource_type(ResourceType::new("licence"));
    let engine = from(&as_text(&engine), settings).simulate().unwrap();

    let granted = engine.claim("a").unwrap().claim("waits").unwrap().wait().unwrap();
    let draining = engine.claim("b").unwrap().claim("held").unwrap().wait().unwrap();
    assert_eq!((granted.revocation(), draining.revocation()), (None, None));
    assert_clean(&engine);
}

#[test]
fn a_resource_type_that_the_settings_have_lost_is_named() {
    let engine = simulated(Settings::new().resource_type(ResourceType::new("licence")));
    add_nodes(&engine, 1, "licence=4");
    let refusal = from(&as_text(&engine), Settings::new()).simulate().unwrap_err().to_string();
    assert!(
        refusal.contains("these settings do not fit it") && refusal.contains("licence"),
        "{refusal}"
    );
}

#[test]
fn a_checkpoint_under_load_is_a_state_that_the_engine_was_in() {
    let engine = Engine::builder().threads(4).start().unwrap();
    add_nodes(&engine, 3, "cpu=4000,gpu=2");
    let ballast = engine.submit(AppSpec::new("default")).wait().unwrap();
    ballast.allocate(cpus(9000)).wait().unwrap();
    std::thread::scope(|scope| {
        let churn = |width| {
            let engine = &engine;
            scope.spawn(move || {
                (0..400).for_each(|_| {
                    drop(job(engine, "default").acquire_gang(width, size("gpu=1")).wait().unwrap())
                })
            })
        };
        let workers = [1, 2, 3, 4].map(churn);
        loop {
            let restored = Engine::builder().restore(engine.checkpoint().wait().unwrap());
            let restored = restored.simulate().unwrap();
            assert_clean(&restored);
            let snapshot = restored.snapshot().wait().unwrap();
            assert!(snapshot.nodes.iter().all(|node| node.used.get("gpu") <= 2.0));
            if workers.iter().all(|worker| worker.is_finished()) {
                break;
            }
        }
    });
}

fn fixture_settings() -> Settings {
    let pool = Settings::from_toml("[queues]\na = {}\nb = {}\npool.creates-queues = true");
    pool.unwrap().preemption(Preemption::new())
}

#[test]
fn a_checkpoint_of_the_first_format_opens_whole() {
    let engine = from(FIXTURE, fixture_settings()).simulate().unwrap();
    assert_clean(&engine);
    let records = |text: &str| serde_json::from_str::<Value>(text).unwrap()["records"].take();
    assert_eq!(records(&as_text(&engine)), records(FIXTURE));

    let job = engine.claim("job").unwrap();
    assert_eq!(job.unclaimed(), ["lease", "run", "safe", "waiting"]);
    let lease = job.claim("lease").unwrap().wait().unwrap();
    assert_eq!(
        (lease.node(), lease.size(), lease.devices().len()),
        ("n3", &size("cpu=2,gpu=0.5"), 1)
    );
    assert_eq!(job.claim_gang("run").unwrap().wait().unwrap().role("chief").count(), 1);
}

#[test]
fn a_later_format_is_refused_by_its_name() {
    let later = FIXTURE.replace("heddle-checkpoint 1", "heddle-checkpoint 2");
    let refusal = serde_json::from_str::<Checkpoint>(&later).unwrap_err().to_string();
    assert!(refusal.contains("use the newer Heddle"), "{refusal}");
}

/// Changes one number, one id or one list somewhere in a value.
fn damage(value: &mut Value, dice: &mut fastrand::Rng) {
    match value {
        Value::Array(items) if items.len() > 1 && dice.u8(..8) == 0 => {
            drop(items.remove(dice.usize(..items.len())))
        }
        Value::Array(items) => {
            dice.choice(items.iter_mut()).into_iter().for_each(|it| damage(it, dice))
        }
        Value::Object(fields) => {
            dice.choice(fields.values_mut()).into_iter().for_each(|it| damage(it, dice))
        }
        Value::Number(_) => *value = json!(dice.choice([0, 1, 2, 7, 200, 70_000]).unwrap()),
        Value::String(text) => *text = text.replace(['1', '2'], &dice.u8(..4).to_string()),
        Value::Bool(flag) => *flag ^= true,
        Value::Null => {}
    }
}

#[test]
fn a_damaged_checkpoint_is_refused_or_gives_an_engine_that_works() {
    let (mut refused, mut restored) = (0, 0);
    for seed in 0..1500 {
        let mut value: Value = serde_json::from_str(FIXTURE).unwrap();
        damage(&mut value, &mut fastrand::Rng::with_seed(seed));
        let Ok(checkpoint) = serde_json::from_value(value) else { continue };
        match Engine::builder().settings(fixture_settings()).restore(checkpoint).simulate() {
            Err(error) => refused += u32::from(matches!(error, Error::BadCheckpoint { .. })),
            Ok(engine) => {
                engine.advance(secs(4000)).wait().unwrap_or_else(|error| panic!("{seed}: {error}"));
                let audit = engine.audit().wait().unwrap();
                assert!(audit.is_clean(), "{seed}: {audit}");
                restored += 1;
            }
        }
    }
    assert!(refused > 20 && restored > 20, "{refused} and {restored}");
}
