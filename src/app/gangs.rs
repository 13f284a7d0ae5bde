//! Gangs with a formation, once they run: their extras, their losses and their end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::AppActor;
use super::asks::Purpose;
use super::held::{Origin, Stage};
use crate::ledger::AskKey;
use crate::model::{
    Condition, Constraint, ContainerId, Domain, Exit, LabelSelector, Name, Scope, Time,
};
use crate::protocol::{
    Context, Demand, Error, MemberNews, NoticeKind, Part, Placing, QueueEvent, Tenure, role_tag,
};

/// By the key of the ask for their core.
#[derive(Default)]
pub(super) struct Gangs(BTreeMap<AskKey, Gang>);

struct Gang {
    /// The id of its ask.
    id: u64,
    is_leased: bool,
    is_protected: bool,
    roles: Vec<Role>,
    members: BTreeMap<ContainerId, Member>,
    /// The members that were lost and have not been replaced, with their roles.
    lost: BTreeMap<ContainerId, usize>,
    repair: Duration,
    /// When it ends unless its core is whole again, and why.
    broken: Option<(Time, Exit)>,
}

struct Role {
    /// How many members its core lacks.
    missing: u32,
    /// For one more member, and the ask that is open for such, if one is.
    extra: Arc<Demand>,
    ask: Option<AskKey>,
    /// The extras that are not asked for while the core is broken, since it needs the room.
    deferred: u32,
}

#[derive(Clone, Copy)]
struct Member {
    role: usize,
    is_core: bool,
}

impl Gangs {
    pub(super) fn next_deadline(&self) -> Time {
        self.0
            .values()
            .filter_map(|gang| gang.broken)
            .map(|(due, _)| due)
            .min()
            .unwrap_or(Time::NEVER)
    }

    /// The extras that end with a core, if this container is its first member. Leases share one warning.
    pub(super) fn dependants(&self, gang: AskKey, id: ContainerId) -> Vec<ContainerId> {
        let gang = self.0.get(&gang).filter(|gang| {
            !gang.is_leased
                && gang.members.iter().find(|(_, it)| it.is_core).is_some_and(|it| *it.0 == id)
        });
        gang.into_iter()
            .flat_map(|gang| &gang.members)
            .filter(|(_, it)| !it.is_core)
            .map(|(&id, _)| id)
            .collect()
    }

    pub(super) fn protects(&self, gang: AskKey, id: ContainerId) -> bool {
        self.0.get(&gang).is_some_and(|it| it.is_protected) && !self.is_extra(gang, id)
    }

    /// Whether a gang goes on without this container.
    pub(super) fn is_extra(&self, gang: AskKey, id: ContainerId) -> bool {
        self.0.get(&gang).and_then(|gang| gang.members.get(&id)).is_some_and(|it| !it.is_core)
    }
}

impl AppActor {
    /// Gives the members of a core that is complete their roles. They are numbered in that order.
    pub(super) fn cast(
        &mut self,
        key: AskKey,
        demand: &Arc<Demand>,
        members: &mut [ContainerId],
        cx: &Context<'_>,
    ) {
        let Some(formation) = demand.formation() else { return };
        members.sort_unstable();
        let origins = formation.roles.iter().enumerate().map(|(position, role)| {
            Arc::new(Origin { role: position as u8, ..Origin::new(key, demand, &role.size, cx) })
        });
        let origins = Vec::from_iter(origins);
        for (&id, role) in members.iter().zip(formation.members()) {
            self.held.get_mut(id).expect("a member is held").origin = Arc::clone(&origins[role]);
        }
    }

    /// Begins to follow a gang whose core has been handed over, and asks for its extras.
    pub(super) fn form(
        &mut self,
        key: AskKey,
        demand: &Demand,
        core: &[ContainerId],
        is_leased: bool,
        cx: &mut Context<'_>,
    ) {
        let Some((formation, lineup)) = demand.formation().zip(demand.asked.lineup()) else {
            return;
        };
        let extra = |position| Arc::new(self.extra(key, demand, position, core, cx));
        let roles = (0..formation.roles.len()).map(|it| Role {
            missing: 0,
            extra: extra(it),
            ask: None,
            deferred: 0,
        });
        let members = core
            .iter()
            .zip(formation.members())
            .map(|(&id, role)| (id, Member { role, is_core: true }));
        let (roles, members, lost) = (roles.collect(), members.collect(), BTreeMap::new());
        self.gangs.0.insert(
            key,
            Gang {
                id: demand.id,
                is_leased,
                is_protected: demand.tenure.is_protected,
                roles,
                members,
                lost,
                repair: lineup.repair,
                broken: None,
            },
        );
        for (position, role) in lineup.roles.iter().enumerate() {
            self.want_members(key, position, role.members.most - role.members.least, cx);
        }
    }

