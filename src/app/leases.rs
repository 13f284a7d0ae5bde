//! Asks whose containers go straight to a waiting caller, and come back when it lets go.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::AppActor;
use super::asks::Purpose;
use super::held::Stage;
use crate::ledger::AskKey;
use crate::model::{AppId, ContainerId, Exit, Time};
use crate::protocol::{
    Acquire, Container, Context, Error, LeaseWatchers, MemberNews, QueueEvent, Responder, Standing,
};

/// By the id of their ask, which the handle makes unique.
#[derive(Default)]
pub(super) struct Leases {
    all: FxHashMap<u64, Lease>,
    deadlines: BTreeSet<(Time, u64)>,
}

struct Lease {
    ask: AskKey,
    deadline: Time,
    /// Its timeout is zero. The queues decide that, since no clock can tell when they have tried.
    is_impatient: bool,
    /// Until it is granted.
    reply: Option<Responder<Vec<Container>>>,
    containers: Vec<ContainerId>,
    /// The members of its core that are warned.
    warned: FxHashSet<ContainerId>,
    watchers: LeaseWatchers,
}

impl Leases {
    pub(super) fn grant(&mut self, containers: Vec<Container>, cx: &mut Context<'_>) {
        let id = containers[0].ask;
        let lease = self.all.get_mut(&id).expect("an open ask for a lease has its lease");
        self.deadlines.remove(&(lease.deadline, id));
        lease.containers = containers.iter().map(|container| container.id).collect();
        if let Some(reply) = lease.reply.take() {
            cx.out.reply(reply, Ok(containers));
        }
    }

    pub(super) fn warn(&mut self, id: u64, member: ContainerId, cx: &mut Context<'_>) {
        if let Some(lease) = self.all.get_mut(&id)
            && lease.warned.insert(member)
            && lease.warned.len() == 1
        {
            cx.out.replies.push(Box::new(lease.watchers.standing.change(None, Standing::Warned)));
        }
    }

    pub(super) fn reprieve(&mut self, id: u64, member: ContainerId, cx: &mut Context<'_>) {
        if let Some(lease) = self.all.get_mut(&id)
            && lease.warned.remove(&member)
            && lease.warned.is_empty()
        {
            cx.out.replies.push(Box::new(lease.watchers.standing.change(None, Standing::Safe)));
        }
    }

    /// Like a reply, this goes out behind the events that it is about.
    pub(super) fn tell(&self, id: u64, news: MemberNews, cx: &mut Context<'_>) {
        let Some(LeaseWatchers { standing, members: Some(members) }) =
            self.all.get(&id).map(|lease| &lease.watchers)
        else {
            return;
        };
        let change = match news {
            MemberNews::Joined(_) => None,
            MemberNews::Warned(member) => Some((member, Standing::Warned)),
            MemberNews::Reprieved(member) => Some((member, Standing::Safe)),
            MemberNews::Lost(member, exit) => Some((member, Standing::Revoked(exit))),
        };
        let change = change.map(|(member, to)| standing.change(Some(member), to));
        let members = members.clone();
        cx.out.replies.push(Box::new(move || {
            change.into_iter().for_each(|change| change());
            _ = members.unbounded_send(news);
        }));
    }

    pub(super) fn next_deadline(&self) -> Time {
        self.deadlines.first().map_or(Time::NEVER, |&(deadline, _)| deadline)
    }
}

impl Lease {
    /// For an ask that has just been opened.
    fn hurry(&self, app: AppId, cx: &mut Context<'_>) {
        if self.is_impatient {
            cx.out.tell_queues(QueueEvent::Impatient { app, ask: self.ask });
        }
    }
}

impl LeaseWatchers {
    /// The news of members ends only when the reason can be read.
    fn revoke(self, exit: Exit) {
        self.standing.revoke(exit);
    }
}

