//! All that the lanes and the handles of one engine share.

use std::collections::VecDeque;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Instant, SystemTime};

use dashmap::DashMap;
use futures_channel::oneshot;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::checkpoint::{Format, Head};
use super::journal::Journal;
use super::keys::Keys;
use super::lane::Lane;
use super::stats::{Sent, Stats, Work};
use crate::config::Plan;
use crate::dispatch::{Closed, Door, Feed, Inbox};
use crate::ledger::{Draws, Ledger, NodeBooks, Nudge, Placement, Rules, STRIPE_LEN};
use crate::model::{Devices, Name, NodeId, Time};
use crate::protocol::{Error, Event, GPU_UUIDS, Layout, NodeLink, Notice};

/// With [`STRIPE_LEN`], this bounds a cluster at 262,144 nodes.
const STRIPES: usize = 512;

/// How many nodes that have left are remembered.
pub(super) const DEPARTED_KEPT: usize = 4096;

/// The most notices that are kept for one subscriber.
const MOST_NOTICES: usize = 1 << 22;

pub(crate) enum Mail {
    /// It holds one of the door's places until it is handled.
    Command(Event),
    /// It slipped in without one.
    Signal(Event),
    /// From another lane.
    Batch(Vec<Event>),
    /// The alarm of this lane is due.
    Alarm(usize),
}

impl Mail {
    fn events(&self) -> &[Event] {
        match self {
            Self::Command(event) | Self::Signal(event) => slice::from_ref(event),
            Self::Batch(events) => events,
            Self::Alarm(_) => &[],
        }
    }
}

/// What an engine is started with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) plan: Arc<Plan>,
    pub(crate) layout: Layout,
    pub(crate) policy: Arc<dyn Placement>,
    pub(crate) gap: usize,
    pub(crate) seed: u64,
    pub(crate) nudge: Option<Nudge>,
    pub(crate) door_capacity: usize,
    pub(crate) manual_clock: bool,
    /// What its clock shows at first.
    pub(crate) start: Time,
    pub(crate) is_durable: bool,
}

pub(crate) struct Hub {
    pub(crate) layout: Layout,
    pub(crate) setup: Setup,
    pub(crate) door: Door<Mail>,
    pub(crate) journal: Journal,
    pub(crate) keys: Mutex<Keys>,
    pub(crate) ids: Ids,
    /// The live nodes. Only the shard that hosts a node writes its entries.
    pub(crate) nodes_by_name: DashMap<Name, Arc<NodeLink>, FxBuildHasher>,
    pub(crate) nodes_by_id: DashMap<NodeId, Arc<NodeLink>, FxBuildHasher>,
    /// The latest to have left, for grants that were on their way when they did.
    departed: Mutex<VecDeque<(NodeId, Name)>>,
    pub(super) ledger: Ledger,
    pub(super) ports: Vec<Port>,
    clock: Clock,
    subscribers: Mutex<Vec<Weak<Feed<Notice>>>>,
    observed: AtomicBool,
    /// Those who wait for the engine's end; `None` once it has come.
    mourners: Mutex<Option<Vec<oneshot::Sender<()>>>>,
}

/// The ids that are spent, which a restored engine must not give again.
#[derive(Default)]
pub(crate) struct Ids {
    pub(super) last_app: AtomicU64,
    /// The highest generation in any shard.
    pub(super) last_node: AtomicU32,
    pub(super) next_lease: AtomicU64,
}

/// Keeps the door shut until it is dropped, so that a wait that is cancelled opens it too.
pub(crate) struct Hold<'a>(&'a Hub);

/// The outside of one lane.
pub(super) struct Port {
    pub(super) inbox: Inbox<Mail>,
    /// Unset in a simulation, where nobody sleeps.
    pub(super) wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
    pub(super) alarm: AtomicU64,
    pub(super) work: Mutex<Work>,
    sent: Sent,
}

enum Clock {
    Real(Instant),
    Manual(AtomicU64),
}

impl Ids {
    /// For a lease's ask, or a resize.
    pub(crate) fn take_lease(&self) -> u64 {
        self.next_lease.fetch_add(1, Ordering::Relaxed)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.door.release(|mail| self.0.deliver(mail));
    }
}

