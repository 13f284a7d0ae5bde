//! Inboxes, the door, merged heartbeats and subscriptions.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use loom::future::block_on;

use crate::dispatch::{Closed, Door, Exchange, Feed, Inbox};
use crate::model::{AppId, ContainerId};
use crate::protocol::{Heartbeat, Orders};
use crate::sync::{
    AtomicBool, AtomicUsize, Mutex, Ordering, Receiver, exhaustively, spawn, with_preemptions,
};

/// A lane that takes a turn only when it is told to wake, as under actix. The thread that is told
/// takes the turn itself, so mail for which nobody is told stays unread.
struct Lane<M> {
    inbox: Inbox<M>,
    receiver: Receiver<M>,
    read: Mutex<Vec<M>>,
    in_turn: AtomicBool,
}

impl<M> Lane<M> {
    fn new() -> Arc<Self> {
        let (inbox, receiver) = Inbox::new();
        Arc::new(Self {
            inbox,
            receiver,
            read: Mutex::new(Vec::new()),
            in_turn: AtomicBool::new(false),
        })
    }

    fn send(&self, mail: M) {
        let mut awake = self.inbox.push(mail);
        while awake {
            assert!(!self.in_turn.swap(true, Ordering::SeqCst), "a lane was woken twice");
            // One piece a turn, so that turns also end with mail left.
            if let Ok(mail) = self.receiver.try_recv() {
                self.read.lock().push(mail);
            }
            self.in_turn.store(false, Ordering::SeqCst);
            awake = self.inbox.rest(&self.receiver);
        }
    }
}

#[test]
fn no_wake_up_is_lost() {
    exhaustively(|| {
        let lane = Lane::new();
        let other = spawn({
            let lane = Arc::clone(&lane);
            move || lane.send(1)
        });
        lane.send(2);
        other.join().unwrap();
        assert_eq!(lane.read.lock().len(), 2);
    });
}

#[test]
fn nothing_is_lost_or_doubled_and_each_key_keeps_its_order() {
    with_preemptions(3, || {
        let lane = Lane::new();
        let senders = ['a', 'b'].map(|key| {
            let lane = Arc::clone(&lane);
            spawn(move || (0..2).for_each(|number| lane.send((key, number))))
        });
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        let mut read = lane.read.lock().clone();
        // A stable sort keeps the order within each key.
        read.sort_by_key(|&(key, _)| key);
        assert_eq!(read, [('a', 0), ('a', 1), ('b', 0), ('b', 1)]);
    });
}

#[test]
fn the_door_never_admits_past_its_bound_and_strands_no_waiter() {
    exhaustively(|| {
        let shared = Arc::new((Door::<()>::new(1), AtomicUsize::new(0)));
        let callers = [(), ()].map(|()| {
            let shared = Arc::clone(&shared);
            spawn(move || {
                let (door, inside) = &*shared;
                block_on(poll_fn(|cx| door.admit(cx.waker()))).unwrap();
                assert_eq!(inside.fetch_add(1, Ordering::SeqCst), 0);
                inside.fetch_sub(1, Ordering::SeqCst);
                door.handled(1, 1);
            })
        });
        callers.into_iter().for_each(|caller| caller.join().unwrap());
    });
}

#[test]
fn a_send_that_races_shutdown_is_either_refused_or_handled_before_the_end() {
    exhaustively(|| {
        let shared = Arc::new((Door::<()>::new(4), AtomicBool::new(false)));
        let sender = spawn({
            let shared = Arc::clone(&shared);
            move || {
                let (door, handled) = &*shared;
                let accepted = door.admit(Waker::noop()) == Poll::Ready(Ok(()));
                if accepted {
                    handled.store(true, Ordering::SeqCst);
                    door.handled(1, 1);
                }
                accepted
            }
        });
        let (door, handled) = &*shared;
        door.close(Closed::ShutDown, |_| panic!("nothing was deferred"));
        block_on(poll_fn(|cx| door.drained(cx.waker()))).unwrap();
        let handled_at_the_end = handled.load(Ordering::SeqCst);
        assert_eq!(sender.join().unwrap(), handled_at_the_end);
    });
}

