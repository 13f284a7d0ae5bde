//! Forecasts, judged by what then happens.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use heddle::{
    AppOrder, AppSpec, Ask, BuiltInPlacement, Domain, Engine, Error, Forecast, Gang, NodeSpec,
    Notice, Pending, Preemption, Queue, Settings, Subscription,
};

use crate::support::{add_nodes, job, secs, simulated, size};

/// `HEDDLE_SEEDS=10000` asks for more.
fn seeds() -> u64 {
    std::env::var("HEDDLE_SEEDS").map_or(300, |seeds| seeds.parse().unwrap())
}

/// A random service whose work ends exactly at its time limits.
struct Service {
    engine: Engine,
    notices: Subscription,
    waiting: BTreeMap<String, (Pending<Gang>, Duration)>,
    /// Each with its end.
    running: Vec<(Gang, Duration)>,
    /// When each ask was granted, and on which nodes.
    starts: BTreeMap<String, (Duration, Vec<String>)>,
}

impl Service {
    /// One whose last ask has just arrived.
    fn random(seed: u64) -> Self {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let order = if dice.u8(..4) == 0 { AppOrder::Fair } else { AppOrder::Fifo };
        let mut settings = Settings::new()
            .queue(Queue::new("a").weight(dice.u8(1..4)))
            .queue(Queue::new("b").order(order));
        if dice.bool() {
            settings = settings.preemption(Preemption::new());
        }
        if dice.u8(..4) == 0 {
            settings = settings.placement(BuiltInPlacement::Pack);
        }
        let engine = Engine::builder().settings(settings).seed(seed).simulate().unwrap();
        for node in 0..dice.u8(2..14) {
            let spec = NodeSpec::new(
                &format!("n{node}"),
                size(["cpu=8,gpu=4", "cpu=16,gpu=8"][dice.usize(..2)]),
            );
            engine.register_node(spec.rack(["/r0", "/r1"][dice.usize(..2)])).wait().unwrap();
        }
        let jobs = Vec::from_iter((0..dice.u8(1..6)).map(|number| {
            let job = engine.job(["a", "b"][dice.usize(..2)]).user(["ana", "ben"][dice.usize(..2)]);
            job.key(&number.to_string()).priority(dice.i32(..).rem_euclid(2)).open().wait().unwrap()
        }));
        let (notices, (waiting, running, starts)) = (engine.subscribe(1 << 16), Default::default());
        let mut service = Self { engine, notices, waiting, running, starts };
        for number in 0..dice.u8(5..50) {
            service.run_until(service.engine.now() + Duration::from_millis(dice.u64(..60_000)));
            let job = dice.choice(&jobs).unwrap();
            let each = size(&format!(
                "cpu={},gpu={}",
                dice.u8(1..9),
                ["0", "0.5", "1", "2", "4"][dice.usize(..5)]
            ));
            let ask = match dice.u8(..8) {
                0 => job.acquire_gang(dice.u32(2..5), each),
                1 => job.acquire_gang(dice.u32(2..4), each).within(Domain::Rack),
                2 => job.gang().role("chief", 1, size("cpu=1")).role("worker", 2, each).per_node(1),
                _ => job.acquire_gang(1, each),
            };
            let limit = Duration::from_millis(dice.u64(60_000..3_600_000));
            let key = format!("ask-{number}");
            service.waiting.insert(key.clone(), (ask.time_limit(limit).key(&key).send(), limit));
        }
        service.run_until(service.engine.now());
        service
    }

    fn run_until(&mut self, until: Duration) {
        loop {
            self.engine.settle().wait().unwrap();
            let now = self.engine.now();
            self.running.retain(|(_, end)| *end > now);
            self.waiting.retain(|key, (answer, limit)| match answer.now_or_never() {
                Some(Ok(gang)) => {
                    let nodes = gang.iter().map(|lease| lease.node().into()).collect();
                    self.starts.insert(key.clone(), (now, nodes));
                    self.running.push((gang, now + *limit));
                    false
                }
                answer => answer.is_none(),
            });
            match self.engine.next_deadline().filter(|&next| next <= until) {
                Some(next) => self.engine.advance(next - now).wait().unwrap(),
                None if now < until && until < Duration::MAX => {
                    self.engine.advance(until - now).wait().unwrap()
                }
                None => return,
            }
        }
    }

    fn notices(&mut self) -> Vec<Notice> {
        std::iter::from_fn(|| self.notices.try_recv()).map(Result::unwrap).collect()
    }
}

#[test]
fn each_start_and_its_nodes_are_what_then_happens() {
    let (mut judged, mut preempting, mut wrong) = (0, 0, Vec::new());
    for seed in 0..seeds() {
        let mut service = Service::random(seed);
        let forecasts = service.engine.forecast().wait().unwrap();
        assert_eq!(forecasts.len(), service.waiting.len(), "seed {seed}");
        service.run_until(Duration::MAX);
        for Forecast { key, start, mut nodes, preempts, .. } in forecasts {
            let mut happened = service.starts.get(key.as_ref().unwrap()).cloned();
            happened.iter_mut().map(|it| &mut it.1).chain([&mut nodes]).for_each(|it| it.sort());
            let foreseen = start.map(|start| (start, nodes));
            wrong.extend((foreseen != happened).then_some((seed, key, foreseen, happened)));
            (judged, preempting) = (judged + 1, preempting + u64::from(!preempts.is_empty()));
        }
    }
    println!("{judged} forecasts, {preempting} with victims");
    wrong.dedup_by_key(|it| it.0);
    assert!(wrong.is_empty(), "{} seeds: {:?}", wrong.len(), &wrong[..wrong.len().min(12)]);
    assert!(judged > seeds() && preempting > 0);
}