impl Hub {
    pub(crate) fn new(setup: &Setup) -> (Arc<Self>, Vec<Lane>) {
        let (inboxes, receivers): (Vec<_>, Vec<_>) =
            (0..setup.layout.lanes()).map(|_| Inbox::new()).unzip();
        let port = |inbox| Port {
            inbox,
            wake: OnceLock::new(),
            alarm: AtomicU64::new(Time::NEVER.0),
            work: Mutex::default(),
            sent: Sent::default(),
        };
        let rules =
            Rules::new(setup.plan.types.clone(), setup.plan.arithmetic, Arc::clone(&setup.policy));
        let hub = Arc::new(Self {
            layout: setup.layout,
            setup: setup.clone(),
            door: Door::new(setup.door_capacity),
            journal: Journal::new(setup.is_durable),
            keys: Mutex::default(),
            ids: Ids::default(),
            nodes_by_name: DashMap::default(),
            nodes_by_id: DashMap::default(),
            departed: Mutex::default(),
            ledger: Ledger::new(rules, STRIPES, STRIPE_LEN),
            ports: inboxes.into_iter().map(port).collect(),
            clock: if setup.manual_clock {
                Clock::Manual(AtomicU64::new(setup.start.0))
            } else {
                Clock::Real(Instant::now())
            },
            subscribers: Mutex::default(),
            observed: AtomicBool::new(false),
            mourners: Mutex::new(Some(Vec::new())),
        });
        let lanes = receivers.into_iter().enumerate();
        let lanes = lanes.map(|(index, it)| Lane::new(index, it, setup, &hub)).collect();
        (hub, lanes)
    }

    /// Pushes mail that the door has counted.
    pub(crate) fn deliver(&self, mail: Mail) {
        let lane = match &mail {
            Mail::Alarm(lane) => *lane,
            _ => self.layout.lane_of(&mail.events()[0]),
        };
        let port = &self.ports[lane];
        port.sent.add(mail.events());
        if port.inbox.push(mail)
            && let Some(wake) = port.wake.get()
        {
            wake();
        }
    }

    /// Sends what `write` returns without waiting for room. See [`Door::slip`].
    pub(crate) fn slip(&self, write: impl FnOnce() -> Option<Mail>) -> Result<(), Error> {
        self.door.slip(write)?.into_iter().for_each(|mail| self.deliver(mail));
        Ok(())
    }

    pub(crate) fn close(&self, why: Closed) {
        self.door.close(why, |mail| self.deliver(mail));
    }

