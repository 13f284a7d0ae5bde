//! The server starts with every live application, whatever the files say by then.

use heddle::QueueState;

use crate::restart::CREATED_QUEUES;
use crate::site::{LABELS, Site};
use crate::support::peers::{Master, NodeManager, eventually, row};
use crate::yarn::wire::*;

type Keys<'a> = &'a [(&'a str, &'a str)];

const OTHER: Keys = &[("cs.root.queues", "other"), ("cs.root.other.capacity", "100")];
const NESTED: Keys =
    &[("cs.root.default.queues", "x"), ("cs.root.default.x.capacity", "100"), PLAIN[0], PLAIN[1]];
const PLAIN: Keys = &[
    ("cs.root.queues", "default"),
    ("cs.root.default.capacity", "100"),
    ("cs.root.default.queues", ""),
];
const LEGACY: Keys = &[
    PLAIN[0],
    PLAIN[1],
    ("cs.root.default.auto-create-child-queue.enabled", "true"),
    ("cs.root.default.leaf-queue-template.capacity", "50"),
];

#[tokio::test]
async fn work_whose_queue_is_no_longer_allowed_goes_on_in_a_draining_one() {
    let absolute: Keys = &[OTHER[0], ("cs.root.other.capacity", "[memory=8192,vcores=8]")];
    let mixed: Keys =
        &[OTHER[0], ("cs.root.other.capacity", "1w"), ("cs.legacy-queue-mode.enabled", "false")];
    let cases: [(Keys, &str, Keys, &str); 9] = [
        (PLAIN, "root.default", OTHER, "root.default"),
        (PLAIN, "root.default", absolute, "root.default"),
        (PLAIN, "root.default", mixed, "root.default"),
        (NESTED, "root.default.x", OTHER, "root.default.x"),
        (PLAIN, "root.default", NESTED, "root.default.draining"),
        (NESTED, "root.default.x", PLAIN, "root.default-x-draining"),
        (
            &CREATED_QUEUES,
            "root.made",
            &[("cs.root.auto-queue-creation-v2.max-queues", "1")],
            "root.made",
        ),
        (
            &CREATED_QUEUES,
            "root.made",
            &[("cs.root.auto-queue-creation-v2.enabled", "false")],
            "root.made",
        ),
        (
            &[LEGACY, &[("cs.queue-mappings", "u:%user:root.default.%user")]].concat(),
            "default",
            &[("cs.root.default.auto-create-child-queue.max-queues", "0")],
            "root.default.ana",
        ),
    ];
    for (before, queue, edit, draining) in cases {
        let mut site = Site::started(before).await;
        let mut job = site.job_in(queue).await;
        job.run_tasks(1).await;
        site.engine().pause().await.unwrap();
        let waiting = job.client.submit(|it| it.queue = queue.into()).await.unwrap();
        site.set(edit);
        site.restart().await;
        let left = site.queue(draining).await.expect(draining);
        assert_eq!(
            (left.state, left.apps, left.share().fraction),
            (QueueState::Draining, 2, 0.0),
            "{edit:?}"
        );

        // The one that ran gets more, and the one that waited starts.
        job.node.register(&site.ports).await;
        job.master = Master::registered(&site.ports, &job.token).await;
        job.run_tasks(3).await;
        assert_eq!(job.node.launch().await.0.app(), waiting);
        let mut client = site.ports.client("ana").await;
        assert_eq!(client.report(job.id).await.unwrap().queue, draining);
        client.submit(|it| it.queue = draining.into()).await.unwrap_err();

        site.ports.administer::<()>("ana", "refreshQueues", &()).await.unwrap();
        assert_eq!(site.queue(draining).await.unwrap().state, QueueState::Draining);
        for id in [job.id, waiting] {
            client.kill(id).await.unwrap();
        }
        eventually(async || site.queue(draining).await.is_none().then_some(())).await;
        site.assert_clean().await;
    }
}

#[tokio::test]
async fn a_queue_that_is_put_back_runs_again_with_its_work() {
    let mut site = Site::started(PLAIN).await;
    let id = site.ports.client("ana").await.submit(|_| {}).await.unwrap();
    site.set(NESTED);
    site.restart().await;
    let priority = UpdateApplicationPriorityRequest { application_id: id, ..Default::default() };
    site.ports
        .client("ana")
        .await
        .0
        .call::<()>("updateApplicationPriority", &priority)
        .await
        .unwrap();
    site.set(OTHER);
    site.restart().await;

    site.set(PLAIN);
    site.set(&[("cs.root.other.state", "STOPPED")]);
    site.ports.administer::<()>("ana", "refreshQueues", &()).await.unwrap();
    let queue = site.queue("root.default").await.unwrap();
    assert_eq!((queue.state, queue.apps, queue.dynamic), (QueueState::Running, 1, false));
}

