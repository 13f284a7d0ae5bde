//! Asks whose containers go straight to a waiting caller, and come back when it lets go.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::AppActor;
use super::asks::Purpose;
use super::held::Stage;
use crate::ledger::AskKey;
use crate::model::{AppId, ContainerId, Exit, Name, Time};
use crate::protocol::{
    Acquire, Container, Context, Error, Holder, LeaseWatchers, MemberNews, QueueEvent, Request,
    Responder, Standing,
};

/// By the id of their ask, which the handle makes unique.
#[derive(Default)]
pub(super) struct Leases {
    all: FxHashMap<u64, Lease>,
    deadlines: BTreeSet<(Time, u64)>,
    /// Why each restored one has ended that nobody had claimed yet.
    lapsed: FxHashMap<u64, Error>,
}

struct Lease {
    ask: AskKey,
    key: Option<Name>,
    deadline: Time,
    /// Its timeout is zero. The queues decide that, since no clock can tell when they have tried.
    is_impatient: bool,
    is_granted: bool,
    /// From when it has a holder until it is granted.
    reply: Option<Responder<Vec<Container>>>,
    containers: SmallVec<[ContainerId; 1]>,
    /// The members of its core that are warned.
    warned: FxHashSet<ContainerId>,
    /// `None` from a restore until it is claimed.
    watchers: Option<LeaseWatchers>,
}

impl Leases {
    pub(super) fn key_of(&self, id: u64) -> Option<Name> {
        self.all.get(&id)?.key.clone()
    }

    pub(super) fn deadline_of(&self, id: u64) -> Option<Time> {
        self.all.get(&id).map(|lease| lease.deadline)
    }

    /// Takes back the wait for a lease, which has no holder yet.
    pub(super) fn restore(&mut self, request: &Request, ask: AskKey, deadline: Time) {
        self.insert(request.id, Lease::new(ask, request.key.clone(), deadline));
    }

    /// The same for one that was granted, or for one more of its containers.
    pub(super) fn restore_granted(
        &mut self,
        request: &Request,
        ask: AskKey,
        container: Option<ContainerId>,
    ) {
        let new = || Lease::new(ask, request.key.clone(), Time::NEVER);
        let lease = self.all.entry(request.id).or_insert_with(new);
        lease.is_granted = true;
        lease.containers.extend(container);
    }

    fn insert(&mut self, id: u64, lease: Lease) {
        self.deadlines.extend(lease.deadline.finite().map(|deadline| (deadline, id)));
        self.all.insert(id, lease);
    }

