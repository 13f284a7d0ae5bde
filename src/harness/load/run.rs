//! The course of a run: look, set up, load, sweep.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use cpu_time::ThreadTime;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::fleet::{self, Fleet, Tracker};
use super::master::{Master, Registration};
use super::meter::{Circumstances, Meter};
use super::stage::{AT_ONCE, Stage};
use super::target::Target;
use super::{Load, LoadError, Work, demo, sweep};
use crate::Resources;
use crate::harness::replay::{
    Figures, Hardware, Pace, Pacing, Step, Summary, prefer_default, seconds, span,
};
use crate::harness::trace::{Job, Tasks, Trace};

/// The longest run.
pub(super) const LONGEST: Duration = Duration::from_secs(366 * 86_400);
/// For each of the two phases before the load.
const SETUP: Duration = Duration::from_secs(300);
/// A ramp ends after so many steps in a row were behind. One alone may be a pause or a cold start.
const STEPS_BEHIND: usize = 2;
const LAST_LOOK: Duration = Duration::from_secs(10);
const RAMP_NODES: usize = 1000;

/// The nodes and masters that have joined, and wait for the clock.
struct Cast {
    trackers: Vec<Tracker>,
    masters: Vec<(Master, Registration)>,
    /// For the jobs that are dealt out.
    queues: Vec<String>,
}