    /// Takes in an extra that has been granted.
    pub(super) fn join(&mut self, id: ContainerId, ask: AskKey, cx: &mut Context<'_>) {
        let held = self.held.get_mut(id).expect("it has just been granted");
        let (container, demand) = (held.container(id), Arc::clone(&held.origin.demand));
        let Part::Extra { gang: key, role, .. } = demand.part else { return };
        let gang = self.gangs.0.get_mut(&key).expect("a gang withdraws its asks as it ends");
        gang.members.insert(id, Member { role: role.into(), is_core: false });
        cx.notify(|| NoticeKind::Granted { container: container.clone() });
        if gang.is_leased {
            held.stage = Stage::Leased;
            self.leases.tell(gang.id, MemberNews::Joined(container), cx);
            self.asks.collected(ask, cx.out);
        } else {
            held.stage = Stage::Allocated;
            self.news.grant(id);
        }
        self.limit_time(id, &demand, cx);
        self.promote(key, role.into(), cx);
        self.ask_for_members(key, cx);
        self.repeat_early_warnings(id, cx);
    }

    /// Takes note of a member's end. The gang ends too if its core cannot do without it.
    pub(super) fn lose_member(
        &mut self,
        key: AskKey,
        id: ContainerId,
        exit: Exit,
        cx: &mut Context<'_>,
    ) {
        let Some(gang) = self.gangs.0.get_mut(&key) else { return };
        let Some(Member { role, is_core }) = gang.members.remove(&id) else { return };
        if gang.is_leased {
            self.leases.tell(gang.id, MemberNews::Lost(id, exit), cx);
        }
        match exit {
            // Its work is done, so the gang is winding down.
            Exit::SUCCESS | Exit::Released if !gang.is_leased => {
                if is_core {
                    self.stop_growing(key, cx);
                }
            }
            Exit::Preempted | Exit::TimeLimit | Exit::AppEnded if is_core => {
                return self.end_gang(key, exit, cx);
            }
            _ => {
                gang.lost.insert(id, role);
                gang.roles[role].missing += u32::from(is_core);
                gang.broken = gang.broken.or(is_core.then_some((cx.now + gang.repair, exit)));
                self.promote(key, role, cx);
                self.ask_for_members(key, cx);
            }
        }
        match self.gangs.0.get(&key).map(|gang| (gang.members.is_empty(), gang.broken)) {
            Some((_, Some((due, exit)))) if due <= cx.now => self.end_gang(key, exit, cx),
            Some((_, Some((due, _)))) => cx.out.wake_at(due),
            Some((true, None)) => self.end_gang(key, exit, cx),
            _ => {}
        }
    }

    /// Asks for a member in place of one that was lost.
    pub(super) fn replace(&mut self, lost: ContainerId, cx: &mut Context<'_>) -> Result<(), Error> {
        self.may_ask()?;
        let found =
            self.gangs.0.iter_mut().find_map(|(&key, gang)| Some((key, gang.lost.remove(&lost)?)));
        let reason =
            format!("{lost} is no lost member of a gang that still runs, or it has been replaced");
        found.map(|(key, role)| self.want_members(key, role, 1, cx)).ok_or(Error::BadAsk { reason })
    }

    pub(super) fn end_broken_gangs(&mut self, cx: &mut Context<'_>) {
        let broken = self.gangs.0.iter().filter_map(|(&key, gang)| Some((key, gang.broken?)));
        for (key, (_, exit)) in Vec::from_iter(broken.filter(|&(_, (due, _))| due <= cx.now)) {
            self.end_gang(key, exit, cx);
        }
    }

    /// Withdraws the asks for the extras of a master's gangs: those under this id, or all.
    pub(super) fn withdraw_extras(&mut self, id: Option<u64>, cx: &mut Context<'_>) {
        let is_chosen = |gang: &Gang| !gang.is_leased && id.is_none_or(|id| gang.id == id);
        let own = self.gangs.0.iter().filter(|(_, gang)| is_chosen(gang));
        Vec::from_iter(own.map(|(&key, _)| key))
            .into_iter()
            .for_each(|key| self.stop_growing(key, cx));
    }

    /// Ends all members of a gang, if it has a formation and still runs.
    pub(super) fn disband(&mut self, key: AskKey, exit: Exit, cx: &mut Context<'_>) {
        self.stop_growing(key, cx);
        let members =
            self.gangs.0.remove(&key).into_iter().flat_map(|gang| gang.members.into_keys());
        members.for_each(|id| self.release(id, exit, cx));
    }

    fn end_gang(&mut self, key: AskKey, exit: Exit, cx: &mut Context<'_>) {
        match self.gangs.0.get(&key).filter(|gang| gang.is_leased) {
            Some(gang) => self.end_lease(gang.id, exit, Error::TimedOut, cx),
            None => self.disband(key, exit, cx),
        }
    }

