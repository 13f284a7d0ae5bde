use std::time::Duration;

use heddle::{Allocate, App, AppSpec, Ask, Container, Engine, Node, Resources, Settings};

pub(crate) fn size(text: &str) -> Resources {
    text.parse().unwrap()
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn simulated(settings: Settings) -> Engine {
    Engine::builder().settings(settings).simulate().unwrap()
}

/// Nodes called `n0`, `n1` and so on.
pub(crate) fn add_nodes(engine: &Engine, count: usize, each: &str) -> Vec<Node> {
    let sent: Vec<_> =
        (0..count).map(|n| engine.add_node(&format!("n{n}"), size(each)).send()).collect();
    sent.into_iter().map(|node| node.wait().unwrap()).collect()
}

/// An application without a master.
pub(crate) fn app(engine: &Engine, queue: &str, user: &str) -> App {
    engine.submit(AppSpec::new(queue).user(user)).wait().unwrap()
}

/// Its user has the queue's name.
pub(crate) fn job(engine: &Engine, queue: &str) -> heddle::Job {
    engine.job(queue).user(queue).open().wait().unwrap()
}

/// Asks, lets the engine fall quiet, and collects.
pub(crate) fn obtain(engine: &Engine, app: &App, ask: Ask) -> Vec<Container> {
    let mut granted = app.allocate(ask).wait().unwrap().granted;
    engine.settle().wait().unwrap();
    granted.extend(app.allocate(Allocate::new()).wait().unwrap().granted);
    granted
}

pub(crate) fn cpus(count: u32) -> Ask {
    Ask::new(size("cpu=1")).count(count)
}

pub(crate) fn held(app: &App) -> usize {
    app.report().wait().unwrap().containers
}

pub(crate) fn assert_clean(engine: &Engine) {
    let audit = engine.audit().wait().unwrap();
    assert!(audit.is_clean(), "{audit}");
}

pub(crate) fn assert_at_zero(engine: &Engine) {
    assert_clean(engine);
    let snapshot = engine.snapshot().wait().unwrap();
    for share in snapshot.queues.iter().flat_map(|queue| &queue.shares) {
        assert!(
            share.used.is_zero() && share.reserved.is_zero() && share.pending.is_zero(),
            "{share:?}"
        );
    }
    assert!(snapshot.nodes.iter().all(|node| node.used.is_zero() && node.reserved_for.is_none()));
}

/// Why the job's first ask waits, once the engine is quiet.
pub(crate) fn cause(engine: &Engine, job: &heddle::Job) -> &'static str {
    engine.settle().wait().unwrap();
    job.waits().wait().unwrap()[0].cause.name()
}
