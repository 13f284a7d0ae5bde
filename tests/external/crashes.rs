//! Real processes that are killed or paused under a stream of submissions. The ZooKeeper of a
//! pair comes from Hadoop's class path, which needs a JDK 17 and Maven.
//!
//! ```sh
//! cargo test --test external crashes::
//! ```

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::pair::{becomes, state, zookeeper};
use crate::support::peers::{Client, Ports, eventually, free_address};
use crate::support::{Process, write_conf};
use crate::yarn;
use crate::yarn::wire::{ApplicationId, ServiceState, YarnApplicationState};

fn conf(keys: impl IntoIterator<Item = (String, String)>) -> TempDir {
    let unlimited = [
        "yarn.scheduler.capacity.maximum-applications",
        "yarn.resourcemanager.max-completed-applications",
    ];
    let keys =
        Vec::from_iter(keys.into_iter().chain(unlimited.map(|key| (key.into(), "1000000".into()))));
    let folder = TempDir::new().unwrap();
    write_conf(folder.path(), &keys);
    folder
}

/// What one client was told had been done.
#[derive(Default)]
struct Acknowledged {
    submitted: Vec<ApplicationId>,
    killed: Vec<ApplicationId>,
    /// Sent without an answer. Hadoop's client sends such a one again.
    in_doubt: Option<yarn::wire::ApplicationSubmissionContext>,
}

impl Acknowledged {
    /// Submits, and kills every third, until the server is gone.
    async fn stream(&mut self, ports: &Ports) -> Result<(), yarn::Fault> {
        let mut client = ports.try_client("ana").await?;
        loop {
            let context = match self.in_doubt.take() {
                Some(context) => context,
                None => client.draft().await?,
            };
            let id = client.send(self.in_doubt.insert(context).clone()).await?;
            self.in_doubt = None;
            self.submitted.push(id);
            if self.submitted.len().is_multiple_of(3) {
                client.kill(id).await?;
                self.killed.push(id);
            }
        }
    }
}

async fn assert_kept(client: &mut Client, all: &[Acknowledged]) -> usize {
    let apps = client.apps().await;
    let known = BTreeSet::from_iter(apps.iter().map(|app| app.application_id));
    let is_killed = |app: &&yarn::wire::ApplicationReport| {
        app.yarn_application_state() == YarnApplicationState::Killed
    };
    let killed = BTreeSet::from_iter(apps.iter().filter(is_killed).map(|app| app.application_id));
    let submitted = Vec::from_iter(all.iter().flat_map(|it| &it.submitted));
    assert_eq!(BTreeSet::from_iter(&submitted).len(), submitted.len(), "an id was given twice");
    assert!(submitted.iter().all(|id| known.contains(id)), "a submission was lost");
    assert!(all.iter().flat_map(|it| &it.killed).all(|id| killed.contains(id)), "a kill was lost");
    let in_doubt = all.iter().filter(|it| it.in_doubt.is_some()).count();
    assert!(apps.len() <= submitted.len() + in_doubt, "there is one that nobody submitted");

    let request =
        yarn::wire::GetQueueInfoRequest { queue_name: "root".into(), ..Default::default() };
    let root: yarn::wire::GetQueueInfoResponse =
        client.0.call("getQueueInfo", &request).await.unwrap();
    let counts = root.queue_info.unwrap().queue_statistics;
    assert_eq!(
        (counts.num_apps_pending + counts.num_apps_running) as usize,
        apps.len() - killed.len(),
        "one is queued twice"
    );
    submitted.len()
}

#[tokio::test]
async fn two_hundred_kills_lose_no_acknowledged_application_and_double_none() {
    let ports = Ports::free();
    let folder =
        conf(ports.keys("").into_iter().chain([("heddle.store.dir".into(), "state".into())]));
    let (mut clients, mut dice) = (<[Acknowledged; 3]>::default(), fastrand::Rng::with_seed(1));
    for round in 0..200 {
        let server = Process::serve(folder.path(), &[]);
        // Some die while they start.
        if round % 5 > 0 {
            assert_kept(&mut ports.client("ana").await, &clients).await;
        }
        let killer = async {
            let longest = if round % 5 > 0 { 60_000 } else { 20_000 };
            sleep(Duration::from_micros(dice.u64(..longest))).await;
            drop(server);
        };
        tokio::join!(killer, join_all(clients.iter_mut().map(|it| it.stream(&ports))));
    }
    let mut server = Process::serve(folder.path(), &[]);
    let count = assert_kept(&mut ports.client("ana").await, &clients).await;
    println!("{count} acknowledged submissions were kept");
    assert!(count >= 200, "the stream was too thin to show anything");
    server.signal("TERM");
    assert!(server.0.wait().unwrap().success());
}

