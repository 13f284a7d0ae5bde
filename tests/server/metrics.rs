//! The figures for Prometheus, from the library and from the server.

use std::collections::BTreeMap;

use heddle::{Engine, Heartbeat, Label, NodeSpec, Queue, Resources};

use crate::support::on_loopback;

/// Each series with its value.
fn parse(text: &str) -> BTreeMap<String, f64> {
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

fn scrape(engine: &Engine) -> BTreeMap<String, f64> {
    engine.settle().wait().unwrap();
    parse(&pollster::block_on(heddle::metrics::scrape(engine)).unwrap())
}

#[test]
fn it_has_queues_nodes_waits_utilisation_and_lanes() {
    let research = Queue::new("research").maximum("gpu=2".parse().unwrap());
    let engine = Engine::builder().queue(research).queue(Queue::new("prod")).simulate().unwrap();
    let node = engine.add_node("gpu-1", "cpu=64,gpu=4".parse().unwrap()).wait().unwrap();
    node.heartbeat(Heartbeat::new().utilization("gpu=2.4".parse().unwrap())).unwrap();
    let job = engine.job("research").open().wait().unwrap();
    let _held = job.acquire("gpu=2".parse().unwrap()).wait().unwrap();
    let _waiting = [0, 1].map(|_| job.acquire("gpu=1".parse().unwrap()).send());
    engine.advance(std::time::Duration::from_secs(90)).wait().unwrap();

    let figures = scrape(&engine);
    let expected = [
        (r#"nodes{state="running"}"#, 1.0),
        (r#"nodes{state="lost"}"#, 0.0),
        (r#"partition_capacity{partition="",resource="yarn.io/gpu"}"#, 4.0),
        (r#"queue_used{queue="root.research",partition="",resource="yarn.io/gpu"}"#, 2.0),
        (r#"queue_maximum{queue="root.research",partition="",resource="yarn.io/gpu"}"#, 2.0),
        (r#"queue_guarantee{queue="root.prod",partition="",resource="vcores"}"#, 32.0),
        (r#"queue_containers{queue="root",state="pending"}"#, 2.0),
        (r#"queue_apps{queue="root.research",state="active"}"#, 1.0),
        (r#"waiting_apps{cause="queue-maximum"}"#, 1.0),
        (r#"waiting_apps{cause="user-limit"}"#, 0.0),
        (r#"longest_wait_seconds{cause="queue-maximum"}"#, 90.0),
        (r#"utilization{resource="yarn.io/gpu"}"#, 2.4),
        (r#"utilization_ratio{resource="yarn.io/gpu"}"#, 0.6),
        (r#"events_total{lane="scheduler-0",kind="tickets"}"#, 1.0),
        (r#"event_backlog{lane="queues",kind="demand"}"#, 0.0),
        (r#"collisions_total{lane="scheduler-0"}"#, 0.0),
    ];
    for (series, value) in expected {
        assert_eq!(
            figures.get(&format!("heddle_{series}")),
            Some(&value),
            "{series} in {figures:#?}"
        );
    }
}

#[test]
fn the_series_stop_growing_with_queues_partitions_nodes_and_users() {
    let series = |count: usize| {
        let queues = (0..count).map(|number| Queue::new(&format!("q{number}")));
        let engine = queues
            .fold(Engine::builder(), |builder, queue| builder.queue(queue))
            .simulate()
            .unwrap();
        let mut jobs = Vec::new();
        for number in 0..count / 15 {
            let label: Label = format!("l{number}").parse().unwrap();
            engine.add_partition(label.clone(), true).wait().unwrap();
            let spec = NodeSpec::new(&format!("n{number}"), Resources::new(1024, 1)).label(label);
            engine.register_node(spec).wait().unwrap();
            jobs.push(engine.job("q0").user(&format!("u{number}")).open().wait().unwrap());
        }
        let mut figures = scrape(&engine);
        assert_eq!(figures[r#"heddle_left_out{what="queues"}"#], (count + 1 - 500) as f64);
        assert_eq!(figures[r#"heddle_queue_apps{queue="root",state="active"}"#], jobs.len() as f64);
        figures.retain(|series, _| !series.contains("lane="));
        figures.len()
    };
    assert_eq!(series(510), series(540));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_adds_its_store_and_answers_probes() {
    let folder = tempfile::tempdir().unwrap();
    let builder = on_loopback(&[("heddle.store.dir", folder.path().to_str().unwrap())]);
    let server = builder.set("yarn.node-labels.enabled", "true").start().await.unwrap();
    let url = |path| format!("http://{}{path}", server.web_address());
    let get = |path| ureq::get(url(path)).call().unwrap().body_mut().read_to_string().unwrap();
    assert_eq!([get("/healthz"), get("/readyz")], ["ok\n", "ready\n"]);

    let before = parse(&get("/metrics"));
    let add = ureq::post(url("/ws/v1/cluster/add-node-labels")).content_type("application/json");
    add.send(r#"{"nodeLabelInfo": [{"name": "ssd"}]}"#).unwrap();
    let after = parse(&get("/metrics"));
    let commits = "heddle_store_commit_seconds_count";
    assert_eq!(after[commits], before[commits] + 1.0);
    assert_eq!((after["heddle_active"], after["heddle_store_failures_total"]), (1.0, 0.0));
    assert_eq!(after[r#"heddle_partition_nodes{partition="ssd"}"#], 0.0);

    let own = heddle::metrics::scrape(&server.engine().unwrap()).await.unwrap();
    assert!(parse(&own).keys().all(|series| after.contains_key(series)));
}