impl AppActor {
    pub(super) fn acquire(&mut self, acquire: Acquire, cx: &mut Context<'_>) {
        let Acquire { ask, site, timeout, reply, watchers } = acquire;
        let vetted = self.may_ask().and_then(|()| match site {
            Some(site) => self.adoptable(&ask, site, cx),
            None if ask.count == 0 => {
                Err(Error::BadAsk { reason: "a gang needs at least one member".into() })
            }
            None => self.vet(&ask, cx),
        });
        let demand = match vetted {
            Ok(demand) => Arc::new(demand),
            Err(error) => return reply.now(Err(error)),
        };
        let is_impatient = timeout.is_some_and(|timeout| timeout.is_zero());
        let deadline = cx.now.after(timeout.filter(|_| !is_impatient));
        if deadline < Time::NEVER {
            self.leases.deadlines.insert((deadline, ask.id));
            cx.out.wake_at(deadline);
        }
        let key = self.asks.open(demand, ask.count, Purpose::Lease, cx);
        let (reply, containers, warned) = (Some(reply), Vec::new(), FxHashSet::default());
        let lease = Lease { ask: key, deadline, is_impatient, reply, containers, warned, watchers };
        lease.hurry(self.id, cx);
        self.leases.all.insert(ask.id, lease);
    }

    /// Ends a lease or the wait for it, whichever it is by now. That one event serves for both is
    /// what makes acquiring cancel-safe: a grant that crosses a cancellation is simply released.
    pub(super) fn end_lease(&mut self, id: u64, exit: Exit, error: Error, cx: &mut Context<'_>) {
        let Some(lease) = self.leases.all.remove(&id) else { return };
        self.leases.deadlines.remove(&(lease.deadline, id));
        self.withdraw(lease.ask, cx);
        self.disband(lease.ask, exit, cx);
        lease.containers.into_iter().for_each(|container| self.release(container, exit, cx));
        if let Some(reply) = lease.reply {
            cx.out.reply(reply, Err(error));
        } else {
            // Like a reply, this goes out behind the grant and the events that it is about.
            cx.out.replies.push(Box::new(move || lease.watchers.revoke(exit)));
        }
    }

    pub(super) fn give_up_lease(&mut self, id: u64, cx: &mut Context<'_>) {
        if self.leases.all.get(&id).is_some_and(|lease| lease.reply.is_some()) {
            self.end_lease(id, Exit::Released, Error::TimedOut, cx);
        }
    }

    /// The lease that a container is held under.
    pub(super) fn lease_of(&self, id: ContainerId) -> Option<u64> {
        let held = self.held.get(id).filter(|held| held.stage == Stage::Leased)?;
        (!held.origin.is_growth()).then_some(held.origin.id)
    }

    pub(super) fn end_all_leases(&mut self, cx: &mut Context<'_>) {
        let mut ids: Vec<u64> = self.leases.all.keys().copied().collect();
        ids.sort_unstable();
        for id in ids {
            self.end_lease(id, Exit::AppEnded, self.wrong_state("ask for containers"), cx);
        }
    }

    pub(super) fn time_out_leases(&mut self, cx: &mut Context<'_>) {
        while let Some(&(_, id)) = self.leases.deadlines.first().filter(|(due, _)| *due <= cx.now) {
            self.end_lease(id, Exit::Released, Error::TimedOut, cx);
        }
    }

    /// Asks for a gang afresh, and gives back the members that it has.
    pub(super) fn reassemble(&mut self, key: AskKey, cx: &mut Context<'_>) {
        let Some(ask) = self.asks.get(key) else { return };
        let count = ask.wanted + ask.assembling.len() as u32;
        let (demand, purpose) = (Arc::clone(&ask.demand), ask.purpose);
        let id = demand.id;
        self.withdraw(key, cx);
        let key = self.asks.open(demand, count, purpose, cx);
        if let Some(lease) = self.leases.all.get_mut(&id).filter(|_| purpose == Purpose::Lease) {
            lease.ask = key;
            lease.hurry(self.id, cx);
        }
    }
}
