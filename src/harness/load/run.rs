//! The course of a run: look, set up, load, sweep.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use cpu_time::ThreadTime;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::master::{Master, Registration};
use super::meter::Circumstances;
use super::setup::{SETUP, hardware, join, look, within_limits};
use super::stage::Stage;
use super::summary::summarise;
use super::{Load, LoadError, Work, demo, sweep};
use crate::harness::replay::{Step, Summary};
use crate::harness::trace::{Job, Tasks};

/// The longest run.
pub(super) const LONGEST: Duration = Duration::from_secs(366 * 86_400);
/// A ramp ends after so many steps in a row were behind. One alone may be a pause or a cold start.
const STEPS_BEHIND: usize = 2;
const LABELS_REFUSED: &str = "Labels: the server did not take the nodes' own; add them with `yarn \
    rmadmin -addToClusterNodeLabels`, and set yarn.node-labels.configuration-type to distributed";
const LAST_LOOK: Duration = Duration::from_secs(10);

pub(super) async fn run(
    load: &Load,
    work: Work<'_>,
    stop: impl Future<Output = ()>,
    mut on_step: impl FnMut(&Step),
) -> Result<Summary, LoadError> {
    let (hardware, mut stop) = (hardware(load, work)?, pin!(stop));
    let (stage, mut assumptions) =
        within_limits(load, look(load, work, hardware), &mut stop).await?;
    let mut steps = Vec::new();
    let outcome = async {
        let cast = within_limits(load, join(load, work, &stage), &mut stop).await?;
        if !load.cluster.queues.is_empty() || matches!(work, Work::Ramp(_)) {
            assumptions.push(format!("Queues: jobs go to {}", cast.queues.join(", ")));
        }
        if cast.trackers.iter().any(|it| it.is_label_refused) {
            assumptions.push(LABELS_REFUSED.into());
        }
        stage.origin.set(Some(Instant::now()));
        let (mut nodes, mut jobs) = (JoinSet::new(), JoinSet::new());
        cast.trackers.into_iter().for_each(|it| drop(nodes.spawn_local(it.run(Rc::clone(&stage)))));
        let ended = tokio::select! {
            biased;
            () = measure(load, work, &stage, &mut steps, &mut on_step) => Ok(()),
            done = offer(load, work, &stage, cast.masters, &cast.queues, &mut jobs) => done,
            () = stop => {
                assumptions.push("Time: the run was interrupted".into());
                Ok(())
            }
        };
        stage.stop.cancel();
        jobs.join_all().await;
        nodes.shutdown().await;
        ended
    };
    let (outcome, end) = (outcome.await, stage.now());
    // Hadoop's queues learn of new nodes only a while after those have registered.
    if let Ok(Ok(leaves)) = timeout(LAST_LOOK, stage.target.leaves()).await {
        stage.leaves.replace(leaves);
    }
    let left_behind = sweep::sweep(&stage).await;
    if outcome.is_err() {
        left_behind.iter().for_each(|what| tracing::warn!("{what}"));
    }
    outcome.map(|()| summarise(load, work, &stage, end, assumptions, steps, left_behind))
}

/// Starts the jobs, each at its time. It returns when all have ended.
async fn offer(
    load: &Load,
    work: Work<'_>,
    stage: &Rc<Stage>,
    masters: Vec<(Master, Registration)>,
    queues: &[String],
    jobs: &mut JoinSet<()>,
) -> Result<(), LoadError> {
    for (index, (master, registration)) in masters.into_iter().enumerate() {
        if let Work::Ramp(ramp) = work {
            let portion = ramp.portion(index, load.step, stage.target.interval);
            jobs.spawn_local(master.ramp(registration, portion));
        }
    }
    match work {
        Work::Ramp(_) => {}
        Work::Demo => demo::teams(stage).for_each(|team| drop(jobs.spawn_local(team))),
        Work::Trace(trace, speed) => {
            let (mut arrivals, mut dealt) = (load.cluster.arrivals(trace)?, queues.iter().cycle());
            while let Some(mut job) = arrivals.take_due(Duration::MAX)?.map(|it| faster(it, speed))
            {
                stage.wait_until(job.submit.min(load.limit + SETUP)).await;
                let named = job.queue.take().filter(|_| load.cluster.queues.is_empty());
                let queue = named.or_else(|| dealt.next().cloned()).unwrap_or_default();
                jobs.spawn_local(Master::new(stage, job, &queue).run());
                while jobs.try_join_next().is_some() {}
            }
        }
    }
    while jobs.join_next().await.is_some() {}
    Ok(())
}

fn faster(job: Job, speed: f64) -> Job {
    let divide = |time: Duration| time.div_f64(speed);
    let tasks = job.tasks.iter().cloned();
    let tasks =
        tasks.map(|it| Tasks { duration: divide(it.duration), delay: divide(it.delay), ..it });
    // Times that were observed cannot be compared with those of masters that take no container.
    let (submit, lasts, observed) = (divide(job.submit), job.lasts.map(divide), Default::default());
    Job { submit, lasts, observed, tasks: tasks.collect(), ..job }
}

/// Closes step after step. It returns when the time is up, or a ramp has found its limit.
async fn measure(
    load: &Load,
    work: Work<'_>,
    stage: &Stage,
    steps: &mut Vec<Step>,
    on_step: &mut impl FnMut(&Step),
) {
    let ramp = match work {
        Work::Ramp(ramp) => Some(ramp),
        Work::Trace(..) => None,
        Work::Demo => return std::future::pending().await,
    };
    let (mut since, mut spent) = (Duration::ZERO, ThreadTime::now());
    loop {
        let (start, closing) = {
            let meter = stage.meter.borrow();
            (meter.start(), meter.closing_time())
        };
        // A step that ends at the limit still gets the heartbeat in which its grants are collected.
        if start + load.step > load.limit {
            return stage.wait_until(load.limit).await;
        }
        stage.wait_until(closing).await;
        let now = stage.now();
        let about = Circumstances {
            ramp_rate: ramp.map(|ramp| ramp.rate_at(start, load.step)),
            driver_percent: spent.elapsed().div_duration_f64(now - since) * 100.0,
        };
        (since, spent) = (now, ThreadTime::now());
        steps.push(stage.meter.borrow_mut().close_step(now, &about));
        steps.last().into_iter().for_each(&mut *on_step);
        let behind = steps.iter().rev().take_while(|step| step.behind.is_some()).count();
        if behind >= STEPS_BEHIND && ramp.is_some_and(|ramp| ramp.growth > 1.0) {
            return;
        }
    }
}
