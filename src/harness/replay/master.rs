//! A job's plan in the engine's terms, as a state machine that knows nothing of its handles.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Figures;
use super::distribution::hours;
use super::plan::{NewAsk, Plan};
use super::pool::Pool;
use super::timeline::Levels;
use crate::harness::trace::{Job, model_constraint};
use crate::{Allocate, Ask, Container, ContainerId, Exit, Resources};

pub(super) struct Master {
    plan: Plan,
    /// `None` if each task has a container of its own.
    pool: Option<Pool>,
    first_task: Option<Duration>,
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
    /// It makes one call in each `interval`.
    pub(super) fn new(job: &Job, interval: Duration) -> Self {
        let (running, sizes) = (FxHashMap::default(), vec![None; job.tasks.len()]);
        // The news of an end, the next ask and its answer take two and a half calls on average.
        let slack = interval * 5 / 2;
        let pool = job.executors.clone().map(|spec| Pool::new(spec, slack));
        let plan = Plan::new(job, if pool.is_some() { Duration::ZERO } else { slack });
        Self { plan, pool, first_task: None, unsent: None, running, sizes }
    }

    /// How many more containers it wants.
    pub(super) fn wanted(&self) -> u64 {
        self.pool.as_ref().map_or(self.plan.wanted(), |pool| pool.wanted(&self.plan).into())
    }

    /// Whether it has tasks to run, and no container for any.
    pub(super) fn is_starved(&self) -> bool {
        self.running.is_empty() && self.plan.wanted() > 0
    }

    pub(super) fn first_task(&self) -> Option<Duration> {
        self.pool.as_ref().map_or(self.first_task, |pool| pool.first_task)
    }

    /// Each turn begins with this. Returns how many tasks have completed in executors meanwhile.
    pub(super) fn catch_up(&mut self, now: Duration) -> u64 {
        self.pool.as_mut().map_or(0, |pool| pool.catch_up(&mut self.plan, now))
    }

    pub(super) fn is_done(&self, now: Duration) -> bool {
        self.plan.is_done(now)
    }

    /// When it next has something to say, if nothing happens to its containers.
    pub(super) fn next_call(&self, now: Duration) -> Option<Duration> {
        match &self.pool {
            _ if self.unsent.is_some() => Some(now),
            Some(pool) => pool.next_call(&self.plan, now),
            None => self.plan.next_call(now),
        }
    }

    /// Its next call. The same asks are in the one after, unless this is [accepted](Self::accepted).
    pub(super) fn request(&mut self, now: Duration, default_size: &Resources) -> Allocate {
        let unsent = self.unsent.take().unwrap_or_default();
        let call = match &mut self.pool {
            Some(pool) => pool.request(&self.plan, unsent, default_size),
            None => {
                self.plan.new_asks(now).map(|it| ask(it, default_size)).fold(unsent, Allocate::ask)
            }
        };
        self.unsent.insert(call).clone()
    }

    pub(super) fn accepted(&mut self) {
        self.unsent = None;
    }

    /// Gives a container to the first task that waits for one like it, or makes it an executor.
    /// Returns its size, and its run time if it ends by itself.
    pub(super) fn launch(
        &mut self,
        container: &Container,
        node: usize,
        since: Duration,
    ) -> (Levels, Option<Duration>) {
        let task = match &mut self.pool {
            Some(pool) => {
                pool.add(container.id, since);
                0
            }
            None => self.plan.launch(container.ask).expect("no more is granted than asked for"),
        };
        self.first_task.get_or_insert(since);
        let tasks = self.plan.tasks(task);
        let size = self.sizes[task].get_or_insert_with(|| {
            let size = Levels::of(&container.size);
            Levels { busy_gpus: size.gpus * tasks.gpu_busy.unwrap_or(0.0), ..size }
        });
        self.running.insert(container.id, Launch { since, node: node as u32, task: task as u32 });
        (*size, self.pool.is_none().then_some(tasks.duration))
    }

    /// Takes note of a container's end, and tells `left` of it and of all that end with it.
    pub(super) fn ended(
        &mut self,
        container: ContainerId,
        (exit, now): (Exit, Duration),
        figures: &mut Figures,
        mut left: impl FnMut(Stay),
    ) {
        let Some(launch) = self.running.remove(&container) else { return };
        left(self.stay(launch));
        if exit == Exit::SUCCESS {
            figures.tasks.completed += 1;
            return self.plan.ended(launch.task as usize, true);
        }
        let (tasks, mut time) = self.undo(container, launch, now);
        if self.plan.tasks(launch.task as usize).gang {
            for (member, launch) in self.take(|other| other.task == launch.task) {
                left(self.stay(launch));
                time += self.undo(member, launch, now).1;
                figures.tasks.lost += 1;
                self.unsent = Some(self.unsent.take().unwrap_or_default().release(member));
            }
        }
        if exit == Exit::Preempted {
            figures.tasks.preempted += tasks;
            figures.preempted_hours += hours(time);
        } else {
            figures.tasks.lost += tasks;
        }
    }

    /// The attempt is over, with its asks and containers. The next keeps the completed tasks.
    /// Returns how many tasks are cut short, and the containers' time that they have had.
    pub(super) fn restart(&mut self, now: Duration, mut left: impl FnMut(Stay)) -> (u64, Duration) {
        self.unsent = None;
        self.plan.void_asks();
        self.pool.iter_mut().for_each(Pool::void_ask);
        self.take(|_| true).into_iter().fold((0, Duration::ZERO), |all, (container, launch)| {
            left(self.stay(launch));
            let (tasks, time) = self.undo(container, launch, now);
            (all.0 + tasks, all.1 + time)
        })
    }

    /// Makes what a container ran due again. Returns the number of tasks, and the time that is lost.
    fn undo(&mut self, container: ContainerId, launch: Launch, now: Duration) -> (u64, Duration) {
        match &mut self.pool {
            Some(pool) => pool.remove(&mut self.plan, container, now),
            None => {
                self.plan.ended(launch.task as usize, false);
                (1, now - launch.since)
            }
        }
    }

    fn take(&mut self, chosen: impl Fn(&Launch) -> bool) -> Vec<(ContainerId, Launch)> {
        let mut taken: Vec<_> = self.running.extract_if(|_, launch| chosen(launch)).collect();
        taken.sort_unstable_by_key(|&(container, _)| container);
        taken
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
