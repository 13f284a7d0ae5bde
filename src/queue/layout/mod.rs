//! Choosing the nodes of all of a gang's members together: in one zone, by role, so many to a node.
//!
//! The caller says what counts as room on a node. So the same search finds where a gang can start
//! now, where it should gather room, and whether it could ever run.

mod search;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use crate::ledger::{Ledger, NodeBooks, Room, Rules, Shape};
use crate::model::{ContainerId, Devices, Domain, Formation, Name, NodeId, Role};

/// Where one member runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Seat {
    pub(super) node: NodeId,
    pub(super) role: usize,
    /// If there are none, the ledger chooses any that it needs.
    pub(super) devices: Devices,
}

/// A node that suits a gang, with the room that the gang may have there.
#[derive(Debug, Clone)]
pub(super) struct Site {
    pub(super) node: NodeId,
    pub(super) zone: Option<Name>,
    pub(super) room: Room,
    /// What it costs to use it. The cheapest are filled first, and among those the policy's best.
    pub(super) cost: u64,
    merit: u128,
    /// A bit for each role that the policy admits.
    roles: u16,
}

/// One gang's search among the nodes of a partition.
pub(super) struct Layout<'a> {
    shape: &'a Shape,
    pub(super) formation: Arc<Formation>,
    /// The role that takes most.
    main: Role,
    rules: &'a Rules,
}

impl Seat {
    pub(super) fn on(node: NodeId) -> Self {
        Self { node, role: 0, devices: Devices::default() }
    }
}

impl Site {
    pub(super) fn with(&self, room: Room, cost: u64) -> Self {
        Self { room, cost, zone: self.zone.clone(), ..*self }
    }

    pub(super) fn admits(&self, role: usize) -> bool {
        self.roles >> role & 1 == 1
    }
}

impl<'a> Layout<'a> {
    /// A shape without a formation stands for so many equal `members`.
    pub(super) fn new(shape: &'a Shape, members: u32, rules: &'a Rules) -> Self {
        let formation = shape.formation().cloned();
        let formation = formation.unwrap_or_else(|| Formation::plain(shape.size, members).into());
        let (whole, arithmetic) = (formation.whole(), rules.arithmetic());
        let share = |role: &&Role| {
            arithmetic.dominant_share(&whole, &role.size.times(role.count.into())).to_bits()
        };
        let main = *formation.roles.iter().max_by_key(share).expect("a gang has a role");
        Self { shape, formation, main, rules }
    }

    pub(super) fn keeps_to_a_rack(&self) -> bool {
        self.formation.is_confined && self.formation.domain == Some(Domain::Rack)
    }

    pub(super) fn main_role(&self) -> &Role {
        &self.main
    }

    /// Whether all members fit on these sites, whatever their zones.
    pub(super) fn has_seats(&self, sites: &[Site]) -> bool {
        self.seat(sites).is_some()
    }

    /// `None` if the gang may not use the node.
    pub(super) fn site(&self, node: &NodeBooks<'_>, room: Room, cost: u64) -> Option<Site> {
        let Formation { roles, domain, is_confined } = &*self.formation;
        let zone = domain.as_ref().and_then(|domain| node.zone(domain)).cloned();
        if !node.suits(self.shape) || (*is_confined && zone.is_none()) {
            return None;
        }
        let admitted =
            roles.iter().enumerate().filter(|(_, it)| node.admits_member(self.shape, &it.size));

        let (merit, roles) = (
            node.merit(self.shape, &self.main.size),
            admitted.fold(0, |set, (at, _)| set | 1 << at),
        );
        Some(Site { node: node.id(), zone, room, cost, merit, roles })
    }

    /// A seat for each member, in the order of the roles. Of the zones that will do, it takes the
    /// cheapest, then the one that lets it grow furthest, and then the one with least room, which
    /// keeps the large ones for large gangs.
    pub(super) fn arrange(&self, mut sites: Vec<Site>) -> Option<Vec<Seat>> {
        sites.sort_by_key(|site| (site.cost, site.merit, site.node));
        if self.formation.domain.is_none() {
            return self.seat(&sites).map(|(_, seats)| seats);
        }
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        sites.into_iter().for_each(|site| zones.entry(site.zone.clone()).or_default().push(site));
        let seated = zones.iter().filter(|(zone, _)| zone.is_some()).filter_map(|(_, sites)| {
            self.seat(sites)
                .map(|(cost, seats)| ((cost, self.shortfall(sites), self.places(sites)), seats))
        });
        if let Some((_, seats)) = seated.min_by_key(|&(key, _)| key) {
            return Some(seats);
        }
        let mut zones = Vec::from_iter(zones.into_values().filter(|_| !self.formation.is_confined));
        zones.sort_by_cached_key(|sites| Reverse(self.places(sites)));
        self.seat(&zones.concat()).map(|(_, seats)| seats)
    }

    /// How many members of its elastic roles would find no place.
    fn shortfall(&self, sites: &[Site]) -> u64 {
        let short = |role: &Role| {
            let places =
                |site: &Site| site.room.places(&role.size, self.rules).min(role.per_node.into());
            sites.iter().map(places).fold(u64::from(role.count + role.extras), u64::saturating_sub)
        };
        self.formation.roles.iter().filter(|role| role.extras > 0).map(short).sum()
    }

    /// How many of its smallest members fit, whatever else it asks.
    fn places(&self, sites: &[Site]) -> u64 {
        let most = self.formation.roles.iter().map(|it| u64::from(it.per_node.min(it.count))).sum();
        sites.iter().map(|site| site.room.places(&self.shape.size, self.rules).min(most)).sum()
    }

    /// With the cost of the seats.
    fn seat(&self, sites: &[Site]) -> Option<(u64, Vec<Seat>)> {
        let seated = search::seat(&self.formation, sites, self.rules)?;
        let cost =
            seated.iter().fold(0, |sum: u64, &(site, ..)| sum.saturating_add(sites[site].cost));
        // Shares of a GPU fit only as they were worked out. Whole ones are for the policy to choose.
        let is_exact = self.formation.roles.iter().any(|role| self.rules.shares_device(&role.size));
        let seat = |(site, role, devices): (usize, _, _)| Seat {
            node: sites[site].node,
            role,
            devices: if is_exact { devices } else { Devices::default() },
        };
        Some((cost, seated.into_iter().map(seat).collect()))
    }
}

/// Whether a gang with a formation could run if the nodes had nothing but the masters that `stays`
/// picks. It reads no further than to the first zone that will do.
pub(super) fn could_ever_fit(
    shape: &Shape,
    ledger: &Ledger,
    stays: impl Fn(ContainerId) -> bool,
) -> bool {
    let layout = Layout::new(shape, 1, ledger.rules());
    let (members, mut zones, mut fits) =
        (layout.formation.members().count() as u64, BTreeMap::new(), false);
    ledger.read_until(|node| {
        let Some(site) = layout.site(&node, node.beside_masters(&stays), 0) else {
            return Continue(());
        };
        let zone = site.zone.clone().filter(|_| layout.formation.is_confined);
        let (sites, places, next_try) = zones.entry(zone).or_insert((Vec::new(), 0, members));
        *places += layout.places(std::slice::from_ref(&site));
        sites.push(site);
        if places >= next_try {
            (fits, *next_try) = (layout.seat(sites).is_some(), *places * 2);
        }
        if fits { Break(()) } else { Continue(()) }
    });
    fits || zones.values().any(|(sites, ..)| layout.seat(sites).is_some())
}
