//! A job's plan in the engine's terms, as a state machine that knows nothing of its handles.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Figures;
use super::conduct::Conduct;
use super::distribution::hours;
use super::plan::{NewAsk, Plan};
use super::pool::Pool;
use super::timeline::Levels;
use crate::harness::trace::{Job, Terms, model_constraint};
use crate::{Allocate, Ask, Container, ContainerId, Exit, Resources};

pub(super) struct Master {
    plan: Plan,
    terms: Terms,
    /// `None` if each task has a container of its own.
    pool: Option<Pool>,
    /// When each running task will tell of its end. `None` if only the engine does.
    reports: Option<BTreeSet<(Duration, ContainerId)>>,
    /// The part of the first lead that has gone by at the first turn. It is taken then.
    head_start: Option<Duration>,
    first_task: Option<Duration>,
    /// What the engine has not accepted yet.
    unsent: Option<Allocate>,
    running: FxHashMap<ContainerId, Launch>,
    /// The size of the containers of each of the tasks that has been launched, or of executors.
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
        // On average an ask waits half a call to be made, and one for its answer. The news of an
        // end takes another, if it comes through the engine.
        let asking = interval * 3 / 2;
        let (slack, kinds) = match (&job.executors, job.tasks_report) {
            (Some(_), _) => (Duration::ZERO, 1),
            (None, true) => (asking, job.tasks.len()),
            (None, false) => (asking + interval, job.tasks.len()),
        };
        let hears_tasks = job.tasks_report || job.executors.is_some();
        Self {
            plan: Plan::new(job, slack),
            terms: job.terms.clone(),
            pool: job.executors.clone().map(|spec| Pool::new(spec, asking)),
            reports: (job.tasks_report && job.executors.is_none()).then(BTreeSet::new),
            // The call before the first turn registers the master.
            head_start: (hears_tasks && job.master.is_some()).then_some(interval),
            first_task: None,
            unsent: None,
            running: FxHashMap::default(),
            sizes: vec![None; kinds],
        }
    }

    /// Makes what a container ran due again. Returns the number of tasks, and the time that is lost.
    fn undo(&mut self, container: ContainerId, launch: Launch, now: Duration) -> (u64, Duration) {
        if let Some(pool) = &mut self.pool {
            return pool.remove(&mut self.plan, container, now);
        }
        if !self.take_unreported(container, launch) {
            return (0, Duration::ZERO);
        }
        self.plan.ended(launch.task as usize, false);
        (1, now - launch.since)
    }

    /// Whether a container's task has yet to tell of its end. It no longer will.
    fn take_unreported(&mut self, container: ContainerId, launch: Launch) -> bool {
        self.reports.as_mut().is_none_or(|reports| {
            let end = launch.since + self.plan.tasks(launch.task as usize).duration;
            reports.remove(&(end, container))
        })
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

impl Conduct for Master {
    fn wanted(&self) -> u64 {
        self.pool.as_ref().map_or(self.plan.wanted(), |pool| pool.wanted(&self.plan).into())
    }

    fn is_starved(&self) -> bool {
        self.running.is_empty() && self.plan.wanted() > 0
    }

    fn first_task(&self) -> Option<Duration> {
        self.pool.as_ref().map_or(self.first_task, |pool| pool.first_task)
    }

    fn catch_up(&mut self, now: Duration) -> u64 {
        if let Some(head_start) = self.head_start.take() {
            self.plan.release(now.saturating_sub(head_start));
        }
        let mut completed = self.pool.as_mut().map_or(0, |it| it.catch_up(&mut self.plan, now));
        while let Some(reports) = &mut self.reports
            && let Some(&(end, container)) = reports.first().filter(|&&(end, _)| end <= now)
        {
            reports.pop_first();
            self.plan.ended(self.running[&container].task as usize, true);
            self.plan.release(end);
            completed += 1;
        }
        completed
    }

    fn is_done(&self, now: Duration) -> bool {
        self.plan.is_done(now)
    }

    fn next_call(&self, now: Duration) -> Option<Duration> {
        match &self.pool {
            _ if self.unsent.is_some() => Some(now),
            Some(pool) => pool.next_call(&self.plan, now),
            None => {
                let report = self.reports.iter().flatten().next().map(|&(end, _)| end);
                self.plan.next_call(now).into_iter().chain(report).min()
            }
        }
    }

    fn request(&mut self, now: Duration, default_size: &Resources) -> Allocate {
        let unsent = self.unsent.take().unwrap_or_default();
        let call = match &mut self.pool {
            Some(pool) => pool.request(&self.plan, unsent, default_size),
            None => self
                .plan
                .new_asks(now)
                .map(|it| self.terms.limit(ask(it, default_size)))
                .fold(unsent, Allocate::ask),
        };
        self.unsent.insert(call).clone()
    }

    fn accepted(&mut self) {
        self.unsent = None;
    }

    /// The container goes to the first task that waits for one like it, or becomes an executor.
    fn launch(
        &mut self,
        container: &Container,
        node: usize,
        since: Duration,
    ) -> (Levels, Option<Duration>) {
        let (task, duration, gpu_busy) = match &mut self.pool {
            Some(pool) => {
                pool.add(container.id, since);
                (0, None, None)
            }
            None => {
                let task = self.plan.launch(container.ask);
                let task = task.expect("no more is granted than asked for");
                let tasks = self.plan.tasks(task);
                (task, Some(tasks.duration), tasks.gpu_busy)
            }
        };
        self.first_task.get_or_insert(since);
        if let Some((reports, duration)) = self.reports.as_mut().zip(duration) {
            reports.insert((since + duration, container.id));
        }
        let size =
            self.sizes[task].get_or_insert_with(|| Levels::of_task(&container.size, gpu_busy));
        self.running.insert(container.id, Launch { since, node: node as u32, task: task as u32 });
        (*size, duration)
    }

    fn ended(
        &mut self,
        container: ContainerId,
        (exit, now): (Exit, Duration),
        figures: &mut Figures,
        left: &mut dyn FnMut(Stay),
    ) {
        let Some(launch) = self.running.remove(&container) else { return };
        left(self.stay(launch));
        if exit == Exit::SUCCESS {
            if self.take_unreported(container, launch) {
                figures.tasks.completed += 1;
                self.plan.ended(launch.task as usize, true);
            }
            return;
        }
        let (tasks, mut time) = self.undo(container, launch, now);
        if self.pool.is_none() && self.plan.tasks(launch.task as usize).gang {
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

    fn restart(&mut self, now: Duration, left: &mut dyn FnMut(Stay)) -> (u64, Duration) {
        self.unsent = None;
        self.plan.void_asks();
        self.pool.iter_mut().for_each(Pool::void_ask);
        self.take(|_| true).into_iter().fold((0, Duration::ZERO), |all, (container, launch)| {
            left(self.stay(launch));
            let (tasks, time) = self.undo(container, launch, now);
            (all.0 + tasks, all.1 + time)
        })
    }
}

fn ask(NewAsk { id, like, count, hosts }: NewAsk<'_>, default_size: &Resources) -> Ask {
    let mut ask = Ask::new(default_size.overlaid(&like.size)).count(count).id(id);
    ask = hosts.into_iter().fold(ask, Ask::host);
    ask = model_constraint(&like.models).into_iter().fold(ask, Ask::constraint);
    if like.gang && count > 1 { ask.gang() } else { ask }
}
