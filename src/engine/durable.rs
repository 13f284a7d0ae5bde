//! An engine's records in a [`Store`], as JSON, each under a key of its own.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{Error, Piece, Record, Subject, Update};
use crate::runtime::{self, Checkpoint, Commit, Head};
use crate::store::{Batch, Store};

const HEAD: &str = "engine";

struct Keeper {
    store: Box<dyn Store>,
    /// A hash of each stored value, so that what has not changed is not written.
    stored: BTreeMap<Subject, u64>,
}

/// What a store holds, or else `seed`, which is stored first. Also returns the way to keep it up.
pub(super) fn open(
    mut store: Box<dyn Store>,
    seed: Option<Checkpoint>,
) -> Result<(Option<Checkpoint>, Commit), Error> {
    let refuse = |reason: String| Error::BadStore { reason };
    let mut entries = store.load().map_err(|error| refuse(error.to_string()))?;
    let mut keeper = Keeper { store, stored: BTreeMap::new() };
    let checkpoint = match (entries.remove(HEAD), seed) {
        (Some(head), None) => {
            let head = decode(HEAD, &head)?;
            let updates = entries.iter().map(|(key, value)| {
                let record: Record = decode(key, value)?;
                keeper.stored.insert(record.subject(), hash(value));
                Ok((record.subject(), Some(record)))
            });
            let updates = updates.collect::<Result<_, Error>>()?;
            Some(Checkpoint::new(head, updates, None))
        }
        (None, seed) if entries.is_empty() => {
            if let Some(Checkpoint { head, records, .. }) = &seed {
                let updates = records.iter().map(|it| (it.subject(), Some(it.clone())));
                keeper.commit(*head, updates.collect()).map_err(refuse)?;
            }
            seed
        }
        (Some(_), Some(_)) => {
            return Err(refuse("it has an engine's state already; leave out the checkpoint, or give an empty store".into()));
        }
        (None, _) => {
            return Err(refuse(
                "it holds something else; give the engine a store of its own".into(),
            ));
        }
    };
    Ok((checkpoint, Box::new(move |head, updates| keeper.commit(head, updates))))
}

impl Keeper {
    fn commit(&mut self, head: Head, updates: Vec<Update>) -> Result<(), String> {
        let (mut batch, mut ended) = (Batch::new(), None);
        let mut has_news = false;
        for (subject, record) in runtime::latest(updates) {
            // Its ids are spent, even if it came and went between two commits.
            has_news |= record.is_none() || !self.stored.contains_key(&subject);
            let gone = match (subject, record) {
                (Subject::App(app, _), _) if ended == Some(app) => continue,
                (_, Some(record)) => {
                    let value = encode(&record)?;
                    if self.stored.insert(subject, hash(&value)) != Some(hash(&value)) {
                        (batch, has_news) = (batch.put(key(subject), value), true);
                    }
                    continue;
                }
                (Subject::App(app, Piece::Itself), None) => {
                    ended = Some(app);
                    let later = self.stored.range(subject..).map(|(&piece, _)| piece);
                    later.take_while(|piece| piece.app() == ended).collect()
                }
                (_, None) => vec![subject],
            };
            let stored = gone.into_iter().filter(|subject| self.stored.remove(subject).is_some());
            batch = stored.map(key).fold(batch, Batch::delete);
        }
        if !has_news {
            return Ok(());
        }
        self.store.commit(&batch.put(HEAD, encode(&head)?)).map_err(|error| error.to_string())
    }
}

fn key(subject: Subject) -> String {
    match subject {
        Subject::Cluster => "cluster".into(),
        Subject::Node(node) => node.to_string(),
        Subject::App(app, Piece::Itself) => app.to_string(),
        Subject::App(app, Piece::Gang(key)) => format!("{app}/gang-{}", key.0),
        Subject::App(app, Piece::Ask(key)) => format!("{app}/ask-{}", key.0),
        Subject::App(app, Piece::Container(id)) => format!("{app}/{id}"),
    }
}

fn hash(value: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(value);
    hasher.finish()
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, String> {
    serde_json::to_vec(value).map_err(|error| error.to_string())
}

fn decode<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(value).map_err(|error| Error::BadStore {
        reason: format!("its entry {key:?} cannot be read ({error}); restore it from a backup"),
    })
}
