//! The ledger: claims, devices, reservations, gangs, tags and parking.

use std::sync::Arc;

use crate::ledger::{AskKey, Change, Filter, Parking, Placer, Refund, Shape, Tagging};
use crate::model::{AppId, Constraint, Scope};
use crate::sync::exhaustively;
use crate::world::{Notes, World, node, shape, size};

fn placing(sequence: u64, shape: &Arc<Shape>) -> impl FnOnce(&World, &mut Notes) + Send + 'static {
    let shape = Arc::clone(shape);
    move |world, notes| world.place(sequence, &shape, notes)
}

fn gang(id: u64, memory: i64) -> Arc<Shape> {
    shape(
        id,
        size(memory, 0),
        Some(Filter { gang: Some((AppId(id), AskKey(0))), ..Filter::default() }),
    )
}

#[test]
fn of_two_schedulers_racing_for_the_last_room_exactly_one_gets_it() {
    exhaustively(|| {
        let (world, two) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
        let notes = world.race(placing(2, &two), placing(3, &two));
        assert_eq!((notes.granted(), world.live()), (1, (1, 1)));
    });
}

#[test]
fn two_schedulers_fill_two_stripes_without_losing_room() {
    exhaustively(|| {
        let (world, one) = (World::new(&[size(1, 0), size(1, 0)]), shape(1, size(1, 0), None));
        assert_eq!(world.race(placing(2, &one), placing(3, &one)).granted(), 2);
    });
}

#[test]
fn a_device_is_never_shared_past_its_whole() {
    exhaustively(|| {
        let (world, most) = (World::new(&[size(8, 2000)]), shape(1, size(1, 600), None));
        world.given(2, &most);
        // 1.4 GPUs are free, but only one device has 0.6.
        assert_eq!(world.race(placing(3, &most), placing(4, &most)).granted(), 1);
    });
}

#[test]
fn a_claim_that_races_a_release_gets_the_room() {
    exhaustively(|| {
        let (world, most) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
        world.given(2, &most);
        let notes = world.race(placing(3, &most), |world, notes| world.release(0, 2, notes));
        assert_eq!((notes.granted(), notes.released(), world.live()), (1, 1, (1, 0)));
    });
}

#[test]
fn a_container_that_two_threads_release_is_released_once() {
    exhaustively(|| {
        let world = World::new(&[size(2, 0)]);
        world.given(2, &shape(1, size(1, 0), None));
        let release = |world: &World, notes: &mut Notes| world.release(0, 2, notes);
        assert_eq!(world.race(release, release).released(), 1);
    });
}

#[test]
fn a_ticket_that_races_node_loss_comes_back_exactly_once() {
    for taken in [false, true] {
        exhaustively(move || {
            let (world, most) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
            if taken {
                world.given(2, &most);
            }
            let notes =
                world.race(placing(3, &most), |world, notes| world.0.remove(node(0), notes));
            assert_eq!(notes.refunded() + notes.released(), 1 + usize::from(taken));
            assert_eq!(world.live(), (0, 0));
        });
    }
}

#[test]
fn nothing_is_granted_past_a_node_that_has_shrunk() {
    exhaustively(|| {
        let (world, two) = (World::new(&[size(4, 0)]), shape(1, size(2, 0), None));
        world.given(2, &two);
        let notes = world.race(placing(3, &two), |world, notes| {
            world.fit(0, size(3, 0), notes);
            world.place(4, &two, notes);
        });
        let late = |change: &Change| matches!(change, Change::Granted { ticket, .. } if ticket.container.sequence() == 4);
        assert_eq!(notes.count(late), 0);
    });
}

#[test]
fn a_reservation_is_converted_or_cancelled_exactly_once() {
    exhaustively(|| {
        let (world, most) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
        world.given(2, &most);
        assert!(matches!(world.given(3, &most), Change::Reserved(_)));
        let notes = world.race(
            |world, notes| world.release(0, 2, notes),
            |world, notes| world.0.withdraw(1, 1, notes),
        );
        assert_eq!(notes.granted() + notes.refunded(), 1);
        assert_eq!(notes.count(|change| matches!(change, Change::Unreserved(_))), 1);
        assert_eq!(world.live(), (notes.granted(), 0));
    });
}

