//! An engine's records in a [`Store`], as JSON, each under a key of its own.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::mem;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::large_commit::{self, Change};
use crate::model::Time;
use crate::protocol::{Error, Piece, Record, Subject, Update};
use crate::runtime::{self, Checkpoint, Commit, Head};
use crate::store::Store;

const HEAD: &str = "engine";

struct Keeper {
    store: Box<dyn Store>,
    /// A hash of each stored value, so that what has not changed is not written.
    stored: BTreeMap<Subject, u64>,
    /// The records of a checkpoint, which go into the first commit.
    seed: Vec<Update>,
    /// The time of the last commit.
    at: Time,
}

/// What a store holds, or else `seed`. Also returns the way to keep it up.
pub(super) fn open(
    mut store: Box<dyn Store>,
    seed: Option<Checkpoint>,
) -> Result<(Option<Checkpoint>, Commit), Error> {
    let refuse = |reason: String| Error::BadStore { reason };
    let mut entries = large_commit::load(&mut *store).map_err(|error| refuse(error.to_string()))?;
    let mut keeper = Keeper { store, stored: BTreeMap::new(), seed: Vec::new(), at: Time::START };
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
            let records = seed.iter().flat_map(|seed| &seed.records);
            keeper.seed = records.map(|it| (it.subject(), Some(it.clone()))).collect();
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
        let (mut changes, mut ended) = (Vec::<Change>::new(), None);
        // The real clock is worked out from the date, but a manual one has to be stored.
        let mut has_news = mem::replace(&mut self.at, head.at) != head.at && head.date.is_none();
        let updates = mem::take(&mut self.seed).into_iter().chain(updates).collect();
        for (subject, record) in runtime::latest(updates) {
            // Its ids are spent, even if it came and went between two commits.
            has_news |= record.is_none() || !self.stored.contains_key(&subject);
            let gone = match (subject, record) {
                (Subject::App(app, _), _) if ended == Some(app) => continue,
                (_, Some(record)) => {
                    let value = encode(&record)?;
                    if self.stored.insert(subject, hash(&value)) != Some(hash(&value)) {
                        changes.push((key(subject), Some(value)));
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
            changes.extend(stored.map(|subject| (key(subject), None)));
        }
        if !has_news && changes.is_empty() {
            return Ok(());
        }
        changes.push((HEAD.into(), Some(encode(&head)?)));
        large_commit::commit(&mut *self.store, changes).map_err(|error| error.to_string())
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
