//! What is on its way to the schedulers, and the count of what has become of it.
//!
//! Tickets that find a place are not reported back. So when the queues must know what the nodes
//! look like with every ticket placed, they ask the schedulers for receipts.

mod shapes;
#[cfg(test)]
mod tests;
mod turnover;

use std::mem;
use std::sync::Arc;

pub(super) use self::shapes::{Shapes, Supply};

use self::turnover::Turnover;
use super::ids::{PartitionId, Sparse};
use super::tree::Cluster;
use crate::ledger::{Preference, Reach, ShapeId, Ticket};
use crate::protocol::{Batch, Event, Outbox, Run, TicketsState};

#[derive(Default)]
pub(super) struct Tickets {
    shapes: Shapes,
    batch: Batch,
    in_batch: u32,
    /// About how many runs the last batch had, which the next is given room for.
    last_runs: usize,
    /// How many batches the pool has been sent, which also says whose turn it is.
    sent: u64,
    /// How many of those it had been sent when it was last asked for receipts.
    sent_with_receipts: u64,
    receipts_due: usize,
    tally: Tally,
    /// By partition.
    turnovers: Sparse<Turnover>,
}

/// What has become of the tickets so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) issued: u64,
    pub(super) released: u64,
    pub(super) refunded: u64,
}

impl Tally {
    /// The tickets that are in flight or granted.
    pub(super) fn live(&self) -> u64 {
        self.issued - self.released - self.refunded
    }
}

impl Tickets {
    #[inline]
    pub(super) fn shapes(&self) -> &Shapes {
        &self.shapes
    }

    #[inline]
    pub(super) fn shapes_mut(&mut self) -> &mut Shapes {
        &mut self.shapes
    }

    pub(super) fn tally(&self) -> Tally {
        self.tally
    }

    pub(super) fn state(&self, cluster: &Cluster) -> TicketsState {
        let labels = cluster.partitions().iter().map(|partition| partition.label.clone());
        let turnovers = labels.zip(self.turnovers.iter().map(|(_, it)| it.state())).collect();
        TicketsState {
            released: self.tally.released,
            batches: (self.sent, self.sent_with_receipts),
            turnovers,
        }
    }

    /// For tickets of which none has been sent or released.
    pub(super) fn restore(&mut self, state: &TicketsState, cluster: &Cluster) {
        self.tally.issued += state.released;
        self.tally.released = state.released;
        (self.sent, self.sent_with_receipts) =
            (state.batches.0, state.batches.1.min(state.batches.0));
        for (label, turnover) in &state.turnovers {
            cluster.find(label).inspect(|&partition| self.turnovers[partition].restore(*turnover));
        }
    }

    /// Counts `count` tickets, of which `first` is the first.
    #[inline]
    pub(super) fn issue(&mut self, first: &Ticket, count: u32) {
        self.shapes[first.charge.shape].spend(count);
        self.tally.issued += u64::from(count);
    }

    #[inline]
    pub(super) fn count_released(&mut self, shape: ShapeId, count: u32) {
        self.turnovers[self.shapes[shape].partition()].count_released(count);
        self.tally.released += u64::from(count);
    }

    pub(super) fn count_refunded(&mut self, count: u32) {
        self.tally.refunded += u64::from(count);
    }

    /// Counts containers other than masters that are charged in a partition, or discharged.
    #[inline]
    pub(super) fn count_workers(&mut self, partition: PartitionId, change: i64) {
        self.turnovers[partition].count_workers(change);
    }

    /// The time by which [turnovers](Turnover) are measured.
    #[inline]
    pub(super) fn moment(&self) -> u64 {
        self.tally.released
    }

    /// Begins a partition's next turnover if this one is over, and has had `shortest` releases.
    pub(super) fn turn_over(&mut self, partition: PartitionId, shortest: usize) -> bool {
        self.turnovers[partition].turn(self.tally.released, shortest)
    }

    /// Whether a whole turnover of a partition has passed since a [moment](Self::moment).
    pub(super) fn has_turned_over(&self, partition: PartitionId, since: u64) -> bool {
        self.turnovers.get(partition).is_some_and(|turnover| turnover.has_passed_since(since))
    }

    /// Adds a ticket that has been issued to the next batch.
    #[inline]
    pub(super) fn send(
        &mut self,
        ticket: Ticket,
        near: Option<(&Arc<Preference>, Reach)>,
        out: &mut Outbox,
    ) {
        let entry = &mut self.shapes[ticket.charge.shape];
        if entry.listed_in.0 != self.sent {
            entry.listed_in = (self.sent, self.batch.shapes.len() as u8);
            self.batch.shapes.push(Arc::clone(entry.shape()));
        }
        let (Ticket { container, ask, charge }, shape) = (ticket, entry.listed_in.1);
        let follows = |run: &&mut Run| {
            (run.account, run.shape) == (charge.account, shape)
                && run.first.later_by(run.count.into()) == container
        };
        if let Some(run) = self.batch.runs.last_mut().filter(follows) {
            run.count += 1;
        } else {
            let preference = near.map(|(preference, reach)| {
                self.batch.preferences.push((Arc::clone(preference), reach));
                (self.batch.preferences.len() - 1) as u8
            });
            if self.batch.runs.is_empty() {
                self.batch.runs.reserve_exact(self.last_runs);
            }
            let account = charge.account;
            self.batch.runs.push(Run {
                first: container,
                ask,
                account,
                count: 1,
                shape,
                preference,
            });
        }
        self.in_batch += 1;
        if self.in_batch == Batch::TICKETS {
            self.flush(out);
        }
    }

    pub(super) fn flush(&mut self, out: &mut Outbox) {
        if self.in_batch > 0 {
            let scheduler = self.sent % out.layout.schedulers as u64;
            (self.sent, self.in_batch) = (self.sent + 1, 0);
            self.last_runs = self.batch.runs.len().next_power_of_two();
            out.send(Event::Scheduler(scheduler as usize, Box::new(mem::take(&mut self.batch))));
        }
    }

    /// Whether every ticket is known to have been placed or refunded.
    pub(super) fn are_settled(&self) -> bool {
        self.in_batch == 0 && self.sent == self.sent_with_receipts && !self.await_receipts()
    }

    #[inline]
    pub(super) fn await_receipts(&self) -> bool {
        self.receipts_due > 0
    }

    /// Asks each scheduler that may have tickets in hand to say when it has none.
    pub(super) fn ask_for_receipts(&mut self, out: &mut Outbox) {
        self.flush(out);
        let schedulers = out.layout.schedulers as u64;
        for batch in (self.sent_with_receipts..self.sent).take(schedulers as usize) {
            let empty = Batch { wants_receipt: true, ..Batch::default() };
            out.send(Event::Scheduler((batch % schedulers) as usize, Box::new(empty)));
            self.receipts_due += 1;
        }
        self.sent_with_receipts = self.sent;
    }

    pub(super) fn on_receipt(&mut self) {
        self.receipts_due -= 1;
    }
}