#[tokio::test]
async fn a_draining_queue_does_not_take_the_name_of_its_successor() {
    let mut site = Site::started(NESTED).await;
    let old = site.ports.client("ana").await.submit(|it| it.queue = "x".into()).await.unwrap();
    site.set(&[("cs.root.queues", "x"), ("cs.root.x.capacity", "100")]);
    site.restart().await;
    let mut client = site.ports.client("ana").await;
    let new = client.submit(|it| it.queue = "x".into()).await.unwrap();
    client.move_to(old, "x").await.unwrap();
    for id in [old, new] {
        assert_eq!(client.report(id).await.unwrap().queue, "root.x");
    }
    eventually(async || site.queue("root.default").await.is_none().then_some(())).await;
}

#[tokio::test]
async fn work_that_had_a_label_runs_anywhere_once_labels_are_off() {
    for default_label in ["", "ssd"] {
        let shares = [
            ("cs.root.accessible-node-labels.ssd.capacity", "100"),
            ("cs.root.default.accessible-node-labels.ssd.capacity", "100"),
        ];
        let mut site = Site::started(&[PLAIN, &shares, &[LABELS]].concat()).await;
        site.ports.add_labels(["ssd"]).await.unwrap();
        let mut client = site.ports.client("ana").await;
        let labelled =
            client.submit(|it| it.node_label_expression = Some("ssd".into())).await.unwrap();
        let plain = client.submit(|_| {}).await.unwrap();
        site.set(&[
            (LABELS.0, "false"),
            ("cs.root.default.default-node-label-expression", default_label),
        ]);
        site.restart().await;

        let (mut node, mut started) = (NodeManager::joined(&site.ports).await, Vec::new());
        for label in [Some("ssd".into()), None] {
            let (container, token) = node.launch().await;
            let ask = ResourceRequest { node_label_expression: label, ..row("*", 1) };
            Master::registered(&site.ports, &token).await.obtain(vec![ask]).await;
            started.push(container.app());
        }
        started.sort();
        assert_eq!(started, [labelled, plain]);
    }
}

#[tokio::test]
async fn a_queue_that_may_be_created_again_runs_after_a_refresh() {
    let mapped = [LEGACY, &[("cs.queue-mappings", "u:%user:root.default.%user")]].concat();
    let cases: [(Keys, &str, &str); 2] = [
        (&CREATED_QUEUES, "root.made", "cs.root.auto-queue-creation-v2.max-queues"),
        (&mapped, "root.default.ana", "cs.root.default.auto-create-child-queue.max-queues"),
    ];
    for (keys, queue, limit) in cases {
        let mut site = Site::started(keys).await;
        site.ports.client("ana").await.submit(|it| it.queue = queue.into()).await.unwrap();
        site.set(&[(limit, "0")]);
        site.restart().await;
        let mut client = site.ports.client("ana").await;
        let refusal = client.submit(|it| it.queue = queue.into()).await.unwrap_err();
        assert!(!refusal.message.contains("RUNNING"), "{refusal}");
        site.set(&[(limit, "9")]);
        site.ports.administer::<()>("ana", "refreshQueues", &()).await.unwrap();
        assert_eq!(site.queue(queue).await.unwrap().state, QueueState::Running);
        client.submit(|it| it.queue = queue.into()).await.unwrap();
        site.assert_clean().await;
    }
}

#[tokio::test]
async fn work_keeps_the_default_label_of_its_removed_queue() {
    let labelled = [
        LABELS,
        ("cs.root.accessible-node-labels.gpu.capacity", "100"),
        ("cs.root.default.accessible-node-labels.gpu.capacity", "100"),
        ("cs.root.other.accessible-node-labels.gpu.capacity", "100"),
        ("cs.root.default.default-node-label-expression", "gpu"),
    ];
    let mut site = Site::started(&[PLAIN, &labelled].concat()).await;
    site.ports.add_labels(["gpu"]).await.unwrap();
    site.ports.label(["127.0.0.1"], "gpu").await.unwrap();
    let id = site.ports.client("ana").await.submit(|_| {}).await.unwrap();
    site.set(OTHER);
    site.restart().await;
    assert_eq!(NodeManager::joined(&site.ports).await.launch().await.0.app(), id);
}

#[tokio::test]
async fn access_lists_that_are_on_need_the_file_of_the_queues() {
    let mut site = Site::new(&[("yarn.acl.enable", "true")]);
    let _ = std::fs::remove_file(site.folder.path().join("capacity-scheduler.xml"));
    let refusal = site.start(|it| it).await.unwrap_err().to_string();
    assert!(refusal.starts_with("capacity-scheduler.xml: it is missing"), "{refusal}");
}