    pub(super) fn grant(&mut self, containers: Vec<Container>, cx: &mut Context<'_>) {
        let id = containers[0].ask;
        let lease = self.all.get_mut(&id).expect("an open ask for a lease has its lease");
        self.deadlines.remove(&(lease.deadline, id));
        lease.is_granted = true;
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
            lease.set_standing(Standing::Warned, cx);
        }
    }

    pub(super) fn reprieve(&mut self, id: u64, member: ContainerId, cx: &mut Context<'_>) {
        if let Some(lease) = self.all.get_mut(&id)
            && lease.warned.remove(&member)
            && lease.warned.is_empty()
        {
            lease.set_standing(Standing::Safe, cx);
        }
    }

    /// Like a reply, this goes out behind the events that it is about.
    pub(super) fn tell(&self, id: u64, news: MemberNews, cx: &mut Context<'_>) {
        let Some(LeaseWatchers { standing, members: Some(members) }) =
            self.all.get(&id).and_then(|lease| lease.watchers.as_ref())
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
    fn new(ask: AskKey, key: Option<Name>, deadline: Time) -> Self {
        let (is_impatient, is_granted, reply, containers, warned, watchers) = Default::default();
        Self { ask, key, deadline, is_impatient, is_granted, reply, containers, warned, watchers }
    }

    fn set_standing(&self, standing: Standing, cx: &mut Context<'_>) {
        if let Some(watchers) = &self.watchers {
            cx.out.replies.push(Box::new(watchers.standing.change(None, standing)));
        }
    }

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
        let Acquire { ask, site, timeout, key, holder: Holder { reply, watchers } } = acquire;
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
        cx.out.wake_at(deadline);
        let lease =
            Lease::new(self.asks.open(demand, ask.count, Purpose::Lease, cx), key, deadline);
        let lease = Lease { is_impatient, reply: Some(reply), watchers: Some(watchers), ..lease };
        lease.hurry(self.id, cx);
        self.leases.insert(ask.id, lease);
    }

    /// Gives a restored lease its holder, who then hears all that an earlier one would know.
    pub(super) fn claim(
        &mut self,
        id: u64,
        Holder { reply, watchers }: Holder,
        cx: &mut Context<'_>,
    ) {
        let Some(lease) = self.leases.all.get_mut(&id) else {
            let error = self.leases.lapsed.remove(&id);
            return cx
                .out
                .reply(reply, Err(error.unwrap_or(Error::Revoked { exit: Exit::Released })));
        };
        lease.watchers = Some(watchers);
        if !lease.is_granted {
            lease.reply = Some(reply);
            return;
        }
        if !lease.warned.is_empty() {
            lease.set_standing(Standing::Warned, cx);
        }
        let key = lease.ask;
        let (members, lost) =
            self.gangs.roll(key).unwrap_or((lease.containers.to_vec(), Vec::new()));
        for &member in
            members.iter().filter(|&&it| self.warnings.has(it) && self.gangs.is_extra(key, it))
        {
            self.leases.tell(id, MemberNews::Warned(member), cx);
        }
        lost.into_iter()
            .for_each(|(member, exit)| self.leases.tell(id, MemberNews::Lost(member, exit), cx));
        let containers =
            members.into_iter().filter_map(|it| Some(self.held.get(it)?.container(it)));
        cx.out.reply(reply, Ok(containers.collect()));
    }

    pub(super) fn release_unclaimed(&mut self, cx: &mut Context<'_>) {
        for id in self.lease_ids(|lease| lease.watchers.is_none()) {
            self.end_lease(id, Exit::Released, Error::TimedOut, cx);
        }
        self.leases.lapsed = FxHashMap::default();
    }

    fn lease_ids(&self, is_chosen: impl Fn(&Lease) -> bool) -> Vec<u64> {
        let chosen = self.leases.all.iter().filter(|(_, lease)| is_chosen(lease));
        let mut ids = Vec::from_iter(chosen.map(|(&id, _)| id));
        ids.sort_unstable();
        ids
    }

    /// Ends a lease or the wait for it, whichever it is by now. That one event serves for both is
    /// what makes acquiring cancel-safe: a grant that crosses a cancellation is simply released.
    pub(super) fn end_lease(&mut self, id: u64, exit: Exit, error: Error, cx: &mut Context<'_>) {
        let Some(lease) = self.leases.all.remove(&id) else { return };
        self.leases.deadlines.remove(&(lease.deadline, id));
        self.withdraw(lease.ask, cx);
        self.disband(lease.ask, exit, cx);
        lease.containers.into_iter().for_each(|container| self.release(container, exit, cx));
        match (lease.reply, lease.watchers) {
            (Some(reply), _) => cx.out.reply(reply, Err(error)),
            // Like a reply, this goes out behind the grant and the events that it is about.
            (None, Some(watchers)) => cx.out.replies.push(Box::new(move || watchers.revoke(exit))),
            (None, None) if lease.key.is_some() && !cx.plan.is_forecast => {
                let error = if lease.is_granted { Error::Revoked { exit } } else { error };
                self.leases.lapsed.insert(id, error);
            }
            (None, None) => {}
        }
    }

    pub(super) fn give_up_lease(&mut self, id: u64, cx: &mut Context<'_>) {
        if self.leases.all.get(&id).is_some_and(|lease| !lease.is_granted) {
            self.end_lease(id, Exit::Released, Error::TimedOut, cx);
        }
    }

    /// The lease that a container is held under.
    pub(super) fn lease_of(&self, id: ContainerId) -> Option<u64> {
        let held = self.held.get(id).filter(|held| held.stage == Stage::Leased)?;
        (!held.origin.is_growth()).then_some(held.origin.id)
    }

    pub(super) fn end_all_leases(&mut self, cx: &mut Context<'_>) {
        for id in self.lease_ids(|_| true) {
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