#[tokio::test]
async fn only_one_of_a_pair_accepts_writes_and_a_restart_of_zookeeper_loses_nothing() {
    let (one, two, ensemble, data) =
        (Ports::free(), Ports::free(), free_address(), TempDir::new().unwrap());
    let pair = [
        ("yarn.resourcemanager.ha.enabled", "true"),
        ("yarn.resourcemanager.ha.rm-ids", "one,two"),
        ("hadoop.zk.address", &ensemble.to_string()),
        ("hadoop.zk.timeout-ms", "4000"),
        ("hadoop.zk.auth", "digest:heddle:secret"),
        ("hadoop.zk.acl", "auth::rwcda"),
    ]
    .map(|(key, value)| (key.into(), value.into()));
    let folder = conf([one.keys(".one"), two.keys(".two"), pair.into()].concat());
    let serve =
        |id| Process::serve(folder.path(), &["--set", &format!("yarn.resourcemanager.ha.id={id}")]);
    let mut keeper = zookeeper(ensemble, data.path());
    let first = serve("one");
    becomes(&one, ServiceState::Active).await;
    let second = serve("two");
    becomes(&two, ServiceState::Standby).await;
    assert!(two.try_client("ana").await.is_err());
    let stranger = zookeeper_client::Client::connect(&ensemble.to_string()).await.unwrap();
    assert_eq!(
        stranger.get_data("/heddle/default/state/master-keys").await,
        Err(zookeeper_client::Error::NoAuth)
    );
    let too_large = one
        .client("ana")
        .await
        .submit(|it| it.am_container_spec.command = vec!["x".repeat(1 << 20)])
        .await;
    assert!(too_large.unwrap_err().message.contains("make it smaller"));

    // The first is paused in the middle of a stream, and has more waiting when it goes on.
    let (mut clients, mut late) = (<[Acknowledged; 3]>::default(), one.client("ana").await);
    let late_draft = late.draft().await.unwrap();
    let pause = async {
        sleep(Duration::from_millis(300)).await;
        first.signal("STOP");
        becomes(&two, ServiceState::Active).await;
        let resume = async {
            sleep(Duration::from_millis(100)).await;
            first.signal("CONT");
        };
        tokio::join!(late.send(late_draft), resume).0
    };
    let (late_answer, _) =
        tokio::join!(pause, join_all(clients.iter_mut().map(|it| it.stream(&one))));
    assert!(late_answer.is_err(), "the old one accepted a write");
    becomes(&one, ServiceState::Standby).await;
    assert!(assert_kept(&mut two.client("ana").await, &clients).await > 0);

    // Once briefly, in the middle of a stream, and once for longer than a session lasts.
    for outage in [0, 6].map(Duration::from_secs) {
        let restart = async {
            sleep(Duration::from_millis(200)).await;
            let _ = (keeper.0.kill(), keeper.0.wait());
            sleep(outage).await;
            keeper = zookeeper(ensemble, data.path());
            sleep(Duration::from_secs(3)).await;
        };
        let streams = join_all(
            clients.iter_mut().zip([&one, &two, &two]).map(|(it, ports)| it.stream(ports)),
        );
        let _ = tokio::join!(restart, tokio::time::timeout(Duration::from_secs(4), streams));
    }
    let is_active = async |ports| state(ports).await == Some(ServiceState::Active);
    let first_won = eventually(async || {
        if is_active(&one).await { Some(true) } else { is_active(&two).await.then_some(false) }
    })
    .await;
    let (active, standby) = if first_won { (first, two) } else { (second, one) };
    assert_eq!(state(&standby).await, Some(ServiceState::Standby));
    active.signal("TERM");
    becomes(&standby, ServiceState::Active).await;
    let count = assert_kept(&mut standby.client("ana").await, &clients).await;
    println!("{count} acknowledged submissions were kept");
}