#[test]
fn forecasts_and_checkpoints_change_nothing() {
    for seed in 0..seeds() / 5 {
        let [mut asked, mut plain] = [seed; 2].map(Service::random);
        for _ in 0..3 {
            asked.engine.forecast().wait().unwrap();
            asked.engine.job("a").forecast(size("cpu=3")).wait().unwrap();
            asked.engine.checkpoint().wait().unwrap();
            [&mut asked, &mut plain]
                .into_iter()
                .for_each(|it| it.run_until(it.engine.now() + secs(600)));
        }
        [&mut asked, &mut plain].into_iter().for_each(|it| it.run_until(Duration::MAX));
        assert_eq!(asked.notices(), plain.notices(), "seed {seed}");
    }
}

#[test]
fn a_forecast_has_the_place_the_start_and_the_nodes_on_both_drivers() {
    for engine in [simulated(Settings::new()), Engine::builder().manual_clock().start().unwrap()] {
        add_nodes(&engine, 1, "gpu=8");
        let job = job(&engine, "default");
        let whole = || job.acquire(size("gpu=8"));
        assert_eq!(whole().forecast().wait().unwrap().to_string(), "It would start now on n0.");
        let _running = whole().time_limit(secs(3600)).wait().unwrap();
        let _waiting =
            [whole().time_limit(secs(600)).key("first").send(), whole().send(), whole().send()];
        engine.advance(secs(60)).wait().unwrap();

        let forecasts = job.forecast().wait().unwrap();
        let starts = Vec::from_iter(forecasts.iter().map(|it| (it.place, it.start)));
        assert_eq!(starts, [(1, Some(secs(3600))), (2, Some(secs(4200))), (3, None)]);
        assert_eq!(forecasts[0].key.as_deref(), Some("first"));
        let told = forecasts[0].to_string();
        assert!(told.starts_with(&job.waits().wait().unwrap()[0].to_string()), "{told}");
        assert!(told.ends_with("It is number 1 in line, and is expected to start in 59m on n0."));
        assert!(forecasts[2].to_string().ends_with("and its start cannot be foreseen."));

        let urgent = engine.job("default").priority(1).forecast(size("gpu=1")).wait().unwrap();
        assert_eq!((urgent.place, urgent.starts_in), (1, Some(secs(3540))));
        assert_eq!(whole().timeout(secs(5)).forecast().wait().unwrap().start, None);
        assert_eq!(engine.snapshot().wait().unwrap().apps.len(), 1);
    }
}

#[test]
fn a_forecast_names_the_victims() {
    let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b"));
    let engine = simulated(settings.preemption(Preemption::new()));
    add_nodes(&engine, 1, "gpu=8");
    let borrower = job(&engine, "a");
    let leases = [(); 2].map(|()| borrower.acquire(size("gpu=4")).wait().unwrap());
    let forecast = engine.job("b").forecast(size("gpu=4")).wait().unwrap();
    assert_eq!(forecast.preempts, [leases[1].id()]);
    assert!(forecast.to_string().ends_with("on n0, by preempting 1 container."), "{forecast}");

    let _owed = job(&engine, "b").acquire(size("gpu=4")).send();
    engine.advance(forecast.start.unwrap() - Duration::from_millis(1)).wait().unwrap();
    assert!(leases[1].revocation().is_none());
    engine.advance(Duration::from_millis(1)).wait().unwrap();
    assert!(leases[1].revocation().is_some());
}

#[test]
fn a_master_waits_for_the_lifetime_of_the_application_ahead() {
    let engine = simulated(Settings::new().queue(Queue::new("a").max_parallel_apps(1)));
    add_nodes(&engine, 1, "cpu=8");
    let spec = || AppSpec::new("a").master(size("cpu=1"));
    engine.submit(spec().lifetime(secs(500))).wait().unwrap();
    let forecasts = engine.submit(spec()).wait().unwrap().forecast().wait().unwrap();
    assert_eq!((forecasts[0].start, &*forecasts[0].nodes), (Some(secs(500)), &["n0".into()][..]));
}

#[test]
fn an_imagined_ask_is_refused_as_a_real_one_would_be() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=8");
    let forecast = |queue, ask: Ask| engine.job(queue).forecast(ask).wait();
    assert!(matches!(forecast("none", size("cpu=1").into()), Err(Error::UnknownQueue { .. })));
    let gang = Ask::new(size("cpu=8")).count(2).gang();
    assert!(matches!(forecast("default", gang), Err(Error::ImpossibleGang { .. })));
}
