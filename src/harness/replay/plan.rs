//! Which of a job's tasks are due, asked for and running. It knows neither the engine nor the wire.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::harness::trace::{Job, Tasks};

/// The stage that follows the last task.
const TAIL: u32 = u32::MAX;

pub(crate) struct Plan {
    tasks: Arc<[Tasks]>,
    submitted: Duration,
    /// When a stream ends.
    ends: Option<Duration>,
    /// Indices of the tasks that are not due yet, the next last.
    later: Vec<usize>,
    /// The stage that has begun, and when it did.
    stage: Option<(u32, Duration)>,
    tail: Duration,
    /// Heartbeats take this much of a lead or a tail, as they did on the real cluster.
    slack: Duration,
    max_parallel: u64,
    /// How many of each of the tasks are to be asked for.
    due: BTreeMap<usize, u32>,
    /// What each ask still stands for. An ask is made once and never changed, so that no grant can
    /// cross a change of its count.
    asks: BTreeMap<u64, VecDeque<(usize, u32)>>,
    last_ask: u64,
    /// The tasks in `due` and `asks`.
    wanted: u64,
    /// Those in `asks`.
    asked: u64,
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
    pub(crate) fn new(job: &Job, slack: Duration) -> Self {
        let mut later: Vec<_> =
            (0..job.tasks.len()).filter(|&it| job.tasks[it].count > 0).collect();
        later.sort_by_key(|&index| {
            let Tasks { stage, delay, lead, .. } = job.tasks[index];
            (stage, delay, lead)
        });
        later.reverse();
        Self {
            tasks: Arc::clone(&job.tasks),
            submitted: job.submit,
            ends: job.lasts.map(|lasts| job.submit + lasts),
            later,
            stage: None,
            tail: job.tail,
            slack,
            max_parallel: job.max_parallel.map_or(u64::MAX, u64::from),
            asked: 0,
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

    /// How many tasks would start now if they had containers.
    pub(crate) fn wanted(&self) -> u64 {
        self.wanted.min(self.max_parallel - self.running)
    }

    pub(crate) fn running(&self) -> u64 {
        self.running
    }

    pub(crate) fn is_done(&self, now: Duration) -> bool {
        self.end().is_some_and(|end| end <= now)
    }

    /// When it next has something to say, if nothing happens to its containers.
    pub(crate) fn next_call(&self, now: Duration) -> Option<Duration> {
        if self.is_done(now) || self.wanted() > self.asked || self.is_between_stages() {
            return Some(now);
        }
        self.next_change()
    }

    /// When the passing of time alone next makes tasks due, or ends the job.
    pub(crate) fn next_change(&self) -> Option<Duration> {
        [self.next_release(), self.end()].into_iter().flatten().min()
    }

    /// Makes so many more of these tasks due.
    pub(crate) fn want(&mut self, index: usize, count: u32) {
        if count > 0 {
            *self.due.entry(index).or_default() += count;
            self.wanted += u64::from(count);
        }
    }

    /// Makes the tasks due whose time has come.
    pub(crate) fn release(&mut self, now: Duration) {
        if self.is_between_stages() {
            self.stage = Some((self.next_stage(), now));
        }
        while self.next_release().is_some_and(|time| time <= now) {
            let index = self.later.pop().expect("there is a next release");
            self.want(index, self.tasks[index].count);
        }
    }

    /// Starts a task that is due in a container that the job has, and gives its index.
    pub(crate) fn start(&mut self) -> Option<usize> {
        let (index, _) = self.take_due(self.wanted().min(1))?;
        (self.wanted, self.running) = (self.wanted - 1, self.running + 1);
        Some(index)
    }

    /// The asks for all that has come due and may run. From now on they count as made.
    pub(crate) fn new_asks(&mut self, now: Duration) -> impl Iterator<Item = NewAsk<'_>> {
        self.release(now);
        let mut groups: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        let mut taken = Vec::new();
        while let Some((index, count)) = self.take_due(self.wanted() - self.asked) {
            self.asked += u64::from(count);
            taken.push((index, count));
        }
        for (index, count) in taken {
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
        (self.wanted, self.asked, self.running) =
            (self.wanted - 1, self.asked - 1, self.running + 1);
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
        self.asked = 0;
        for (index, count) in mem::take(&mut self.asks).into_values().flatten() {
            *self.due.entry(index).or_default() += count;
        }
    }

    fn is_idle(&self) -> bool {
        self.wanted == 0 && self.running == 0
    }

    /// Takes up to so many of the first tasks that are due.
    fn take_due(&mut self, most: u64) -> Option<(usize, u32)> {
        let mut first = self.due.first_entry().filter(|_| most > 0)?;
        let (index, count) = (*first.key(), most.min((*first.get()).into()) as u32);
        *first.get_mut() -= count;
        if *first.get() == 0 {
            first.remove();
        }
        Some((index, count))
    }

    fn next_stage(&self) -> u32 {
        self.later.last().map_or(TAIL, |&index| self.tasks[index].stage)
    }

    fn is_between_stages(&self) -> bool {
        self.is_idle() && self.began().is_none()
    }

    /// When the stage of the next tasks began, if it has.
    fn began(&self) -> Option<Duration> {
        self.stage.filter(|&(stage, _)| stage == self.next_stage()).map(|(_, began)| began)
    }

    fn next_release(&self) -> Option<Duration> {
        let (next, began) = (&self.tasks[*self.later.last()?], self.began()?);
        Some((self.submitted + next.delay).max(began + next.lead.saturating_sub(self.slack)))
    }

    /// When the job ends, once that is known.
    fn end(&self) -> Option<Duration> {
        match self.tail.saturating_sub(self.slack) {
            _ if self.ends.is_some() || !(self.later.is_empty() && self.is_idle()) => self.ends,
            Duration::ZERO => Some(Duration::ZERO),
            tail => Some(self.began()? + tail),
        }
    }
}
