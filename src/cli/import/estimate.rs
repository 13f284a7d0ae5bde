//! Tasks that hold what an application held, for as long as it ran.
//!
//! An application's resource-seconds over its run time are what it held on average. Beside its
//! master, that is so many containers of one size: the whole ones run all the time, and the
//! fraction is one more that runs for that fraction of it. The size is one that the scheduler
//! grants as it is, so that the replay rounds nothing up.

use std::iter::Sum;

/// Memory is in MiB.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Amounts {
    pub(super) memory: f64,
    pub(super) vcores: f64,
    pub(super) gpus: f64,
}

/// The containers that an application could have had.
pub(super) struct Limits {
    /// Every size is a multiple of this.
    pub(super) smallest: Amounts,
    pub(super) largest: Amounts,
}

pub(super) struct Shape {
    pub(super) master: Option<Amounts>,
    pub(super) task: Amounts,
    pub(super) tasks: u64,
    pub(super) seconds: f64,
    /// How long one more task runs. It may be 0.
    pub(super) extra_seconds: f64,
}

impl Shape {
    /// `used` is in resource-seconds. `master` is the likely size of its master, if it had one.
    pub(super) fn estimate(
        used: Amounts,
        seconds: f64,
        master: Option<Amounts>,
        limits: &Limits,
    ) -> Self {
        // One that held less than a container on average cannot have held one all the time.
        let seconds = to_thousandths(seconds.min(used.memory / limits.smallest.memory)).max(0.001);
        let mean = used.times(1.0 / seconds);
        let master = master.and_then(|size| limits.master_within(size, mean));
        let rest = mean.plus(master.unwrap_or_default().times(-1.0));
        let (task, count) =
            if rest.gpus > 0.0 { by_gpus(rest, limits) } else { by_memory(rest, limits) };
        let task = Amounts { vcores: limits.vcores(rest.vcores / count), ..task };
        let extra_seconds = to_thousandths(count.fract() * seconds);
        Self { master, task, tasks: count as u64, seconds, extra_seconds }
    }

    /// In resource-seconds.
    pub(super) fn used(&self) -> Amounts {
        let tasks = self.task.times(self.tasks as f64 * self.seconds + self.extra_seconds);
        tasks.plus(self.master.unwrap_or_default().times(self.seconds))
    }
}

/// The size and number of tasks that keep the memory exactly, with the fewest vcores each.
fn by_memory(mean: Amounts, limits: &Limits) -> (Amounts, f64) {
    let likely_count = (mean.vcores / limits.smallest.vcores).max(1.0);
    let memory = limits.memory(mean.memory / likely_count, mean.memory);
    (Amounts { memory, ..Amounts::default() }, (mean.memory / memory).max(1.0))
}

/// Those that keep the GPUs exactly, as they are scarcer. A task has one, or part of one.
fn by_gpus(mean: Amounts, limits: &Limits) -> (Amounts, f64) {
    let count = mean.gpus.max(1.0);
    let gpus = to_thousandths(mean.gpus / count).max(0.001);
    let memory = limits.memory(mean.memory / count, f64::INFINITY);
    (Amounts { memory, gpus, ..Amounts::default() }, count)
}

impl Limits {
    /// A master no larger than leaves room for one task, if the application held that much.
    fn master_within(&self, size: Amounts, mean: Amounts) -> Option<Amounts> {
        let room = mean.plus(self.smallest.times(-1.0));
        let vcores = self.vcores(size.vcores.min(room.vcores));
        // Vcore-seconds are cut to whole numbers for each container, so they run low.
        let fits = room.memory >= self.smallest.memory && room.vcores >= vcores / 2.0;
        fits.then(|| Amounts { memory: self.memory(size.memory, room.memory), vcores, gpus: 0.0 })
    }

    fn memory(&self, wanted: f64, most: f64) -> f64 {
        nearest_multiple(wanted, self.smallest.memory, most.min(self.largest.memory))
    }

    fn vcores(&self, wanted: f64) -> f64 {
        nearest_multiple(wanted, self.smallest.vcores, self.largest.vcores)
    }
}

/// At least one step, even if that is above `most`.
fn nearest_multiple(wanted: f64, step: f64, most: f64) -> f64 {
    // Resource-seconds are cut to whole numbers, so one container can seem a little less than one.
    const SLACK: f64 = 1e-3;
    (wanted / step).round().min((most / step + SLACK).floor()).max(1.0) * step
}

/// Times, and parts of a GPU, count in thousandths.
fn to_thousandths(amount: f64) -> f64 {
    (amount * 1e3).round() / 1e3
}

impl Amounts {
    fn times(self, factor: f64) -> Self {
        Self {
            memory: self.memory * factor,
            vcores: self.vcores * factor,
            gpus: self.gpus * factor,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            memory: self.memory + other.memory,
            vcores: self.vcores + other.vcores,
            gpus: self.gpus + other.gpus,
        }
    }
}

impl Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::plus)
    }
}