#[test]
fn the_quiescence_counter_is_never_zero_early() {
    exhaustively(|| {
        let (door, finished) = (Arc::new(Door::<()>::new(4)), Arc::new(AtomicBool::new(false)));
        assert!(door.admit(Waker::noop()).is_ready());
        let first_lane = spawn({
            let (door, finished) = (Arc::clone(&door), Arc::clone(&finished));
            move || {
                let mut second_lane = None;
                door.relay(1, 1, 1, || {
                    let door = Arc::clone(&door);
                    second_lane = Some(spawn(move || {
                        door.relay(1, 0, 0, || finished.store(true, Ordering::SeqCst))
                    }));
                });
                second_lane.unwrap().join().unwrap();
            }
        });
        block_on(poll_fn(|cx| door.quiet(cx.waker()))).unwrap();
        assert!(finished.load(Ordering::SeqCst), "it was quiet with mail in flight");
        first_lane.join().unwrap();
    });
}

#[test]
fn what_slips_in_during_a_hold_is_delivered_exactly_once_and_not_during_it() {
    exhaustively(|| {
        let door = Arc::new(Door::new(4));
        let slipper = spawn({
            let door = Arc::clone(&door);
            move || {
                let mail = door.slip(|| Some("release")).unwrap();
                mail.inspect(|_| door.handled(1, 0))
            }
        });
        door.hold();
        block_on(poll_fn(|cx| door.quiet(cx.waker()))).unwrap();
        assert!(door.quiet(Waker::noop()).is_ready(), "mail got in during a hold");
        let mut deferred = Vec::new();
        door.release(|mail| deferred.push(mail));
        assert_eq!(deferred.len() + usize::from(slipper.join().unwrap().is_some()), 1);
    });
}

#[test]
fn merged_heartbeats_lose_no_completion_and_no_order() {
    exhaustively(|| {
        let container = |sequence| ContainerId::new(AppId(1), 1, sequence);
        let shared = Arc::new((Exchange::<Heartbeat, Orders>::new(), AtomicUsize::new(0)));
        let node = spawn({
            let shared = Arc::clone(&shared);
            move || {
                let (exchange, events) = &*shared;
                let beat = |sequence| {
                    let (first, orders) =
                        exchange.leave(Heartbeat::new().completed(container(sequence), 0));
                    events.fetch_add(usize::from(first), Ordering::SeqCst);
                    orders.stop
                };
                [beat(2), beat(3), beat(4)].concat()
            }
        });
        let (exchange, events) = &*shared;
        let mut heard = Vec::new();
        // The actor looks only as often as it is sent an event.
        let mut listen = || {
            for _ in 0..events.swap(0, Ordering::SeqCst) {
                heard.extend(exchange.take().expect("an event has its heartbeat").completed);
            }
        };
        listen();
        exchange.order(|orders| orders.stop.push(container(9)));
        let mut stopped = node.join().unwrap();
        listen();
        stopped.extend(exchange.leave(Heartbeat::new()).1.stop);
        assert_eq!(Vec::from_iter(heard.iter().map(|&(id, _)| id.sequence())), [2, 3, 4]);
        assert_eq!(stopped, [container(9)]);
    });
}

#[test]
fn a_subscriber_hears_of_every_notice_or_of_missing_it_and_then_of_the_end() {
    exhaustively(|| {
        let feed = Arc::new(Feed::new(2));
        let lane = spawn({
            let feed = Arc::clone(&feed);
            move || {
                feed.extend(0..1);
                feed.extend(1..3);
                feed.close();
            }
        });
        let mut next = 0;
        while let Some(read) = block_on(poll_fn(|cx| feed.read(Some(cx.waker())))) {
            next += read.map_or_else(|missed| missed, |notice| u64::from(notice == next));
        }
        lane.join().unwrap();
        assert_eq!(next, 3);
    });
}

#[test]
fn nothing_is_settled_while_a_hold_defers_it() {
    exhaustively(|| {
        let (door, handled) = (Arc::new(Door::new(4)), Arc::new(AtomicBool::new(false)));
        let handle = {
            let (door, handled) = (Arc::clone(&door), Arc::clone(&handled));
            move |_| door.relay(1, 0, 0, || handled.store(true, Ordering::SeqCst))
        };
        let holder = spawn({
            let (door, handle) = (Arc::clone(&door), handle.clone());
            move || {
                let mut deferred = Vec::new();
                door.hold();
                door.release(|mail| deferred.push(mail));
                deferred.into_iter().for_each(handle);
            }
        });
        door.slip(|| Some("release")).unwrap().into_iter().for_each(handle);
        block_on(poll_fn(|cx| door.settled(cx.waker()))).unwrap();
        assert!(handled.load(Ordering::SeqCst), "it was settled before the release");
        holder.join().unwrap();
    });
}
