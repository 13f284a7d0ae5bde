//! Jobs and leases: resources for those who have never heard of masters and heartbeats.

use std::fmt;
use std::future::IntoFuture;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_channel::mpsc::{self, UnboundedReceiver};

use super::gang::Gang;
use super::{App, Call, Engine, Pending, queue_call};
use crate::config::Identity;
use crate::model::{
    Constraint, ContainerId, Devices, Domain, Exit, LabelSelector, Name, NodeId, Resources,
};
use crate::protocol::{
    Acquire, AdoptedAt, AppCall, AppEvent, AppSpec, Ask, Container, Error, Event, LeaseWatchers,
    MemberNews, Members, QueueCall, QueueEvent, Resize, Responder, Resumed, Standing,
    StandingReader, StandingWriter, Wait,
};
use crate::runtime::Hub;

/// A job to be opened. See [`Engine::job`].
#[derive(Debug)]
#[must_use = "nothing happens until it is opened"]
pub struct JobBuilder {
    engine: Engine,
    spec: AppSpec,
}

/// One user's work in one queue, for which leases are acquired. It is cheap to clone.
///
/// It ends when its last clone and its last lease have been dropped.
#[derive(Debug, Clone)]
pub struct Job(Arc<OpenJob>);

#[derive(Debug)]
struct OpenJob(App);

impl Drop for OpenJob {
    fn drop(&mut self) {
        let App { engine, id } = &self.0;
        engine.tell_of_drop(Event::App(*id, AppEvent::Close));
    }
}

impl JobBuilder {
    pub(super) fn new(engine: Engine, spec: AppSpec) -> Self {
        Self { engine, spec }
    }

    /// Whose job it is, for user limits and access lists.
    pub fn user(self, user: impl Into<Identity>) -> Self {
        Self { spec: self.spec.user(user), ..self }
    }

    /// A name for reports.
    pub fn name(self, name: &str) -> Self {
        Self { spec: self.spec.name(name), ..self }
    }

    /// In a FIFO queue a higher priority is served first.
    pub fn priority(self, priority: i32) -> Self {
        Self { spec: self.spec.priority(priority), ..self }
    }

    /// The partitions for leases that name none.
    pub fn label(self, label: LabelSelector) -> Self {
        Self { spec: self.spec.label(label), ..self }
    }

    /// See [`AppSpec::non_preemptable`].
    pub fn non_preemptable(self) -> Self {
        Self { spec: self.spec.non_preemptable(), ..self }
    }

    /// See [`AppSpec::least_run`].
    pub fn least_run(self, time: Duration) -> Self {
        Self { spec: self.spec.least_run(time), ..self }
    }

    /// Says that it ran under an earlier engine. See [`AppSpec::resumed`].
    pub fn resumed(self) -> Self {
        Self { spec: self.spec.resumed(Resumed::running()), ..self }
    }

    /// Enters the job in its queue.
    pub fn open(self) -> Call<Job> {
        let Self { engine, spec } = self;
        // The job is made where the answer is sent, so that it ends if nobody receives it.
        let core = Arc::downgrade(&engine.core);
        let adopt = move |id| {
            let engine = Engine { core: core.upgrade().ok_or(Error::ShutDown)? };
            Ok(Job(Arc::new(OpenJob(App { engine, id }))))
        };
        engine.call(|reply| queue_call(QueueCall::Submit(spec, reply.after(adopt))))
    }
}

impl Job {
    /// Waits for resources on one node. Giving up the wait at any point loses nothing.
    pub fn acquire(&self, size: Resources) -> Acquiring<Lease> {
        self.acquiring(Ask::new(size), |claim, mut granted, _| Lease {
            claim,
            granted: granted.remove(0),
        })
    }

    /// Takes up a lease that an earlier engine granted and whose work still runs, with the node,
    /// size and devices that it had. No limit applies to it.
    pub fn adopt(&self, node: NodeId, size: Resources, devices: Devices) -> Call<Lease> {
        let site = Some(AdoptedAt { node, devices, is_master: false });
        Acquiring { site, ..self.acquire(size) }.call()
    }

