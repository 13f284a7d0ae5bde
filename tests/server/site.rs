//! A conf folder, and a server that runs from it.

use heddle::server::{Server, ServerBuilder, ServerError};
use tempfile::TempDir;

use crate::memory_store::MemoryStore;
use crate::support::peers::{Client, Master, NodeManager, Ports, row};
use crate::support::write_conf;
use crate::yarn::wire::{ApplicationId, ContainerId, Token};

/// Lets the queues be changed through REST.
pub(crate) const MUTABLE: (&str, &str) = ("yarn.scheduler.configuration.store.class", "memory");
pub(crate) const LABELS: (&str, &str) = ("yarn.node-labels.enabled", "true");
/// Far longer than a test may take, so scheduling must resume because the nodes are back.
pub(crate) const NO_FIXED_WAIT: (&str, &str) =
    ("rm.work-preserving-recovery.scheduling-wait-ms", "3600000");

pub(crate) struct Site {
    pub(crate) folder: TempDir,
    pub(crate) ports: Ports,
    keys: Vec<(String, String)>,
    server: Option<Server>,
}

/// An application whose master has registered, and its node.
pub(crate) struct Job {
    pub(crate) id: ApplicationId,
    pub(crate) client: Client,
    pub(crate) node: NodeManager,
    pub(crate) master: Master,
    pub(crate) container: ContainerId,
    pub(crate) token: Token,
}

impl Site {
    /// An empty value unsets its key. In a key, `rm.` and `cs.` stand for the ResourceManager's and the scheduler's prefixes.
    pub(crate) fn new(keys: &[(&str, &str)]) -> Self {
        let ports = Ports::free();
        let mut site =
            Self { folder: TempDir::new().unwrap(), keys: ports.keys(""), ports, server: None };
        site.set(&[("heddle.store.dir", "state"), ("cs.maximum-am-resource-percent", "1")]);
        site.set(keys);
        site
    }

    pub(crate) async fn started(keys: &[(&str, &str)]) -> Self {
        let mut site = Self::new(keys);
        site.start(|it| it).await.unwrap();
        site
    }

    pub(crate) fn set(&mut self, keys: &[(&str, &str)]) {
        for (key, value) in keys {
            let key = match key.split_once('.') {
                Some(("rm", rest)) => format!("yarn.resourcemanager.{rest}"),
                Some(("cs", rest)) => format!("yarn.scheduler.capacity.{rest}"),
                _ => key.to_string(),
            };
            self.keys.retain(|(known, _)| *known != key);
            self.keys.push((key, value.to_string()));
        }
        write_conf(self.folder.path(), &self.keys);
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    pub(crate) async fn start(
        &mut self,
        change: impl FnOnce(ServerBuilder) -> ServerBuilder,
    ) -> Result<(), ServerError> {
        self.server = Some(change(Server::builder(self.folder.path())).start().await?);
        Ok(())
    }

    pub(crate) async fn stop(&mut self) {
        self.assert_clean().await;
        self.server.take().unwrap().shutdown().await.unwrap();
    }

    pub(crate) async fn restart(&mut self) {
        self.stop().await;
        self.start(|it| it).await.unwrap();
    }

    pub(crate) async fn start_on(&mut self, store: &MemoryStore) {
        self.start(|it| it.store(store.clone())).await.unwrap();
    }

    /// As after `kill -9`: what the server writes while it stops does not count.
    pub(crate) async fn crash(&mut self, store: &mut MemoryStore) {
        *store = store.copy();
        self.stop().await;
        self.start_on(store).await;
    }

    pub(crate) async fn queue(&self, path: &str) -> Option<heddle::QueueReport> {
        self.engine().queues().await.unwrap().queue(path).cloned()
    }

    pub(crate) fn engine(&self) -> heddle::Engine {
        self.server.as_ref().unwrap().engine().unwrap()
    }

    pub(crate) async fn assert_clean(&self) {
        assert_eq!(self.engine().audit().await.unwrap().violations, [""; 0]);
    }

    /// One of ana's, in `default`.
    pub(crate) async fn job(&self) -> Job {
        self.job_in("default").await
    }

    pub(crate) async fn job_in(&self, queue: &str) -> Job {
        let (mut node, mut client) =
            (NodeManager::joined(&self.ports).await, self.ports.client("ana").await);
        let id = client.submit(|it| it.queue = queue.into()).await.unwrap();
        let (container, token) = node.launch().await;
        Job {
            id,
            client,
            node,
            master: Master::registered(&self.ports, &token).await,
            container,
            token,
        }
    }
}

impl Job {
    /// Obtains containers, and has its node report them.
    pub(crate) async fn run_tasks(&mut self, count: i32) -> Vec<ContainerId> {
        let granted = self.master.obtain(vec![row("*", count)]).await;
        let tasks = granted
            .iter()
            .map(|it| self.node.start(it.container_token.as_ref().unwrap()).container_id)
            .collect();
        self.node.beat().await;
        tasks
    }
}
