//! Taking a checkpoint while the engine runs.
//!
//! The shards copy their records a slice at a time, between their other work, and note what changes
//! meanwhile. Only then is the engine brought to rest, for as long as the queues' agenda takes.

use std::future::poll_fn;
use std::sync::Arc;
use std::{mem, thread};

use futures_channel::oneshot;

use super::{Engine, Pending, queue_call};
use crate::config::Plan;
use crate::protocol::{
    Copying, Error, Event, QueueCall, Record, Responder, ShardEvent, Subject, Tap,
};
use crate::runtime::{Checkpoint, Mail};

impl Engine {
    /// The state of the engine at one moment after this is awaited, to be
    /// [restored](crate::EngineBuilder::restore). Scheduling goes on while it is copied.
    pub fn checkpoint(&self) -> Pending<Checkpoint> {
        self.aside(|engine| engine.checkpoint_from(&engine.record()?))
    }

    pub(super) fn checkpoint_from(&self, tap: &Tap) -> Result<Checkpoint, Error> {
        let (mut checkpoint, plan) = self.cut(tap)?;
        checkpoint.agenda.iter_mut().for_each(|agenda| agenda.settings = plan.fingerprint());
        Ok(checkpoint)
    }

    /// Does blocking work that holds up neither the caller's runtime nor the engine. On a simulated
    /// engine it begins at rest, and leaves the order of delivery as it was.
    pub(super) fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        let engine = self.clone();
        self.pending(async move {
            if let Some(simulation) = &engine.core.simulation {
                engine.quiet().await?;
                let simulation = simulation.lock();
                simulation.borrow_mut().is_aside = true;
                let answer = work(&engine);
                simulation.borrow_mut().is_aside = false;
                return answer;
            }
            let (sender, receiver) = oneshot::channel();
            let own = engine.clone();
            let helper = thread::Builder::new().name("heddle-aside".into());
            let helper = helper.spawn(move || drop(sender.send(work(&own))));
            helper.map_err(|error| Error::NoThreads { reason: error.to_string() })?;
            receiver.await.unwrap_or_else(|_| Err(engine.hub().silence()))
        })
    }

    /// A tap that has every record, and gets every later change.
    pub(super) fn record(&self) -> Result<Tap, Error> {
        let tap = self.hub().journal.tap();
        for shard in 0..self.hub().layout.shards {
            let mut copying = Copying { tap: Arc::clone(&tap), left: None };
            while copying.left.as_ref().is_none_or(|left| !left.is_empty()) {
                let slice =
                    |reply| Event::Shard(shard, ShardEvent::Copy(Box::new((copying, reply))));
                copying = self.call(slice).wait()?;
            }
        }
        Ok(tap)
    }

    /// Empties a tap while nothing is in flight. Also returns the settings of that moment.
    pub(super) fn cut(&self, tap: &Tap) -> Result<(Checkpoint, Arc<Plan>), Error> {
        let (hub, (sender, receiver)) = (self.hub(), oneshot::channel());
        let hold = hub.hold();
        let read = |_| (hub.head(), mem::take(&mut *tap.lock()));
        let (head, mut updates, answer) = self.block_on(async {
            let (head, updates) =
                self.driven(poll_fn(|cx| hub.door.at_rest(cx.waker(), read))).await?;
            hub.door.let_in()?;
            hub.deliver(Mail::Signal(queue_call(QueueCall::Agenda(Responder::Direct(sender)))));
            Ok((head, updates, self.driven(receiver).await))
        })?;
        let (cluster, mut agenda, plan) = answer.unwrap_or_else(|_| Err(hub.silence()))?;
        agenda.draws.extend(hub.draws());
        drop(hold);
        if hub.setup.is_durable {
            self.block_on(self.stored())?;
        }
        updates.push((Subject::Cluster, Some(Record::Cluster(Box::new(cluster)))));
        Ok((Checkpoint::new(head, updates, Some(Box::new(agenda))), plan))
    }
}
