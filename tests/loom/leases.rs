//! The application actor against a scheduler and a rival who takes its grant away.

use std::sync::Arc;

use futures_channel::oneshot;

use crate::app::AppActor;
use crate::config::{LabelAccess, Settings};
use crate::dispatch::Inbox;
use crate::ledger::Refund;
use crate::model::{AppId, Resources, Time, Vector};
use crate::protocol::{
    Accepted, Acquire, AppCall, AppEvent, AppSpec, ContainerEvent, Context, Event, Holder, Layout,
    LeaseWatchers, Outbox, QueueEvent, Responder, Standing, StandingWriter, Terms, Threat,
};
use crate::sync::{exhaustively, spawn};
use crate::world::{World, container, node, shape, size, ticket};

const LAYOUT: Layout = Layout { schedulers: 1, shards: 1 };
const SHARD: usize = 2;

fn nobody<T>() -> Responder<T> {
    Responder::Direct(oneshot::channel().0)
}

const APP: AppId = AppId(1);

/// Grants a lease while a rival sends what it has caused, after which the ticket must have
/// come back exactly once, and nothing may be held.
fn race_with_a_grant(rival: fn(&World, &mut Outbox)) {
    race(rival, |end| assert_eq!((end.returned, end.claims, end.held), (1, (0, 0), 0)));
}

/// How a race came out.
struct End {
    /// How often the ticket came back to the queues.
    returned: usize,
    claims: (usize, usize),
    held: usize,
    is_warned: bool,
}

fn race(rival: fn(&World, &mut Outbox), judge: fn(End)) {
    exhaustively(move || {
        let (world, plan) = (World::new(&[size(2, 0)]), Settings::new().plan().unwrap());
        let mut out = Outbox::new(LAYOUT);
        let cx = &mut Context { now: Time::START, plan: &plan, ledger: &world.0, out: &mut out };
        let (access, max_allocation) = (LabelAccess::All, Vector::UNBOUNDED);
        let terms = Arc::new(Terms {
            tenure: Default::default(),
            queue: "root.default".into(),
            serial: 0,
            max_allocation,
            access,
            default_label: None,
            partitions: None,
        });
        let (id, spec) = (APP, AppSpec::new("default"));
        let mut app = AppActor::start(
            Accepted {
                id,
                spec,
                terms,
                priority: 0,
                lifetime: None,
                master: None,
                reply: nobody(),
            },
            cx,
        );
        let (writer, standing) = StandingWriter::new();
        let acquire = Acquire {
            ask: Resources::new(1, 0).into(),
            site: None,
            timeout: None,
            key: None,
            holder: Holder {
                reply: nobody(),
                watchers: LeaseWatchers { standing: writer, members: None },
            },
        };
        app.handle(AppEvent::Call(Box::new(AppCall::Acquire(acquire))), cx);

        let (inbox, receiver) = Inbox::new();
        let inbox = Arc::new(inbox);
        let scheduler = spawn({
            let (world, inbox) = (world.clone(), Arc::clone(&inbox));
            move || {
                let mut out = Outbox::new(LAYOUT);
                let shape = shape(1, size(1, 0), None);
                if !world.try_place(2, &shape, &mut out) {
                    let (charge, why) = (ticket(2, &shape).charge, Refund::NoFit);
                    out.tell_queues(QueueEvent::Refunded { charge, count: 1, why });
                }
                out.batches[SHARD].drain(..).for_each(|event| _ = inbox.push(event));
                out
            }
        });
        let rival = spawn({
            let (world, inbox) = (world.clone(), Arc::clone(&inbox));
            move || {
                let mut out = Outbox::new(LAYOUT);
                rival(&world, &mut out);
                out.batches[SHARD].drain(..).for_each(|event| _ = inbox.push(event));
                out
            }
        });
        let mut take_turns = || {
            while let Ok(event) = receiver.try_recv() {
                match event {
                    Event::App(_, event) => app.handle(event, cx),
                    Event::Containers(_, bulletin) => {
                        bulletin
                            .digest()
                            .by_app()
                            .for_each(|(_, mut news)| app.hear(&mut news, cx));
                    }
                    _ => unreachable!("nothing else is sent to this shard"),
                }
                cx.out.batches[SHARD].drain(..).for_each(|event| _ = inbox.push(event));
            }
        };
        take_turns();
        let [placed, rivalled] = [scheduler, rival].map(|thread| thread.join().unwrap());
        take_turns();
        out.replies.drain(..).for_each(|reply| reply());

        let to_queues = [&out, &placed, &rivalled].into_iter().flat_map(|out| &out.batches[0]);
        let returned = to_queues.map(|event| match event {
            Event::Queue(
                QueueEvent::Released { count, .. } | QueueEvent::Refunded { count, .. },
            ) => *count as usize,
            _ => 0,
        });
        judge(End {
            returned: returned.sum(),
            claims: world.live(),
            held: app.containers().len(),
            is_warned: standing.get(None) == Standing::Warned,
        });
    });
}

#[test]
fn a_lease_that_is_dropped_while_it_is_being_granted_is_released_once() {
    race_with_a_grant(|_, out| out.tell_app(APP, AppEvent::LetGo(0)));
}

#[test]
fn the_end_of_a_container_may_overtake_its_grant() {
    race_with_a_grant(|world, out| world.0.remove(node(0), out));
}

#[test]
fn a_warning_that_overtakes_its_grant_is_not_lost() {
    race(
        |_, out| out.tell_container(container(2), ContainerEvent::Warned(Threat::Preemption)),
        |end| assert!(end.held == 1 && end.is_warned),
    );
}
