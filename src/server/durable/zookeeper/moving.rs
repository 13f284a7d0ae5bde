//! The migration of a state that the first release kept under another root.
//!
//! A root has a state only while its entry `format` names one. The entries are copied first, and
//! one transaction then gives the new root its `format` and takes the former's away. So a move that
//! is cut short loses nothing, and the first release refuses the former root from then on.

use zookeeper_client::Error;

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
    let entries = root.read().await?;
    if entries.get(FORMAT_KEY).is_some_and(|format| !format.starts_with(MOVED.as_bytes())) {
        return Ok(entries);
    }
    root.commit_in_parts(&deletion(&entries)).await?;
    root.commit(&Batch::new().delete(FORMAT_KEY)).await?;
    let session = root.session.clone();
    let Some(path) = &session.ensemble.former_root else { return Ok(Entries::new()) };
    match session.client.get_data(&root::entry(path, FORMAT_KEY)).await {
        Ok((format, _)) if format == FIRST_FORMAT => {}
        // It is another cluster's.
        Ok(_) | Err(Error::NoNode | Error::NoAuth) => return Ok(Entries::new()),
        Err(error) => return Err(error),
    }
    tracing::warn!(
        "the state that an earlier Heddle keeps in {path} moves to {} once that has stopped; if it \
         is another cluster's, stop this server and set heddle.zk.root",
        session.ensemble.root
    );
    let entries = move_in(root, Root::claim(&session, path, note_leader).await?).await?;
    session.stop_leading(path).await?;
    Ok(entries)
}

async fn move_in(root: &mut Root, mut former: Root) -> Result<Entries, Error> {
    let entries = former.read().await?;
    // Another may have taken it while this one stood by.
    if entries.get(FORMAT_KEY).is_none_or(|format| format != FIRST_FORMAT) {
        return Ok(Entries::new());
    }
    let others = entries.iter().filter(|(key, _)| *key != FORMAT_KEY);
    let copy = others.fold(Batch::new(), |batch, (key, value)| batch.put(key, value.clone()));
    root.commit_in_parts(&copy).await?;

    let arrival = Batch::new().put(FORMAT_KEY, FIRST_FORMAT);
    let departure = Batch::new().put(FORMAT_KEY, format!("{MOVED}{}", root.session.ensemble.root));
    let mut writer = root.session.client.new_multi_writer();
    root.add_to(&mut writer, &arrival)?;
    former.add_to(&mut writer, &departure)?;
    writer.commit().await?;
    root.note_committed(&arrival);

    former.commit_in_parts(&deletion(&entries)).await?;
    Ok(entries)
}

/// Deletes all but `format`.
fn deletion(entries: &Entries) -> Batch {
    entries.keys().filter(|key| *key != FORMAT_KEY).fold(Batch::new(), Batch::delete)
}
