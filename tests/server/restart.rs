//! What a restart keeps.

use std::time::Duration;

use tokio::time::sleep;

use crate::memory_store::MemoryStore;
use crate::site::{NO_FIXED_WAIT, Site};
use crate::support::peers::{Master, NodeManager, eventually, megabytes, row};
use crate::yarn::Class;
use crate::yarn::wire::YarnApplicationState::{Accepted, Failed, Killed, Running};
use crate::yarn::wire::*;

pub(crate) const CREATED_QUEUES: [(&str, &str); 5] = [
    ("cs.root.queues", "default"),
    ("cs.root.default.capacity", "1w"),
    ("cs.root.auto-queue-creation-v2.enabled", "true"),
    ("cs.root.auto-queue-creation-v2.leaf-template.capacity", "3w"),
    ("yarn.node-labels.enabled", "true"),
];

#[tokio::test]
async fn work_goes_on_and_nothing_is_started_or_counted_twice() {
    let mut site = Site::started(&[&CREATED_QUEUES[..], &[NO_FIXED_WAIT]].concat()).await;
    let mut job = site.job_in("root.made").await;
    let [kept, ends, released] = job.run_tasks(3).await[..] else { unreachable!() };
    site.restart().await;
    job.node.exit(ends, 5);

    // The master is back before its node.
    let mut master = Master::connect(&site.ports, &job.token).await.unwrap();
    assert_eq!(
        master.allocate(Default::default()).await.unwrap_err().class,
        Class::MasterNotRegistered
    );
    master.register().await.unwrap();
    master
        .allocate(AllocateRequest { release: vec![released], ..Default::default() })
        .await
        .unwrap();
    job.node.register(&site.ports).await;
    job.node.register(&site.ports).await;

    let told = master.allocate(Default::default()).await.unwrap().completed_container_statuses;
    assert_eq!(
        Vec::from_iter(told.iter().map(|it| (it.container_id, it.exit_status))),
        [(ends, 5), (released, -100)]
    );
    assert_eq!(job.node.beat().await.containers_to_cleanup, [released]);
    let later = master.obtain(vec![row("*", 1)]).await.remove(0).id;
    assert_eq!((kept.epoch(), later.epoch(), later.app_attempt_id), (0, 1, kept.app_attempt_id));

    let queues = site.engine().queues().await.unwrap();
    let share = queues.queue("root.made").unwrap().share();
    assert_eq!(
        (share.guarantee.memory_mb(), share.used.memory_mb(), share.masters.memory_mb()),
        (6144, 3072, 1024)
    );
    assert!(job.node.starts.is_empty());
    let mut client = site.ports.client("ana").await;
    assert_eq!(client.reaches(job.id, Running).await.app_resource_usage.num_used_containers, 3);
    assert!(
        client.draft().await.unwrap().application_id.cluster_timestamp > job.id.cluster_timestamp
    );

    assert!(master.finish().await.unwrap());
    job.node.exit(job.container, 0);
    job.node.is_told(|it| it.containers_to_cleanup.contains(&kept)).await;
    site.restart().await;
    assert!(Master::connect(&site.ports, &job.token).await.unwrap().finish().await.unwrap());
}

#[tokio::test]
async fn nothing_is_granted_until_the_known_nodes_are_back() {
    let mut site = Site::started(&[NO_FIXED_WAIT]).await;
    let mut job = site.job().await;
    let mut second = NodeManager::joined(&site.ports).await;
    site.restart().await;
    job.node.register(&site.ports).await;
    let mut master = Master::registered(&site.ports, &job.token).await;
    master
        .allocate(AllocateRequest { ask: vec![row("*", 1)], ..Default::default() })
        .await
        .unwrap();
    assert_eq!(site.engine().audit().await.unwrap().containers, 1);
    second.register(&site.ports).await;
    master.is_told(|it| it.allocated_containers.len() == 1).await;
}

#[tokio::test]
async fn a_master_that_died_meanwhile_is_replaced_and_its_failures_still_count() {
    let mut site = Site::started(&[]).await;
    let mut job = site.job().await;
    job.node.exit(job.container, 1);
    site.restart().await;
    job.node.register(&site.ports).await;
    let (second, _) = job.node.launch().await;
    assert_eq!(second.app_attempt_id.attempt_id, 2);

    job.node.status.containers_statuses.clear();
    site.restart().await;
    job.node.register(&site.ports).await;
    site.ports.client("ana").await.reaches(job.id, Failed).await;
}

