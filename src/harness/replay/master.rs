//! What a job asks for and when, as a state machine that knows nothing of the engine's handles.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::TaskCounts;
use super::timeline::Levels;
use crate::harness::trace::{Job, Tasks, model_constraint};
use crate::{Allocate, Ask, Container, ContainerId, Exit, Resources};

pub(super) struct Master {
    tasks: Arc<[Tasks]>,
    submitted: Duration,
    /// When a stream ends.
    ends: Option<Duration>,
    /// Indices of the tasks that are not due yet, the next last.
    later: Vec<usize>,
    stage: u32,
    /// How many of each of the tasks are to be asked for.
    due: BTreeMap<usize, u32>,
    /// What each ask still stands for. An ask is made once and never changed, so that no grant can
    /// cross a change of its count.
    asks: BTreeMap<u64, VecDeque<(usize, u32)>>,
    last_ask: u64,
    /// What the engine has not accepted yet.
    unsent: Option<Allocate>,
    running: FxHashMap<ContainerId, Stay>,
    /// The tasks in `due` and `asks`.
    wanted: u64,
}

/// A container on its node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stay {
    pub(super) node: usize,
    pub(super) since: Duration,
    pub(super) size: Levels,
    task: usize,
}

impl Stay {
    pub(super) fn new(container: &Container, node: usize, since: Duration) -> Self {
        Self { node, since, size: Levels::of(&container.size), task: 0 }
    }
}

impl Master {
    pub(super) fn new(job: &Job) -> Self {
        let mut later: Vec<_> =
            (0..job.tasks.len()).filter(|&it| job.tasks[it].count > 0).collect();
        later.sort_by_key(|&index| (job.tasks[index].stage, job.tasks[index].delay));
        later.reverse();
        Self {
            tasks: Arc::clone(&job.tasks),
            submitted: job.submit,
            ends: job.lasts.map(|lasts| job.submit + lasts),
            later,
            stage: 0,
            due: BTreeMap::new(),
            asks: BTreeMap::new(),
            last_ask: 0,
            unsent: None,
            running: FxHashMap::default(),
            wanted: 0,
        }
    }

    pub(super) fn wanted(&self) -> u64 {
        self.wanted
    }

    pub(super) fn is_done(&self, now: Duration) -> bool {
        self.ends.map_or(self.later.is_empty() && self.is_idle(), |ends| ends <= now)
    }

    /// When it next has something to say, if nothing happens to its containers.
    pub(super) fn next_call(&self, now: Duration) -> Option<Duration> {
        if self.is_done(now) || !self.due.is_empty() || self.unsent.is_some() {
            return Some(now);
        }
        [self.next_release(), self.ends].into_iter().flatten().min()
    }

    /// Its next call. The same asks are in the one after, unless this is [accepted](Self::accepted).
    pub(super) fn request(&mut self, now: Duration, default_size: &Resources) -> Allocate {
        while self.next_release().is_some_and(|time| time <= now) {
            let index = self.later.pop().expect("there is a next release");
            self.stage = self.tasks[index].stage;
            self.want(index, self.tasks[index].count);
        }
        // Tasks that differ only in their run time and host share an ask.
        let mut groups: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        for (index, count) in mem::take(&mut self.due) {
            let tasks = &self.tasks[index];
            let kind = (tasks.size.to_string(), &tasks.models, tasks.gang.then_some(index));
            groups.entry(kind).or_default().push_back((index, count));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group[0]);
        for group in groups {
            self.last_ask += 1;
            let ask = self.ask(&group, default_size).id(self.last_ask);
            self.unsent = Some(self.unsent.take().unwrap_or_default().ask(ask));
            self.asks.insert(self.last_ask, group);
        }
        self.unsent.clone().unwrap_or_default()
    }

    pub(super) fn accepted(&mut self) {
        self.unsent = None;
    }

    /// Gives a container to the first task that waits for one like it. Returns its run time too.
    pub(super) fn launch(&mut self, container: &Container, mut stay: Stay) -> (Stay, Duration) {
        let group = self.asks.get_mut(&container.ask).expect("no more is granted than asked for");
        stay.task = group[0].0;
        group[0].1 -= 1;
        if group[0].1 == 0 {
            group.pop_front();
        }
        if group.is_empty() {
            self.asks.remove(&container.ask);
        }
        let tasks = &self.tasks[stay.task];
        stay.size.busy_gpus = stay.size.gpus * tasks.gpu_busy.unwrap_or(0.0);
        self.wanted -= 1;
        self.running.insert(container.id, stay);
        (stay, tasks.duration)
    }

    /// Takes note of a container's end, and tells `left` of it and of all that end with it.
    pub(super) fn ended(
        &mut self,
        container: ContainerId,
        exit: Exit,
        counts: &mut TaskCounts,
        mut left: impl FnMut(Stay),
    ) {
        let Some(stay) = self.running.remove(&container) else { return };
        left(stay);
        match exit {
            Exit::SUCCESS => counts.completed += 1,
            Exit::Preempted => counts.preempted += 1,
            _ => counts.lost += 1,
        }
        if exit != Exit::SUCCESS || self.ends.is_some() {
            self.want(stay.task, 1);
        }
        if exit != Exit::SUCCESS && self.tasks[stay.task].gang {
            for (member, stay) in self.take_running(|other| other.task == stay.task) {
                left(stay);
                counts.lost += 1;
                self.want(stay.task, 1);
                self.unsent = Some(self.unsent.take().unwrap_or_default().release(member));
            }
        }
    }

    /// The attempt is over, with its asks and containers. The next keeps the completed tasks.
    pub(super) fn restart(&mut self) -> Vec<Stay> {
        self.unsent = None;
        for (index, count) in mem::take(&mut self.asks).into_values().flatten() {
            *self.due.entry(index).or_default() += count;
        }
        let stays: Vec<_> = self.take_running(|_| true).into_iter().map(|(_, stay)| stay).collect();
        stays.iter().for_each(|stay| self.want(stay.task, 1));
        stays
    }

    fn take_running(&mut self, chosen: impl Fn(&Stay) -> bool) -> Vec<(ContainerId, Stay)> {
        let mut taken: Vec<_> = self.running.extract_if(|_, stay| chosen(stay)).collect();
        taken.sort_unstable_by_key(|&(container, _)| container);
        taken
    }

    fn is_idle(&self) -> bool {
        self.wanted == 0 && self.running.is_empty()
    }

    fn next_release(&self) -> Option<Duration> {
        let next = &self.tasks[*self.later.last()?];
        (next.stage == self.stage || self.is_idle()).then(|| self.submitted + next.delay)
    }

    fn want(&mut self, index: usize, count: u32) {
        *self.due.entry(index).or_default() += count;
        self.wanted += u64::from(count);
    }

    fn ask(&self, group: &VecDeque<(usize, u32)>, default_size: &Resources) -> Ask {
        let first = &self.tasks[group[0].0];
        let count = group.iter().map(|(_, count)| count).sum();
        let mut ask = Ask::new(default_size.overlaid(&first.size)).count(count);
        let places = group.iter().filter_map(|&(index, _)| self.tasks[index].host.as_ref());
        let hosts: BTreeSet<_> = places.map(|place| &*place.host).collect();
        ask = hosts.into_iter().fold(ask, Ask::host);
        ask = model_constraint(&first.models).into_iter().fold(ask, Ask::constraint);
        if first.gang && count > 1 { ask.gang() } else { ask }
    }
}
