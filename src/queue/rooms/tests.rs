use std::sync::Arc;

use super::*;
use crate::ledger::{Hardware, Hold, Ledger, Shape, ShapeId, Spread};
use crate::model::{AppId, Arithmetic, Calculator, Label, ResourceTypes};
use crate::queue::fixture::{gib, id, node, tree};
use crate::queue::ids::AskId;

#[test]
fn it_follows_the_ledger_and_knows_which_nodes_have_gained_room() {
    let arithmetic = Arithmetic::new(Calculator::Memory, 2, gib(1), 1);
    let ledger =
        Ledger::new(Rules::new(ResourceTypes::new(&[]), arithmetic, Arc::new(Spread)), 2, 2);
    let (tree, mut rooms) = (tree("", 1), Rooms::default());
    let shape = Shape { id: ShapeId(0), partition: Label::default(), size: gib(3), filter: None };
    let mut places = |since| {
        ledger.read_changed(|index, it| {
            _ = rooms.update(index, it.as_ref(), tree.cluster(), ledger.rules())
        });
        let nodes = Suitable::new(&rooms, 0, &shape, tree.cluster(), &ledger);
        ([Level::Open, Level::Unclaimed].map(|level| nodes.places(level, since, 99)), rooms.epoch())
    };
    let fit = |slot, open| {
        ledger.fit(
            node(slot),
            Hardware { total: gib(8), ..Hardware::default() },
            open,
            &mut Vec::new(),
        )
    };
    (0..4).for_each(|slot| fit(slot, slot < 3));
    let account = id::<AskId>(1).into();
    ledger.hold(node(2), Hold { account, app: AppId(1), ask: None, size: gib(4), count: 1 });
    let (all, epoch) = places(0);
    assert_eq!((all, places(epoch).0), ([5, 6], [0, 0]));
    ledger.unhold(node(2), account, 1);
    ledger.remove(node(0), &mut Vec::new());
    assert_eq!((places(epoch).0, places(0).0), ([2, 2], [4, 4]));
}
