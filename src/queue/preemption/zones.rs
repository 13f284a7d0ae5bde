//! Making room for a gang with a formation: zone by zone, and in each role by role.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::draft::Draft;
use super::grounds::Round;
use super::search::Search;
use super::steps::Steps;
use crate::ledger::NodeBooks;
use crate::model::Formation;
use crate::queue::layout::{Layout, Site};
use crate::queue::rooms::Level;
use crate::queue::seating;

/// So many of the zones that can be cleared are compared by what their victims lose.
const MOST_COMPARED: usize = 4;
/// So many zones are tried, those with most room first.
const MOST_TRIED: usize = 32;

/// Returns whether `steps` now has room for all members. Otherwise it is as it was.
pub(super) fn clear(
    draft: &mut Draft<'_>,
    round: Option<&Round<'_>>,
    search: &mut Search<'_>,
    formation: &Formation,
    steps: &mut Steps,
) -> bool {
    let (books, ledger, shape) = (draft.books, draft.ledger, search.goal().shape);
    let layout = Layout::new(books.tickets.shapes()[shape].shape(), 1, ledger.rules());
    let level = if round.is_some() { Level::Whole } else { Level::Unclaimed };
    let nodes = seating::candidates(books, &layout, shape, level, ledger);
    let sites = seating::sites(&layout, &nodes, |it: &NodeBooks<'_>| (it.unclaimed(), 0), ledger);
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for site in sites.iter().filter(|site| site.zone.is_some()) {
        zones.entry(&site.zone).or_default().push(site);
    }
    let mut zones = Vec::from_iter(zones.into_values());
    let total = books.parents.total(draft.partition);
    let share = |amount| books.arithmetic.dominant_share(total, &amount).to_bits();
    zones.sort_by_cached_key(|sites| {
        Reverse(share(sites.iter().map(|it| it.room.amount().non_negative()).sum()))
    });
    zones.truncate(MOST_TRIED);
    // Nobody is killed for a mere preference.
    if !formation.is_confined {
        zones = vec![Vec::from_iter(&sites)];
    }

    let mut orders = vec![Vec::from_iter(0..formation.roles.len())];
    orders[0].sort_by_key(|&role| Reverse(share(formation.roles[role].size)));
    orders.extend(
        (formation.roles.len() > 1).then(|| Vec::from_iter(orders[0].iter().rev().copied())),
    );
    let mut attempt = |sites: &[&Site], steps: &mut Steps, draft: &mut Draft<'_>| {
        orders.iter().any(|order| {
            let is_clear = order.iter().all(|&position| {
                let (role, among) =
                    (&formation.roles[position], sites.iter().filter(|it| it.admits(position)));
                let mut own = search.for_role(role.size, among.map(|site| site.node).collect());
                let is_clear = steps.clear_nodes(draft, round, &mut own, (position, role));
                search.absorb(&own);
                is_clear
            });
            if !is_clear {
                steps.undo(draft, round);
            }
            is_clear
        })
    };
    if let [only] = &zones[..] {
        return attempt(only, steps, draft);
    }
    let losses = zones.iter().filter_map(|sites| {
        if !attempt(sites, steps, draft) {
            return None;
        }
        let groups = round.map_or(&[][..], |round| round.candidates.groups());
        let victims = || steps.victims.iter().map(|victim| &groups[victim.group]);
        let cost = (
            victims().any(|it| !it.is_extra),
            victims().any(|it| !it.is_warned),
            share(victims().map(|it| it.loss).sum()),
        );
        steps.undo(draft, round);
        Some((cost, sites))
    });
    let best = losses.take(MOST_COMPARED).min_by_key(|&(cost, _)| cost);
    best.is_some_and(|(_, sites)| attempt(sites, steps, draft))
}
