//! The leases of a gang, and how they come and go.

use std::fmt;
use std::sync::Arc;

use futures_channel::mpsc::UnboundedReceiver;
use futures_util::{FutureExt, StreamExt};

use super::Call;
use super::lease::{Claim, Granted, Lease};
use crate::model::{ContainerId, Exit};
use crate::protocol::MemberNews;

/// Leases that were granted together. They are released together when this is dropped, and if the
/// gang is warned or revoked, each of them says so.
///
/// It is a slice of its members as of the last [change](Self::changed) that was read.
#[must_use = "a gang is released when it is dropped"]
pub struct Gang {
    claim: Arc<Claim>,
    members: Vec<Lease>,
    /// `None` if its members never change.
    news: Option<UnboundedReceiver<MemberNews>>,
}

/// What has happened to one member of a [`Gang`] with roles or a topology.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GangChange {
    /// An extra or a replacement has been granted, and is now the last member.
    Joined(ContainerId),
    /// An extra is about to be taken. The gang will go on without it.
    Warned(ContainerId),
    /// An extra's warning has been withdrawn.
    Reprieved(ContainerId),
    /// A member is gone. Unless the gang is revoked too, it can be [replaced](Gang::replace).
    Lost(ContainerId, Exit),
}

impl Gang {
    pub(super) fn new(
        claim: Arc<Claim>,
        granted: Vec<Granted>,
        news: Option<UnboundedReceiver<MemberNews>>,
    ) -> Self {
        let members =
            granted.into_iter().map(|granted| Lease { claim: Arc::clone(&claim), granted });
        Self { members: members.collect(), claim, news }
    }

    /// The members of one role.
    pub fn role(&self, name: &str) -> impl Iterator<Item = &Lease> {
        self.members.iter().filter(move |lease| lease.role() == Some(name))
    }

    /// One member, to be [resized](Lease::resize).
    pub fn member_mut(&mut self, id: ContainerId) -> Option<&mut Lease> {
        self.members.iter_mut().find(|lease| lease.id() == id)
    }

    /// Waits for the next change, and applies it. `None` means that there will be no more: the gang
    /// has been revoked, or has neither roles nor a topology. Giving up the wait loses nothing.
    pub async fn changed(&mut self) -> Option<GangChange> {
        let engine = &self.claim.job.app().engine;
        engine.glance(None);
        Some(match engine.driven(self.news.as_mut()?.next()).await? {
            MemberNews::Joined(container) => {
                let (id, granted) = (container.id, Granted::new(container, engine.hub()));
                self.members.push(Lease { claim: Arc::clone(&self.claim), granted });
                GangChange::Joined(id)
            }
            MemberNews::Warned(id) => GangChange::Warned(id),
            MemberNews::Reprieved(id) => GangChange::Reprieved(id),
            MemberNews::Lost(id, exit) => {
                self.members.retain(|lease| lease.id() != id);
                GangChange::Lost(id, exit)
            }
        })
    }

    /// The next [change](Self::changed), if there is one already.
    pub fn try_changed(&mut self) -> Option<GangChange> {
        self.changed().now_or_never().flatten()
    }

    /// Asks for a member in place of one that was lost. It [joins](GangChange::Joined) when there is room.
    pub fn replace(&self, lost: ContainerId) -> Call<()> {
        self.claim.job.app().replace(lost)
    }

    /// The reason, if the gang as a whole has been revoked. It does not wait.
    pub fn revocation(&self) -> Option<Exit> {
        self.claim.revocation()
    }
}

impl std::ops::Deref for Gang {
    type Target = [Lease];

    fn deref(&self) -> &[Lease] {
        &self.members
    }
}

impl fmt::Debug for Gang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gang").field(&self.members).finish()
    }
}
