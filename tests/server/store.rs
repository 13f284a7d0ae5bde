//! Where the state is kept, and what a bad or an old store does.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use heddle::store::{Batch, FileStore, Store};
use serde_json::json;

use crate::memory_store::MemoryStore;
use crate::restart::CREATED_QUEUES;
use crate::site::{LABELS, Site};
use crate::support::peers::{Master, NodeManager, eventually};
use crate::yarn::wire::YarnApplicationState::{Accepted, Finished, Running};
use crate::yarn::wire::*;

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
async fn while_the_store_fails_writes_are_refused_and_work_goes_on() {
    let (mut site, store) = (Site::new(&[]), MemoryStore::default());
    site.start_on(&store).await;
    let mut job = site.job().await;
    store.lock().is_full = true;

    assert!(job.client.submit(|_| {}).await.unwrap_err().message.contains("no space left"));
    assert!(job.client.kill(job.id).await.unwrap_err().message.contains("no space left"));
    assert!(!job.master.finish().await.unwrap());
    job.run_tasks(2).await;
    assert_eq!(
        Vec::from_iter(job.client.apps().await.iter().map(|it| it.yarn_application_state())),
        [Running]
    );
    assert!(job.node.starts.is_empty());

    store.lock().is_full = false;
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
                    .commit(&Batch::new().put("format", "heddle-state 99"))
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

#[tokio::test]
async fn the_one_catalog_of_the_first_format_is_split_whole_even_if_that_is_cut_short() {
    let (mut site, store) = (Site::new(&[LABELS]), MemoryStore::default());
    let (mut good, mut locked_out) = (NodeManager::new("h7").await, NodeManager::new("h8").await);
    let catalog = json!({
        "labels": {"ssd": false},
        "node_labels": serde_json::Value::from_iter((0..2000).map(|it| (format!("h{it}"), "ssd"))),
        "attributes": {"h7": {"a/b": "c"}},
        "sizes": {good.id.to_string(): "memory=2048,vcores=3", locked_out.id.to_string(): "memory=68719476736,vcores=0"},
        "queue_keys": {"yarn.scheduler.capacity.root.default.maximum-applications": "7"},
    });
    let entries = [
        ("format", "heddle-state 1".into()),
        ("catalog", catalog.to_string()),
        ("label.stale", "true".into()),
    ];
    store.lock().entries = entries.map(|(key, value)| (key.into(), value.into_bytes())).into();
    store.lock().largest_batch = Some(100_000);
    for _ in 0..2 {
        site.start_on(&store).await;
        good.register(&site.ports).await;
        locked_out.register(&site.ports).await;
        let cluster = site.engine().snapshot().await.unwrap();
        let brief = |it: &heddle::NodeReport| {
            (it.label.to_string(), it.total.to_string(), it.attributes.len())
        };
        assert_eq!(
            Vec::from_iter(cluster.nodes.iter().map(brief)),
            [
                ("ssd".into(), "memory=2048,vcores=3".into(), 1),
                ("ssd".into(), "memory=8192,vcores=8".into(), 0)
            ]
        );
        assert_eq!((cluster.partitions.len(), cluster.queues[1].max_apps), (2, Some(7)));
        assert_eq!((store.count("node-label."), store.count("catalog")), (2000, 0));
        site.stop().await;
    }
}

#[test]
fn a_damaged_byte_in_the_last_commit_before_a_crash_is_not_passed_over() {
    let (folder, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut store = FileStore::open(&folder).unwrap();
    store.commit(&Batch::new().put("first", "value")).unwrap();
    store.commit(&Batch::new().put("last", "annabel")).unwrap();
    let on_disk = files(folder.path());
    let database = &on_disk["state.redb"];
    let in_value = database.windows(7).position(|it| it == b"annabel").unwrap();
    // The header's flags and both of its commit slots, and the value.
    let mut refusals = 0;
    for at in [9].into_iter().chain((64..320).step_by(7)).chain([in_value]) {
        on_disk
            .iter()
            .for_each(|(name, bytes)| fs::write(crashed.path().join(name), bytes).unwrap());
        let mut damaged = database.clone();
        damaged[at] ^= 1;
        fs::write(crashed.path().join("state.redb"), &damaged).unwrap();
        // A refusal must also hold the second time.
        for _ in 0..2 {
            match FileStore::open(&crashed).unwrap().load() {
                Ok(entries) => assert_eq!(entries.len(), 2, "byte {at}"),
                Err(_) => {
                    assert!(files(crashed.path())["state.redb"] == damaged, "byte {at}");
                    refusals += 1;
                }
            }
        }
    }
    assert!(refusals >= 2);
    fs::remove_file(crashed.path().join("COMMITS")).unwrap();
    assert_eq!(FileStore::open(&crashed).unwrap().load().unwrap().len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_store_that_was_moved_away_confirms_nothing_until_it_is_back() {
    let site = Site::started(&[]).await;
    let [state, away] = ["state", "away"].map(|name| site.folder.path().join(name));
    let mut client = site.ports.client("ana").await;
    fs::rename(&state, &away).unwrap();
    assert!(
        client.submit(|_| {}).await.unwrap_err().message.contains("deleted, moved or replaced")
    );
    fs::rename(&away, &state).unwrap();
    client.submit(|_| {}).await.unwrap();
    fs::remove_dir_all(&state).unwrap();
    client.submit(|_| {}).await.unwrap_err();
    assert_eq!(client.apps().await.len(), 1);
}

#[tokio::test]
async fn the_store_shrinks_when_large_applications_have_gone() {
    let site = Site::started(&[]).await;
    let size = || site.folder.path().join("state/state.redb").metadata().unwrap().len();
    let (mut client, mut ids) = (site.ports.client("ana").await, Vec::new());
    for _ in 0..24 {
        ids.push(
            client
                .submit(|it| it.am_container_spec.command = vec!["x".repeat(1 << 20)])
                .await
                .unwrap(),
        );
    }
    assert!(size() > 24 << 20);
    for id in ids {
        client.kill(id).await.unwrap();
    }
    eventually(async || (size() < 4 << 20).then_some(())).await;
}
