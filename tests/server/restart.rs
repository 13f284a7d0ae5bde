//! What a restart keeps, and what a bad store does.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heddle::store::{Batch, FileStore, Store, StoreError};

use crate::site::Site;
use crate::support::peers::{Master, NodeManager, eventually, megabytes, row};
use crate::yarn::Class;
use crate::yarn::wire::YarnApplicationState::{Accepted, Failed, Finished, Killed, Running};
use crate::yarn::wire::*;

/// Far longer than a test may take, so scheduling must resume because the nodes are back.
const NO_FIXED_WAIT: (&str, &str) = ("rm.work-preserving-recovery.scheduling-wait-ms", "3600000");

const CREATED_QUEUES: [(&str, &str); 5] = [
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
async fn stored_labels_do_no_harm_once_labels_are_off() {
    let mut site = Site::started(&CREATED_QUEUES).await;
    let _node = fill(&site).await;
    site.set(&[("yarn.node-labels.enabled", "false")]);
    site.restart().await;
    assert_eq!(
        NodeManager::new("fast").await.register(&site.ports).await.node_action(),
        NodeAction::Normal
    );
}

#[tokio::test]
async fn a_store_whose_place_is_in_doubt_stops_the_start() {
    let doubts: [(&[_], _); 3] = [
        (&[("heddle.store.dri", "state")], "did you mean heddle.store.dir?"),
        (&[("heddle.store.dir", "${hadoop.tmp.dir}/state")], "not set"),
        (
            &[
                ("heddle.store.dir", ""),
                ("rm.recovery.enabled", "true"),
                ("rm.fs.state-store.uri", "/rmstore"),
                ("fs.defaultFS", "hdfs://names"),
            ],
            "not on a local disk",
        ),
    ];
    for (keys, cause) in doubts {
        let error = Site::new(keys).start(|it| it).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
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
async fn an_application_whose_queue_is_gone_stops_the_start_and_is_not_lost() {
    let mut site = Site::started(&[]).await;
    let id = site.ports.client("ana").await.submit(|_| {}).await.unwrap();
    site.stop().await;
    let renamed = |it: heddle::server::ServerBuilder| {
        it.set("yarn.scheduler.capacity.root.queues", "other")
            .set("yarn.scheduler.capacity.root.other.capacity", "100")
    };
    assert!(
        site.start(renamed)
            .await
            .unwrap_err()
            .to_string()
            .contains(&format!("{id} in queue root.default"))
    );
    eventually(async || site.start(|it| it).await.ok()).await;
    site.ports.client("ana").await.reaches(id, Accepted).await;
}

struct FullDisk(Arc<AtomicBool>);

impl Store for FullDisk {
    fn load(&mut self) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
        Ok(BTreeMap::new())
    }

    fn commit(&mut self, _: &Batch) -> Result<(), StoreError> {
        if self.0.load(Ordering::Acquire) { Err(StoreError::new("no space left")) } else { Ok(()) }
    }
}

#[tokio::test]
async fn while_the_store_fails_writes_are_refused_and_work_goes_on() {
    let (mut site, is_full) = (Site::new(&[]), Arc::new(AtomicBool::new(false)));
    site.start(|it| it.store(FullDisk(Arc::clone(&is_full)))).await.unwrap();
    let mut job = site.job().await;
    is_full.store(true, Ordering::Release);

    assert!(job.client.submit(|_| {}).await.unwrap_err().message.contains("no space left"));
    assert!(job.client.kill(job.id).await.unwrap_err().message.contains("no space left"));
    assert!(!job.master.finish().await.unwrap());
    job.run_tasks(2).await;
    assert_eq!(
        Vec::from_iter(job.client.apps().await.iter().map(|it| it.yarn_application_state())),
        [Running]
    );
    assert!(job.node.starts.is_empty());

    is_full.store(false, Ordering::Release);
    assert!(job.master.finish().await.unwrap());
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

#[tokio::test]
async fn a_damaged_or_newer_store_stops_the_start_and_is_left_untouched() {
    type Harm = fn(&Path);
    let harms: [(Harm, &str); 6] = [
        (|at| fs::write(at.join("FORMAT"), "heddle-store 2\n").unwrap(), "newer Heddle"),
        (
            |at| {
                FileStore::open(at)
                    .unwrap()
                    .commit(&Batch::new().put("format", "heddle-state 2"))
                    .unwrap()
            },
            "newer Heddle",
        ),
        (
            |at| FileStore::open(at).unwrap().commit(&Batch::new().put("spell", [0xFF])).unwrap(),
            "`spell` is damaged",
        ),
        (|at| fs::write(at.join("state.redb"), "").unwrap(), "restore"),
        (
            |at| fs::write(at.join("state.redb"), &files(at)["state.redb"][..5000]).unwrap(),
            "restore",
        ),
        // One letter of a user's name.
        (
            |at| {
                fs::write(
                    at.join("state.redb"),
                    replaced(files(at).remove("state.redb").unwrap(), b"annabel"),
                )
                .unwrap()
            },
            "restore",
        ),
    ];
    fn replaced(mut bytes: Vec<u8>, word: &[u8]) -> Vec<u8> {
        while let Some(at) = bytes.windows(word.len()).position(|it| it == word) {
            bytes[at] += 1;
        }
        bytes
    }
    for (harm, remedy) in harms {
        let mut site = Site::started(&[]).await;
        site.ports.client("annabel").await.submit(|_| {}).await.unwrap();
        site.stop().await;
        let store = site.folder.path().join("state");
        harm(&store);
        let before = files(&store);
        let error = site.start(|it| it).await.unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
        assert!(files(&store) == before, "it was changed: {error}");
    }
}

#[test]
fn a_store_whose_creation_was_cut_short_opens_and_one_without_its_format_file_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("FORMAT"), "").unwrap();
    fs::write(folder.path().join("state.new"), [0; 4096]).unwrap();
    FileStore::open(&folder).unwrap().commit(&Batch::new().put("key", "value")).unwrap();
    fs::remove_file(folder.path().join("FORMAT")).unwrap();
    assert_eq!(FileStore::open(&folder).unwrap().load().unwrap()["key"], b"value");
}

#[tokio::test]
async fn a_store_is_private_and_has_one_user() {
    let site = Site::started(&[]).await;
    let store = site.folder.path().join("state");
    assert!(FileStore::open(&store).unwrap_err().to_string().contains("another process"));
    #[cfg(unix)]
    for path in files(&store).keys().map(|name| store.join(name)).chain([store.clone()]) {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

/// One of everything that is stored. Returns the node, which has the running application's master.
async fn fill(site: &Site) -> NodeManager {
    let mut job = site.job_in("root.made").await;
    job.node.exit(job.container, 1);
    job.node.beat().await;
    job.node.launch().await;
    job.client.submit(|it| it.application_name = "done".into()).await.unwrap();
    assert!(
        Master::registered(&site.ports, &job.node.launch().await.1).await.finish().await.unwrap()
    );
    let node_labels = vec![NodeLabel { name: "ssd".into(), is_exclusive: false }];
    site.ports
        .administer::<()>(
            "ana",
            "addToClusterNodeLabels",
            &AddToClusterNodeLabelsRequest { node_labels },
        )
        .await
        .unwrap();
    let node_to_labels = vec![NodeIdToLabels {
        node_id: NodeId { host: "fast".into(), port: 0 },
        node_labels: vec!["ssd".into()],
    }];
    site.ports
        .administer::<()>(
            "ana",
            "replaceLabelsOnNodes",
            &ReplaceLabelsOnNodeRequest { node_to_labels, fail_on_unknown_nodes: false },
        )
        .await
        .unwrap();
    site.engine().pause().await.unwrap();
    job.client.submit(|it| it.application_tags = vec!["Waits".into()]).await.unwrap();
    job.node
}

async fn assert_filled(site: &Site) {
    let apps = site.ports.client("ana").await.apps().await;
    let brief = |it: &ApplicationReport| {
        (
            it.yarn_application_state(),
            it.current_application_attempt_id.attempt_id,
            it.queue.clone(),
        )
    };
    let expected = [
        (Accepted, 2, "root.made".into()),
        (Finished, 1, "root.default".into()),
        (Accepted, 1, "root.default".into()),
    ];
    assert_eq!(Vec::from_iter(apps.iter().map(brief)), expected);
    assert!(apps[0].diagnostics.ends_with("its last words"), "{}", apps[0].diagnostics);
    assert_eq!(
        (&*apps[1].name, &*apps[2].application_tags[0], &*apps[2].user),
        ("done", "waits", "ana")
    );

    NodeManager::new("fast").await.register(&site.ports).await;
    assert_eq!(site.engine().snapshot().await.unwrap().nodes[0].label.as_str(), "ssd");
    let start = NodeManager::joined(&site.ports).await.starts.recv().await.unwrap();
    assert_eq!(start.container_launch_context.command, ["run"]);
}

/// Each folder there was written by a version of the format, through `fill`, and is never changed.
/// To add one, set `HEDDLE_NEW_FIXTURE` to its name.
#[tokio::test]
async fn the_stores_of_every_version_open() {
    let keys =
        [&CREATED_QUEUES[..], &[("rm.work-preserving-recovery.scheduling-wait-ms", "0")]].concat();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/stores");
    let mut site = Site::started(&keys).await;
    let _node = fill(&site).await;
    site.stop().await;
    if let Ok(name) = std::env::var("HEDDLE_NEW_FIXTURE") {
        fs::create_dir_all(fixtures.join(&name)).unwrap();
        for (file, bytes) in files(&site.folder.path().join("state")) {
            fs::write(fixtures.join(&name).join(file), bytes).unwrap();
        }
    }
    site.start(|it| it).await.unwrap();
    assert_filled(&site).await;

    for fixture in fs::read_dir(fixtures).unwrap() {
        let mut site = Site::new(&keys);
        fs::create_dir(site.folder.path().join("state")).unwrap();
        for (file, bytes) in files(&fixture.unwrap().path()) {
            fs::write(site.folder.path().join("state").join(file), bytes).unwrap();
        }
        site.start(|it| it).await.unwrap();
        assert_filled(&site).await;
    }
}
