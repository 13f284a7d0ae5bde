//! Nodes: one figure of each for the heat map, and one node in full.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::search::Search;
use super::{amounts, resource_type, utilization};
use crate::server::web::call::Call;
use crate::server::web::nodes::named;
use crate::server::web::refusal::{Answer, Refusal};
use crate::server::web::shapes::{self, name};
use crate::{NodeReport, NodeState};

/// The nodes with one label. They are in columns, because there can be many thousands.
#[derive(Default, Serialize)]
struct Group<'a> {
    label: &'a str,
    names: Vec<&'a str>,
    percents: Vec<Option<u32>>,
    /// By name, for those that are not simply running.
    states: BTreeMap<&'a str, NodeState>,
    /// What is measured, and out of how much, on the nodes that have a figure.
    amount: f64,
    total: f64,
}

/// What the map is coloured by.
struct Measure<'a> {
    resource_type: &'a str,
    is_real_use: bool,
}

/// Nodes that have none of the chosen type are left out.
pub(super) async fn map(call: Call) -> Answer {
    call.build(|call, view| {
        let (search, measure) = (Search::new(&call.query)?, Measure::new(call)?);
        let mut groups = BTreeMap::new();
        let nodes =
            view.snapshot.nodes.iter().filter(|it| it.total.get(measure.resource_type) > 0.0);
        for node in nodes.filter(|node| search.finds(|| text(node))) {
            let label = node.label.as_str();
            let group = groups.entry(label).or_insert_with(|| Group { label, ..Group::default() });
            group.add(node, measure.of(node));
        }
        Ok(shapes::json(json!({"groups": Vec::from_iter(groups.into_values())})))
    })
    .await
}

pub(super) async fn one(call: Call) -> Answer {
    let view = call.manager.view().await?;
    let node = named(&call, &view)?;
    Ok(shapes::json(json!({
        "name": node.name,
        "rack": node.rack,
        "label": node.label,
        "state": node.state,
        "healthReport": node.health_report,
        "attributes": node.attributes,
        "containers": node.containers,
        "isHeld": node.reserved_for.is_some(),
        "silentSeconds": view.snapshot.at.saturating_sub(node.last_heard_at).as_secs(),
        "total": amounts(&call, &node.total),
        "allocated": amounts(&call, &node.used),
        "utilization": utilization(&call, &node.utilization),
    })))
}

/// What a search looks through.
fn text(node: &NodeReport) -> String {
    let attributes = node.attributes.iter().map(|(name, value)| format!(" {name}={value}"));
    let (state, attributes) = (name(node.state), String::from_iter(attributes));
    format!("{} {} {} {state}{attributes}", node.name, node.rack, node.label)
}

impl<'a> Group<'a> {
    fn add(&mut self, node: &'a NodeReport, figure: Option<(f64, f64)>) {
        self.names.push(&node.name);
        // Only an idle node is shown as 0.
        let percent = |(amount, total): (f64, f64)| {
            ((100.0 * amount / total).round() as u32).max((amount > 0.0).into())
        };
        self.percents.push(figure.map(percent));
        if node.state != NodeState::Running {
            self.states.insert(&node.name, node.state);
        }
        let (amount, total) = figure.unwrap_or_default();
        self.amount += amount;
        self.total += total;
    }
}

impl<'a> Measure<'a> {
    fn new(call: &'a Call) -> Result<Self, Refusal> {
        let resource_type = resource_type(call)?;
        match call.query.text("measure") {
            None | Some("allocated") => Ok(Self { resource_type, is_real_use: false }),
            Some("used") => Ok(Self { resource_type, is_real_use: true }),
            Some(other) => {
                Err(Refusal::bad_request(format!("measure is `{other}`; give allocated or used")))
            }
        }
    }

    /// The amount and the node's total, unless it is out of service or does not report.
    fn of(&self, node: &NodeReport) -> Option<(f64, f64)> {
        let is_in_service = matches!(node.state, NodeState::Running | NodeState::Decommissioning);
        let measured = match self.is_real_use {
            true => Some(&node.utilization.total).filter(|it| !it.is_zero())?,
            false => &node.used,
        };
        is_in_service
            .then(|| (measured.get(self.resource_type), node.total.get(self.resource_type)))
    }
}
