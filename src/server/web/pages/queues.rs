//! The queue tree, in one partition or summed over all.

use serde_json::{Value, json};

use super::{amounts, utilization};
use crate::server::web::call::Call;
use crate::server::web::refusal::{Answer, Refusal};
use crate::server::web::shapes;
use crate::{Label, QueueReport, QueueShare, Resources};

/// Hadoop's name for it. An empty parameter would count as not given.
const DEFAULT_PARTITION: &str = "<DEFAULT_PARTITION>";

pub(super) async fn tree(call: Call) -> Answer {
    call.build(|call, view| {
        let asked = call.query.text("partition");
        let wanted = asked.map(|it| if it == DEFAULT_PARTITION { "" } else { it });
        let counts = |label: &Label| wanted.is_none_or(|wanted| wanted == label.as_str());
        let partitions = view.snapshot.partitions.iter().filter(|it| counts(&it.label));
        let totals = Vec::from_iter(partitions.map(|it| &it.total));
        if let (Some(label), []) = (asked, &totals[..]) {
            return Err(Refusal::not_found(format!("there is no partition {label}")));
        }
        let queues = view.snapshot.queues.iter().map(|queue| {
            let shares = Vec::from_iter(queue.shares.iter().filter(|it| counts(&it.partition)));
            describe(call, queue, &shares)
        });
        Ok(shapes::json(json!({
            "total": amounts(call, &shapes::sum(totals)),
            "queues": Value::from_iter(queues),
        })))
    })
    .await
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