    /// Waits for `count` leases of one size, all or none. One that can never fit is refused.
    pub fn acquire_gang(&self, count: u32, size: Resources) -> Acquiring<Gang> {
        self.acquiring(Ask::new(size).count(count).gang(), Gang::new)
    }

    /// Waits for a gang whose members are named with [`role`](Acquiring::role).
    pub fn gang(&self) -> Acquiring<Gang> {
        self.acquiring(Ask::roles(), Gang::new)
    }

    fn acquiring<T>(&self, ask: Ask, build: Build<T>) -> Acquiring<T> {
        Acquiring { job: self.clone(), ask, site: None, timeout: None, build }
    }

    /// Why each of its leases that is not granted yet waits.
    pub fn waits(&self) -> Call<Vec<Wait>> {
        self.app().waits()
    }

    /// The application behind it, to report on, move or kill.
    pub fn app(&self) -> &App {
        &self.0.0
    }
}

/// A lease, or a gang of them, that has not been asked for yet. `.await` it, or
/// [`wait`](Self::wait) for it.
#[must_use = "nothing is asked for until this is awaited or waited for"]
pub struct Acquiring<T> {
    job: Job,
    ask: Ask,
    site: Option<AdoptedAt>,
    timeout: Option<Duration>,
    build: Build<T>,
}

type Build<T> = fn(Arc<Claim>, Vec<Granted>, Option<UnboundedReceiver<MemberNews>>) -> T;

impl Acquiring<Gang> {
    /// See [`Ask::role`].
    pub fn role(self, name: &str, members: impl Into<Members>, size: Resources) -> Self {
        Self { ask: self.ask.role(name, members, size), ..self }
    }

    /// See [`Ask::per_node`].
    pub fn per_node(self, most: u32) -> Self {
        Self { ask: self.ask.per_node(most), ..self }
    }

    /// See [`Ask::within`].
    pub fn within(self, domain: Domain) -> Self {
        Self { ask: self.ask.within(domain), ..self }
    }

    /// See [`Ask::prefer_within`].
    pub fn prefer_within(self, domain: Domain) -> Self {
        Self { ask: self.ask.prefer_within(domain), ..self }
    }

    /// See [`Ask::repair_within`] and [`Gang::replace`].
    pub fn repair_within(self, time: Duration) -> Self {
        Self { ask: self.ask.repair_within(time), ..self }
    }
}

