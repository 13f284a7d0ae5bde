//! The threaded driver: each lane is an actix actor, and the actors share a few arbiters.

use std::future::poll_fn;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use actix::fut::WrapFuture;
use actix::{Actor, Arbiter, AsyncContext, Context, Handler, Message, SpawnHandle, System};
use tokio::runtime::{Builder, Runtime};

use super::hub::{Hub, Mail};
use super::journal::{self, Commit};
use super::lane::Lane;
use crate::model::Time;
use crate::protocol::{Error, Layout};

/// A turn ends after so many events, which bounds how long the lanes that share its thread wait.
const TURN: usize = 1024;

/// Starts the threads. They end by themselves once the door is closed and all is handled.
pub(crate) fn spawn(
    hub: &Arc<Hub>,
    lanes: Vec<Lane>,
    threads: usize,
    commit: Option<Commit>,
) -> Result<(), Error> {
    let (started, start) = mpsc::channel();
    let hub = Arc::clone(hub);
    // An arbiter cannot be made inside a host's tokio runtime, so the system gets its own thread.
    let system = move || {
        let runtime = match timer_runtime() {
            Ok(runtime) => runtime,
            Err(error) => return drop(started.send(Err(error))),
        };
        let keeper = commit.map(|commit| {
            let hub = Arc::clone(&hub);
            thread::Builder::new()
                .name("heddle-store".into())
                .spawn(move || journal::keep(&hub, commit))
        });
        let keeper = match keeper.transpose() {
            Ok(keeper) => keeper,
            Err(error) => return drop(started.send(Err(error))),
        };
        let runtime = std::cell::Cell::new(Some(runtime));
        let runner =
            System::with_tokio_rt(|| runtime.take().expect("a system asks for one runtime"));
        let arbiters = runner.block_on(async {
            let arbiters = start_lanes(&hub, lanes, threads);
            drop(started.send(Ok(())));
            drop(poll_fn(|cx| hub.door.drained(cx.waker())).await);
            arbiters
        });
        for arbiter in arbiters {
            arbiter.stop();
            drop(arbiter.join());
        }
        hub.journal.close();
        drop(keeper.map(thread::JoinHandle::join));
        hub.announce_end();
    };
    let no_threads = |reason: String| Error::NoThreads { reason };
    thread::Builder::new()
        .name("heddle".into())
        .spawn(system)
        .map_err(|error| no_threads(error.to_string()))?;
    let started = start.recv().map_err(|_| no_threads("the system refused a thread".into()))?;
    started.map_err(|error| no_threads(error.to_string()))
}

/// Lanes need timers and no sockets, and a thread without an I/O driver is quicker to wake.
fn timer_runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_time().build()
}

fn start_lanes(hub: &Arc<Hub>, lanes: Vec<Lane>, threads: usize) -> Vec<Arbiter> {
    let arbiter = |_| {
        Arbiter::with_tokio_rt(|| {
            timer_runtime().expect("the system's own runtime was built alike")
        })
    };
    let arbiters: Vec<_> = (0..threads.min(lanes.len())).map(arbiter).collect();
    let is_scored = hub.ledger.rules().is_scored();
    for lane in lanes {
        let arbiter = &arbiters[thread_of(lane.index, hub.layout, arbiters.len(), is_scored)];
        let port = &hub.ports[lane.index];
        let worker = Worker { lane, hub: Arc::clone(hub), timer: None };
        let address = Worker::start_in_arbiter(&arbiter.handle(), |_| worker);
        port.wake.get_or_init(|| Box::new(move || address.do_send(Wake)));
    }
    arbiters
}

/// The queue lane is serial and every grant waits for it, so no shard shares its thread. A scheduler
/// does only if each other thread has one, and a policy that scores gives it more work than the queues.
fn thread_of(lane: usize, layout: Layout, threads: usize, is_scored: bool) -> usize {
    match lane == 0 || threads == 1 || (is_scored && lane <= layout.schedulers) {
        true => lane % threads,
        false => 1 + (lane - 1) % (threads - 1),
    }
}

struct Worker {
    lane: Lane,
    hub: Arc<Hub>,
    timer: Option<(Time, SpawnHandle)>,
}

/// The only actix message. Events travel in batches through the inbox, which is many times faster.
#[derive(Debug)]
struct Wake;

impl Message for Wake {
    type Result = ();
}

impl Actor for Worker {
    type Context = Context<Self>;
}

impl Handler<Wake> for Worker {
    type Result = ();

    fn handle(&mut self, _: Wake, cx: &mut Context<Self>) {
        if !self.lane.turn(&self.hub, TURN) {
            return;
        }
        if self.lane.rest(&self.hub) {
            cx.address().do_send(Wake);
        }
        self.set_timer(cx);
        // actix polls a mailbox until it is empty, so a busy lane must make way for its neighbours.
        cx.wait(tokio::task::yield_now().into_actor(self));
    }
}

impl Worker {
    fn set_timer(&mut self, cx: &mut Context<Self>) {
        let due = self.lane.next_alarm();
        if self.hub.has_manual_clock() || due >= self.timer.map_or(Time::NEVER, |(set, _)| set) {
            return;
        }
        if let Some((_, later)) = self.timer {
            cx.cancel_future(later);
        }
        let handle = cx.run_later(due - self.hub.now(), |worker, _| {
            worker.timer = None;
            // After shutdown nothing falls due any more.
            drop(worker.hub.slip(|| Some(Mail::Alarm(worker.lane.index))));
        });
        self.timer = Some((due, handle));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queues_share_their_thread_with_no_shard() {
        let threads = |schedulers, shards, threads, is_scored| {
            let layout = Layout { schedulers, shards };
            Vec::from_iter((0..layout.lanes()).map(|it| thread_of(it, layout, threads, is_scored)))
        };
        assert_eq!(threads(1, 1, 1, false), [0, 0, 0]);
        assert_eq!(threads(1, 2, 2, false), [0, 1, 1, 1]);
        assert_eq!(threads(2, 2, 2, false), [0, 1, 1, 1, 1]);
        assert_eq!(threads(2, 2, 2, true), [0, 1, 0, 1, 1]);
        assert_eq!(threads(2, 4, 4, false), [0, 1, 2, 3, 1, 2, 3]);
    }
}
