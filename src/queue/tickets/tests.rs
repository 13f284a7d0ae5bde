use super::*;
use crate::ledger::{AskKey, Charge, ShapeId};
use crate::model::{AppId, ContainerId, Label};
use crate::protocol::Layout;
use crate::queue::fixture::{gib, id};
use crate::queue::ids::AskId;

fn ticket(ask: u64, sequence: u64, shape: ShapeId) -> Ticket {
    let charge = Charge { account: Some(id::<AskId>(ask).into()), shape };
    Ticket { container: ContainerId::new(AppId(ask), 1, sequence), ask: AskKey(0), charge }
}

/// For each scheduler, the length of each run that it was sent, and 0 for each wish for a receipt.
fn sent(out: &mut Outbox) -> Vec<Vec<u32>> {
    let runs = |event| match event {
        Event::Scheduler(_, batch) if batch.wants_receipt => vec![0],
        Event::Scheduler(_, batch) => batch.runs.iter().map(|run| run.count).collect(),
        _ => unreachable!("only batches were sent"),
    };
    out.batches[1..=3].iter_mut().map(|lane| lane.drain(..).flat_map(runs).collect()).collect()
}

#[test]
fn tickets_in_a_row_travel_as_one_run_and_only_their_schedulers_owe_receipts() {
    let (mut tickets, mut out) =
        (Tickets::default(), Outbox::new(Layout { schedulers: 3, shards: 1 }));
    let shape = tickets.shapes_mut().intern(0, &Label::default(), gib(1), None);
    (2..302).for_each(|sequence| tickets.send(ticket(1, sequence, shape), None, &mut out));
    tickets.send(ticket(2, 2, shape), None, &mut out);
    assert!(!tickets.are_settled());
    tickets.ask_for_receipts(&mut out);
    assert_eq!(sent(&mut out), [vec![256, 0], vec![44, 1, 0], vec![]]);
    tickets.on_receipt();
    assert!(tickets.await_receipts() && !tickets.are_settled());
    tickets.on_receipt();
    assert!(tickets.are_settled());
}

#[test]
fn a_shape_is_shared_while_it_is_referred_to_and_its_id_is_never_used_again() {
    let mut shapes = Shapes::default();
    let [first, same] = [(); 2].map(|()| shapes.intern(0, &Label::default(), gib(1), None));
    assert_eq!(first, same);
    shapes.release(first, 2);
    assert_ne!(shapes.intern(0, &Label::default(), gib(1), None), first);
}

#[test]
fn a_turnover_takes_as_many_releases_as_its_partition_has_workers() {
    let mut tickets = Tickets::default();
    let shape = tickets.shapes_mut().intern(0, &Label::default(), gib(1), None);
    tickets.count_workers(0, 10);
    tickets.count_workers(1, 1000);
    let mut renew = || {
        tickets.count_released(shape, 1);
        tickets.turn_over(0, 0)
    };
    assert_eq!(Vec::from_iter((1..=25).filter(|_| renew())), [10, 20]);
    assert_eq!([9, 10].map(|since| tickets.has_turned_over(0, since)), [true, false]);
    assert!(!tickets.turn_over(1, 0));
}
