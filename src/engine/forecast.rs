//! Looking ahead: a checkpoint is restored into a simulated twin, which runs on without arrivals.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{App, Engine, Pending, Subscription, builder, hush, queue_call};
use crate::model::{AppId, ContainerId, Name};
use crate::protocol::{
    Allocate, AppSpec, AppState, Ask, Error, Forecast, NoticeKind, QueueCall, Record, Wait, Wanted,
};
use crate::runtime::Checkpoint;

/// A twin that has only the queues' periodic work left gives up after so many deadlines in vain.
const MOST_IDLE_DEADLINES: u32 = 10_000;
/// And any twin after so many in all.
const MOST_DEADLINES: u32 = 2_000_000;

/// Who would make an ask that has not been made.
pub(super) enum Asker {
    Job(AppId),
    New(Box<AppSpec>),
}

/// A wait as notices name it: by its application, the id of its ask, and what it is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Awaited {
    /// Without an id, the application's start.
    Grant(AppId, Option<u64>),
    Extra(AppId, u64, u8),
    Growth(ContainerId),
}

struct Twin {
    engine: Engine,
    notices: Subscription,
    from: Duration,
    checkpoint: Checkpoint,
    /// The applications whose masters must collect their grants.
    collectors: FxHashSet<AppId>,
    forecasts: Vec<Forecast>,
    /// The position of each forecast whose start is yet to come, or is this very instant.
    open: FxHashMap<Awaited, usize>,
    /// Those that have been preempted so far, by the application and the ask that got their room.
    victims: FxHashMap<(AppId, Option<u64>), Vec<ContainerId>>,
}

impl Engine {
    /// A [`Forecast`] for every ask that waits, and for every application that waits to start.
    ///
    /// It costs a [checkpoint](Self::checkpoint), a restore and a simulation, on a thread of its own.
    /// That simulation asks the placement policy too, but teaches it nothing.
    pub fn forecast(&self) -> Pending<Vec<Forecast>> {
        self.foresee(None)
    }

    fn foresee(&self, only: Option<AppId>) -> Pending<Vec<Forecast>> {
        self.with_twin(move |mut twin| {
            twin.watch(only, |_| true)?;
            twin.run()
        })
    }

    pub(super) fn imagine(
        &self,
        asker: Asker,
        ask: Ask,
        timeout: Option<Duration>,
    ) -> Pending<Forecast> {
        self.with_twin(move |mut twin| {
            let app = match asker {
                Asker::Job(id) => twin.engine.app(id),
                Asker::New(spec) => twin.engine.submit(*spec).wait()?,
            };
            let (id, mut answer) = app.suppose(ask, timeout);
            twin.engine.settle().wait()?;
            if let Ok(Some(Err(refusal))) = answer.try_recv()
                && !matches!(refusal, Error::TimedOut)
            {
                return Err(refusal);
            }
            twin.watch(Some(app.id), |wait| wait.ask == Some(id))?;
            if twin.forecasts.is_empty() {
                twin.open.insert(Awaited::Grant(app.id, Some(id)), 0);
                twin.forecasts.push(Forecast::default());
            }
            Ok(twin.run()?.remove(0))
        })
    }

    fn with_twin<T: Send + 'static>(
        &self,
        work: impl FnOnce(Twin) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        self.aside(|engine| {
            let (checkpoint, plan) = engine.cut(&engine.record()?)?;
            hush::silently(|| {
                let twin = builder::twin(engine, Arc::new(plan.for_forecast()), &checkpoint)?;
                work(Twin::new(twin, checkpoint)?)
            })
        })
    }
}

impl App {
    /// A [`Forecast`] for its start, or for each of its asks that wait. See [`Engine::forecast`].
    pub fn forecast(&self) -> Pending<Vec<Forecast>> {
        self.engine.foresee(Some(self.id))
    }
}

impl Twin {
    fn new(engine: Engine, checkpoint: Checkpoint) -> Result<Self, Error> {
        let collectors = checkpoint.records.iter().filter_map(|record| match record {
            Record::App(app) if !app.is_job => Some(app.id),
            _ => None,
        });
        let (notices, from, collectors) =
            (engine.subscribe(usize::MAX), engine.now(), collectors.collect());
        engine.settle().wait()?;
        let (forecasts, open, victims) = Default::default();
        Ok(Self { engine, notices, from, checkpoint, collectors, forecasts, open, victims })
    }