pub(super) async fn run(
    load: &Load,
    work: Work<'_>,
    stop: impl Future<Output = ()>,
    mut on_step: impl FnMut(&Step),
) -> Result<Summary, LoadError> {
    let (hardware, mut stop) = (hardware(load, work)?, pin!(stop));
    let (stage, mut assumptions) = within_limits(look(load, work, hardware), &mut stop).await?;
    let mut steps = Vec::new();
    let outcome = async {
        let cast = within_limits(join(load, work, &stage), &mut stop).await?;
        if !load.cluster.queues.is_empty() || matches!(work, Work::Ramp(_)) {
            assumptions.push(format!("Queues: jobs go to {}", cast.queues.join(", ")));
        }
        stage.origin.set(Some(Instant::now()));
        let (mut nodes, mut jobs) = (JoinSet::new(), JoinSet::new());
        cast.trackers.into_iter().for_each(|it| drop(nodes.spawn_local(it.run(Rc::clone(&stage)))));
        let ended = tokio::select! {
            biased;
            () = measure(load, work, &stage, &mut steps, &mut on_step) => Ok(()),
            done = offer(load, work, &stage, cast.masters, &cast.queues, &mut jobs) => done,
            () = stop => Ok(()),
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

async fn within_limits<T>(
    phase: impl Future<Output = Result<T, LoadError>>,
    stop: impl Future<Output = ()>,
) -> Result<T, LoadError> {
    let late =
        format!("the server was not ready in {}; try fewer nodes", span(SETUP.as_secs_f64()));
    tokio::select! {
        done = timeout(SETUP, phase) => done.unwrap_or(Err(LoadError::Server(late))),
        () = stop => Err(LoadError::usage("stopped before the load began")),
    }
}

/// Also checks the values, so that no server is troubled for nothing.
fn hardware(load: &Load, work: Work<'_>) -> Result<Hardware, LoadError> {
    if load.limit.is_zero() || load.limit > LONGEST {
        return Err(LoadError::usage("the time limit is out of range; give up to a year"));
    }
    let mut hardware = match work {
        Work::Demo => return Ok(demo::hardware()),
        Work::Ramp(ramp) => {
            ramp.check()?;
            // So large that the server gives out before they are full.
            let roomy = load.cluster.clone().or_nodes(RAMP_NODES, &Resources::new(196_608, 192));
            roomy.hardware(&Trace::default(), &load.keys)?
        }
        Work::Trace(trace, speed) if (0.001..=1e6).contains(&speed) => {
            load.cluster.hardware(trace, &load.keys)?
        }
        Work::Trace(_, speed) => {
            return Err(LoadError::usage(format!("the speed is {speed}; give 0.001 to 1000000")));
        }
    };
    if hardware.machines.is_empty() {
        return Err(LoadError::usage("there would be no node; give at least one"));
    }
    let masters = if let Work::Ramp(ramp) = work { ramp.masters as usize } else { 0 };
    allow_connections(hardware.machines.len() + masters)?;
    let machines = hardware.machines.iter_mut().enumerate();
    machines.for_each(|(position, machine)| machine.place.host = fleet::address(position));
    Ok(hardware)
}

/// Past the limit of open files, nodes and masters would only try again until the time is up.
fn allow_connections(count: usize) -> Result<(), LoadError> {
    let needed = (count + 2 * AT_ONCE) as u64;
    match rlimit::increase_nofile_limit(u64::MAX) {
        Ok(most) if most < needed => Err(LoadError::usage(format!(
            "the nodes and masters need {needed} open files, and the limit is {most}; \
             raise `ulimit -Hn`, or give fewer"
        ))),
        _ => Ok(()),
    }
}

/// Finds the server, and makes sure that nobody else is there. It changes nothing.
async fn look(
    load: &Load,
    work: Work<'_>,
    hardware: Hardware,
) -> Result<(Rc<Stage>, Vec<String>), LoadError> {
    let target = Target::find(&load.keys, &load.user).await?;
    if load.step < target.interval * 2 || load.step > LONGEST {
        let least = span(target.interval.as_secs_f64() * 2.0);
        return Err(LoadError::usage(format!(
            "a step is out of range; give from {least}, which is two heartbeats, to a year"
        )));
    }
    let unlisted = |fault| target.failure("does not list its nodes and applications", &fault);
    let (nodes, apps) =
        (target.nodes().await.map_err(unlisted)?, target.apps().await.map_err(unlisted)?);
    let others = match (nodes.first(), apps.first()) {
        (Some(node), _) if nodes.iter().all(fleet::is_simulated) => Some(format!(
            "{} simulated nodes such as {node}, of a load that still runs or was killed",
            nodes.len()
        )),
        (Some(node), _) => Some(format!("{} other nodes, such as {node}", nodes.len())),
        (_, Some(app)) => {
            Some(format!("{} live applications, such as {}", apps.len(), app.application_id))
        }
        (None, None) => None,
    };
    let mut assumptions = vec![format!("Nodes: {}", hardware.origin)];
    match others {
        Some(others) if load.may_share => {
            assumptions.push(format!("Cluster: it also has {others}"))
        }
        Some(others) => {
            return Err(LoadError::InUse { server: target.clients.to_string(), others });
        }
        None => {}
    }
    let offered = hardware.machines.iter().flat_map(|it| it.size.iter()).filter(|it| it.1 > 0.0);
    for name in BTreeSet::from_iter(offered.map(|(name, _)| name)) {
        let sentence = format!("Resources: {name} is left out, as the server has no such type");
        assumptions.extend((!target.knows(name)).then_some(sentence));
    }
    if let Work::Trace(trace, speed) = work {
        assumptions.extend(trace.census.notes.iter().cloned());
        assumptions.extend(
            (speed != 1.0).then(|| format!("Times: those of the trace, divided by {speed}")),
        );
        assumptions.push(
            "Jobs: masters take no container, and gangs, hosts and GPU models are not asked for"
                .into(),
        );
    }
    let fleet = Fleet::new(&hardware.machines, &target);
    let foreign = nodes.into_iter().filter(|node| fleet.find(node).is_none());
    let stage = Stage {
        foreign_hosts: BTreeSet::from_iter(foreign.map(|node| node.host)).into_iter().collect(),
        fleet,
        leaves: RefCell::default(),
        task_size: hardware.task_size,
        lifetime: (!matches!(work, Work::Demo)).then(|| load.limit + SETUP),
        meter: RefCell::new(Meter::new(load.step, target.interval)),
        tally: RefCell::default(),
        apps: RefCell::default(),
        joining: Semaphore::new(AT_ONCE),
        stop: CancellationToken::new(),
        origin: Cell::new(None),
        target,
    };
    Ok((Rc::new(stage), assumptions))
}

/// Registers the nodes and, for a ramp, the masters.
async fn join(load: &Load, work: Work<'_>, stage: &Rc<Stage>) -> Result<Cast, LoadError> {
    let target = &stage.target;
    if let Work::Demo = work {
        demo::prepare(stage).await.map_err(|fault| target.failure("refuses a label", &fault))?;
    }
    let joins = stream::iter(0..stage.fleet.len()).map(|position| Tracker::join(stage, position));
    let trackers = joins.buffer_unordered(AT_ONCE).try_collect().await;
    let trackers = trackers.map_err(|fault| target.failure("did not take a node", &fault))?;
    let leaves =
        target.leaves().await.map_err(|it| target.failure("does not list its queues", &it))?;
    let queues = match &load.cluster.queues[..] {
        [] => prefer_default(
            leaves.iter().filter(|it| it.is_open).map(|it| it.path.clone()).collect(),
        ),
        named => named.to_vec(),
    };
    stage.leaves.replace(leaves);

    let Work::Ramp(ramp) = work else { return Ok(Cast { trackers, masters: Vec::new(), queues }) };
    let each = queues.iter().cycle().take(ramp.masters as usize).enumerate();
    let enrolments = stream::iter(each).map(async |(index, queue)| {
        let mut master = Master::new(stage, ramp.job(index), queue);
        master.enrol().await.map(|registration| (master, registration))
    });
    let masters = enrolments.buffered(AT_ONCE).try_collect().await;
    let masters = masters.map_err(|fault| target.failure("did not take an application", &fault))?;
    Ok(Cast { trackers, masters, queues })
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

fn summarise(
    load: &Load,
    work: Work<'_>,
    stage: &Stage,
    end: Duration,
    mut assumptions: Vec<String>,
    steps: Vec<Step>,
    left_behind: Vec<String>,
) -> Summary {
    let (mut tally, meter, capacity) =
        (stage.tally.take(), stage.meter.borrow(), stage.fleet.capacity());
    let leaves = stage.leaves.borrow();
    let queues = tally.close(end, capacity, leaves.iter().map(|it| (&*it.path, it.guarantee)));
    let total = Figures::sum(queues.iter().map(|queue| &queue.figures), capacity);
    let kept_up = steps.iter().filter(|step| step.behind.is_none());
    let sustained = |step: &Step| match work {
        // What is made up for after a hiccup is no rate that was held.
        Work::Ramp(_) => step.granted_per_second.min(step.offered_per_second),
        _ => step.granted_per_second,
    };
    let mut pace = Pace {
        server: stage.target.clients.to_string(),
        sustained_per_second: kept_up.map(sustained).fold(0.0, f64::max),
        behind_at_per_second: None,
        steps,
        failed_calls: meter.failed_calls,
        first_failure: meter.first_failure.clone(),
        returned_containers: meter.returned_containers,
        left_behind,
    };
    pace.behind_at_per_second = pace.first_step_behind().map(|step| step.offered_per_second);
    let (name, trace) = match work {
        Work::Ramp(ramp) => (format!("a ramp of {} masters", ramp.masters), None),
        Work::Trace(trace, _) => (trace.name(), Some(trace)),
        Work::Demo => ("the demonstration".into(), None),
    };
    let expected = trace.map_or(0, |trace| load.cluster.expected_jobs(trace));
    if end >= load.limit && total.jobs.submitted < expected {
        assumptions.push(format!(
            "Time: the limit came before about {} of the jobs",
            expected - total.jobs.submitted
        ));
    }
    Summary {
        trace: name,
        seed: load.cluster.seed,
        pacing: Pacing::Hadoop,
        load: load.cluster.load,
        nodes: stage.fleet.len(),
        node_failures: 0,
        assumptions,
        simulated_seconds: seconds(end),
        total,
        queues,
        slowest_jobs: Vec::new(),
        unfinished: tally.unfinished.into_values().collect(),
        skipped: trace.map_or(Vec::new(), |trace| trace.skipped().to_vec()),
        audit_violations: Vec::new(),
        pace: Some(pace),
        capacity,
        node_percents: stage.fleet.percents(end),
        knows_gpu_use: trace.is_some_and(|trace| trace.census.knows_gpu_use),
    }
}
