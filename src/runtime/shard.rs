//! A shard hosts many node and application actors, and keeps a fault in one from the others.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::hub::{DEPARTED_KEPT, Hub};
use super::lane::{GROUP, panic_message};
use super::timers::Timers;
use crate::app::AppActor;
use crate::config::Liveness;
use crate::dispatch::Exchange;
use crate::ledger::Hardware;
use crate::model::{AppId, ContainerId, Exit, Name, NodeId, Time, prefetch};
use crate::node::NodeActor;
use crate::protocol::{
    AppCall, AppEvent, AppReport, Bulletin, ContainerEvent, Context, Copying, Error, Event, Gap,
    Items, NodeCall, NodeEvent, NodeLink, NodeRecord, NodeReport, Piece, QueueCall, QueueEvent,
    Registration, ShardEvent, Subject, Survey, SurveyScope,
};

/// Up to so many nodes or applications stay in the processor's cache, and need no fetching ahead.
const CACHED: usize = 384;

/// How many applications of a bulletin are fetched together.
const APP_GROUP: usize = 16;

/// How many records are copied for a checkpoint before the shard goes on with its other work.
const SLICE: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tenant {
    Node(NodeId),
    App(AppId),
    /// The end of the time in which what was restored can be claimed.
    Claims,
}

#[repr(C)]
struct Hosted<A> {
    alarm: Time,
    actor: A,
}

pub(super) struct Shard {
    index: usize,
    /// A node's slot is its position here times the number of shards, plus this shard's index.
    nodes: Vec<Option<Hosted<NodeActor>>>,
    vacant: Vec<usize>,
    generation: u32,
    departed: VecDeque<NodeReport>,
    apps: FxHashMap<AppId, Box<Hosted<AppActor>>>,
    /// Those that may have new records.
    touched: Vec<AppId>,
    ended: BTreeMap<AppId, AppReport>,
    ended_order: VecDeque<AppId>,
    timers: Timers<Tenant>,
    /// What the timers were set by.
    timeouts: Liveness,
}

impl Shard {
    pub(super) fn new(index: usize, timeouts: Liveness) -> Self {
        Self {
            index,
            nodes: Vec::new(),
            vacant: Vec::new(),
            generation: 0,
            departed: VecDeque::new(),
            apps: FxHashMap::default(),
            touched: Vec::new(),
            ended: BTreeMap::new(),
            ended_order: VecDeque::new(),
            timers: Timers::new(),
            timeouts,
        }
    }

    pub(super) fn next_alarm(&self) -> Time {
        self.timers.next()
    }

    /// Starts to fetch what these events will read.
    pub(super) fn prefetch(&self, events: &[Event], hub: &Hub) {
        let (mut nodes, mut calls) = (SmallVec::<[_; GROUP]>::new(), SmallVec::<[_; GROUP]>::new());
        for event in events {
            match event {
                Event::Node(id, NodeEvent::Heartbeat) if self.nodes.len() > CACHED => {
                    let hosted = self.nodes.get(hub.layout.deal(id.slot.into()).1);
                    nodes.extend(hosted.inspect(|&hosted| prefetch(hosted)));
                }
                Event::App(id, AppEvent::Call(call)) if self.apps.len() > CACHED => {
                    prefetch(&**call);
                    let app = self.apps.get(id).map(|hosted| &hosted.actor);
                    calls.extend(app.inspect(|app| app.prefetch()).map(|app| (app, call)));
                }
                _ => {}
            }
        }
        calls.into_iter().for_each(|(app, call)| app.prefetch_call(call));
        let nodes = || nodes.iter().copied().flatten().map(|hosted| &hosted.actor);
        nodes().for_each(NodeActor::prefetch);
        let releasing = nodes().filter(|node| node.prefetch_heartbeat()).map(NodeActor::id);
        hub.ledger.prefetch(&SmallVec::<[_; GROUP]>::from_iter(releasing));
    }