    /// Opens a forecast for each wait that is chosen.
    fn watch(
        &mut self,
        only: Option<AppId>,
        is_chosen: impl Fn(&Wait) -> bool,
    ) -> Result<(), Error> {
        let line = self.engine.call(|reply| queue_call(QueueCall::Line(only, reply))).wait()?;
        let keys = self.checkpoint.records.iter().filter_map(|record| match record {
            Record::Ask(ask) => {
                record.lease().and_then(|it| Some(((ask.app, it.id), it.key.as_ref()?)))
            }
            _ => None,
        });
        let keys: FxHashMap<_, &Name> = keys.collect();
        for (wait, place) in line.into_iter().filter(|(wait, _)| is_chosen(wait)) {
            let awaited = match (&wait.wanted, wait.ask) {
                (&Wanted::Extras { role }, Some(ask)) => Awaited::Extra(wait.app, ask, role),
                (&Wanted::Growth { container }, _) => Awaited::Growth(container),
                (_, ask) => Awaited::Grant(wait.app, ask),
            };
            let key = wait.ask.and_then(|ask| keys.get(&(wait.app, ask))).map(ToString::to_string);
            self.open.insert(awaited, self.forecasts.len());
            self.forecasts.push(Forecast { wait: Some(wait), key, place, ..Forecast::default() });
        }
        Ok(())
    }

    fn run(mut self) -> Result<Vec<Forecast>, Error> {
        let mut idle = 0;
        for _ in 0..MOST_DEADLINES {
            let has_news = self.follow_instant()?;
            let hub = self.engine.hub();
            idle = if has_news || hub.has_actor_alarms() { 0 } else { idle + 1 };
            let next = hub.next_alarm().finite();
            let Some(next) = next.filter(|_| !self.open.is_empty() && idle < MOST_IDLE_DEADLINES)
            else {
                break;
            };
            hub.jump_to(next)?;
        }
        Ok(self.forecasts)
    }

    /// Lets all happen that is due now. Returns whether anything did.
    fn follow_instant(&mut self) -> Result<bool, Error> {
        let (mut started, mut has_news) = (Vec::new(), false);
        loop {
            self.engine.drive();
            let Some(notice) = self.notices.try_recv() else { break };
            let notice = notice.map_err(|missed| Error::Rejected { reason: missed.to_string() })?;
            self.follow(notice.kind, &mut started);
            has_news = true;
        }
        started.iter().for_each(|awaited| _ = self.open.remove(awaited));
        Ok(has_news)
    }

    fn follow(&mut self, notice: NoticeKind, started: &mut Vec<Awaited>) {
        let (awaited, node) = match notice {
            NoticeKind::App { app, state: AppState::Running } => (Awaited::Grant(app, None), None),
            NoticeKind::Resized { container } => {
                (Awaited::Growth(container.id), Some(container.node))
            }
            NoticeKind::Granted { container } => {
                let (app, ask) = (container.id.app(), container.ask);
                if self.collectors.contains(&app) {
                    drop(self.engine.app(app).allocate(Allocate::new()).send());
                }
                let core = Awaited::Grant(app, (!container.id.is_master()).then_some(ask));
                let is_extra = !self.open.contains_key(&core);
                (
                    if is_extra { Awaited::Extra(app, ask, container.role) } else { core },
                    Some(container.node),
                )
            }
            NoticeKind::Preempted { app, ask, victims } => {
                return self.victims.entry((app, ask)).or_default().extend(victims);
            }
            _ => return,
        };
        let Entry::Occupied(position) = self.open.entry(awaited) else { return };
        let (forecast, now) = (&mut self.forecasts[*position.get()], self.engine.now());
        (forecast.start, forecast.starts_in) = (Some(now), Some(now - self.from));
        forecast.nodes.extend(node.map(|node| self.engine.hub().node_name(node).to_string()));
        let victims = forecast.wait.as_ref().and_then(|it| self.victims.remove(&(it.app, it.ask)));
        forecast
            .preempts
            .extend(victims.into_iter().flatten().filter(|&it| self.checkpoint.has(it)));
        started.push(awaited);
    }
}
