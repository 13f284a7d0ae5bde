//! What a host can see of the engine's decisions: its log, and its counts.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use heddle::{Engine, Heartbeat, Preemption, Queue, QueueCounts, Settings};
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::{add_nodes, job, secs, simulated, size};

/// Each event as a line, after the line of its span.
#[derive(Clone, Default)]
struct Log {
    spans: Arc<Mutex<Vec<String>>>,
    lines: Arc<Mutex<Vec<String>>>,
}

fn append(line: &mut String) -> impl FnMut(&Field, &dyn fmt::Debug) {
    |field, value| write!(line, " {field}={value:?}").unwrap()
}

impl Subscriber for Log {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let (mut spans, mut line) = (self.spans.lock(), span.metadata().name().to_owned());
        span.record(&mut append(&mut line));
        spans.push(line);
        Id::from_u64(spans.len() as u64)
    }

    fn event(&self, event: &Event<'_>) {
        let span = event.parent().map(|id| self.spans.lock()[id.into_u64() as usize - 1].clone());
        let mut line = span.unwrap_or_default();
        event.record(&mut append(&mut line));
        self.lines.lock().push(line);
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn contested() -> Settings {
    let settings = Settings::from_toml("[queues]\na = {}\npool.creates-queues = true");
    settings.unwrap().preemption(Preemption::new())
}

/// `a` borrows a node, and loses half of it to a queue that is created on demand.
fn preempt(engine: &Engine) {
    add_nodes(engine, 1, "cpu=4");
    let (borrower, owner) =
        (job(engine, "a"), engine.job("root.pool.ben").user("ben").open().wait().unwrap());
    let _leases = [(); 2].map(|()| borrower.acquire(size("cpu=2")).wait().unwrap());
    let owed = owner.acquire(size("cpu=2")).send();
    engine.advance(secs(30)).wait().unwrap();
    drop(owed.wait().unwrap());
}

#[test]
fn each_decision_is_an_event_and_a_forecast_makes_none() {
    // Other tests' threads would otherwise settle for good that nobody listens.
    let (log, _other) = (Log::default(), tracing::Dispatch::new(Log::default()));
    tracing::subscriber::with_default(log.clone(), || {
        let engine = simulated(contested());
        preempt(&engine);
        engine.job("none").open().wait().unwrap_err();
        let job = job(&engine, "a");
        let _first = job.acquire(size("cpu=3")).time_limit(secs(60)).wait().unwrap();
        let _asks = [job.acquire(size("cpu=4")).send(), job.acquire(size("cpu=1")).send()];
        engine.settle().wait().unwrap();
        let before = log.lines.lock().len();
        assert!(engine.forecast().wait().unwrap()[0].start.is_some());
        assert_eq!(log.lines.lock().len(), before);
    });
    let lines = log.lines.lock().join("\n");
    for expected in [
        r#"job app=app-2 user="ben" name="" message=admitted queue="root.pool.ben""#,
        r#"app=app-2 user="ben" name="" message=granted container=container-2-1-2 ask=2 node="n0""#,
        "message=warned container=container-1-1-3 threat=Preemption",
        "message=preempted victims=[container-1-1-3] for_app=app-2 for_ask=2",
        r#"message=held app=app-3 ask=4 node="n0""#,
        r#"call name="submit" message=refused reason="there is no queue `none`"#,
    ] {
        assert!(lines.contains(expected), "{expected} is not in\n{lines}");
    }
}

#[test]
fn grants_waits_and_preemptions_are_counted_by_queue_and_outlast_a_created_one() {
    let builder = || Engine::builder().settings(contested());
    for engine in
        [builder().simulate().unwrap(), builder().threads(3).manual_clock().start().unwrap()]
    {
        preempt(&engine);
        let counts = |path| engine.snapshot().wait().unwrap().queue(path).map(|it| it.counts);
        let figures = |path| counts(path).map(|it: QueueCounts| (it.granted(), it.preempted));
        assert_eq!(
            ["root", "root.a", "root.pool.ben"].map(figures),
            [(3, 1), (2, 1), (1, 0)].map(Some)
        );
        let owed = counts("root.pool").unwrap();
        let minute = QueueCounts::WAIT_BOUNDS.iter().position(|&it| it == secs(60)).unwrap();
        assert_eq!((owed.grants_by_wait[minute], owed.waited_seconds.round()), (1, 21.0));

        engine.advance(Duration::from_secs(3600)).wait().unwrap();
        drop(job(&engine, "root.pool.cy").acquire(size("cpu=1")).wait().unwrap());
        assert_eq!(
            ["root.pool", "root.pool.cy", "root.pool.ben"].map(figures),
            [Some((2, 0)), Some((1, 0)), None]
        );
    }
}

#[cfg(feature = "metrics")]
#[test]
fn the_counts_are_in_the_metrics() {
    let engine = simulated(contested());
    preempt(&engine);
    let text = heddle::metrics::render(&engine.snapshot().wait().unwrap(), &[], &engine.stats());
    for line in [
        r#"heddle_queue_grants_total{queue="root"} 3"#,
        r#"heddle_queue_preemptions_total{queue="root.a"} 1"#,
        r#"heddle_queue_wait_seconds_count{queue="root"} 3"#,
    ] {
        assert!(text.contains(line), "{line} is not in\n{text}");
    }
    let buckets =
        text.lines().filter(|it| it.contains("wait_seconds_bucket") && it.contains("\"root\""));
    let counts = String::from_iter(buckets.map(|line| line.rsplit(' ').next().unwrap()));
    assert_eq!(counts, "22223333333");
}

#[test]
fn a_node_that_is_unhealthy_or_drains_counts_on_neither_side_of_utilisation() {
    let builder = || Engine::builder().queue(Queue::new("a"));
    for engine in [builder().simulate().unwrap(), builder().start().unwrap()] {
        let nodes = add_nodes(&engine, 3, "cpu=8");
        let _lease = job(&engine, "a").acquire(size("cpu=1")).host("n1").strict().wait().unwrap();
        let busy = || Heartbeat::new().utilization(size("cpu=6"));
        nodes.iter().for_each(|node| drop(node.heartbeat(busy()).unwrap()));
        nodes[0].heartbeat(busy().unhealthy("a disk")).unwrap();
        nodes[1].decommission(None).wait().unwrap();
        engine.settle().wait().unwrap();
        let cluster = engine.snapshot().wait().unwrap().utilization;
        assert_eq!((cluster.total.vcores(), cluster.average_per_unit.vcores()), (6.0, 0.75));
    }
}
