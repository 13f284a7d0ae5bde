//! The tree of queues for people.

use crate::{QueueReport, QueueState, Resources, Snapshot};
use comfy_table::{CellAlignment, Table, presets};

pub(super) fn of_queues(cluster: &Snapshot) -> String {
    let total = &cluster.partitions[0].total;
    let types: Vec<_> = total.iter().map(|(name, _)| name).collect();
    let units = types.join(" / ").replacen("memory-mb", "MB", 1);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "QUEUE",
        "SHARE\nof memory",
        &format!("GUARANTEE\n{units}"),
        &format!("MAXIMUM\n{units}"),
        "LONE USER\nMB",
        "MASTERS\nMB",
        "APPS\nall / a user",
    ]);
    table.add_rows(cluster.queues.iter().map(|queue| row(queue, total, &types)));
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if position > 0 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

fn row(queue: &QueueReport, total: &Resources, types: &[&str]) -> [String; 7] {
    let share = queue.share();
    let all = |amounts: &Resources| {
        types.iter().map(|name| amounts.get(name).to_string()).collect::<Vec<_>>().join(" / ")
    };
    let memory = |limit: &Option<Resources>| {
        limit.as_ref().map_or(String::new(), |limit| limit.memory_mb().to_string())
    };
    let apps = |limit: Option<u32>| limit.map_or("any".into(), |limit| limit.to_string());
    let apps = format!("{} / {}", apps(queue.max_apps), apps(queue.max_apps_per_user));
    let part = share.guarantee.memory_mb() as f64 / total.memory_mb().max(1) as f64;
    [
        name(queue),
        format!("{:.1}%", part * 100.0),
        all(&share.guarantee),
        all(&share.maximum),
        memory(&share.lone_user_limit),
        memory(&share.master_limit),
        if queue.leaf { apps } else { String::new() },
    ]
}

/// The last part of the path, indented by its depth.
fn name(queue: &QueueReport) -> String {
    let indent = "  ".repeat(queue.path.matches('.').count());
    let name = queue.path.rsplit('.').next().unwrap_or_default();
    let state = if queue.state == QueueState::Running { "" } else { " (stopped)" };
    format!("{indent}{}{state}", name.escape_debug())
}