impl<T: 'static> Acquiring<T> {
    /// Gives up with [`Error::TimedOut`] after this long on the engine's clock. Zero means that it is
    /// granted only if it can be had now.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// See [`Ask::label`].
    pub fn label(self, label: LabelSelector) -> Self {
        Self { ask: self.ask.label(label), ..self }
    }

    /// Prefers this node, or with [`strict`](Self::strict) requires it.
    pub fn host(self, host: &str) -> Self {
        Self { ask: self.ask.host(host), ..self }
    }

    /// Prefers this rack, or with [`strict`](Self::strict) requires it.
    pub fn rack(self, rack: &str) -> Self {
        Self { ask: self.ask.rack(rack), ..self }
    }

    /// See [`Ask::strict`].
    pub fn strict(self) -> Self {
        Self { ask: self.ask.strict(), ..self }
    }

    /// See [`Ask::tag`].
    pub fn tag(self, tag: &str) -> Self {
        Self { ask: self.ask.tag(tag), ..self }
    }

    /// See [`Ask::constraint`].
    pub fn constraint(self, constraint: Constraint) -> Self {
        Self { ask: self.ask.constraint(constraint), ..self }
    }

    /// See [`Ask::time_limit`].
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { ask: self.ask.time_limit(limit), ..self }
    }

    /// See [`Ask::least_run`].
    pub fn least_run(self, time: Duration) -> Self {
        Self { ask: self.ask.least_run(time), ..self }
    }

    /// See [`Ask::non_preemptable`].
    pub fn non_preemptable(self) -> Self {
        Self { ask: self.ask.non_preemptable(), ..self }
    }

    /// Blocks the thread until it is granted.
    pub fn wait(self) -> Result<T, Error> {
        self.call().wait()
    }

    /// Asks now, and leaves the waiting for later. Dropping the answer withdraws the ask.
    pub fn send(self) -> Pending<T> {
        self.call().send()
    }

    fn call(self) -> Call<T> {
        let Self { job, ask, site, timeout, build } = self;
        let app = job.app().clone();
        let id = app.engine.core.last_lease.fetch_add(1, Ordering::Relaxed);
        let (writer, standing) = StandingWriter::new();
        // The claim exists before the command is sent and lives in the answer, so wherever the wait
        // is given up, dropping it tells the engine.
        let claim = Arc::new(Claim {
            job,
            id,
            is_gang: ask.terms.is_gang(),
            roles: ask
                .terms
                .lineup()
                .into_iter()
                .flat_map(|it| &it.roles)
                .map(|it| it.name.clone())
                .collect(),
            standing,
        });
        let (members, news) = ask.terms.lineup().map(|_| mpsc::unbounded()).unzip();
        let watchers = LeaseWatchers { standing: writer, members };
        let hub = Arc::downgrade(&app.engine.core.hub);
        let name_nodes = move |containers: Vec<Container>| {
            let hub = hub.upgrade().ok_or(Error::ShutDown)?;
            Ok(containers.into_iter().map(|container| Granted::new(container, &hub)).collect())
        };
        let command = |reply: Responder<_>| {
            let reply = reply.after(name_nodes);
            app.address(AppCall::Acquire(Acquire {
                ask: ask.id(id),
                site,
                timeout,
                reply,
                watchers,
            }))
        };
        app.engine.call_then(command, move |granted| build(claim, granted, news))
    }
}

impl<T: Send + 'static> IntoFuture for Acquiring<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Pending<T>;

    fn into_future(self) -> Pending<T> {
        self.call().into_future()
    }
}

/// A wait for a lease or a gang, or the holding of it.
pub(super) struct Claim {
    pub(super) job: Job,
    id: u64,
    is_gang: bool,
    roles: Vec<Name>,
    standing: StandingReader,
}

impl Claim {
    pub(super) fn revocation(&self) -> Option<Exit> {
        self.standing.get(None).exit()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let App { engine, id: app } = self.job.app();
        // It must take the way that its ask took, or it could arrive first.
        let event = match self.is_gang {
            true => Event::Queue(QueueEvent::Forward(*app, AppEvent::LetGo(self.id))),
            false => Event::App(*app, AppEvent::LetGo(self.id)),
        };
        engine.tell_of_drop(event);
    }
}

pub(super) struct Granted {
    container: Container,
    node_name: Name,
    gpu_uuids: Option<Box<str>>,
}

impl Granted {
    pub(super) fn new(container: Container, hub: &Hub) -> Self {
        let Container { node, devices, .. } = container;
        Self { container, node_name: hub.node_name(node), gpu_uuids: hub.gpu_uuids(node, devices) }
    }
}

/// Resources on one node, held until this is dropped.
#[must_use = "a lease is released when it is dropped"]
pub struct Lease {
    pub(super) claim: Arc<Claim>,
    pub(super) granted: Granted,
}

/// A resize that has been asked for. Dropping it tells the engine whether the new size was taken.
struct Offer {
    app: App,
    container: ContainerId,
    number: u64,
    is_taken: bool,
}

impl Drop for Offer {
    fn drop(&mut self) {
        let Self { app: App { ref engine, id }, container, number, is_taken } = *self;
        let event = AppEvent::SettleResize { container, number, is_taken };
        engine.tell_of_drop(Event::App(id, event));
    }
}

impl Lease {
    /// The name of its node.
    pub fn node(&self) -> &str {
        &self.granted.node_name
    }

