//! Model-checks a service that runs notebooks on GPUs: `cargo run --release --example checked_service`.
//!
//! It finds each of six planted bugs, and then passes the right service under 10,000 seeds. Give it
//! the name of a bug, such as `TrustsRemove`, to see that one's trace and to get `failure.html`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use heddle::check::{Check, Sim, View};
use heddle::{Departure, Error, Exit, Job, Lease, NoticeKind, Preemption, Queue, Settings};

const USERS: [&str; 3] = ["ana", "ben", "cy"];
const LICENCES: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bug {
    /// It takes it that holders know of a loss once `remove` has returned.
    TrustsRemove,
    /// After a restart it asks anew, though its process still runs.
    ForgetsToClaim,
    /// It stops a process only when the lease is gone.
    IgnoresWarning,
    /// It gives a GPU back while its process is still stopping.
    FreesTooSoon,
    /// It waits for a preemption that may be called off.
    AwaitsTheKill,
    /// It counts the licences before it waits for a GPU, and not after.
    CountsTooEarly,
}

const BUGS: [Bug; 6] = [
    Bug::TrustsRemove,
    Bug::ForgetsToClaim,
    Bug::IgnoresWarning,
    Bug::FreesTooSoon,
    Bug::AwaitsTheKill,
    Bug::CountsTooEarly,
];

fn check(bug: Option<Bug>) -> Check {
    let settings = Settings::new().queue(Queue::new("lab")).queue(Queue::new("prod"));
    let preempts = |view: &View<'_>| {
        view.notices().iter().any(|it| matches!(it.kind, NoticeKind::Warned { .. }))
    };
    Check::host(settings.preemption(Preemption::new()), move |sim| serve(sim, bug))
        .always("licences suffice", |view| {
            match view.lasting::<Machines>().map(|it| it.notebooks()) {
                Some(count) if count > LICENCES => Err(format!("{count} notebooks run")),
                _ => Ok(()),
            }
        })
        .sometimes("preempts", preempts)
        .eventually("all are done", |view| {
            view.lasting::<Machines>().is_some_and(|it| it.done.borrow().len() == USERS.len())
        })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let shown = std::env::args().nth(1);
    for bug in BUGS.into_iter().filter(|bug| shown.iter().all(|name| *name == format!("{bug:?}"))) {
        let began = Instant::now();
        let report = check(Some(bug)).explore()?;
        let failure = report.failures.first().ok_or("the bug was missed")?;
        println!(
            "{bug:?}, in run {} after {:.2?}: {}",
            report.runs,
            began.elapsed(),
            failure.detail
        );
        if shown.is_some() {
            println!("\n{failure}");
            return Ok(std::fs::write("failure.html", failure.to_html())?);
        }
    }
    let (began, report) = (Instant::now(), check(None).seeds(10_000).run()?);
    println!("The right service passes {} seeds in {:.2?}", report.runs, began.elapsed());
    Ok(())
}

/// What runs on the nodes, and so outlives the service.
#[derive(Default)]
struct Machines {
    processes: RefCell<BTreeMap<&'static str, Process>>,
    done: RefCell<BTreeSet<&'static str>>,
    are_added: Cell<bool>,
}

#[derive(Clone)]
struct Process {
    node: String,
    lease: Weak<Lease>,
}

impl Machines {
    fn start(&self, name: &'static str, lease: &Rc<Lease>) {
        let mut all = self.processes.borrow_mut();
        let own = all.remove(name).map(|process| process.node);
        assert!(own.is_none_or(|node| node == lease.node()), "{name} runs twice");
        let other = all.iter().find(|(_, process)| process.node == lease.node());
        assert!(other.is_none(), "{name} starts on {}, whose GPU is in use", lease.node());
        all.insert(name, Process { node: lease.node().into(), lease: Rc::downgrade(lease) });
    }

    fn stop(&self, name: &str) {
        self.processes.borrow_mut().remove(name);
    }

    fn notebooks(&self) -> usize {
        self.processes.borrow().keys().filter(|name| USERS.contains(name)).count()
    }

    fn has_licence(&self, user: &str) -> bool {
        self.processes.borrow().contains_key(user) || self.notebooks() < LICENCES
    }
}

