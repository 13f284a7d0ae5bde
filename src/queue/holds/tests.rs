use super::*;
use crate::model::Calculator;
use crate::queue::fixture::{gib, id, node};

fn terms(size: i64, members: u32) -> Terms {
    Terms {
        leaf: id(1),
        partition: 0,
        booking: Booking::Held,
        bulk: Bulk::new(gib(size), members, false),
    }
}

#[test]
fn a_gang_is_ready_only_when_every_member_is() {
    let (mut holds, gang) = (Holds::default(), id(1));
    [0, 0, 1].into_iter().for_each(|slot| holds.add(gang, terms(2, 3), node(slot), 0));
    holds.set_ready(gang, node(0), 2);
    assert_eq!(holds.ready().count(), 0);
    assert_eq!(
        holds.next_gathering(0, None, |bulk| bulk.member <= gib(2)).map(|it| it.1),
        Some(gang)
    );
    holds.set_ready(gang, node(1), 1);
    assert_eq!((Vec::from_iter(holds.ready()), holds.gathering_partitions()), (vec![gang], vec![]));
    holds.remove(gang, node(0), 2);
    holds.remove(gang, node(1), 1);
    assert!(holds.is_empty() && holds.on_node(0).is_empty() && holds.in_partition(0).count() == 0);
}

#[test]
fn the_oldest_holds_that_fit_the_guarantee_are_firm_and_the_rest_are_loans() {
    let (mut holds, arithmetic) =
        (Holds::default(), Arithmetic::new(Calculator::Memory, 2, gib(1), 1));
    let asks = [(1, 9), (2, 4), (3, 4), (4, 2)].map(|(number, size)| {
        holds.add(id(number), terms(size, 1), node(0), 0);
        id(number)
    });
    let firm = |unused| asks.map(|ask| holds.is_firm(ask, gib(unused), &arithmetic));
    assert_eq!(firm(6), [false, true, false, true]);
    assert_eq!(firm(13), [true, true, false, false]);
}

#[test]
fn only_a_holder_that_waits_for_room_is_reviewed() {
    let mut holds = Holds::default();
    [1, 2].into_iter().for_each(|ask| holds.add(id(ask), terms(2, 1), node(ask as u32), 0));
    holds.set_ready(id(1), node(1), 1);
    let reviewed = (1..=4).flat_map(|epoch| holds.age(0, epoch)).map(|(ask, _)| ask);
    assert_eq!(Vec::from_iter(reviewed), [id(2), id(2)]);
}
