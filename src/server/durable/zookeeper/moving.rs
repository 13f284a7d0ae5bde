//! The migration of a state that the first release kept under another root.
//!
//! A root has a state only while its entry `format` names one. The entries are copied first, and
//! one transaction then gives the new root its `format` and takes the former's away. So a move that
//! is cut short loses nothing, and the first release refuses the former root from then on.

use std::pin::pin;

use futures_util::future::{Either, select};
use zookeeper_client::Error;

use super::Session;
use super::root::{self, Root};
use crate::server::durable::format::{Entries, FIRST_FORMAT, FORMAT_KEY};
use crate::store::Batch;

/// What `format` starts with in a root whose state has moved away.
const MOVED: &str = "moved to ";

/// The state of a root, which is brought there first if it is still under the former one.
pub(super) async fn settle(
    root: &mut Root,
    note_leader: &impl Fn(Option<String>),
) -> Result<Entries, Error> {
    let (mut entries, session) = (root.read().await?, root.session.clone());
    if entries.get(FORMAT_KEY).is_none_or(|format| format.starts_with(MOVED.as_bytes())) {
        root.commit_in_parts(&deletion(&entries)).await?;
        root.commit(&Batch::new().delete(FORMAT_KEY)).await?;
        entries = match &session.ensemble.former_root {
            Some(path) => take_from(path, root, note_leader).await?,
            None => Entries::new(),
        };
    }
    if let Some(path) = &session.ensemble.former_root {
        clear(&session, path).await?;
    }
    Ok(entries)
}

/// Nothing is taken from a root that is another cluster's. One that this login may not read could
/// be its own, so that is an error.
async fn take_from(
    path: &str,
    root: &mut Root,
    note_leader: &impl Fn(Option<String>),
) -> Result<Entries, Error> {
    let session = root.session.clone();
    let entries = loop {
        let watcher = match session.client.get_and_watch_data(&root::entry(path, FORMAT_KEY)).await
        {
            Ok((format, _, watcher)) if format == FIRST_FORMAT => watcher,
            Ok(_) | Err(Error::NoNode) => break Entries::new(),
            Err(error) => return Err(error),
        };
        tracing::warn!(
            "the state that an earlier Heddle keeps in {path} moves to {} once that has stopped; if \
             it is another cluster's, stop this server and set heddle.zk.root",
            session.ensemble.root
        );
        // Another cluster may migrate that state in place, and then lead there for good.
        let claim = pin!(Root::claim(&session, path, note_leader));
        match select(claim, pin!(watcher.changed())).await {
            Either::Left((former, _)) => break move_in(root, former?).await?,
            Either::Right(_) => session.stop_leading(path).await?,
        }
    };
    session.stop_leading(path).await?;
    Ok(entries)
}

/// Deletes what a move to this session's root has left behind, which has secrets.
async fn clear(session: &Session, path: &str) -> Result<(), Error> {
    let (client, format) = (&session.client, root::entry(path, FORMAT_KEY));
    let stat = match client.get_data(&format).await {
        Ok((found, stat)) if found == departure(session).as_bytes() => stat,
        Ok(_) | Err(Error::NoNode | Error::NoAuth) => return Ok(()),
        Err(error) => return Err(error),
    };
    let keys = client.list_children(&format!("{path}/state")).await?;
    for some in Vec::from_iter(keys.iter().filter(|key| *key != FORMAT_KEY)).chunks(root::AT_ONCE) {
        let mut writer = client.new_multi_writer();
        writer.add_check_version(&format, stat.version)?;
        some.iter().try_for_each(|key| writer.add_delete(&root::entry(path, key), None))?;
        writer.commit().await?;
    }
    Ok(())
}

fn departure(session: &Session) -> String {
    format!("{MOVED}{}", session.ensemble.root)
}

async fn move_in(root: &mut Root, former: Root) -> Result<Entries, Error> {
    let entries = former.read().await?;
    // Another may have taken it while this one stood by.
    if entries.get(FORMAT_KEY).is_none_or(|format| format != FIRST_FORMAT) {
        return Ok(Entries::new());
    }
    let others = entries.iter().filter(|(key, _)| *key != FORMAT_KEY);
    let copy = others.fold(Batch::new(), |batch, (key, value)| batch.put(key, value.clone()));
    root.commit_in_parts(&copy).await?;

    let arrival = Batch::new().put(FORMAT_KEY, FIRST_FORMAT);
    let departure = Batch::new().put(FORMAT_KEY, departure(&root.session));
    let mut writer = root.session.client.new_multi_writer();
    root.add_to(&mut writer, &arrival)?;
    former.add_to(&mut writer, &departure)?;
    writer.commit().await?;
    root.note_committed(&arrival);
    Ok(entries)
}

/// Deletes all but `format`.
fn deletion(entries: &Entries) -> Batch {
    entries.keys().filter(|key| *key != FORMAT_KEY).fold(Batch::new(), Batch::delete)
}
