//! What a process keeps whether it is active or stands by, and the changes between the two.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::conf::Source;
use super::durable::{self, Election, Lease, Place};
use super::manager::{Manager, Shared};
use super::options::{Options, Port};
use super::{ServerError, now, rpc, web};
use crate::store::Store;
use crate::yarn::{Class, Fault, listener};

pub(super) struct Front {
    pub(super) shared: Arc<Shared>,
    pub(super) web_address: SocketAddr,
    pub(super) admin_address: SocketAddr,
    pub(super) started: i64,
    pub(super) place: Place,
    pub(super) stop: CancellationToken,
    manager: RwLock<Option<Arc<Manager>>>,
    /// The id of the other of a pair, while that one is active.
    pub(super) leader: RwLock<Option<String>>,
}

type Running = BoxFuture<'static, Result<(), ServerError>>;

impl Front {
    /// Starts to serve. The future keeps that up until [`stop`](Self::stop) or a fault.
    pub(super) async fn open(
        source: Source,
        store: Option<Box<dyn Store>>,
    ) -> Result<(Arc<Self>, Running), ServerError> {
        let options = Options::read(source.read()?).await?;
        // A standby must not find out only when it takes over.
        options.conf.keys.settings()?.warnings().iter().for_each(|it| tracing::warn!("{it}"));
        let place = if store.is_some() { Place::Given } else { durable::place(&options)? };
        let (admin, site) = (options.listen(Port::Admin).await?, options.listen(Port::Web).await?);
        let web_address = site.local_addr().expect("a listener has an address");
        let web_url = match options.conf.text("yarn.web-proxy.address")? {
            Some(proxy) => format!("http://{proxy}"),
            None => format!("http://{}:{}", options.address(Port::Web)?.0, web_address.port()),
        };
        let access = Access::new(&options.conf)?;
        let front = Arc::new(Self {
            shared: Arc::new(Shared { source, options, access, proxy_url: web_url }),
            web_address,
            admin_address: admin.local_addr().expect("a listener has an address"),
            started: now(),
            place,
            stop: CancellationToken::new(),
            manager: RwLock::default(),
            leader: RwLock::default(),
        });
        let site = web::serve(site, Arc::clone(&front))?;
        let running = match &front.place {
            Place::ZooKeeper(election) => Arc::clone(&front).stand_for(election.clone()).boxed(),
            place => {
                let store = store.map_or_else(|| place.open(), |store| Ok(Some(store)))?;
                let manager = front.take_office(store, Lease::for_good()).await?;
                let front = Arc::clone(&front);
                async move { front.hold_office(&manager).await }.boxed()
            }
        };
        let (limits, stop) = (front.shared.options.limits, front.stop.clone());
        let admin = listener::serve(admin, rpc::Admins(Arc::clone(&front)), limits, stop.clone());
        let running = running.inspect(move |_| stop.cancel());
        Ok((front, async { tokio::join!(running, admin, site).0 }.boxed()))
    }

    /// The manager, if this process is the active one.
    pub(super) fn active(&self) -> Result<Arc<Manager>, Fault> {
        let manager = self.manager.read().clone();
        let manager =
            manager.ok_or_else(|| Class::Standby.because("this ResourceManager stands by"))?;
        manager.check_in_office().map(|()| manager)
    }

    async fn take_office(
        &self,
        store: Option<Box<dyn Store>>,
        lease: Lease,
    ) -> Result<Arc<Manager>, ServerError> {
        let manager =
            Manager::start(Arc::clone(&self.shared), store, lease, self.stop.child_token()).await?;
        *self.manager.write() = Some(Arc::clone(&manager));
        Ok(manager)
    }

    async fn hold_office(&self, manager: &Manager) -> Result<(), ServerError> {
        manager.stop.cancelled().await;
        *self.manager.write() = None;
        manager.close().await
    }

    /// Is active whenever it is elected, until the process stops.
    async fn stand_for(self: Arc<Self>, election: Election) -> Result<(), ServerError> {
        let note_leader = |leader| *self.leader.write() = leader;
        while let Some(won) = self.stop.run_until_cancelled(election.win(note_leader)).await {
            let (store, lease, mut mandate) = won?;
            let manager = tokio::select! {
                started = self.take_office(Some(Box::new(store)), lease.clone()) => match started {
                    Err(error) if !lease.holds() => {
                        tracing::warn!(%error, "lost the election while taking over");
                        continue;
                    }
                    started => started?,
                },
                () = &mut mandate => continue,
            };
            let ousted = async {
                if manager.stop.run_until_cancelled(&mut mandate).await.is_some() {
                    tracing::warn!("no longer sure to be the elected one; standing by");
                    manager.stop.cancel();
                }
            };
            tokio::join!(self.hold_office(&manager), ousted).0?;
        }
        Ok(())
    }
}
