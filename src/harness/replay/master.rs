//! A job's plan in the engine's terms, as a state machine that knows nothing of its handles.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::TaskCounts;
use super::plan::{NewAsk, Plan};
use super::timeline::Levels;
use crate::harness::trace::{Job, model_constraint};
use crate::{Allocate, Ask, Container, ContainerId, Exit, Resources};

pub(super) struct Master {
    plan: Plan,
    /// What the engine has not accepted yet.
    unsent: Option<Allocate>,
    running: FxHashMap<ContainerId, Launch>,
    /// For each of the tasks that has been launched, the size of its containers.
    sizes: Vec<Option<Levels>>,
}

/// A [`Stay`] without its size, so that many take little room.
#[derive(Debug, Clone, Copy)]
struct Launch {
    since: Duration,
    node: u32,
    task: u32,
}

/// A container on its node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stay {
    pub(super) node: usize,
    pub(super) since: Duration,
    pub(super) size: Levels,
}

impl Stay {
    pub(super) fn new(container: &Container, node: usize, since: Duration) -> Self {
        Self { node, since, size: Levels::of(&container.size) }
    }
}

impl Master {
    pub(super) fn new(job: &Job) -> Self {
        let (running, sizes) = (FxHashMap::default(), vec![None; job.tasks.len()]);
        Self { plan: Plan::new(job), unsent: None, running, sizes }
    }

    pub(super) fn wanted(&self) -> u64 {
        self.plan.wanted()
    }

    pub(super) fn is_done(&self, now: Duration) -> bool {
        self.plan.is_done(now)
    }

    /// When it next has something to say, if nothing happens to its containers.
    pub(super) fn next_call(&self, now: Duration) -> Option<Duration> {
        if self.unsent.is_some() { Some(now) } else { self.plan.next_call(now) }
    }

    /// Its next call. The same asks are in the one after, unless this is [accepted](Self::accepted).
    pub(super) fn request(&mut self, now: Duration, default_size: &Resources) -> Allocate {
        for new in self.plan.new_asks(now) {
            self.unsent = Some(self.unsent.take().unwrap_or_default().ask(ask(new, default_size)));
        }
        self.unsent.clone().unwrap_or_default()
    }

    pub(super) fn accepted(&mut self) {
        self.unsent = None;
    }

    /// Gives a container to the first task that waits for one like it. Returns its size and run time.
    pub(super) fn launch(
        &mut self,
        container: &Container,
        node: usize,
        since: Duration,
    ) -> (Levels, Duration) {
        let task = self.plan.launch(container.ask).expect("no more is granted than asked for");
        let tasks = self.plan.tasks(task);
        let size = self.sizes[task].get_or_insert_with(|| {
            let size = Levels::of(&container.size);
            Levels { busy_gpus: size.gpus * tasks.gpu_busy.unwrap_or(0.0), ..size }
        });
        self.running.insert(container.id, Launch { since, node: node as u32, task: task as u32 });
        (*size, tasks.duration)
    }

    /// Takes note of a container's end, and tells `left` of it and of all that end with it.
    pub(super) fn ended(
        &mut self,
        container: ContainerId,
        exit: Exit,
        counts: &mut TaskCounts,
        mut left: impl FnMut(Stay),
    ) {
        let Some(launch) = self.running.remove(&container) else { return };
        left(self.stay(launch));
        match exit {
            Exit::SUCCESS => counts.completed += 1,
            Exit::Preempted => counts.preempted += 1,
            _ => counts.lost += 1,
        }
        self.plan.ended(launch.task as usize, exit == Exit::SUCCESS);
        if exit != Exit::SUCCESS && self.plan.tasks(launch.task as usize).gang {
            for (member, stay) in self.cut_short(|other| other.task == launch.task) {
                left(stay);
                counts.lost += 1;
                self.unsent = Some(self.unsent.take().unwrap_or_default().release(member));
            }
        }
    }

    /// The attempt is over, with its asks and containers. The next keeps the completed tasks.
    pub(super) fn restart(&mut self) -> Vec<Stay> {
        self.unsent = None;
        self.plan.void_asks();
        self.cut_short(|_| true).into_iter().map(|(_, stay)| stay).collect()
    }

    fn cut_short(&mut self, chosen: impl Fn(&Launch) -> bool) -> Vec<(ContainerId, Stay)> {
        let mut taken: Vec<_> = self.running.extract_if(|_, launch| chosen(launch)).collect();
        taken.sort_unstable_by_key(|&(container, _)| container);
        taken.iter().for_each(|(_, launch)| self.plan.ended(launch.task as usize, false));
        taken.into_iter().map(|(container, launch)| (container, self.stay(launch))).collect()
    }

    fn stay(&self, Launch { since, node, task }: Launch) -> Stay {
        Stay { node: node as usize, since, size: self.sizes[task as usize].unwrap_or_default() }
    }
}

fn ask(NewAsk { id, like, count, hosts }: NewAsk<'_>, default_size: &Resources) -> Ask {
    let mut ask = Ask::new(default_size.overlaid(&like.size)).count(count).id(id);
    ask = hosts.into_iter().fold(ask, Ask::host);
    ask = model_constraint(&like.models).into_iter().fold(ask, Ask::constraint);
    if like.gang && count > 1 { ask.gang() } else { ask }
}
