//! Whether a lease is still its holder's: one value that its application sets and its holder reads.

use std::sync::Arc;

use futures_channel::oneshot;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::model::{ContainerId, Exit};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    #[default]
    Safe,
    Warned,
    Revoked(Exit),
    /// The engine has ended.
    Orphaned,
}

/// The holder's end.
#[derive(Clone, Default)]
pub(crate) struct StandingReader(Arc<Mutex<Shared>>);

/// The application's end. To drop it orphans a lease that has not been revoked.
pub(crate) struct StandingWriter(StandingReader);

#[derive(Default)]
struct Shared {
    whole: Standing,
    /// The members of a gang that have been warned or lost alone.
    members: FxHashMap<ContainerId, Standing>,
    /// Each is dropped at the next change.
    listeners: Vec<oneshot::Sender<()>>,
}

impl Shared {
    fn of(&self, member: Option<ContainerId>) -> Standing {
        let own = member.and_then(|it| self.members.get(&it)).copied();
        own.filter(|own| own.is_final() || !self.whole.is_final()).unwrap_or(self.whole)
    }
}

impl StandingReader {
    /// Of one member, or of the whole.
    pub(crate) fn get(&self, member: Option<ContainerId>) -> Standing {
        self.0.lock().of(member)
    }

    /// A member's first standing from now on that is wanted, or that can no longer change.
    pub(crate) async fn until(
        self,
        member: ContainerId,
        is_wanted: fn(Standing) -> bool,
    ) -> Standing {
        loop {
            let (listener, change) = oneshot::channel();
            {
                let mut shared = self.0.lock();
                let standing = shared.of(Some(member));
                if is_wanted(standing) || standing.is_final() {
                    return standing;
                }
                // A holder that selects in a loop gives up one wait in each turn.
                if shared.listeners.len().is_power_of_two() {
                    shared.listeners.retain(|listener| !listener.is_canceled());
                }
                shared.listeners.push(listener);
            }
            let _ = change.await;
        }
    }

    fn set(&self, member: Option<ContainerId>, standing: Standing) {
        let mut shared = self.0.lock();
        match (member, standing) {
            _ if shared.whole.is_final() => return,
            (None, _) => shared.whole = standing,
            (Some(member), Standing::Safe) => _ = shared.members.remove(&member),
            (Some(member), _) => _ = shared.members.insert(member, standing),
        }
        // A waker may run the holder's code, which reads the standing.
        let _listeners = std::mem::take(&mut shared.listeners);
        drop(shared);
    }
}

impl StandingWriter {
    pub(crate) fn new() -> (Self, StandingReader) {
        let reader = StandingReader::default();
        (Self(reader.clone()), reader)
    }

    /// A change, of one member or of the whole, that is made when this is called.
    pub(crate) fn change(
        &self,
        member: Option<ContainerId>,
        standing: Standing,
    ) -> impl FnOnce() + Send + use<> {
        let reader = self.0.clone();
        move || reader.set(member, standing)
    }

    pub(crate) fn revoke(&self, exit: Exit) {
        self.0.set(None, Standing::Revoked(exit));
    }
}

impl Drop for StandingWriter {
    fn drop(&mut self) {
        self.0.set(None, Standing::Orphaned);
    }
}

impl Standing {
    pub(crate) fn exit(self) -> Option<Exit> {
        match self {
            Self::Revoked(exit) => Some(exit),
            _ => None,
        }
    }

    fn is_final(self) -> bool {
        matches!(self, Self::Revoked(_) | Self::Orphaned)
    }
}