    #[inline]
    pub(super) fn handle(&mut self, event: Event, hub: &Hub, cx: &mut Context<'_>) {
        match event {
            Event::Node(id, event) => {
                if let Some(NodeEvent::Call(call)) =
                    self.visit_node(id, event, NodeActor::handle, hub, cx)
                {
                    self.answer_for_departed(id, *call, cx);
                }
            }
            Event::App(id, event) => {
                if let Some(AppEvent::Call(call)) = self.visit_app(id, event, AppActor::handle, cx)
                {
                    self.answer_for_ended(id, *call, cx);
                }
            }
            Event::Containers(_, bulletin) => self.read_out(&bulletin, cx),
            Event::Shard(_, event) => self.handle_own(event, hub, cx),
            Event::Queue(_) | Event::Scheduler(..) => {
                unreachable!("events are routed by their address")
            }
        }
    }

    pub(super) fn ring(&mut self, hub: &Hub, cx: &mut Context<'_>) {
        while let Some(tenant) = self.timers.pop_due(cx.now) {
            match tenant {
                Tenant::Node(id) => {
                    self.nodes[hub.layout.deal(id.slot.into()).1]
                        .iter_mut()
                        .for_each(|it| it.alarm = Time::NEVER);
                    self.visit_node(id, (), |node, (), cx| node.on_alarm(cx), hub, cx);
                }
                Tenant::App(id) => {
                    self.apps.entry(id).and_modify(|hosted| hosted.alarm = Time::NEVER);
                    self.visit_app(id, (), |app, (), cx| app.on_alarm(cx), cx);
                }
                Tenant::Claims => hub.keys.lock().lapse(cx.out),
            }
        }
    }

    /// Writes the records of what has changed in its applications during this turn.
    pub(super) fn write_updates(&mut self, cx: &mut Context<'_>) {
        for id in self.touched.drain(..) {
            let Some(Hosted { actor, .. }) = self.apps.get_mut(&id).map(|it| &mut **it) else {
                cx.out.updates.push((Subject::App(id, Piece::Itself), None));
                continue;
            };
            for piece in actor.take_touched() {
                cx.out.updates.push((Subject::App(id, piece), actor.record(piece, cx)));
            }
        }
    }

    pub(super) fn is_vacant(&self, node: NodeId, hub: &Hub) -> bool {
        self.nodes.get(hub.layout.deal(node.slot.into()).1).is_none_or(Option::is_none)
    }

    pub(super) fn host_node(
        &mut self,
        id: NodeId,
        name: Name,
        hardware: Hardware,
        unhealthy: Option<String>,
        hub: &Hub,
        cx: &mut Context<'_>,
    ) -> Arc<NodeLink> {
        let link = Arc::new(NodeLink { id, name, exchange: Exchange::new() });
        hub.enrol(&link);
        let actor = NodeActor::join(Arc::clone(&link), hardware, unhealthy, cx);
        let mut hosted = Hosted { actor, alarm: Time::NEVER };
        self.timers.arm(Tenant::Node(id), &mut hosted.alarm, cx.out.take_alarm());
        let (_, position) = hub.layout.deal(id.slot.into());
        self.nodes.resize_with(self.nodes.len().max(position + 1), || None);
        self.nodes[position] = Some(hosted);
        link
    }

    /// See [`NodeActor::resume`].
    pub(super) fn resume_node(
        &mut self,
        record: &NodeRecord,
        running: Vec<ContainerId>,
        gap: Gap,
        hub: &Hub,
        cx: &mut Context<'_>,
    ) {
        self.visit_node(
            record.id,
            running,
            |node, it, cx| node.resume(record, it, gap, cx),
            hub,
            cx,
        );
    }

    pub(super) fn host_app(&mut self, id: AppId, actor: AppActor, cx: &mut Context<'_>) {
        let mut hosted = Box::new(Hosted { actor, alarm: Time::NEVER });
        self.timers.arm(Tenant::App(id), &mut hosted.alarm, cx.out.take_alarm());
        if cx.out.is_recording {
            hosted.actor.watch();
            hosted.actor.touch_asks();
            self.touched.push(id);
        }
        self.apps.insert(id, hosted);
    }

    pub(super) fn await_claims(&mut self, until: Time) {
        self.timers.arm(Tenant::Claims, &mut { Time::NEVER }, until);
    }

