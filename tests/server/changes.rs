//! What an operator's or a client's change leaves behind when it is refused, and when it is undone.

use serde_json::{Value, json};

use crate::memory_store::MemoryStore;
use crate::restart::CREATED_QUEUES;
use crate::site::{LABELS, MUTABLE, Site};
use crate::support::peers::{NodeManager, row};
use crate::yarn::wire::*;

const TWO_QUEUES: [(&str, &str); 4] = [
    ("cs.root.queues", "default,batch"),
    ("cs.root.default.capacity", "60"),
    ("cs.root.batch.capacity", "40"),
    MUTABLE,
];

async fn update(site: &Site, keys: &[(&str, &str)]) -> u16 {
    let keys =
        keys.iter().map(|(key, value)| (format!("yarn.scheduler.capacity.root.{key}"), *value));
    site.ports
        .rest("PUT", "/scheduler-conf", json!({"global-updates": Value::from_iter(keys)}))
        .await
        .0
}

async fn percents(site: &Site) -> Vec<(String, f64)> {
    let leaves = site.engine().queues().await.unwrap().queues.into_iter().filter(|it| it.leaf);
    leaves.map(|it| (it.path[5..].into(), (it.share().fraction * 100.0).round())).collect()
}

fn named(shares: &[(&str, f64)]) -> Vec<(String, f64)> {
    shares.iter().map(|&(name, percent)| (name.into(), percent)).collect()
}

const ADD_LATE: [(&str, &str); 3] =
    [("queues", "default,batch,late"), ("batch.capacity", "30"), ("late.capacity", "10")];

#[tokio::test]
async fn a_change_of_queues_that_cannot_be_stored_is_not_in_force() {
    let (mut site, store) = (Site::new(&TWO_QUEUES), MemoryStore::default());
    site.start_on(&store).await;
    store.lock().is_full = true;
    assert_eq!(update(&site, &ADD_LATE).await, 503);
    store.lock().is_full = false;
    assert_eq!(percents(&site).await, named(&[("default", 60.0), ("batch", 40.0)]));
    site.ports.client("ana").await.submit(|it| it.queue = "late".into()).await.unwrap_err();
}

#[tokio::test]
async fn the_queues_change_through_rest_only_with_a_store_class_and_stored_changes_stay_without() {
    let mut site = Site::started(&TWO_QUEUES).await;
    assert_eq!(update(&site, &ADD_LATE).await, 200);
    site.set(&[(MUTABLE.0, "")]);
    site.restart().await;
    assert_eq!(update(&site, &[("late.maximum-applications", "5")]).await, 400);
    assert_eq!(percents(&site).await, named(&[("default", 60.0), ("batch", 30.0), ("late", 10.0)]));
}

#[tokio::test]
async fn newer_files_outweigh_only_the_changes_that_they_contradict() {
    let mut site = Site::started(&TWO_QUEUES).await;
    assert_eq!(update(&site, &ADD_LATE).await, 200);
    assert_eq!(update(&site, &[("default.maximum-applications", "5")]).await, 200);
    let id = site.ports.client("ana").await.submit(|it| it.queue = "late".into()).await.unwrap();
    site.set(&[("cs.root.default.capacity", "50"), ("cs.root.batch.capacity", "50")]);
    site.restart().await;
    assert_eq!(percents(&site).await, named(&[("default", 50.0), ("batch", 50.0), ("late", 0.0)]));
    assert_eq!(site.queue("root.default").await.unwrap().max_apps, Some(5));
    assert_eq!(site.ports.client("ana").await.report(id).await.unwrap().queue, "root.late");

    // The change stays given up when the files are as they were.
    site.set(&TWO_QUEUES);
    site.restart().await;
    assert_eq!(percents(&site).await, named(&[("default", 60.0), ("batch", 40.0), ("late", 0.0)]));
}