#[tokio::test]
async fn a_large_ask_is_taken_while_only_small_nodes_are_back() {
    let mut site = Site::started(&[NO_FIXED_WAIT]).await;
    let (mut job, mut small) = (site.job().await, NodeManager::new("small").await);
    small.size.memory = 2048;
    small.register(&site.ports).await;
    site.restart().await;
    small.register(&site.ports).await;
    let mut master = Master::connect(&site.ports, &job.token).await.unwrap();
    assert_eq!(master.register().await.unwrap().maximum_capability.memory, 8192);
    let ask = vec![ResourceRequest { capability: megabytes(4096), ..row("*", 1) }];
    master.allocate(AllocateRequest { ask, ..Default::default() }).await.unwrap();
    job.node.register(&site.ports).await;
    master.is_told(|it| it.allocated_containers.len() == 1).await;
}

#[tokio::test]
async fn a_draining_node_that_returns_late_keeps_its_work_but_for_what_was_released() {
    let mut site = Site::new(&[("rm.nodes.exclude-path", "exclude"), (NO_FIXED_WAIT.0, "0")]);
    site.write("exclude", "");
    site.start(|it| it).await.unwrap();
    let mut job = site.job().await;
    let released = job.run_tasks(2).await[0];
    site.write("exclude", "127.0.0.1");
    let graceful = RefreshNodesRequest {
        decommission_type: DecommissionType::Graceful.into(),
        decommission_timeout: None,
    };
    site.ports.administer::<()>("ana", "refreshNodes", &graceful).await.unwrap();
    site.restart().await;

    let mut master = Master::registered(&site.ports, &job.token).await;
    master
        .allocate(AllocateRequest { release: vec![released], ..Default::default() })
        .await
        .unwrap();
    assert_eq!(job.node.register(&site.ports).await.node_action(), NodeAction::Normal);
    assert_eq!(job.node.beat().await.containers_to_cleanup, [released]);
    let node = site.engine().snapshot().await.unwrap().nodes.remove(0);
    assert_eq!((node.state, node.containers), (heddle::NodeState::Decommissioning, 2));
}

#[tokio::test]
async fn only_the_latest_ended_applications_are_kept() {
    let mut site = Site::started(&[("rm.max-completed-applications", "2")]).await;
    let (mut client, mut ids) = (site.ports.client("ana").await, Vec::new());
    for _ in 0..5 {
        ids.push(client.submit(|_| {}).await.unwrap());
    }
    for &id in &ids[..4] {
        client.kill(id).await.unwrap();
    }
    eventually(async || (client.apps().await.len() == 3).then_some(())).await;
    site.set(&[("rm.max-completed-applications", "100")]);
    site.restart().await;
    let states = Vec::from_iter(
        site.ports.client("ana").await.apps().await.iter().map(|it| it.yarn_application_state()),
    );
    assert_eq!(states, [Killed, Killed, Accepted]);
}

#[tokio::test]
async fn a_master_that_was_never_started_costs_no_attempt() {
    let (mut site, mut store) = (Site::new(&[]), MemoryStore::default());
    site.start_on(&store).await;
    // The node's port takes the connection, and says nothing.
    let (silent, mut node) = (
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        NodeManager::new("127.0.0.1").await,
    );
    node.id.port = silent.local_addr().unwrap().port().into();
    node.register(&site.ports).await;
    let id = site.ports.client("ana").await.submit(|it| it.max_app_attempts = 1).await.unwrap();
    let _launching = silent.accept().await.unwrap();
    site.crash(&mut store).await;

    // The next master goes to the node that has room.
    let mut other = NodeManager::joined(&site.ports).await;
    let blocker = site.engine().submit(heddle::AppSpec::new("default")).await.unwrap();
    site.engine().settle().await.unwrap();
    node.size.memory = 1024;
    let whole = heddle::Resources::new(1024, 1);
    let enrolled = site.engine().add_node(&node.id.to_string(), whole.clone()).await.unwrap();
    blocker.adopt(enrolled.id(), whole, Default::default()).await.unwrap();
    node.register(&site.ports).await;
    let (container, token) = other.launch().await;
    assert_eq!((container.app_attempt_id, container.epoch()), (id.attempt(1), 1));
    Master::registered(&site.ports, &token).await.obtain(vec![row("*", 1)]).await;
    site.assert_clean().await;
}

