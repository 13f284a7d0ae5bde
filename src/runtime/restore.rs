//! Fills the lanes of an engine that has not started yet from a checkpoint.

use std::collections::hash_map::Entry;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::checkpoint::Checkpoint;
use super::hub::Hub;
use super::lane::{Lane, panic_message};
use crate::app::AppActor;
use crate::config::Plan;
use crate::model::{ContainerId, NodeId, Time};
use crate::protocol::{
    Admission, Agenda, AppRecord, AttemptState, Context, Custody, Error, Gap, NodeRecord, Outbox,
    Record, damaged,
};

struct Restoration<'a> {
    hub: &'a Hub,
    lanes: &'a mut [Lane],
    plan: &'a Plan,
    gap: Gap,
    out: Outbox,
    /// The nodes that can have containers, with those that each had reported as running.
    running: FxHashMap<NodeId, Vec<ContainerId>>,
}

impl Checkpoint {
    /// The time at which an engine on the real clock goes on. Its work has run on meanwhile.
    pub(crate) fn real_time(&self) -> Time {
        let passed = self.head.date.and_then(|date| SystemTime::now().duration_since(date).ok());
        self.head.at + passed.unwrap_or_default()
    }
}

/// What is not claimed within `patience` is released. Without one, nothing can be claimed.
pub(crate) fn restore(
    hub: &Hub,
    lanes: &mut [Lane],
    plan: &Plan,
    checkpoint: &Checkpoint,
    patience: Option<Duration>,
) -> Result<(), Error> {
    let (gap, out) = (Gap { from: checkpoint.head.at, until: hub.now() }, Outbox::new(hub.layout));
    let mut all = Restoration { hub, lanes, plan, gap, out, running: FxHashMap::default() };
    // The checks below know the likely faults, and the books' own assertions know the others.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| all.run(checkpoint, patience)));
    outcome.unwrap_or_else(|payload| Err(damaged(panic_message(&*payload)))).map_err(|error| {
        match error {
            Error::BadCheckpoint { .. } => error,
            other => {
                Error::BadCheckpoint { reason: format!("these settings do not fit it: {other}") }
            }
        }
    })
}

