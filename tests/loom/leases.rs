//! The application actor against a scheduler and a holder who lets go.

use std::sync::Arc;

use futures_channel::oneshot;

use crate::app::AppActor;
use crate::config::{LabelAccess, Settings};
use crate::dispatch::Inbox;
use crate::model::{AppId, Resources, Time, Vector};
use crate::protocol::{
    Accepted, Acquire, AppCall, AppEvent, AppSpec, Context, Event, Layout, LeaseWatchers, Outbox,
    QueueEvent, Responder, Terms,
};
use crate::sync::{exhaustively, spawn};
use crate::world::{World, shape, size};

const LAYOUT: Layout = Layout { schedulers: 1, shards: 1 };
const SHARD: usize = 2;

fn nobody<T>() -> Responder<T> {
    Responder::Direct(oneshot::channel().0)
}

#[test]
fn a_lease_that_is_dropped_while_it_is_being_granted_is_released_once() {
    exhaustively(|| {
        let (world, plan) = (World::new(&[size(2, 0)]), Settings::new().plan().unwrap());
        let mut out = Outbox::new(LAYOUT);
        let cx = &mut Context { now: Time::START, plan: &plan, ledger: &world.0, out: &mut out };
        let (access, max_allocation) = (LabelAccess::All, Vector::UNBOUNDED);
        let terms = Arc::new(Terms {
            queue: "root.default".into(),
            max_allocation,
            access,
            default_label: None,
            partitions: None,
        });
        let (id, spec) = (AppId(1), AppSpec::new("default"));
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
        let acquire = Acquire {
            ask: Resources::new(1, 0).into(),
            timeout: None,
            reply: nobody(),
            watchers: LeaseWatchers::default(),
        };
        app.handle(AppEvent::Call(Box::new(AppCall::Acquire(acquire))), cx);

        let (inbox, receiver) = Inbox::new();
        let inbox = Arc::new(inbox);
        let scheduler = spawn({
            let (world, inbox) = (world.clone(), Arc::clone(&inbox));
            move || {
                let mut out = Outbox::new(LAYOUT);
                world.place(2, &shape(1, size(1, 0), None), &mut out);
                out.batches[SHARD].drain(..).for_each(|event| _ = inbox.push(event));
            }
        });
        let holder = spawn({
            let inbox = Arc::clone(&inbox);
            move || _ = inbox.push(Event::App(id, AppEvent::LetGo(0)))
        });
        let mut take_turns = || {
            while let Ok(event) = receiver.try_recv() {
                match event {
                    Event::App(_, event) => app.handle(event, cx),
                    Event::Container(container, event) => {
                        app.handle_container(container, event, cx)
                    }
                    _ => unreachable!("nothing else is sent to this shard"),
                }
                cx.out.batches[SHARD].drain(..).for_each(|event| _ = inbox.push(event));
            }
        };
        take_turns();
        [scheduler, holder].into_iter().for_each(|thread| thread.join().unwrap());
        take_turns();

        let released = out.batches[0]
            .iter()
            .filter(|event| matches!(event, Event::Queue(QueueEvent::Released(_))));
        assert_eq!((released.count(), world.live(), app.containers().len()), (1, (0, 0), 0));
    });
}
