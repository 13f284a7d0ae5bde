//! The master of one gang with a formation, which works at the pace of the members that it has.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use futures_util::FutureExt;

use super::Figures;
use super::conduct::Conduct;
use super::distribution::hours;
use super::master::Stay;
use super::timeline::Levels;
use crate::harness::trace::{Crew, Job, Tasks, Terms};
use crate::{Allocate, App, Ask, Container, ContainerId, Error, Exit, Pending, Resources};

/// The position of the role that does the work.
const WORKER: u8 = 0;

pub(super) struct CrewMaster {
    tasks: Tasks,
    terms: Terms,
    crew: Crew,
    /// The members' time that the job needs in all, and still needs as of `clock`.
    work: Duration,
    left: Duration,
    clock: Duration,
    /// The id of its last ask, and whether the engine has accepted it for a gang that has not ended.
    ask: u64,
    is_asked: bool,
    /// When the gang that runs now began.
    began: Option<Duration>,
    first_task: Option<Duration>,
    members: BTreeMap<ContainerId, Member>,
    /// The members that are to be replaced.
    lost: Vec<ContainerId>,
}

struct Member {
    stay: Stay,
    is_worker: bool,
    resize: Resize,
}

enum Resize {
    /// To this size, once its time has come.
    Ahead(Resources),
    Asked(Pending<Container>),
    Done,
}

impl CrewMaster {
    pub(super) fn new(job: &Job, crew: &Crew) -> Self {
        let work = job.tasks.iter().map(|it| it.duration * it.count).sum();
        Self {
            tasks: job.tasks[0].clone(),
            terms: job.terms.clone(),
            crew: crew.clone(),
            work,
            left: work,
            clock: Duration::ZERO,
            ask: 0,
            is_asked: false,
            began: None,
            first_task: None,
            members: BTreeMap::new(),
            lost: Vec::new(),
        }
    }

    fn least(&self) -> u32 {
        self.crew.least.unwrap_or(self.tasks.count)
    }

    fn resizing(&self) -> usize {
        self.members.values().filter(|it| matches!(it.resize, Resize::Asked(_))).count()
    }

    /// How many work now. All wait while one waits to grow.
    fn pace(&self) -> u32 {
        self.members.values().filter(|it| it.is_worker).count() as u32
            * u32::from(self.resizing() == 0)
    }

    fn resize_time(&self) -> Option<Duration> {
        Some(self.began? + self.crew.resize.as_ref()?.0)
    }

    /// With the gang, a job that is not elastic loses its work. Returns how much that is.
    fn start_over(&mut self) -> Duration {
        (self.is_asked, self.began, self.lost) = (false, None, Vec::new());
        match self.crew.least {
            None if !self.left.is_zero() => self.work - mem::replace(&mut self.left, self.work),
            _ => Duration::ZERO,
        }
    }
}

impl Conduct for CrewMaster {
    fn wanted(&self) -> u64 {
        if self.members.is_empty() { self.least().into() } else { self.resizing() as u64 }
    }

    fn is_starved(&self) -> bool {
        self.members.is_empty()
    }

    fn first_task(&self) -> Option<Duration> {
        self.first_task
    }

    fn catch_up(&mut self, now: Duration) -> u64 {
        let done = (now - mem::replace(&mut self.clock, now)) * self.pace();
        self.left = self.left.saturating_sub(done);
        if self.is_done(now) { self.tasks.count.into() } else { 0 }
    }

    fn is_done(&self, _: Duration) -> bool {
        self.left.is_zero() && self.began.is_some()
    }

    fn next_call(&self, now: Duration) -> Option<Duration> {
        let is_ahead = self.members.values().any(|it| matches!(it.resize, Resize::Ahead(_)));
        let micros = |pace| self.left.as_nanos().div_ceil(1000 * u128::from(pace)) as u64;
        let end = Some(self.pace())
            .filter(|&it| it > 0)
            .map(|it| self.clock + Duration::from_micros(micros(it)));
        [(!self.is_asked).then_some(now), end, self.resize_time().filter(|_| is_ahead)]
            .into_iter()
            .flatten()
            .min()
    }

    fn request(&mut self, _: Duration, default_size: &Resources) -> Allocate {
        if self.is_asked {
            return Allocate::new();
        }
        self.ask += 1;
        let Crew { per_node, within, prefer_within, launcher, .. } = self.crew.clone();
        let size = default_size.overlaid(&self.tasks.size);
        let ask = Ask::roles().id(self.ask).role("worker", self.least()..=self.tasks.count, size);
        let ask = per_node.into_iter().fold(ask, Ask::per_node);
        let ask = launcher
            .iter()
            .fold(ask, |ask, size| ask.role("launcher", 1, default_size.overlaid(size)));
        let ask = prefer_within.into_iter().fold(ask, Ask::prefer_within);
        self.terms.limit(within.into_iter().fold(ask, Ask::within)).into()
    }

    fn accepted(&mut self) {
        self.is_asked = true;
    }

    fn launch(
        &mut self,
        container: &Container,
        node: usize,
        since: Duration,
    ) -> (Levels, Option<Duration>) {
        let (size, is_worker) =
            (Levels::of_task(&container.size, self.tasks.gpu_busy), container.role == WORKER);
        let resize = self.crew.resize.as_ref().filter(|_| is_worker);
        let resize =
            resize.map_or(Resize::Done, |(_, new)| Resize::Ahead(container.size.overlaid(new)));
        self.members
            .insert(container.id, Member { stay: Stay { node, since, size }, is_worker, resize });
        self.began.get_or_insert(since);
        self.first_task.get_or_insert(since);
        (size, None)
    }

    fn ended(
        &mut self,
        container: ContainerId,
        (exit, _): (Exit, Duration),
        figures: &mut Figures,
        left: &mut dyn FnMut(Stay),
    ) {
        let Some(member) = self.members.remove(&container) else { return };
        left(member.stay);
        self.lost.push(container);
        let wasted = if self.members.is_empty() { self.start_over() } else { Duration::ZERO };
        if exit == Exit::Preempted {
            figures.tasks.preempted += u64::from(member.is_worker);
            figures.preempted_hours += hours(wasted);
        } else {
            figures.tasks.lost += u64::from(member.is_worker);
        }
    }

    fn follow_up(
        &mut self,
        app: &App,
        now: Duration,
        resized: &mut dyn FnMut(Stay, Levels),
    ) -> Result<(), Error> {
        // A refusal only says that the gang or the member has ended, which the next news tells too.
        self.lost.drain(..).for_each(|lost| drop(app.replace(lost).send()));
        let (is_due, busy) =
            (self.resize_time().is_some_and(|time| time <= now), self.tasks.gpu_busy);
        for (&id, member) in self.members.iter_mut().filter(|_| is_due) {
            if let Resize::Ahead(size) = &member.resize {
                member.resize = Resize::Asked(app.resize(id, size.clone()).send());
            }
            let Resize::Asked(answer) = &mut member.resize else { continue };
            let Some(answer) = answer.now_or_never() else { continue };
            member.resize = Resize::Done;
            match answer {
                Ok(container) => {
                    let (size, old) = (Levels::of_task(&container.size, busy), member.stay);
                    member.stay = Stay { since: now, size, ..old };
                    resized(old, size);
                }
                Err(error) if app.containers().wait()?.iter().any(|it| it.container.id == id) => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn restart(&mut self, _: Duration, left: &mut dyn FnMut(Stay)) -> (u64, Duration) {
        let members = mem::take(&mut self.members);
        members.values().for_each(|member| left(member.stay));
        (members.values().filter(|it| it.is_worker).count() as u64, self.start_over())
    }
}