    /// Lets nothing in, so that a busy engine falls quiet.
    pub(crate) fn hold(&self) -> Hold<'_> {
        self.door.hold();
        Hold(self)
    }

    pub(crate) fn head(&self) -> Head {
        let Ids { last_app, last_node, next_lease } = &self.ids;
        Head {
            format: Format,
            at: self.now(),
            date: (!self.has_manual_clock()).then(SystemTime::now),
            last_app: last_app.load(Ordering::Relaxed),
            last_node: last_node.load(Ordering::Relaxed),
            next_lease: next_lease.load(Ordering::Relaxed),
        }
    }

    /// Of each scheduler, as of its last turn.
    pub(crate) fn draws(&self) -> impl Iterator<Item = Draws> {
        self.ports[1..=self.layout.schedulers].iter().map(|port| port.work.lock().draws)
    }

    /// Gives each lane a first turn, in which it sets its alarm.
    pub(crate) fn rouse(&self) -> Result<(), Error> {
        (0..self.ports.len()).try_for_each(|lane| self.slip(|| Some(Mail::Alarm(lane))))
    }

    /// Why an answer will never come.
    pub(crate) fn silence(&self) -> Error {
        self.door.closed().map_or_else(
            || Error::Failed { reason: "the handler of this call panicked".into() },
            Error::from,
        )
    }

    /// The name of a node, even of one that has just left.
    pub(crate) fn node_name(&self, node: NodeId) -> Name {
        let live = self.nodes_by_id.get(&node).map(|link| link.name.clone());
        let departed = || {
            self.departed.lock().iter().find(|(id, _)| *id == node).map(|(_, name)| name.clone())
        };
        live.or_else(departed).unwrap_or_else(|| node.to_string().into())
    }

    /// The UUIDs of these GPUs, joined by commas, if there are any and their node has named them all.
    pub(crate) fn gpu_uuids(&self, node: NodeId, devices: Devices) -> Option<Box<str>> {
        let named = |books: NodeBooks<'_>| {
            let all = books.attribute(GPU_UUIDS)?;
            let own = Option::<Vec<_>>::from_iter(devices.iter().map(|at| all.split(',').nth(at)));
            Some(own?.join(",").into())
        };
        if devices.is_empty() { None } else { self.ledger.read(node, named)? }
    }

    pub(super) fn enrol(&self, link: &Arc<NodeLink>) {
        self.nodes_by_name.insert(link.name.clone(), Arc::clone(link));
        self.nodes_by_id.insert(link.id, Arc::clone(link));
    }

    pub(super) fn strike_off(&self, link: &NodeLink) {
        let mut departed = self.departed.lock();
        departed.truncate(DEPARTED_KEPT - 1);
        departed.push_front((link.id, link.name.clone()));
        self.nodes_by_name.remove(&link.name);
        self.nodes_by_id.remove(&link.id);
    }

    pub(crate) fn now(&self) -> Time {
        match &self.clock {
            Clock::Real(start) => self.setup.start + start.elapsed(),
            Clock::Manual(now) => Time(now.load(Ordering::Acquire)),
        }
    }

    pub(crate) fn has_manual_clock(&self) -> bool {
        matches!(self.clock, Clock::Manual(_))
    }

    /// The earliest alarm of any lane. It is final only while the engine is quiet.
    pub(crate) fn next_alarm(&self) -> Time {
        self.ports
            .iter()
            .map(|port| Time(port.alarm.load(Ordering::Acquire)))
            .min()
            .unwrap_or(Time::NEVER)
    }

    /// Whether a node or an application has an alarm.
    pub(crate) fn has_actor_alarms(&self) -> bool {
        self.ports[1..].iter().any(|port| port.alarm.load(Ordering::Acquire) < Time::NEVER.0)
    }

    /// Moves a manual clock forward, and wakes the lanes whose alarms that passes.
    pub(crate) fn jump_to(&self, time: Time) -> Result<(), Error> {
        let Clock::Manual(now) = &self.clock else { return Err(Error::RealClock) };
        now.fetch_max(time.0, Ordering::AcqRel);
        let due = |&lane: &usize| self.ports[lane].alarm.load(Ordering::Acquire) <= time.0;
        (0..self.ports.len()).filter(due).try_for_each(|lane| self.slip(|| Some(Mail::Alarm(lane))))
    }

    pub(crate) fn subscribe(&self, capacity: usize) -> Arc<Feed<Notice>> {
        let feed = Arc::new(Feed::new(capacity.clamp(1, MOST_NOTICES)));
        match &*self.mourners.lock() {
            Some(_) => {
                let mut subscribers = self.subscribers.lock();
                subscribers.push(Arc::downgrade(&feed));
                self.observed.store(true, Ordering::Release);
            }
            None => feed.close(),
        }
        feed
    }

    pub(super) fn is_observed(&self) -> bool {
        self.observed.load(Ordering::Acquire)
    }

    /// Takes the notices, and passes them on to every subscriber.
    pub(super) fn publish(&self, notices: &mut Vec<Notice>) {
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|feed| feed.strong_count() > 0);
        let mut feeds = subscribers.iter().filter_map(Weak::upgrade);
        let last = feeds.next_back();
        feeds.for_each(|feed| feed.extend(notices.iter().cloned()));
        let notices = notices.drain(..);
        last.inspect(|feed| feed.extend(notices));
        self.observed.store(!subscribers.is_empty(), Ordering::Release);
    }

    /// Resolves, as cancelled, once every lane is gone.
    pub(crate) fn ended(&self) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        if let Some(mourners) = &mut *self.mourners.lock() {
            mourners.push(sender);
        }
        receiver
    }

    pub(super) fn announce_end(&self) {
        self.journal.discard();
        let mourners = self.mourners.lock().take();
        self.subscribers.lock().drain(..).filter_map(|it| it.upgrade()).for_each(|it| it.close());
        drop(mourners);
    }

    pub(crate) fn stats(&self) -> Stats {
        let ports = self.ports.iter().enumerate();
        Stats {
            lanes: ports
                .map(|(lane, port)| port.work.lock().report(self.layout.name_of(lane), &port.sent))
                .collect(),
        }
    }
}