async fn serve(sim: Sim, bug: Option<Bug>) -> Result<(), Error> {
    let (engine, machines) = (sim.engine(), sim.lasting::<Machines>());
    if !machines.are_added.get() {
        for name in ["n1", "n2", "n3"] {
            engine.add_node(name, "gpu=1".parse()?).await?;
        }
        machines.are_added.set(true);
    }
    let job = match engine.claim("notebooks") {
        Some(job) => job,
        None => engine.job("lab").name("notebooks").key("notebooks").open().await?,
    };
    let notebooks =
        USERS.map(|user| sim.spawn(user, notebook(sim.clone(), job.clone(), user, bug)));
    sim.spawn("operator", retire_a_node(sim.clone(), bug));
    sim.spawn("prod", rush(sim.clone()));
    futures_util::future::join_all(notebooks).await;
    Ok(())
}

/// It needs a minute without a break.
async fn notebook(sim: Sim, job: Job, user: &'static str, bug: Option<Bug>) -> Result<(), Error> {
    let machines = sim.lasting::<Machines>();
    while !machines.done.borrow().contains(user) {
        let had_licence = machines.has_licence(user);
        let lease = match job.claim(user) {
            _ if bug == Some(Bug::ForgetsToClaim) => job.acquire("gpu=1".parse()?).await,
            Some(restored) => restored.await,
            None => {
                machines.stop(user);
                job.acquire("gpu=1".parse()?).key(user).await
            }
        };
        let lease = match lease {
            Err(Error::Revoked { .. }) => continue,
            granted => Rc::new(granted?),
        };
        if !(if bug == Some(Bug::CountsTooEarly) {
            had_licence
        } else {
            machines.has_licence(user)
        }) {
            drop(lease);
            sim.sleep(seconds(20)).await;
            continue;
        }
        machines.start(user, &lease);
        let heeds_warnings = bug != Some(Bug::IgnoresWarning);
        tokio::select! {
            biased;
            _ = lease.revoked() => sim.note("its lease is gone"),
            _ = lease.warned(), if heeds_warnings => {
                if bug == Some(Bug::AwaitsTheKill) {
                    lease.revoked().await?;
                }
            }
            () = sim.sleep(seconds(60)) => machines.done.borrow_mut().extend([user]),
        }
        if bug == Some(Bug::FreesTooSoon) {
            drop(lease);
            sim.yield_now().await;
        }
        machines.stop(user);
    }
    Ok(())
}

/// A machine must be idle before it is switched off.
async fn retire_a_node(sim: Sim, bug: Option<Bug>) -> Result<(), Error> {
    sim.sleep(seconds(10)).await;
    let Some(node) = sim.engine().node("n1") else { return Ok(()) };
    let processes = sim.lasting::<Machines>().processes.borrow().clone();
    if node.remove(Departure::Lost).await.is_err() {
        return Ok(());
    }
    for (name, process) in processes.iter().filter(|(_, process)| process.node == "n1") {
        let Some(lease) = process.lease.upgrade() else { continue };
        let (knows, learns) = (lease.revocation(), lease.revoked());
        drop(lease);
        let exit = if bug == Some(Bug::TrustsRemove) { knows } else { Some(learns.await?) };
        assert!(matches!(exit, Some(Exit::NodeLost | Exit::Released)), "{name} has not been told");
    }
    Ok(())
}

/// Production takes its guarantee once, and later gives up before it gets it.
async fn rush(sim: Sim) -> Result<(), Error> {
    let machines = sim.lasting::<Machines>();
    machines.stop("prod");
    let job = sim.engine().job("prod").name("prod").open().await?;
    for patience in [30, 8] {
        sim.sleep(seconds(25)).await;
        match job.acquire("gpu=1".parse()?).timeout(seconds(patience)).await.map(Rc::new) {
            Ok(lease) => {
                machines.start("prod", &lease);
                tokio::select! { biased; _ = lease.warned() => {}, () = sim.sleep(seconds(5)) => {} }
                machines.stop("prod");
            }
            Err(Error::TimedOut) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn each_bug_is_found_shrunk_and_replayed() {
    for bug in BUGS {
        let failure = check(Some(bug)).explore().unwrap().failures.pop().expect("it is found");
        let trace: heddle::check::Trace = failure.to_string().parse().unwrap();
        assert!(trace.steps().count() <= 5 && trace.deviations() <= 4, "{bug:?}: {failure}");
        assert_eq!(check(Some(bug)).replay(&trace).failures[0].detail, failure.detail);
        assert!(check(None).replay(&trace).failures.is_empty(), "{bug:?}: {failure}");
    }
}

#[test]
fn the_right_service_passes() {
    let report = check(None).seeds(300).run().unwrap();
    assert!(report.faults.values().all(|&count| count > 10), "{:?}", report.faults);
}
