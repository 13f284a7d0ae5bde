//! Users' groups as the system gives them, with a cache.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::yarn::{Class, Fault};

/// Callers choose their names, so the cache must have a bound.
const USERS_KEPT: usize = 10_000;
/// Each takes a thread, for as long as a directory server is silent.
const LOOKUPS_AT_ONCE: usize = 4;
const LONGEST_LOOKUP: Duration = Duration::from_secs(10);

type Lookup = fn(&str) -> io::Result<Vec<String>>;

pub(super) struct Groups {
    lookup: Lookup,
    known: Mutex<HashMap<String, (Instant, Vec<String>)>>,
    turns: Arc<Semaphore>,
}

impl Groups {
    pub(super) fn new(lookup: Lookup) -> Self {
        Self { lookup, known: Mutex::default(), turns: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)) }
    }

    pub(super) fn forget(&self) {
        self.known.lock().clear();
    }

    /// Fails if the system cannot tell, since without groups the wrong rule would place the user.
    pub(super) async fn of(&self, user: &str, kept_for: Duration) -> Result<Vec<String>, Fault> {
        if let Some((_, groups)) =
            self.known.lock().get(user).filter(|it| it.0.elapsed() < kept_for)
        {
            return Ok(groups.clone());
        }
        let found = tokio::time::timeout(LONGEST_LOOKUP, self.look_up(user.into())).await;
        let groups = found.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            Class::Unavailable.because(format!(
                "the groups of `{user}` could not be looked up: {error}; try again, or see to the \
                 ResourceManager's name service"
            ))
        })?;
        let mut known = self.known.lock();
        if known.len() == USERS_KEPT {
            known.clear();
        }
        known.insert(user.into(), (Instant::now(), groups.clone()));
        Ok(groups)
    }

    async fn look_up(&self, user: String) -> io::Result<Vec<String>> {
        let (turn, lookup) = (Arc::clone(&self.turns).acquire_owned().await, self.lookup);
        tokio::task::spawn_blocking(move || (lookup(&user), turn).0).await?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_failed_lookup_refuses_the_call_and_is_not_remembered() {
        static IS_DOWN: AtomicBool = AtomicBool::new(true);
        let groups = Groups::new(|_| match IS_DOWN.load(Ordering::Relaxed) {
            true => Err(io::ErrorKind::TimedOut.into()),
            false => Ok(vec!["domain users".into()]),
        });
        assert_eq!(groups.of("ana", Duration::MAX).await.unwrap_err().class, Class::Unavailable);
        IS_DOWN.store(false, Ordering::Relaxed);
        assert_eq!(groups.of("ana", Duration::MAX).await.unwrap(), ["domain users"]);
        IS_DOWN.store(true, Ordering::Relaxed);
        assert_eq!(groups.of("ana", Duration::MAX).await.unwrap(), ["domain users"]);
        assert!(groups.of("ana", Duration::ZERO).await.is_err());
    }
}
