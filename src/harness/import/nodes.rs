//! The nodes that can take containers.

use std::collections::BTreeMap;

use crate::Label;

use super::answer::{Node, Size};
use super::history::History;

/// The most of any resource that a trace may state.
const LARGEST_AMOUNT: i64 = 10_000_000_000;

pub(super) struct Nodes<'a> {
    pub(super) running: Vec<Running<'a>>,
    /// In each partition, the size of the node with the most memory.
    pub(super) largest: BTreeMap<Label, Size>,
    pub(super) notes: Vec<String>,
}

pub(super) struct Running<'a> {
    pub(super) node: &'a Node,
    pub(super) size: Size,
    pub(super) label: Label,
    pub(super) is_shared: bool,
}

impl<'a> Nodes<'a> {
    pub(super) fn new(history: &'a History) -> Self {
        let running = Vec::from_iter(history.nodes.values().filter_map(|it| running(it, history)));
        let mut largest = BTreeMap::new();
        for Running { label, size, .. } in &running {
            let most = largest.entry(label.clone()).or_insert(*size);
            *most = (*most).max(*size);
        }
        let left_out = history.nodes.len() - running.len();
        let mut notes = Vec::new();
        if running.is_empty() {
            notes.push("Nodes: none is known to run, so give the replay --nodes".into());
        } else if left_out > 0 {
            notes
                .push(format!("Nodes: {left_out} left out, as not running or not fully described"));
        }
        Self { running, largest, notes }
    }

    pub(super) fn have_gpus(&self) -> bool {
        self.running.iter().any(|it| it.size.gpus > 0)
    }
}

fn running<'a>(node: &'a Node, history: &History) -> Option<Running<'a>> {
    let size = node.size();
    let label: Label = node.node_labels.join("&").parse().ok()?;
    let is_shared =
        !label.is_default() && label.members().all(|it| history.shared_labels.contains(it));
    let is_sound = [size.memory, size.vcores, size.gpus]
        .iter()
        .all(|amount| (0..=LARGEST_AMOUNT).contains(amount));
    (node.is_running() && !node.id.trim().is_empty() && is_sound && size.memory > 0)
        .then_some(Running { node, size, label, is_shared })
}
