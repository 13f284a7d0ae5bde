//! The queue tree, in one partition or summed over all.

use serde_json::{Value, json};

use super::{amounts, resource_type, utilization};
use crate::server::view::View;
use crate::server::web::call::Call;
use crate::server::web::refusal::{Answer, Refusal};
use crate::server::web::shapes;
use crate::{Label, QueueReport, QueueShare, Resources};

/// Hadoop's name for it. An empty parameter would count as not given.
const DEFAULT_PARTITION: &str = "<DEFAULT_PARTITION>";
const ALL_PARTITIONS: &str = "*";

pub(super) async fn tree(call: Call) -> Answer {
    call.build(|call, view| {
        let asked = match call.query.text("partition") {
            Some(DEFAULT_PARTITION) => "",
            Some(label) => label,
            None => first_partition_with(view, resource_type(call)?),
        };
        let counts = |label: &Label| asked == ALL_PARTITIONS || asked == label.as_str();
        let partitions = view.snapshot.partitions.iter().filter(|it| counts(&it.label));
        let totals = Vec::from_iter(partitions.map(|it| &it.total));
        if totals.is_empty() {
            return Err(Refusal::not_found(format!("there is no partition {asked}")));
        }
        let queues = view.snapshot.queues.iter().map(|queue| {
            let shares = Vec::from_iter(queue.shares.iter().filter(|it| counts(&it.partition)));
            describe(call, queue, &shares)
        });
        Ok(shapes::json(json!({
            "partition": asked,
        "total": amounts(call, &shapes::sum(totals)),
            "queues": Value::from_iter(queues),
        })))
    })
    .await
}

/// So that a reader who turns to GPUs is shown where they are, and not a tree of zeros.
fn first_partition_with<'a>(view: &'a View, resource_type: &str) -> &'a str {
    let found = view.snapshot.partitions.iter().find(|it| it.total.get(resource_type) > 0.0);
    found.map_or("", |it| it.label.as_str())
}

fn describe(call: &Call, queue: &QueueReport, shares: &[&QueueShare]) -> Value {
    let sum = |part: fn(&QueueShare) -> &Resources| {
        amounts(call, &shapes::sum(shares.iter().map(|share| part(share))))
    };
    json!({
        "path": queue.path,
        "isLeaf": queue.leaf,
        "state": queue.state,
        "apps": queue.apps,
        "allocated": sum(|it| &it.used),
        "guarantee": sum(|it| &it.guarantee),
        "maximum": sum(|it| &it.maximum),
        "pending": sum(|it| &it.pending),
        "utilization": utilization(call, &queue.utilization),
    })
}
