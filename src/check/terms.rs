//! An ask as the checker made it, with the questions that the laws put to it.

use std::rc::Rc;
use std::time::Duration;

use crate::{Ask, LabelSelector, Resources, Scope, Settings};

#[derive(Debug, Clone)]
pub(super) struct Terms(Rc<Ask>);

impl Terms {
    pub(super) fn new(ask: Ask) -> Self {
        Self(Rc::new(ask))
    }

    /// One container, anywhere, as a scenario's master is.
    pub(super) fn plain(size: Resources) -> Self {
        Self::new(Ask::new(size))
    }

    pub(super) fn to_ask(&self) -> Ask {
        Ask::clone(&self.0)
    }

    /// The same ask for containers of another size.
    pub(super) fn resized(&self, size: Resources) -> Ask {
        let mut ask = self.to_ask();
        ask.terms.size = size;
        ask
    }

    /// The same ask without its places and its constraint.
    pub(super) fn relaxed(&self) -> Ask {
        let mut ask = self.to_ask();
        if let Some(placing) = &mut ask.terms.placing {
            (placing.hosts, placing.racks, placing.strict, placing.constraint) = Default::default();
        }
        ask
    }

    pub(super) fn label(&self) -> Option<&LabelSelector> {
        self.0.terms.label.as_ref()
    }

    /// The size of the gang, if the ask is one.
    pub(super) fn members(&self) -> Option<u64> {
        self.0.gang_size().map(u64::from)
    }

    pub(super) fn has_tag(&self, tag: &str) -> bool {
        self.0.terms.placing.iter().flat_map(|it| &it.tags).any(|own| **own == *tag)
    }

    /// The hosts to which a strict ask is confined, beside its racks.
    pub(super) fn only_hosts(&self) -> impl Iterator<Item = &str> {
        let strict = self.0.terms.placing.iter().filter(|it| it.strict);
        strict.flat_map(|it| &it.hosts).map(|host| &**host)
    }

    /// The racks to which a strict ask is confined, beside its hosts.
    pub(super) fn only_racks(&self) -> impl Iterator<Item = &str> {
        let strict = self.0.terms.placing.iter().filter(|it| it.strict);
        strict.flat_map(|it| &it.racks).map(|rack| &**rack)
    }

    pub(super) fn has_constraint(&self) -> bool {
        self.0.terms.placing.iter().any(|it| it.constraint.is_some())
    }

    /// Whether the ask names a place or has a constraint.
    pub(super) fn is_particular(&self) -> bool {
        let mut placing = self.0.terms.placing.iter();
        self.has_constraint() || placing.any(|it| it.hosts.len() + it.racks.len() > 0)
    }

    pub(super) fn allows(&self, host: &str, rack: &str) -> bool {
        self.0.terms.placing.as_ref().is_none_or(|it| !it.strict)
            || self.only_hosts().any(|it| it == host)
            || self.only_racks().any(|it| it == rack)
    }

    /// Whether the constraint holds on a node with these attributes and counts of tags.
    pub(super) fn is_met<'a>(
        &self,
        attribute: impl Fn(&str) -> Option<&'a str>,
        tagged: impl Fn(Scope, &str) -> usize,
    ) -> bool {
        let mut constraint = self.0.terms.placing.iter().flat_map(|it| &it.constraint);
        constraint.all(|it| it.0.holds(&attribute, &|scope, tag| Some(tagged(scope, tag) as u32)))
    }

    /// How long the ask may wait for places that it prefers: the delay on a cluster of one node.
    pub(super) fn longest_delay(&self, settings: &Settings) -> Duration {
        let mut placing = self.0.terms.placing.iter();
        if !placing.any(|it| !it.strict && it.hosts.len() + it.racks.len() > 0) {
            return Duration::ZERO;
        }
        let locality = settings.locality;
        let heartbeats = locality.rack_delay.unwrap_or(self.0.count);
        locality.heartbeat_interval.saturating_mul(locality.host_delay.saturating_add(heartbeats))
    }
}
