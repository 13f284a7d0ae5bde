//! What the parts' tests start from. Amounts are in whole GiB of memory.

use std::sync::Arc;

use slotmap::KeyData;

use super::tree::Tree;
use crate::config::Settings;
use crate::model::{Label, MILLI, NodeId, Resources, Vector};
use crate::protocol::{Ask, Demand, Member};

pub(super) fn gib(count: i64) -> Vector {
    Vector::from_fn(|kind| if kind == 0 { count * 1024 * MILLI } else { 0 })
}

pub(super) fn node(slot: u32) -> NodeId {
    NodeId { slot, generation: 1 }
}

/// An id of any kind that no table has given out.
pub(super) fn id<K: From<KeyData>>(number: u64) -> K {
    KeyData::from_ffi(number).into()
}

pub(super) fn member(slot: u32, size: i64) -> Member {
    let (host, rack) = (format!("n{slot}").into(), "/r".into());
    Member { host, rack, partition: Label::default(), total: gib(size) }
}

/// The tree of some TOML settings, on one node of this size.
pub(super) fn tree(toml: &str, size: i64) -> Tree {
    let mut tree = Tree::new(&Arc::new(Settings::from_toml(toml).unwrap().plan().unwrap()));
    tree.update_node(node(0), Some(member(0, size)));
    tree.divide_all();
    tree
}

pub(super) fn demand(size: i64, is_gang: bool) -> Arc<Demand> {
    let ask = Ask::new(Resources::new(size as u64 * 1024, 0));
    let asked = if is_gang { ask.gang() } else { ask }.terms;
    Arc::new(Demand::new(0, gib(size), Default::default(), asked))
}