    /// The GPUs that it may use.
    pub fn devices(&self) -> Devices {
        self.granted.container.devices
    }

    /// The value for `CUDA_VISIBLE_DEVICES`: the UUIDs of its GPUs if its node has
    /// [named](crate::NodeSpec::gpu_uuids) them, and otherwise their indices.
    pub fn visible_devices(&self) -> String {
        self.granted.gpu_uuids.as_deref().map_or_else(|| self.devices().to_string(), String::from)
    }

    /// What it holds, after rounding.
    pub fn size(&self) -> &Resources {
        &self.granted.container.size
    }

    /// Its id in notices and reports.
    pub fn id(&self) -> ContainerId {
        self.granted.container.id
    }

    /// The name of its [role](Ask::role), if its gang has roles.
    pub fn role(&self) -> Option<&str> {
        self.claim.roles.get(usize::from(self.granted.container.role)).map(|name| &**name)
    }

    /// Grows or shrinks it in place. Growth waits for room on its node, within every limit. If this
    /// fails or is dropped before it has resolved, nothing has changed.
    pub async fn resize(&mut self, size: Resources) -> Result<(), Error> {
        let (app, container) = (self.claim.job.app().clone(), self.id());
        let number = app.engine.core.last_lease.fetch_add(1, Ordering::Relaxed);
        let call = app
            .call(|reply| AppCall::Resize(Resize { container, size, offer: Some(number), reply }));
        let mut offer = Offer { app, container, number, is_taken: false };
        self.granted = Granted::new(call.await?, self.engine().hub());
        offer.is_taken = true;
        Ok(())
    }

    /// Blocks the thread for a [`resize`](Self::resize).
    pub fn resize_blocking(&mut self, size: Resources) -> Result<(), Error> {
        self.engine().clone().block_on(self.resize(size))
    }

    /// Resolves when the lease is about to be preempted, has reached its time limit, is on a node
    /// whose drain is about to end, or is gone already. There is then the settings' grace period to
    /// save the work and let go.
    pub fn warned(&self) -> Pending<()> {
        self.until(|standing| standing == Standing::Warned, |_| Some(()))
    }

    /// Resolves when no warning stands: with `true` if the lease can be kept, and `false` if it is gone.
    pub fn reprieved(&self) -> Pending<bool> {
        self.until(|standing| standing == Standing::Safe, |it| Some(it == Standing::Safe))
    }

    /// Whether [`warned`](Self::warned) would resolve now. It does not wait.
    pub fn is_warned(&self) -> bool {
        self.standing() != Standing::Safe
    }

    /// Resolves when the resources are no longer the holder's, with the reason: it was preempted,
    /// its node was lost or its job was killed. It is an error if the engine has ended.
    pub fn revoked(&self) -> Pending<Exit> {
        self.until(|_| false, Standing::exit)
    }

    /// The reason, if it has been revoked. It does not wait.
    pub fn revocation(&self) -> Option<Exit> {
        self.standing().exit()
    }

    fn standing(&self) -> Standing {
        self.claim.standing.get(Some(self.id()))
    }

    /// Waits as [`StandingReader::until`] does. Without an `answer`, the engine has ended.
    fn until<T: 'static>(
        &self,
        is_wanted: fn(Standing) -> bool,
        answer: fn(Standing) -> Option<T>,
    ) -> Pending<T> {
        let (engine, change) =
            (self.engine().clone(), self.claim.standing.clone().until(self.id(), is_wanted));
        self.engine().pending(async move {
            answer(engine.driven(pin!(change)).await).ok_or_else(|| engine.hub().silence())
        })
    }

    fn engine(&self) -> &Engine {
        &self.claim.job.app().engine
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lease = f.debug_struct("Lease");
        lease
            .field("node", &self.node())
            .field("size", self.size())
            .field("devices", &self.devices())
            .finish()
    }
}

impl<T> fmt::Debug for Acquiring<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acquiring").field("ask", &self.ask).finish_non_exhaustive()
    }
}