#[tokio::test]
async fn a_master_that_was_not_to_blame_for_its_exit_meanwhile_costs_no_attempt() {
    let mut site = Site::started(&[]).await;
    let mut job = site.job().await;
    for attempt in 2..5 {
        job.node.exit(job.container, -101);
        site.restart().await;
        job.node.register(&site.ports).await;
        job.container = job.node.launch().await.0;
        assert_eq!(job.container.app_attempt_id.attempt_id, attempt);
    }
}

#[tokio::test]
async fn a_failure_leaves_its_window_on_time_across_a_restart() {
    let mut site = Site::started(&[]).await;
    let (mut node, mut client) =
        (NodeManager::joined(&site.ports).await, site.ports.client("ana").await);
    client.submit(|it| it.attempt_failures_validity_interval = 3000).await.unwrap();
    let first = node.launch().await.0;
    node.exit(first, 1);
    node.beat().await;
    let second = node.launch().await.0;
    sleep(Duration::from_millis(3000)).await;
    site.restart().await;
    node.register(&site.ports).await;
    node.exit(second, 1);
    node.beat().await;
    assert_eq!(node.launch().await.0.app_attempt_id.attempt_id, 3);
}

#[tokio::test]
async fn the_times_of_a_wait_and_of_a_drain_run_on_across_a_restart() {
    let mut site = Site::new(&[("rm.nodes.exclude-path", "exclude")]);
    site.write("exclude", "");
    site.start(|it| it).await.unwrap();
    let mut job = site.job().await;
    site.write("exclude", "127.0.0.1");
    let graceful = RefreshNodesRequest {
        decommission_type: DecommissionType::Graceful.into(),
        decommission_timeout: Some(3),
    };
    site.ports.administer::<()>("ana", "refreshNodes", &graceful).await.unwrap();
    job.client.submit(|_| {}).await.unwrap();
    site.stop().await;
    sleep(Duration::from_secs(3)).await;
    site.start(|it| it).await.unwrap();

    assert!(site.engine().waits().await.unwrap()[0].waited >= Duration::from_secs(3));
    job.node.register(&site.ports).await;
    site.engine().settle().await.unwrap();
    let node = eventually(async || {
        site.engine().snapshot().await.unwrap().nodes.pop().filter(|it| it.state.has_left())
    })
    .await;
    assert_eq!(node.state, heddle::NodeState::Decommissioned);
    assert!(site.engine().now() < Duration::from_secs(3), "the drain began anew");
}

#[tokio::test]
async fn resource_seconds_neither_fall_nor_count_twice_across_restarts() {
    let (mut site, mut store) = (Site::new(&[]), MemoryStore::default());
    site.start_on(&store).await;
    let began = std::time::Instant::now();
    let mut job = site.job().await;
    let (tasks, saved) = (job.run_tasks(3).await, store.lock().entries.clone());
    sleep(Duration::from_secs(1)).await;
    tasks.iter().for_each(|&task| job.node.exit(task, 0));
    job.node.beat().await;
    job.master.is_told(|it| !it.completed_container_statuses.is_empty()).await;
    let all_ran_for = began.elapsed().as_secs_f64();
    eventually(async || (store.lock().entries != saved).then_some(())).await;

    for is_crash in [true, false] {
        if is_crash {
            site.crash(&mut store).await;
        } else {
            site.stop().await;
            site.start_on(&store).await;
        }
        job.node.register(&site.ports).await;
        let report = site.ports.client("ana").await.report(job.id).await.unwrap();
        let (counted, most) = (
            report.app_resource_usage.memory_seconds,
            3.0 * all_ran_for + began.elapsed().as_secs_f64(),
        );
        assert!(
            (4096..=(1024.0 * most) as i64).contains(&counted),
            "{counted} of at most {most} GiB s"
        );
    }
}