#[test]
fn a_reservation_that_moves_while_its_node_frees_up_is_granted_once() {
    exhaustively(|| {
        let (world, most) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
        world.given(2, &most);
        world.given(3, &most);
        world.fit(1, size(2, 0), &mut Notes::default());
        let notes = world.race(
            |world, notes| world.release(0, 2, notes),
            |world, notes| Placer::new(0, 1, 1, 0).reoffer(&world.0, &most, notes),
        );
        assert_eq!((notes.granted(), notes.refunded(), world.live()), (1, 0, (1, 0)));
    });
}

#[test]
fn a_gang_displaces_a_single_reservation_but_never_another_gang() {
    exhaustively(|| {
        let (world, single) = (World::new(&[size(3, 0)]), shape(1, size(2, 0), None));
        world.given(2, &single);
        world.given(3, &single);
        let notes = world.race(placing(4, &gang(2, 2)), placing(5, &gang(3, 2)));
        let refunds = |wanted| {
            notes
                .0
                .iter()
                .filter(|it| matches!(it, Change::Refunded(_, why) if *why == wanted))
                .count()
        };
        assert_eq!(
            (refunds(Refund::Withdrawn), refunds(Refund::NoFit), world.live()),
            (1, 1, (1, 1))
        );
    });
}

#[test]
fn a_gang_that_is_rolled_back_while_its_last_member_lands_leaves_nothing() {
    exhaustively(|| {
        let (world, members) = (World::new(&[size(3, 0), size(3, 0)]), gang(2, 2));
        world.given(2, &members);
        world.given(9, &shape(1, size(2, 0), None));
        assert!(matches!(world.given(3, &members), Change::Reserved(_)));
        let mut notes = world.race(
            |world, notes| world.release(1, 9, notes),
            |world, notes| {
                world.release(0, 2, notes);
                world.0.withdraw(2, usize::MAX, notes);
            },
        );
        // As its application does with a member that arrives late.
        world.release(1, 3, &mut notes);
        assert_eq!((notes.released() + notes.refunded(), world.live()), (3, (0, 0)));
    });
}

#[test]
fn parking_against_freed_room_loses_no_wake_up() {
    exhaustively(|| {
        let world = World::new(&[size(4, 0)]);
        let (one, other) = (shape(1, size(2, 0), None), shape(2, size(2, 0), None));
        world.given(2, &shape(3, size(3, 0), None));
        // The node is reserved, so the ticket below can only be granted or refunded.
        world.given(3, &other);
        let notes = world.race(placing(4, &one), |world, notes| world.release(0, 2, notes));
        let (failures, reports): (Vec<_>, Vec<_>) =
            notes.0.iter().partition(|it| matches!(it, Change::Refunded(..)));
        // The two threads' reports may reach the queues in either order.
        for heard in [[&failures, &reports], [&reports, &failures]] {
            let mut parking = Parking::default();
            for change in heard.into_iter().flatten() {
                match change {
                    Change::Refunded(ticket, Refund::NoFit) => parking.found_no_fit(ticket),
                    Change::Room(shape) if *shape == one.id => parking.heard_of_room(),
                    _ => {}
                }
            }
            assert!(!parking.is_parked(), "it sleeps although there is room: {notes:?}");
        }
    });
}

fn one_to_a_rack() -> Arc<Shape> {
    let tagging = Some(Tagging { app: AppId(1), tags: vec!["db".into()] });
    let condition = Some(Constraint::anti_affinity(Scope::Rack, "db").0);
    shape(1, size(1, 0), Some(Filter { tagging, condition, ..Filter::default() }))
}

#[test]
fn anti_affinity_holds_across_stripes() {
    exhaustively(|| {
        let (world, tagged) = (World::new(&[size(4, 0), size(4, 0)]), one_to_a_rack());
        assert_eq!(world.race(placing(2, &tagged), placing(3, &tagged)).granted(), 1);
    });
}

#[test]
fn a_tag_that_leaves_wakes_the_ask_that_it_kept_out() {
    exhaustively(|| {
        let (world, tagged) = (World::new(&[size(4, 0)]), one_to_a_rack());
        world.given(2, &tagged);
        let notes = world.race(placing(3, &tagged), |world, notes| world.release(0, 2, notes));
        assert!(notes.granted() == 1 || notes.0.contains(&Change::Room(tagged.id)), "{notes:?}");
    });
}