impl Restoration<'_> {
    fn run(&mut self, checkpoint: &Checkpoint, patience: Option<Duration>) -> Result<(), Error> {
        let Checkpoint { head, records, agenda } = checkpoint;
        if head.at.finite().is_none() || !records.is_sorted_by(|a, b| a.subject() < b.subject()) {
            return Err(damaged("its records are out of order"));
        }
        let (cluster, apps) =
            records.split_at(records.partition_point(|it| it.subject().app().is_none()));
        let (mut nodes, mut holders) = (Vec::new(), &[][..]);
        for record in cluster {
            match record {
                Record::Cluster(cluster) => {
                    holders = &cluster.holders;
                    self.in_lane(0, |lane, cx| lane.queues().restorer().cluster(cluster, cx))
                }
                Record::Node(node) => nodes.push(self.node(node, head.last_node).map(|()| node)?),
                _ => {}
            }
        }
        let (none, agenda) = (Agenda::default(), agenda.as_deref());
        let created = &agenda.unwrap_or(&none).created;
        self.in_lane(0, |lane, cx| lane.queues().restorer().created_queues(created, cx));

        let apps = apps.chunk_by(|one, other| one.subject().app() == other.subject().app());
        let mut apps = Result::<Vec<_>, _>::from_iter(apps.map(|records| match records {
            [Record::App(app), pieces @ ..] if app.id.number() <= head.last_app => {
                Ok((admission(app, agenda), app, pieces))
            }
            _ => Err(damaged("it has records of an unknown application")),
        }))?;
        apps.sort_by_key(|&(admission, ..)| admission);
        for &(admission, app, pieces) in &apps {
            self.app(app, pieces, admission, head.next_lease)?;
        }
        let gap = self.gap;
        let is_same_plan = agenda
            .is_some_and(|it| self.plan.is_forecast || it.settings == self.plan.fingerprint());
        for node in nodes {
            let (hub, running) = (self.hub, self.running.remove(&node.id).unwrap_or_default());
            self.in_lane(hub.layout.lane_of_node(node.id), |lane, cx| {
                lane.shard().resume_node(node, running, gap, hub, cx)
            });
        }
        self.in_lane(0, |lane, cx| {
            lane.queues().continue_from(head.last_app);
            lane.queues().restorer().agenda(
                agenda.unwrap_or(&none),
                holders,
                is_same_plan,
                gap,
                cx,
            );
        });
        let draws = agenda.into_iter().flat_map(|agenda| &agenda.draws);
        self.lanes.iter_mut().for_each(|lane| lane.continue_from(head.last_node));
        self.lanes.iter_mut().zip(draws).for_each(|(lane, &draws)| lane.draw_from(draws));
        self.hub.ids.last_app.store(head.last_app, Ordering::Relaxed);
        self.hub.ids.last_node.store(head.last_node, Ordering::Relaxed);
        self.hub.ids.next_lease.store(head.next_lease, Ordering::Relaxed);

        if let Some(patience) = patience.filter(|_| apps.iter().any(|(_, app, _)| app.is_job)) {
            let mut keys = self.hub.keys.lock();
            apps.sort_by_key(|(_, app, _)| (app.key.is_none(), app.id));
            for (_, app, pieces) in apps.into_iter().filter(|(_, app, _)| app.is_job) {
                keys.restore_job(app, pieces.iter().map(Record::lease));
            }
            self.lanes[self.hub.layout.lane_of_shard(0)].shard().await_claims(gap.until + patience);
        }
        Ok(())
    }

    fn node(&mut self, record: &NodeRecord, last_node: u32) -> Result<(), Error> {
        let (hub, id) = (self.hub, record.id);
        let is_new = !hub.nodes_by_name.contains_key(&record.name)
            && self.lanes[hub.layout.lane_of_node(id)].shard().is_vacant(id, hub);
        if !is_new || id.index() >= hub.ledger.slots() || !(1..=last_node).contains(&id.generation)
        {
            return Err(damaged(format!("node {:?} has an id that it cannot have", record.name)));
        }
        let hardware = self.in_lane(0, |lane, _| lane.queues().restorer().node(record))?;
        // A node that drains keeps its containers, whatever its health.
        let unhealthy = record.unhealthy.clone().filter(|_| record.leaves_at.is_none());
        self.running.extend(unhealthy.is_none().then(|| (id, Vec::new())));
        self.in_lane(hub.layout.lane_of_node(id), |lane, cx| {
            lane.shard().host_node(id, record.name.clone(), hardware, unhealthy, hub, cx);
        });
        Ok(())
    }

    fn app(
        &mut self,
        record: &AppRecord,
        pieces: &[Record],
        admission: Admission,
        next_lease: u64,
    ) -> Result<(), Error> {
        for piece in pieces {
            if piece.lease().is_some_and(|request| request.id >= next_lease) {
                return Err(damaged(format!(
                    "a lease of {} has an id that it cannot have",
                    record.id
                )));
            }
            let Record::Container(container) = piece else { continue };
            let Entry::Occupied(running) = self.running.entry(container.node) else {
                return Err(damaged(format!("{} is on no node that can run it", container.id)));
            };
            running
                .into_mut()
                .extend((container.custody == Custody::Running).then_some(container.id));
        }
        let (gap, layout) = (self.gap, self.hub.layout);
        let terms = self.in_lane(0, |lane, cx| lane.queues().restorer().app(record, cx))?;
        self.in_lane(layout.lane_of_shard(layout.shard_of(record.id)), |lane, cx| {
            let app = AppActor::restore(record, pieces, (terms, admission), gap, cx)?;
            lane.shard().host_app(record.id, app, cx);
            Ok(())
        })
    }

    /// Takes a step in one lane, and has the lanes handle all that follows from it.
    fn in_lane<T>(
        &mut self,
        lane: usize,
        step: impl FnOnce(&mut Lane, &mut Context<'_>) -> T,
    ) -> T {
        let (now, plan, ledger) = (self.gap.until, self.plan, &self.hub.ledger);
        let cx = &mut Context { now, plan, ledger, out: &mut self.out };
        let result = step(&mut self.lanes[lane], cx);
        while let Some(lane) = cx.out.batches.iter().position(|batch| !batch.is_empty()) {
            // The queues set their alarm afresh in their first turn.
            cx.out.take_alarm();
            for event in mem::take(&mut cx.out.batches[lane]) {
                self.lanes[lane].replay(event, self.hub, cx);
            }
        }
        cx.out.take_alarm();
        result
    }
}

/// Without an agenda, an attempt that has not begun to run waits for its turn anew, in its place.
fn admission(app: &AppRecord, agenda: Option<&Agenda>) -> Admission {
    let entrants = agenda.map_or(&[][..], |agenda| &agenda.entrants);
    let found = entrants.binary_search_by_key(&app.id, |entrant| entrant.app);
    match (app.attempt.state, found) {
        (AttemptState::Scheduled, Ok(at)) if app.master.is_some() => entrants[at].admission,
        (AttemptState::Scheduled, _) => Admission::Queued,
        _ => Admission::Active,
    }
}