    fn stop_growing(&mut self, key: AskKey, cx: &mut Context<'_>) {
        let roles = self.gangs.0.get_mut(&key).into_iter().flat_map(|gang| &mut gang.roles);
        Vec::from_iter(roles.filter_map(|role| {
            role.deferred = 0;
            role.ask.take()
        }))
        .into_iter()
        .for_each(|ask| self.withdraw(ask, cx));
    }

    fn want_members(&mut self, key: AskKey, role: usize, more: u32, cx: &mut Context<'_>) {
        if let Some(gang) = self.gangs.0.get_mut(&key) {
            gang.roles[role].deferred += more;
            self.ask_for_members(key, cx);
        }
    }

    /// Asks for all members that are wanted, or only for those that a broken core lacks.
    fn ask_for_members(&mut self, key: AskKey, cx: &mut Context<'_>) {
        let Some(gang) = self.gangs.0.get_mut(&key) else { return };
        for role in &mut gang.roles {
            let open = role.ask.and_then(|ask| Some((ask, self.asks.get(ask)?.wanted)));
            let wanted = role.deferred + open.map_or(0, |(_, wanted)| wanted);
            let now = if gang.broken.is_some() { wanted.min(role.missing) } else { wanted };
            role.deferred = wanted - now;
            match open {
                Some((ask, _)) => self.asks.set_wanted(ask, now, cx.out),
                None if now == 0 => {}
                None => {
                    role.ask =
                        Some(self.asks.open(Arc::clone(&role.extra), now, Purpose::Extra, cx))
                }
            }
        }
    }

    /// Has the oldest extra of a role stand in for a member that its core lacks.
    fn promote(&mut self, key: AskKey, role: usize, cx: &mut Context<'_>) {
        let Some(gang) = self.gangs.0.get_mut(&key).filter(|gang| gang.roles[role].missing > 0)
        else {
            return;
        };
        let mut extras = gang.members.iter_mut().filter(|(_, it)| it.role == role && !it.is_core);
        let Some((&container, member)) = extras.next() else { return };
        (member.is_core, gang.roles[role].missing) = (true, gang.roles[role].missing - 1);
        gang.broken.take_if(|_| gang.roles.iter().all(|role| role.missing == 0));
        if gang.is_leased && self.warnings.has(container) {
            self.leases.warn(gang.id, container, cx);
        }
        let node = self.held.get(container).expect("a member is held").node;
        let mut demand = Demand::clone(&gang.roles[role].extra);
        demand.tenure.is_protected = gang.is_protected;
        if let Part::Extra { stands_in, .. } = &mut demand.part {
            *stands_in = true;
        }
        let ask = self.asks.open(Arc::new(demand), 0, Purpose::Extra, cx);
        cx.out.tell_queues(QueueEvent::Promoted { container, node, ask });
        self.asks.close(ask, cx.out);
    }

    /// The ask for one more member of a role, which keeps to where the `members` are.
    fn extra(
        &self,
        key: AskKey,
        core: &Demand,
        position: usize,
        members: &[ContainerId],
        cx: &Context<'_>,
    ) -> Demand {
        let formation = core.formation().expect("it is a core");
        let role = &formation.roles[position];
        let place = members.iter().filter_map(|&id| self.held.get(id)).find_map(|held| {
            cx.ledger.read(held.node, |node| {
                let zone = formation
                    .domain
                    .as_ref()
                    .and_then(|it| Some((it.clone(), node.zone(it)?.clone())));
                (LabelSelector::from(node.partition().clone()), zone)
            })
        });
        let (label, zone) = place.unwrap_or((core.label.clone(), None));
        let label = if core.label.exact().is_some() { core.label.clone() } else { label };
        let mut asked = core.asked.clone();
        let placing = asked.placing.get_or_insert_default();
        **placing = Placing { gang: false, lineup: Default::default(), ..(**placing).clone() };
        if role.per_node < u32::MAX {
            let tag = role_tag(key, position);
            let cap = Condition::Tagged {
                scope: Scope::Node,
                tag: tag.clone(),
                count: 0..=role.per_node - 1,
            };
            placing.constraint = Some(Constraint::all(
                placing.constraint.take().into_iter().chain([Constraint(cap)]),
            ));
            placing.tags.push(tag);
        }
        if let Some((Domain::Rack, rack)) =
            zone.as_ref().filter(|_| !formation.is_confined && !placing.strict)
        {
            placing.racks.push(rack.clone());
        }
        // If all of its nodes have just gone, no node is known to be in its group.
        let zone = zone.or_else(|| Some((formation.domain.clone()?, Name::default())));
        let (zone, ends) = (zone.filter(|_| formation.is_confined), core.ends(cx.now));
        Demand {
            part: Part::Extra { gang: key, role: position as u8, zone, ends, stands_in: false },
            tenure: Tenure { least_run: core.tenure.least_run, ..Tenure::default() },
            ..Demand::new(core.id, role.size, label, asked)
        }
    }
}
