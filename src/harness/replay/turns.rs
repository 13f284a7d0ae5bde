//! A job's conversation with the engine: one call in each turn.

use std::time::Duration;

use smallvec::SmallVec;

use super::causes::{Waiting, explain};
use super::conduct::{self, Conduct};
use super::distribution::{hours, seconds};
use super::figures::Course;
use super::master::Stay;
use super::pacing::Pulse;
use super::run::{Calendar, Run};
use super::timeline::Levels;
use super::{JobRecord, JobState};
use crate::harness::trace::Job;
use crate::{Allocation, App, AppId, AppReport, ContainerId, Error, Exit, Outcome, Pending};

/// A job that loses work so many times in a row, and completes none, would never finish.
const MOST_SETBACKS: u32 = 1000;

/// A job that the engine has accepted, and that has not ended.
pub(super) struct Live {
    app: App,
    job: Job,
    queue: usize,
    master: Box<dyn Conduct>,
    phase: Phase,
    attempt: u32,
    master_container: Option<(ContainerId, Stay)>,
    /// Whether its attempt may have changed.
    pub(super) must_look: bool,
    /// When it got its first container.
    pub(super) started: Option<Duration>,
    /// Whether the master of its attempt has been preempted.
    is_preempted: bool,
    /// Since when its master has had tasks to run, and no container for any.
    starved_since: Option<Duration>,
    pub(super) waiting: Waiting,
    pulse: Pulse,
    /// It makes one call in each heartbeat.
    silent_until: Duration,
    /// Its turns in the calendar.
    turns: SmallVec<[Duration; 2]>,
    /// What its queue's timeline has been told.
    backlog: u64,
    setbacks: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    AwaitingMaster,
    Registering,
    Working,
}

enum Answer {
    Report(Pending<AppReport>),
    Registered(Pending<Vec<crate::Container>>),
    Allocation(Pending<Allocation>),
    Finished(Pending<()>),
}

impl Live {
    /// Gives it a turn at its first heartbeat from `time` on.
    pub(super) fn wake(&mut self, time: Duration, calendar: &mut Calendar) {
        let time = self.pulse.at_or_after(time.max(self.silent_until));
        if !self.turns.contains(&time) {
            self.turns.push(time);
            calendar.entry(time).or_default().turns.push(self.app.id());
        }
    }

    pub(super) fn note_preemption(&mut self, container: ContainerId) {
        self.is_preempted |= self.master_container.is_some_and(|(master, _)| master == container);
    }

    /// Returns the hours of a spell that ends now.
    fn note_starvation(&mut self, now: Duration) -> f64 {
        let is_starved = self.master_container.is_some() && self.master.is_starved();
        let since = std::mem::replace(&mut self.starved_since, is_starved.then_some(now));
        since.map_or(0.0, |since| hours(now - since))
    }

    pub(super) fn may_be_waiting(&self) -> bool {
        self.backlog > 0
    }

    fn wanted(&self) -> u64 {
        if self.phase == Phase::AwaitingMaster { 1 } else { self.master.wanted() }
    }
}

