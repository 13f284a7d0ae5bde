//! One cluster's nodes in ZooKeeper, as their elected owner reads and writes them.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use zookeeper_client::{CreateMode, Error, MultiWriter};

use super::Session;
use crate::server::durable::format::Entries;
use crate::server::durable::journal::in_parts;
use crate::store::Batch;

/// So many small requests are under way at a time.
pub(super) const AT_ONCE: usize = 512;
/// So many bytes are asked for at a time. The answer to a ping waits behind them, and a session
/// whose pings are late is given up.
const BYTES_AT_ONCE: usize = 256 << 10;

pub(super) struct Root {
    pub(super) session: Session,
    path: String,
    state: String,
    /// The version of `state` that this leader made.
    fence: i32,
    existing: HashSet<String>,
}

pub(super) fn leader(root: &str) -> String {
    format!("{root}/leader")
}

pub(super) fn entry(root: &str, key: &str) -> String {
    format!("{root}/state/{key}")
}

impl Root {
    /// Waits until no other leads there, and fences those who did.
    pub(super) async fn claim(
        session: &Session,
        path: &str,
        note_leader: &impl Fn(Option<String>),
    ) -> Result<Self, Error> {
        let Session { client, ensemble } = session;
        let (leader, state, name) = (leader(path), format!("{path}/state"), &ensemble.candidate);
        if client.check_stat(&state).await?.is_none() {
            client.mkdir(&state, &ensemble.creation(CreateMode::Persistent)).await?;
        }
        let ephemeral = ensemble.creation(CreateMode::Ephemeral);
        while let Err(error) = client.create(&leader, name.as_bytes(), &ephemeral).await {
            match (error, client.get_and_watch_data(&leader).await) {
                (Error::NodeExists, Ok((other, _, watcher))) => {
                    let other = String::from_utf8_lossy(&other).into_owned();
                    tracing::info!(active = other, root = path, "standing by");
                    note_leader(Some(other));
                    watcher.changed().await;
                }
                (Error::NodeExists, Err(Error::NoNode)) => {}
                (Error::NodeExists, Err(error)) | (error, _) => return Err(error),
            }
        }
        let fence = client.set_data(&state, name.as_bytes(), None).await?.version;
        let existing = client.list_children(&state).await?.into_iter().collect();
        Ok(Self { session: session.clone(), path: path.into(), state, fence, existing })
    }

    /// Gives every node the access list that the files have now.
    pub(super) async fn protect(&self) -> Result<(), Error> {
        let Session { client, ensemble } = &self.session;
        // The node that was just created shows the list as ZooKeeper spells it out.
        let (wanted, _) = client.get_acl(&leader(&self.path)).await?;
        let mut paths = Vec::from_iter(self.existing.iter().map(|key| entry(&self.path, key)));
        paths.push(self.path.clone());
        match &ensemble.state_acls {
            Some(own) => drop(client.set_acl(&self.state, own, None).await?),
            None => paths.push(self.state.clone()),
        }
        for some in paths.chunks(AT_ONCE) {
            let found = try_join_all(some.iter().map(|path| client.get_acl(path))).await?;
            let stale = some.iter().zip(found).filter(|(_, (acls, _))| *acls != wanted);
            let stale = Vec::from_iter(stale.map(|(path, _)| path));
            try_join_all(stale.iter().map(|path| client.set_acl(path, &ensemble.acls, None)))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn read(&self) -> Result<Entries, Error> {
        let (client, mut entries) = (&self.session.client, Entries::new());
        for some in Vec::from_iter(&self.existing).chunks(AT_ONCE) {
            let paths = Vec::from_iter(some.iter().map(|key| entry(&self.path, key)));
            let stats = try_join_all(paths.iter().map(|path| client.check_stat(path))).await?;
            let (mut values, mut asked, mut bytes) = (Vec::new(), Vec::new(), 0);
            for (path, stat) in paths.iter().zip(stats) {
                asked.push(client.get_data(path));
                bytes += stat.map_or(0, |stat| stat.data_length as usize);
                if bytes >= BYTES_AT_ONCE {
                    values.extend(try_join_all(std::mem::take(&mut asked)).await?);
                    bytes = 0;
                }
            }
            values.extend(try_join_all(asked).await?);
            entries.extend(some.iter().zip(values).map(|(&key, (value, _))| (key.clone(), value)));
        }
        Ok(entries)
    }

    pub(super) async fn commit(&mut self, batch: &Batch) -> Result<(), Error> {
        let mut writer = self.session.client.new_multi_writer();
        self.add_to(&mut writer, batch)?;
        writer.commit().await?;
        self.note_committed(batch);
        Ok(())
    }

    /// For changes that need not be made at once, and may be too large for that.
    pub(super) async fn commit_in_parts(&mut self, batch: &Batch) -> Result<(), Error> {
        for part in in_parts(batch, self.session.ensemble.largest_request) {
            self.commit(&part).await?;
        }
        Ok(())
    }

    /// After a lost connection nobody knows whether a commit was carried out, so this looks.
    pub(super) async fn look_again(&mut self, batch: &Batch) -> Result<(), Error> {
        self.session.client.sync(&self.state).await?;
        for (key, _) in batch.iter() {
            match self.session.client.check_stat(&entry(&self.path, key)).await? {
                Some(_) => self.existing.insert(key.into()),
                None => self.existing.remove(key),
            };
        }
        Ok(())
    }

    pub(super) fn add_to(&self, writer: &mut MultiWriter<'_>, batch: &Batch) -> Result<(), Error> {
        let persistent = self.session.ensemble.creation(CreateMode::Persistent);
        writer.add_check_version(&self.state, self.fence)?;
        batch.iter().try_for_each(|(key, value)| {
            let path = entry(&self.path, key);
            match (value, self.existing.contains(key)) {
                (Some(value), true) => writer.add_set_data(&path, value, None),
                (Some(value), false) => writer.add_create(&path, value, &persistent),
                (None, true) => writer.add_delete(&path, None),
                (None, false) => Ok(()),
            }
        })
    }

    pub(super) fn note_committed(&mut self, batch: &Batch) {
        for (key, value) in batch.iter() {
            match value {
                Some(_) => self.existing.insert(key.into()),
                None => self.existing.remove(key),
            };
        }
    }
}
