//! Which of a job's tasks are due, asked for and running. It knows neither the engine nor the wire.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::harness::trace::{Job, Tasks};

pub(crate) struct Plan {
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
    /// The tasks in `due` and `asks`.
    wanted: u64,
    running: u64,
}

/// An ask that has not been made before.
pub(crate) struct NewAsk<'a> {
    pub(crate) id: u64,
    /// The first of those that it is for. The others differ only in their run time and host.
    pub(crate) like: &'a Tasks,
    pub(crate) count: u32,
    pub(crate) hosts: BTreeSet<&'a str>,
}

impl Plan {
    pub(crate) fn new(job: &Job) -> Self {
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
            wanted: 0,
            running: 0,
        }
    }

    pub(crate) fn tasks(&self, index: usize) -> &Tasks {
        &self.tasks[index]
    }

    pub(crate) fn wanted(&self) -> u64 {
        self.wanted
    }

    pub(crate) fn is_done(&self, now: Duration) -> bool {
        self.ends.map_or(self.later.is_empty() && self.is_idle(), |ends| ends <= now)
    }

    /// When it next has something to say, if nothing happens to its containers.
    pub(crate) fn next_call(&self, now: Duration) -> Option<Duration> {
        if self.is_done(now) || !self.due.is_empty() {
            return Some(now);
        }
        [self.next_release(), self.ends].into_iter().flatten().min()
    }

    /// Makes so many more of these tasks due.
    pub(crate) fn want(&mut self, index: usize, count: u32) {
        if count > 0 {
            *self.due.entry(index).or_default() += count;
            self.wanted += u64::from(count);
        }
    }

    /// The asks for all that has come due. From now on they count as made.
    pub(crate) fn new_asks(&mut self, now: Duration) -> impl Iterator<Item = NewAsk<'_>> {
        while self.next_release().is_some_and(|time| time <= now) {
            let index = self.later.pop().expect("there is a next release");
            self.stage = self.tasks[index].stage;
            self.want(index, self.tasks[index].count);
        }
        let mut groups: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        for (index, count) in mem::take(&mut self.due) {
            let tasks = &self.tasks[index];
            let kind = (tasks.size.to_string(), &tasks.models, tasks.gang.then_some(index));
            groups.entry(kind).or_default().push_back((index, count));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group[0]);
        let first = self.last_ask + 1;
        self.last_ask += groups.len() as u64;
        self.asks.extend((first..).zip(groups));
        self.asks.range(first..).map(|(&id, group)| {
            let places = group.iter().filter_map(|&(index, _)| self.tasks[index].host.as_ref());
            NewAsk {
                id,
                like: &self.tasks[group[0].0],
                count: group.iter().map(|(_, count)| count).sum(),
                hosts: places.map(|place| &*place.host).collect(),
            }
        })
    }

    /// Starts the first task that waits for this ask, and gives its index. `None` if none waits.
    pub(crate) fn launch(&mut self, ask: u64) -> Option<usize> {
        let group = self.asks.get_mut(&ask)?;
        let index = group[0].0;
        group[0].1 -= 1;
        if group[0].1 == 0 {
            group.pop_front();
        }
        if group.is_empty() {
            self.asks.remove(&ask);
        }
        (self.wanted, self.running) = (self.wanted - 1, self.running + 1);
        Some(index)
    }

    /// A task that was cut short runs again, and so does every task of a stream.
    pub(crate) fn ended(&mut self, index: usize, is_complete: bool) {
        self.running -= 1;
        if !is_complete || self.ends.is_some() {
            self.want(index, 1);
        }
    }

    /// The asks are void, and what they stood for is due again.
    pub(crate) fn void_asks(&mut self) {
        for (index, count) in mem::take(&mut self.asks).into_values().flatten() {
            *self.due.entry(index).or_default() += count;
        }
    }

    fn is_idle(&self) -> bool {
        self.wanted == 0 && self.running == 0
    }

    fn next_release(&self) -> Option<Duration> {
        let next = &self.tasks[*self.later.last()?];
        (next.stage == self.stage || self.is_idle()).then(|| self.submitted + next.delay)
    }
}