impl Run<'_> {
    pub(super) fn admit(&mut self, app: App, job: Job, queue: usize) -> Result<(), Error> {
        let id = app.id();
        let live = Live {
            app,
            queue,
            master: conduct::of(&job, self.setup.master_interval),
            phase: if job.master.is_some() { Phase::AwaitingMaster } else { Phase::Working },
            job,
            attempt: 1,
            master_container: None,
            must_look: false,
            started: None,
            is_preempted: false,
            starved_since: None,
            waiting: Waiting::default(),
            pulse: Pulse { first: self.now, interval: self.setup.master_interval },
            silent_until: self.now,
            turns: SmallVec::new(),
            backlog: 0,
            setbacks: 0,
        };
        self.jobs.insert(id, Box::new(live));
        self.plan_turn(id, self.now);
        self.take_turns(&[id])
    }

    /// All calls are sent before any answer is awaited.
    pub(super) fn take_turns(&mut self, apps: &[AppId]) -> Result<(), Error> {
        let answers: Vec<_> = apps.iter().filter_map(|&app| Some((app, self.call(app)?))).collect();
        for (app, answer) in answers {
            let heard = match answer {
                Answer::Report(report) => report.wait().map(|report| self.on_report(&report)),
                Answer::Registered(done) => {
                    done.wait().map(|_| self.live(app).phase = Phase::Working)
                }
                Answer::Allocation(news) => {
                    news.wait().and_then(|news| self.on_allocation(app, &news))
                }
                Answer::Finished(done) => done.wait().map(|()| self.on_finished(app)),
            };
            let from = match heard {
                Ok(()) => self.now,
                Err(error) => self.on_refusal(app, error)?,
            };
            if self.jobs.get(&app).is_some_and(|job| job.setbacks >= MOST_SETBACKS) {
                let why = format!("it lost its work {MOST_SETBACKS} times in a row");
                self.kill(app, JobState::Failed, why)?;
            }
            self.plan_turn(app, from);
        }
        Ok(())
    }

    fn call(&mut self, app: AppId) -> Option<Answer> {
        let (job, now) = (self.jobs.get_mut(&app)?, self.now);
        job.turns.swap_remove(job.turns.iter().position(|&time| time == now)?);
        if std::mem::take(&mut job.must_look) {
            return Some(Answer::Report(job.app.report().send()));
        }
        if job.phase == Phase::Working
            && let completed @ 1.. = job.master.catch_up(now)
        {
            self.tally.figures(job.queue).tasks.completed += completed;
            (job.setbacks, self.last_progress) = (0, now);
        }
        let answer = match job.phase {
            Phase::AwaitingMaster => return None,
            Phase::Registering => Answer::Registered(job.app.register().send()),
            Phase::Working if job.master.is_done(now) => {
                Answer::Finished(job.app.finish(Outcome::Succeeded).send())
            }
            Phase::Working => {
                let request = job.master.request(now, &self.setup.task_size);
                Answer::Allocation(job.app.allocate(request).send())
            }
        };
        job.silent_until = now + job.pulse.interval;
        Some(answer)
    }

    /// Books the job's next turn, if it has something to say, and notes its backlog.
    fn plan_turn(&mut self, app: AppId, from: Duration) {
        let Some(job) = self.jobs.get_mut(&app) else { return };
        let next = match job.phase {
            _ if job.must_look => Some(from),
            Phase::AwaitingMaster => None,
            Phase::Registering => Some(from),
            Phase::Working => job.master.next_call(self.now),
        };
        if let Some(time) = next {
            job.wake(time.max(from), &mut self.calendar);
        }
        job.waiting.idle_hours += job.note_starvation(self.now);
        let wanted = job.wanted();
        if wanted == 0 {
            job.waiting.end(self.now);
        }
        if wanted != job.backlog {
            let change =
                Levels { backlog: wanted as f64 - job.backlog as f64, ..Levels::default() };
            self.tally.figures(job.queue).timeline.change(self.now, change);
            job.backlog = wanted;
        }
    }

    fn on_report(&mut self, report: &AppReport) {
        let (app, now) = (report.id, self.now);
        if report.state.has_ended() {
            return self.retire(app, JobState::Failed, Some(report.diagnostics.clone()));
        }
        if report.attempt != self.live(app).attempt {
            let lost = self.vacate(app);
            let job = self.live(app);
            (job.attempt, job.phase) = (report.attempt, Phase::AwaitingMaster);
            job.setbacks += 1;
            let queue = job.queue;
            self.tally.figures(queue).tasks.lost += lost;
        }
        let job = self.jobs.get_mut(&app).expect("it has had a turn");
        job.started = job.started.or((report.containers > 0).then_some(now));
        match (job.phase, &report.master) {
            (Phase::AwaitingMaster, Some(master)) => {
                let stay = Stay::new(master, self.cluster.position(master.node), now);
                self.tally.figures(job.queue).timeline.change(now, stay.size);
                (job.phase, job.master_container) = (Phase::Registering, Some((master.id, stay)));
            }
            // Looking has taken the place of a turn for which there may be news.
            (Phase::Working, _) => job.wake(now, &mut self.calendar),
            (Phase::AwaitingMaster | Phase::Registering, _) => {}
        }
    }

    fn on_allocation(&mut self, app: AppId, news: &Allocation) -> Result<(), Error> {
        let (job, now) = (self.jobs.get_mut(&app).expect("it has had a turn"), self.now);
        let (figures, mut change) = (self.tally.figures(job.queue), Levels::default());
        job.master.accepted();
        for container in &news.granted {
            let node = self.cluster.position(container.node);
            let (size, duration) = job.master.launch(container, node, now);
            if let Some(duration) = duration {
                let reported = self.cluster.report_time(node, now + duration);
                self.calendar.entry(reported).or_default().exits.push((node, container.id));
            }
            change += size;
            job.started.get_or_insert(now);
        }
        let before = figures.tasks;
        for ended in &news.completed {
            job.master.ended(ended.id, (ended.exit, now), figures, &mut |stay| {
                self.cluster.count_use(stay.node, stay.size, now - stay.since);
                change += stay.size * -1.0;
            });
        }
        let mut has_news = !(news.granted.is_empty() && news.completed.is_empty());
        let followed = job.master.follow_up(&job.app, now, &mut |stay, size| {
            self.cluster.count_use(stay.node, stay.size, now - stay.since);
            change += size;
            change += stay.size * -1.0;
            has_news = true;
        });
        change.preempted = (figures.tasks.preempted - before.preempted) as f64;
        if figures.tasks.completed > before.completed {
            job.setbacks = 0;
        } else if figures.tasks != before {
            job.setbacks += 1;
        }
        if has_news {
            figures.timeline.change(now, change);
            self.last_progress = now;
        }
        match news.completed.iter().any(|ended| ended.exit == Exit::TimeLimit) {
            true => self.kill(app, JobState::Failed, "it reached its time limit".into()),
            false => followed,
        }
    }

    fn on_finished(&mut self, app: AppId) {
        if let Some((container, Stay { node, .. })) = self.live(app).master_container {
            let reported = self.cluster.report_time(node, self.now);
            self.calendar.entry(reported).or_default().exits.push((node, container));
        }
        self.retire(app, JobState::Finished, None);
    }

    /// Returns when the job may try again.
    fn on_refusal(&mut self, app: AppId, error: Error) -> Result<Duration, Error> {
        match (&error, self.cluster.next_repair()) {
            _ if error.is_fatal() => return Err(error),
            (Error::WrongState { .. } | Error::AppEnded { .. }, _) => {
                self.live(app).must_look = true
            }
            (Error::UnknownApp { .. }, _) => {
                self.retire(app, JobState::Failed, Some(error.to_string()))
            }
            // It may fit when the nodes are back.
            (Error::ImpossibleGang { .. } | Error::TooLarge { .. }, Some(repair)) => {
                self.live(app).setbacks += 1;
                return Ok(repair);
            }
            _ => self.kill(app, JobState::Rejected, error.to_string())?,
        }
        Ok(self.now)
    }

    fn kill(&mut self, app: AppId, state: JobState, why: String) -> Result<(), Error> {
        self.live(app).app.kill().wait()?;
        self.retire(app, state, Some(why));
        Ok(())
    }

    /// Takes the job's containers off the books. Returns how many ran tasks.
    fn vacate(&mut self, app: AppId) -> u64 {
        let job = self.jobs.get_mut(&app).expect("it is live");
        let (figures, now) = (self.tally.figures(job.queue), self.now);
        let mut leave = |stay: Stay| {
            self.cluster.count_use(stay.node, stay.size, now - stay.since);
            figures.timeline.change(now, stay.size * -1.0);
        };
        let (tasks, time) = job.master.restart(now, &mut leave);
        let master = job.master_container.take().map(|(_, stay)| stay).inspect(|&it| leave(it));
        if std::mem::take(&mut job.is_preempted) {
            figures.preempted_hours +=
                hours(time + master.map_or(Duration::ZERO, |it| now - it.since));
        }
        job.waiting.idle_hours += job.note_starvation(now);
        tasks
    }

    pub(super) fn retire(&mut self, app: AppId, state: JobState, why: Option<String>) {
        self.vacate(app);
        let Live { job, queue, master, started, mut waiting, backlog, .. } =
            *self.jobs.remove(&app).expect("it is live");
        let (figures, now) = (self.tally.figures(queue), self.now);
        figures.timeline.change(now, Levels { backlog: -(backlog as f64), ..Levels::default() });
        waiting.end(now);
        for (cause, time) in waiting.times() {
            *figures.waiting_seconds_by_cause.entry(cause.name()).or_default() +=
                time.as_secs_f64();
        }
        let (first_task, finished) =
            (master.first_task(), (state == JobState::Finished).then_some(now));
        figures.count_job(&job, Course { started, first_task, finished });
        *figures.idle_hours.get_or_insert_default() += waiting.idle_hours;
        let why = why.or_else(|| waiting.longest().map(explain)).unwrap_or_default();
        let record = JobRecord {
            start_s: started.map(seconds),
            first_task_s: first_task.map(seconds),
            waiting_s: seconds(waiting.times().map(|(_, time)| time).sum()),
            ..self.record(job, queue, state, why)
        };
        self.conclude(queue, record);
        self.last_progress = now;
    }

    fn live(&mut self, app: AppId) -> &mut Live {
        self.jobs.get_mut(&app).expect("it is live")
    }
}
