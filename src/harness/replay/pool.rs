//! A job's executors, and the tasks in their slots. These start and end without the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::plan::Plan;
use crate::harness::trace::Executors;
use crate::{Allocate, Ask, ContainerId, Resources};

/// The id of the one ask, whose count follows the demand.
const ASK: u64 = 1;

pub(super) struct Pool {
    spec: Arc<Executors>,
    /// Heartbeats take this much of an executor's start.
    slack: Duration,
    /// The fewest that it wants: the initial number, until a task starts or an executor idles out.
    floor: u32,
    executors: BTreeMap<ContainerId, Executor>,
    /// Those that have a free slot. The oldest is filled first, so that the others fall idle.
    free: BTreeSet<ContainerId>,
    /// By time, and then in the order of booking.
    events: BTreeMap<(Duration, u64), (ContainerId, Event)>,
    booked: u64,
    /// How far the tasks have been worked out. `None` until the master first looks.
    clock: Option<Duration>,
    /// How many more the engine believes to be wanted.
    asked: u32,
    /// Those that are to be given back.
    spent: Vec<ContainerId>,
    pub(super) first_task: Option<Duration>,
}

struct Executor {
    tasks: u32,
    idle_since: Duration,
}

enum Event {
    Ready,
    TaskEnd { task: usize, since: Duration },
    IdleTimeout,
}

impl Pool {
    pub(super) fn new(spec: Arc<Executors>, slack: Duration) -> Self {
        Self {
            floor: spec.least.max(spec.initial),
            spec,
            slack,
            executors: BTreeMap::new(),
            free: BTreeSet::new(),
            events: BTreeMap::new(),
            booked: 0,
            clock: None,
            asked: 0,
            spent: Vec::new(),
            first_task: None,
        }
    }

    /// How many more executors the job wants.
    pub(super) fn wanted(&self, plan: &Plan) -> u32 {
        let Executors { slots, most, .. } = *self.spec;
        let filled = (plan.wanted() + plan.running()).div_ceil(slots.into());
        (filled.max(self.floor.into()).min(most.into()) as u32)
            .saturating_sub(self.executors.len() as u32)
    }

    pub(super) fn next_call(&self, plan: &Plan, now: Duration) -> Option<Duration> {
        let has_news =
            self.clock.is_none() || self.wanted(plan) != self.asked || !self.spent.is_empty();
        let can_start = plan.wanted() > 0 && !self.free.is_empty();
        if has_news || can_start { Some(now) } else { self.next_event(plan) }
    }

    /// Works out what the tasks have done until now. Returns how many have completed.
    pub(super) fn catch_up(&mut self, plan: &mut Plan, now: Duration) -> u64 {
        let (mut clock, mut completed) = (self.clock.replace(now).unwrap_or(now), 0);
        loop {
            plan.release(clock);
            self.fill_slots(plan, clock);
            let next = self.next_event(plan).filter(|&time| time <= now && !plan.is_done(clock));
            let Some(time) = next else { return completed };
            clock = time.max(clock);
            while let Some(due) = self.events.first_entry().filter(|it| it.key().0 <= clock) {
                let (executor, event) = due.remove();
                completed += u64::from(matches!(event, Event::TaskEnd { .. }));
                self.handle(plan, executor, &event, clock);
            }
        }
    }

    /// Adds what has changed to a call.
    pub(super) fn request(
        &mut self,
        plan: &Plan,
        call: Allocate,
        default_size: &Resources,
    ) -> Allocate {
        let (call, wanted) =
            (self.spent.drain(..).fold(call, Allocate::release), self.wanted(plan));
        match mem::replace(&mut self.asked, wanted) == wanted {
            true => call,
            false => {
                call.ask(Ask::new(default_size.overlaid(&self.spec.size)).count(wanted).id(ASK))
            }
        }
    }

    pub(super) fn add(&mut self, container: ContainerId, now: Duration) {
        self.asked = self.asked.saturating_sub(1);
        // A grant can cross a call that lowers the count.
        if self.executors.len() >= self.spec.most as usize {
            return self.spent.push(container);
        }
        let ready = now + self.spec.startup.saturating_sub(self.slack);
        self.executors.insert(container, Executor { tasks: 0, idle_since: ready });
        self.book(ready, container, Event::Ready);
    }

    /// Takes an executor away, and makes its tasks due again. Returns how many those are, and the
    /// executor's time that they have had.
    pub(super) fn remove(
        &mut self,
        plan: &mut Plan,
        container: ContainerId,
        now: Duration,
    ) -> (u64, Duration) {
        self.free.remove(&container);
        let (mut tasks, mut time) = (0, Duration::ZERO);
        if self.executors.remove(&container).is_some() {
            self.events.retain(|_, (owner, event)| {
                if let (true, &mut Event::TaskEnd { task, since }) = (*owner == container, event) {
                    plan.ended(task, false);
                    (tasks, time) = (tasks + 1, time + now.saturating_sub(since));
                }
                *owner != container
            });
        }
        (tasks, time / self.spec.slots)
    }

    /// The attempt is over, with its ask.
    pub(super) fn void_ask(&mut self) {
        (self.asked, self.spent) = (0, Vec::new());
    }

    fn next_event(&self, plan: &Plan) -> Option<Duration> {
        let own = self.events.first_key_value().map(|(&(time, _), _)| time);
        own.into_iter().chain(plan.next_change()).min()
    }

    fn fill_slots(&mut self, plan: &mut Plan, now: Duration) {
        while let Some(&container) = self.free.first()
            && let Some(task) = plan.start()
        {
            let executor = self.executors.get_mut(&container).expect("it has a free slot");
            executor.tasks += 1;
            if executor.tasks == self.spec.slots {
                self.free.remove(&container);
            }
            self.first_task.get_or_insert(now);
            self.floor = self.spec.least;
            self.book(
                now + plan.tasks(task).duration,
                container,
                Event::TaskEnd { task, since: now },
            );
        }
    }

    fn handle(&mut self, plan: &mut Plan, container: ContainerId, event: &Event, now: Duration) {
        let is_spare = self.executors.len() > self.spec.least as usize;
        let Some(executor) = self.executors.get_mut(&container) else { return };
        match *event {
            Event::Ready => {}
            Event::TaskEnd { task, .. } => {
                plan.ended(task, true);
                (executor.tasks, executor.idle_since) = (executor.tasks - 1, now);
            }
            Event::IdleTimeout => {
                if is_spare
                    && executor.tasks == 0
                    && executor.idle_since + self.spec.idle_timeout <= now
                    && plan.wanted() == 0
                {
                    self.executors.remove(&container);
                    self.free.remove(&container);
                    self.spent.push(container);
                    self.floor = self.spec.least;
                }
                return;
            }
        }
        self.free.insert(container);
        if executor.tasks == 0 && self.spec.least < self.spec.most {
            self.book(now + self.spec.idle_timeout, container, Event::IdleTimeout);
        }
    }

    fn book(&mut self, time: Duration, container: ContainerId, event: Event) {
        self.events.insert((time, self.booked), (container, event));
        self.booked += 1;
    }
}