    /// Ends a restore. The next node has a later generation than this.
    pub(super) fn continue_from(&mut self, generation: u32) {
        self.generation = generation;
        self.vacant = (0..self.nodes.len()).rev().filter(|&at| self.nodes[at].is_none()).collect();
    }

    /// Writes the next slice of its records to a tap, which gets their changes from now on.
    fn copy(&self, Copying { tap, left }: &mut Copying, hub: &Hub, cx: &mut Context<'_>) {
        cx.out.is_recording = true;
        let left = left.get_or_insert_with(|| {
            let nodes = self.nodes.iter().flatten().map(|it| Subject::Node(it.actor.id()));
            self.apps.keys().map(|&id| Subject::App(id, Piece::Itself)).chain(nodes).collect()
        });
        let mut updates = Vec::new();
        while updates.len() < SLICE
            && let Some(subject) = left.pop()
        {
            let record = match subject {
                Subject::Node(id) => {
                    let hosted = self.nodes[hub.layout.deal(id.slot.into()).1].as_ref();
                    hosted.filter(|it| it.actor.id() == id).and_then(|it| it.actor.record(cx))
                }
                Subject::App(id, piece) => self.apps.get(&id).and_then(|hosted| {
                    if piece == Piece::Itself {
                        left.extend(hosted.actor.pieces().map(|it| Subject::App(id, it)));
                    }
                    hosted.actor.record(piece, cx)
                }),
                Subject::Cluster => None,
            };
            updates.push((subject, record));
        }
        tap.lock().append(&mut updates);
    }

    fn read_out(&mut self, bulletin: &Bulletin, cx: &mut Context<'_>) {
        let digest = bulletin.digest();
        let mut news = digest.by_app();
        while news.len() > 0 {
            if self.apps.len() > CACHED && news.len() > 1 {
                let group = news.clone().take(APP_GROUP);
                let apps = group.filter_map(|(id, news)| Some((&self.apps.get(&id)?.actor, news)));
                let apps =
                    SmallVec::<[_; APP_GROUP]>::from_iter(apps.inspect(|it| it.0.prefetch()));
                apps.into_iter().for_each(|(app, news)| app.prefetch_news(news));
            }
            news.by_ref().take(APP_GROUP).for_each(|(app, news)| self.tell(app, news, cx));
        }
    }

    #[inline]
    fn tell(&mut self, app: AppId, mut news: Items<'_>, cx: &mut Context<'_>) {
        // A panic leaves the rest of the news for the next visit.
        while news.len() > 0 && self.visit_app(app, &mut news, AppActor::hear, cx).is_none() {}
        for (container, event) in news {
            match event {
                ContainerEvent::Granted { node, .. } => {
                    cx.ledger.release(node, [(container, Exit::AppEnded)], cx.out);
                }
                ContainerEvent::Launched(node) => {
                    cx.out.tell_node(node, NodeEvent::Stop(container))
                }
                ContainerEvent::Warned(_)
                | ContainerEvent::Reprieved(_)
                | ContainerEvent::Ended(_) => {}
            }
        }
    }

    fn handle_own(&mut self, event: ShardEvent, hub: &Hub, cx: &mut Context<'_>) {
        match event {
            ShardEvent::Register(registration) => self.register(*registration, hub, cx),
            ShardEvent::Accepted(accepted) => {
                let id = accepted.id;
                hub.ids.last_app.fetch_max(id.number(), Ordering::Relaxed);
                self.host_app(id, AppActor::start(*accepted, cx), cx);
            }
            ShardEvent::Copy(call) => {
                let (mut copying, reply) = *call;
                self.copy(&mut copying, hub, cx);
                reply.now(Ok(copying));
            }
            ShardEvent::WhoRanOn(node) => {
                let apps = self.apps.iter().filter(|(_, hosted)| hosted.actor.needs(node));
                cx.out.tell_node(node, NodeEvent::NeededBy(apps.map(|(&id, _)| id).collect()));
            }
            ShardEvent::Survey(mut survey) => {
                self.survey(&mut survey, cx);
                cx.out.send(match self.index + 1 {
                    next if next < hub.layout.shards => {
                        Event::Shard(next, ShardEvent::Survey(survey))
                    }
                    _ => Event::Queue(QueueEvent::Call(Box::new(QueueCall::Survey(survey)))),
                });
            }
            ShardEvent::Plan(plan) => {
                if mem::replace(&mut self.timeouts, plan.liveness) == plan.liveness {
                    return;
                }
                let nodes: Vec<_> =
                    self.nodes.iter().flatten().map(|it| it.actor.link().id).collect();
                for id in nodes {
                    self.visit_node(id, (), |node, (), cx| node.on_alarm(cx), hub, cx);
                }
                let apps: Vec<_> = self.apps.keys().copied().collect();
                for id in apps {
                    self.visit_app(id, (), |app, (), cx| app.on_alarm(cx), cx);
                }
            }
        }
    }

