//! Telling holders that a container is about to be taken, and that it no longer is.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::AppActor;
use super::held::{Held, Stage};
use crate::model::ContainerId;
use crate::protocol::{Context, MemberNews, NoticeKind, Part, Threat};

/// A container is warned for as long as any threat concerns it.
#[derive(Default)]
pub(super) struct Warnings {
    /// The containers that each threat concerns, or `None` if it has overtaken the grant.
    threats: FxHashMap<(ContainerId, Threat), Option<SmallVec<[ContainerId; 1]>>>,
    /// By how many threats.
    warned: FxHashMap<ContainerId, u32>,
}

impl Warnings {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.threats.is_empty()
    }

    pub(super) fn has(&self, id: ContainerId) -> bool {
        self.warned.contains_key(&id)
    }
}

impl AppActor {
    pub(super) fn threaten(&mut self, id: ContainerId, threat: Threat, cx: &mut Context<'_>) {
        if self.warnings.threats.get(&(id, threat)).is_some_and(Option::is_some) {
            return;
        }
        let held = self.held.get(id);
        let concerned = match held.map(|held| (held, &held.origin.demand.part)) {
            Some((Held { stage: Stage::Leaving { .. }, .. }, _)) => return,
            Some((_, &Part::Growth(container, _))) => Some(self.with_dependants(container)),
            Some((held, _)) if held.state().is_some() => Some(self.with_dependants(id)),
            _ => None,
        };
        // As in Hadoop, a master is sent no warning for a node that drains.
        let hears = |id: &mut ContainerId| {
            self.held.get(*id).is_some_and(|held| match held.stage {
                Stage::Leased => true,
                _ => threat != Threat::Drain && held.state().is_some(),
            })
        };
        let concerned = concerned.map(|mut all| {
            all.retain(hears);
            all
        });
        for &container in concerned.iter().flatten() {
            tracing::debug!(parent: &self.span, %container, ?threat, "warned");
            self.warn(container, cx);
        }
        self.warnings.threats.insert((id, threat), concerned);
    }

    pub(super) fn lift(&mut self, id: ContainerId, threat: Threat, cx: &mut Context<'_>) {
        let concerned = self.warnings.threats.remove(&(id, threat)).flatten();
        concerned.into_iter().flatten().for_each(|id| self.reprieve(id, cx));
    }

    /// For a container whose grant has just been announced.
    #[inline]
    pub(super) fn repeat_early_warnings(&mut self, id: ContainerId, cx: &mut Context<'_>) {
        if self.warnings.is_empty() {
            return;
        }
        for threat in Threat::ALL {
            if self.warnings.threats.contains_key(&(id, threat)) {
                self.threaten(id, threat, cx);
            }
        }
    }

    /// For a container that has ended, once what ends with it is leaving too.
    pub(super) fn forget_warnings(&mut self, id: ContainerId, ask: u64, cx: &mut Context<'_>) {
        self.warnings.warned.remove(&id);
        self.leases.reprieve(ask, id, cx);
        self.lift_all(id, cx);
    }

    pub(super) fn lift_all(&mut self, id: ContainerId, cx: &mut Context<'_>) {
        Threat::ALL.into_iter().for_each(|threat| self.lift(id, threat, cx));
    }

    fn with_dependants(&self, id: ContainerId) -> SmallVec<[ContainerId; 1]> {
        let gang = self.held.get(id).and_then(|held| held.origin.gang());
        let extras = gang.into_iter().flat_map(|gang| self.gangs.dependants(gang, id));
        [id].into_iter().chain(extras).collect()
    }

    fn warn(&mut self, id: ContainerId, cx: &mut Context<'_>) {
        let threats = self.warnings.warned.entry(id).or_default();
        *threats += 1;
        let Some(held) = self.held.get(id).filter(|_| *threats == 1) else { return };
        cx.notify(|| NoticeKind::Warned { container: id });
        let is_extra = held.origin.gang().is_some_and(|gang| self.gangs.is_extra(gang, id));
        match held.stage {
            Stage::Leased if is_extra => {
                self.leases.tell(held.origin.id, MemberNews::Warned(id), cx)
            }
            Stage::Leased => self.leases.warn(held.origin.id, id, cx),
            _ => self.news.warn(id),
        }
    }

    fn reprieve(&mut self, id: ContainerId, cx: &mut Context<'_>) {
        match self.warnings.warned.entry(id) {
            Entry::Occupied(threats) if *threats.get() == 1 => _ = threats.remove(),
            Entry::Occupied(threats) => return *threats.into_mut() -= 1,
            Entry::Vacant(_) => return,
        }
        let Some(held) = self.held.get(id).filter(|it| !matches!(it.stage, Stage::Leaving { .. }))
        else {
            return;
        };
        tracing::debug!(parent: &self.span, container = %id, "reprieved");
        cx.notify(|| NoticeKind::Reprieved { container: id });
        if held.stage != Stage::Leased {
            self.news.reprieve(id);
            return;
        }
        self.leases.reprieve(held.origin.id, id, cx);
        if matches!(held.origin.demand.part, Part::Extra { .. }) {
            self.leases.tell(held.origin.id, MemberNews::Reprieved(id), cx);
        }
    }
}