#[tokio::test]
async fn a_change_that_no_longer_fits_the_files_is_given_up() {
    let mut site = Site::started(&TWO_QUEUES).await;
    assert_eq!(update(&site, &[("batch.maximum-allocation-mb", "8192")]).await, 200);
    site.set(&[("yarn.scheduler.maximum-allocation-mb", "4096")]);
    site.restart().await;
    assert_eq!(site.queue("root.batch").await.unwrap().max_allocation.memory_mb(), 4096);
}

#[tokio::test]
async fn a_change_outweighs_an_older_edit_and_does_not_put_that_in_force() {
    let mut site = Site::started(&TWO_QUEUES).await;
    site.set(&[
        ("cs.root.batch.maximum-applications", "1"),
        ("cs.root.default.maximum-applications", "2"),
    ]);
    assert_eq!(update(&site, &[("batch.maximum-applications", "3")]).await, 200);
    assert_eq!(site.queue("root.default").await.unwrap().max_apps, Some(6000));
    site.restart().await;
    assert_eq!(site.queue("root.batch").await.unwrap().max_apps, Some(3));
    assert_eq!(site.queue("root.default").await.unwrap().max_apps, Some(2));
}

#[tokio::test]
async fn a_change_outweighs_an_older_edit_of_a_key_that_an_earlier_change_had() {
    let mut site = Site::started(&TWO_QUEUES).await;
    let limit = |value| ("batch.maximum-applications", value);
    assert_eq!(update(&site, &[("batch.priority", "1"), limit("3")]).await, 200);
    site.set(&[("cs.root.batch.priority", "2")]);
    assert_eq!(update(&site, &[limit("4")]).await, 200);
    site.restart().await;
    assert_eq!(site.queue("root.batch").await.unwrap().max_apps, Some(4));
}

#[tokio::test]
async fn the_changes_of_an_added_queue_are_given_up_with_it() {
    let mut site = Site::started(&TWO_QUEUES).await;
    assert_eq!(update(&site, &ADD_LATE).await, 200);
    assert_eq!(update(&site, &[("late.state", "STOPPED")]).await, 200);
    site.set(&[("cs.root.queues", "batch,default")]);
    site.restart().await;
    site.set(&[("cs.root.queues", "batch,default,late"), ("cs.root.late.capacity", "0")]);
    site.restart().await;
    assert_eq!(site.queue("root.late").await.unwrap().state, heddle::QueueState::Running);
}

#[tokio::test]
async fn the_first_formats_changes_are_given_up_apart() {
    let keys = ADD_LATE.into_iter().chain([("default.maximum-applications", "7")]);
    let keys = keys.map(|(key, value)| (format!("yarn.scheduler.capacity.root.{key}"), value));
    let catalog = json!({"queue_keys": Value::from_iter(keys)}).to_string();
    let (mut site, store) = (Site::new(&TWO_QUEUES), MemoryStore::default());
    let entries = [("format", "heddle-state 1".into()), ("catalog", catalog)];
    store.lock().entries = entries.map(|(key, value)| (key.into(), value.into_bytes())).into();
    site.start_on(&store).await;
    assert_eq!(site.queue("root.default").await.unwrap().max_apps, Some(7));
    site.stop().await;
    site.set(&[("cs.root.default.maximum-applications", "8")]);
    site.start_on(&store).await;
    assert_eq!(percents(&site).await[2], ("late".into(), 10.0));
    assert_eq!(site.queue("root.default").await.unwrap().max_apps, Some(8));
}

#[tokio::test]
async fn a_submission_that_cannot_be_stored_leaves_no_queue_behind() {
    let (mut site, store) = (Site::new(&CREATED_QUEUES), MemoryStore::default());
    site.start_on(&store).await;
    let mut client = site.ports.client("ana").await;
    let id = client.submit(|it| it.queue = "root.old".into()).await.unwrap();
    client.kill(id).await.unwrap();
    store.lock().is_full = true;
    for queue in ["root.old", "root.new.leaf"] {
        client.submit(|it| it.queue = queue.into()).await.unwrap_err();
    }
    site.engine().settle().await.unwrap();
    assert_eq!(
        (site.queue("root.old").await.is_some(), site.queue("root.new").await.is_some()),
        (true, false)
    );
}