    /// Runs a handler of a node, or hands the event back if the node has left.
    #[inline]
    fn visit_node<E>(
        &mut self,
        id: NodeId,
        event: E,
        handle: impl FnOnce(&mut NodeActor, E, &mut Context<'_>),
        hub: &Hub,
        cx: &mut Context<'_>,
    ) -> Option<E> {
        let (_, position) = hub.layout.deal(id.slot.into());
        let hosted = self.nodes.get_mut(position).and_then(Option::as_mut);
        let Some(Hosted { actor, alarm }) = hosted.filter(|it| id.addresses(it.actor.id())) else {
            return Some(event);
        };
        if let Some(reason) = contain(cx, |cx| handle(actor, event, cx)) {
            tracing::error!(node = %actor.link().name, reason, "a node's handler panicked; the node is lost");
            actor.abandon(cx);
        }
        self.timers.arm(Tenant::Node(actor.id()), alarm, cx.out.take_alarm());
        if actor.has_left() {
            self.evict_node(position, hub, cx);
        }
        None
    }

    /// Runs a handler of an application, or hands the event back if the application is gone.
    #[inline]
    fn visit_app<E>(
        &mut self,
        id: AppId,
        event: E,
        handle: impl FnOnce(&mut AppActor, E, &mut Context<'_>),
        cx: &mut Context<'_>,
    ) -> Option<E> {
        let Some(Hosted { actor, alarm }) = self.apps.get_mut(&id).map(|hosted| &mut **hosted)
        else {
            return Some(event);
        };
        if cx.out.is_recording && actor.watch() {
            self.touched.push(id);
        }
        if let Some(reason) = contain(cx, |cx| handle(actor, event, cx)) {
            tracing::error!(app = %id, reason, "an application's handler panicked; the application fails");
            actor.abandon(format!("its handler panicked: {reason}"), cx);
        }
        self.timers.arm(Tenant::App(id), alarm, cx.out.take_alarm());
        if actor.is_spent() {
            self.evict_app(id, cx);
        }
        None
    }

    fn register(&mut self, registration: Registration, hub: &Hub, cx: &mut Context<'_>) {
        let link = hub.nodes_by_name.get(&registration.name).map(|link| Arc::clone(&link));
        let host = link.as_ref().map(|link| hub.layout.deal(link.id.slot.into()).0);
        let shard = host.unwrap_or_else(|| hub.layout.shard_for_name(&registration.name));
        if shard != self.index {
            return cx.out.send(Event::Shard(shard, ShardEvent::Register(Box::new(registration))));
        }
        let Registration { name, hardware, unhealthy, reply } = registration;
        if let Some(link) = link {
            self.visit_node(
                link.id,
                (),
                |node, (), cx| node.rejoin(hardware, unhealthy, cx),
                hub,
                cx,
            );
            return cx.out.reply_through_queues(reply, link);
        }
        let position = self.vacant.pop().unwrap_or(self.nodes.len());
        let slot = position * hub.layout.shards + self.index;
        if slot >= cx.ledger.slots() {
            let reason =
                format!("the cluster is at its limit of about {} nodes", cx.ledger.slots());
            return reply.now(Err(Error::BadNode { node: name.to_string(), reason }));
        }
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        let id = NodeId { slot: slot as u32, generation: self.generation };
        hub.ids.last_node.fetch_max(self.generation, Ordering::Relaxed);
        self.departed.retain(|report| report.name != *name);
        let link = self.host_node(id, name, hardware, unhealthy, hub, cx);
        cx.out.reply_through_queues(reply, link);
    }

    #[cold]
    fn evict_node(&mut self, position: usize, hub: &Hub, cx: &Context<'_>) {
        let Some(Hosted { actor, alarm }) = self.nodes[position].take() else { return };
        self.timers.cancel(Tenant::Node(actor.id()), alarm);
        hub.strike_off(actor.link());
        self.vacant.push(position);
        if self.departed.len() == DEPARTED_KEPT.div_ceil(hub.layout.shards) {
            self.departed.pop_front();
        }
        self.departed.push_back(actor.report(cx));
    }

    #[cold]
    fn evict_app(&mut self, id: AppId, cx: &Context<'_>) {
        let Some(hosted) = self.apps.remove(&id) else { return };
        self.timers.cancel(Tenant::App(id), hosted.alarm);
        self.ended.insert(id, hosted.actor.report(cx));
        self.ended_order.push_back(id);
        while self.ended.len() > cx.plan.admission.max_ended_apps.div_ceil(cx.out.layout.shards) {
            self.ended_order.pop_front().and_then(|oldest| self.ended.remove(&oldest));
        }
    }

    fn answer_for_departed(&self, id: NodeId, call: NodeCall, cx: &mut Context<'_>) {
        match (self.departed.iter().find(|report| report.id == id), call) {
            (Some(report), NodeCall::Report(reply)) => cx.out.reply(reply, Ok(report.clone())),
            (report, call) => call.refuse(Error::NodeGone {
                node: report.map_or(id.to_string(), |it| it.name.clone()),
            }),
        }
    }

    fn answer_for_ended(&self, app: AppId, call: AppCall, cx: &mut Context<'_>) {
        match (self.ended.get(&app), call) {
            (Some(report), AppCall::Report(reply)) => cx.out.reply(reply, Ok(report.clone())),
            (Some(_), AppCall::Containers(reply)) => cx.out.reply(reply, Ok(Vec::new())),
            (Some(_), AppCall::Kill(_, reply)) => cx.out.reply(reply, Ok(())),
            (Some(_), call) => call.refuse(Error::AppEnded { app }),
            (None, call) => call.refuse(Error::UnknownApp { app }),
        }
    }

    fn survey(&self, survey: &mut Survey, cx: &Context<'_>) {
        let apps = || self.apps.values().map(|hosted| &hosted.actor);
        match survey.scope {
            SurveyScope::Queues => {}
            SurveyScope::Everything => {
                let nodes = || self.nodes.iter().flatten().map(|hosted| &hosted.actor);
                survey.in_use.extend(nodes().filter_map(NodeActor::utilization));
                survey.tallies.extend(cx.out.tallies.iter());
                survey.snapshot.nodes.extend(
                    nodes().map(|node| node.report(cx)).chain(self.departed.iter().cloned()),
                );
                survey
                    .snapshot
                    .apps
                    .extend(apps().map(|app| app.report(cx)).chain(self.ended.values().cloned()));
            }
            SurveyScope::Containers => {
                survey.containers.extend(apps().flat_map(AppActor::containers))
            }
            SurveyScope::Audit => {
                survey.containers.extend(apps().flat_map(AppActor::claims));
                survey.wanted.extend(apps().flat_map(AppActor::wanted));
            }
        }
    }
}

/// Catches a panic and returns its message, unless it tore the ledger, which all actors share.
#[inline]
fn contain(cx: &mut Context<'_>, handle: impl FnOnce(&mut Context<'_>)) -> Option<String> {
    let payload = panic::catch_unwind(AssertUnwindSafe(|| handle(cx))).err()?;
    if cx.ledger.is_torn() {
        panic::resume_unwind(payload);
    }
    Some(panic_message(&*payload).into())
}