#[tokio::test]
async fn a_resize_changes_only_what_it_names_and_nothing_if_it_is_refused() {
    let mut site = Site::started(&[]).await;
    let mut node = NodeManager::joined(&site.ports).await;
    let route = format!("/nodes/{}/resource", node.id);
    for (size, status, after) in [
        (json!({"memory": 68_719_476_736_u64}), 400, "memory=8192,vcores=8"),
        (json!({}), 400, "memory=8192,vcores=8"),
        (json!({"memory": 4096}), 200, "memory=4096,vcores=8"),
        (json!({"vCores": 2}), 200, "memory=4096,vcores=2"),
        (json!({"memory": 68_719_476_736_u64, "vCores": 1}), 400, "memory=4096,vcores=2"),
    ] {
        assert_eq!(site.ports.rest("POST", &route, json!({"resource": size})).await.0, status);
        site.restart().await;
        assert_eq!(node.register(&site.ports).await.node_action(), NodeAction::Normal);
        assert_eq!(site.engine().snapshot().await.unwrap().nodes[0].total.to_string(), after);
    }
}

#[tokio::test]
async fn labels_that_are_refused_or_removed_keep_no_partition_and_no_entry() {
    let (mut site, store) = (Site::new(&[LABELS]), MemoryStore::default());
    site.start_on(&store).await;
    let names =
        |prefix, count| Vec::from_iter((0..count).map(|number| format!("{prefix}{number}")));
    let partitions = async || site.engine().queues().await.unwrap().partitions.len();
    assert!(site.ports.add_labels(names("many", 1100)).await.unwrap_err().message.contains("1024"));
    assert_eq!(partitions().await, 1);

    let mut job = site.job().await;
    for prefix in ["a", "b", "c"] {
        let label = format!("{prefix}0");
        site.ports.add_labels(names(prefix, 1000)).await.unwrap();
        site.ports.label(["127.0.0.1", "other"], &label).await.unwrap();
        assert_eq!(partitions().await, 1001);
        site.ports.remove_labels(names(prefix, 1000)).await.unwrap();
        assert_eq!(partitions().await, 1);
        let ask = vec![ResourceRequest { node_label_expression: Some(label), ..row("*", 1) }];
        job.master.allocate(AllocateRequest { ask, ..Default::default() }).await.unwrap_err();
        job.run_tasks(1).await;
    }
    assert_eq!(store.count("label.") + store.count("node-label."), 0);
    site.assert_clean().await;
}

#[tokio::test]
async fn a_longest_lifetime_that_overflows_caps_no_extension() {
    let site =
        Site::started(&[("cs.root.default.maximum-application-lifetime", "9223372036854775807")])
            .await;
    let mut client = site.ports.client("ana").await;
    let (id, time) = (client.submit(|_| {}).await.unwrap(), "2200-01-01T00:00:00.000+0000");
    let body = json!({"timeout": {"type": "LIFETIME", "expiryTime": time}});
    let (_, answer) = site.ports.rest("PUT", &format!("/apps/{id}/timeout"), body).await;
    assert_eq!(answer["timeout"]["expiryTime"], time);
    site.engine().settle().await.unwrap();
    assert_eq!(site.engine().snapshot().await.unwrap().apps[0].state, heddle::AppState::Accepted);
}

#[tokio::test]
async fn a_huge_name_of_a_queue_is_refused_and_not_repeated() {
    let site = Site::started(&CREATED_QUEUES).await;
    let (mut client, name) = (site.ports.client("ana").await, "root.q".repeat(200_000));
    let id = client.submit(|_| {}).await.unwrap();
    let refusals = [
        client.move_to(id, &name).await.unwrap_err().to_string(),
        site.engine().submit(heddle::AppSpec::new(&name)).await.unwrap_err().to_string(),
    ];
    assert!(
        refusals.iter().all(|it| it.contains("1024 bytes") && it.len() < 200),
        "{:.300}",
        refusals.join("\n")
    );
}
