//! Tasks that do the work that an application did.
//!
//! Its resource-seconds, less its master's, are so many container-seconds of one size. That size is
//! one that the scheduler grants as it is, so that the replay rounds nothing up. What a history does
//! not tell is how many containers the application would have run at once. Where it had room, it is
//! taken to have had all that it wanted.

use std::iter::Sum;

use super::answer::{App, Size};
use super::crowding::Starved;

/// An application that is short of room is taken to want so many times what it has.
const LIKELY_APPETITE: f64 = 2.0;
const GREATEST_APPETITE: f64 = 20.0;
/// The seconds that a master may take to get its containers where there is room.
const STARTUP: f64 = 10.0;
/// How near a whole number of containers an average must be for that to be no accident.
const STEADY_WITHIN: f64 = 0.15;
/// Resource-seconds are cut to whole numbers, so one container can seem a little less than one.
const SLACK: f64 = 1e-3;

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
    /// For how long the job goes on without a task.
    pub(super) tail_seconds: f64,
    /// The least and the most that `seconds` may really have been.
    pub(super) bounds: [f64; 2],
}

impl Shape {
    /// `used` is in resource-seconds. `master` is the likely size of its master, if it had one.
    pub(super) fn estimate(
        used: Amounts,
        run: f64,
        starved: Starved,
        master: Option<Amounts>,
        limits: &Limits,
    ) -> Self {
        let is_managed = master.is_some();
        let master = master.and_then(|size| limits.master_within(size, used, run));
        let work = used.plus(master.unwrap_or_default().times(-run));
        let (task, serial) =
            if work.gpus > 0.0 { by_gpus(work, run, limits) } else { by_memory(work, limits) };
        let task = Amounts { vcores: limits.vcores(work.vcores / serial), ..task };

        // One that did less than a container's work had none at times, most likely while it starved.
        let (longest, bare) = (run.min(serial), (run - serial).max(0.0));
        let is_one_container = is_managed && master.is_none() && serial < 1.5 * run;
        let tail = if is_one_container { bare } else { (bare - starved.likely).max(0.0) };
        let with = |starved: f64, appetite: f64| {
            longest - (starved - bare).clamp(0.0, longest) * (1.0 - 1.0 / appetite)
        };
        // A full cluster takes nothing from one that has had the same containers from its start on.
        // Vcores show that best, since a master's are known better than its memory.
        let containers = (work.vcores / task.vcores / run - SLACK).ceil();
        let lacking = containers * run - work.vcores / task.vcores;
        let is_steady = lacking <= (containers * STARTUP).min(run * STEADY_WITHIN);
        let appetite = if is_steady { 1.0 } else { LIKELY_APPETITE };
        let all = match is_one_container {
            true => [longest; 3],
            false => {
                [with(starved.possibly, GREATEST_APPETITE), with(starved.likely, appetite), longest]
            }
        };
        let [shortest, seconds, longest] = all.map(|it| to_thousandths(it).max(0.001));
        let tasks = (serial / seconds + SLACK).floor().max(1.0);
        Self {
            master,
            task,
            tasks: tasks as u64,
            seconds,
            extra_seconds: to_thousandths((serial - tasks * seconds).max(0.0)),
            tail_seconds: to_thousandths(tail),
            bounds: [shortest, longest],
        }
    }

    /// In resource-seconds, for a job that runs for so long.
    pub(super) fn used(&self, run: f64) -> Amounts {
        let tasks = self.task.times(self.tasks as f64 * self.seconds + self.extra_seconds);
        tasks.plus(self.master.unwrap_or_default().times(run))
    }
}

/// The size and the container-seconds of tasks that keep the memory exactly, with the fewest vcores.
fn by_memory(work: Amounts, limits: &Limits) -> (Amounts, f64) {
    let likely_seconds = (work.vcores / limits.smallest.vcores).max(1.0);
    let memory = limits.memory(work.memory / likely_seconds, f64::INFINITY);
    (Amounts { memory, ..Amounts::default() }, work.memory / memory)
}

/// Those that keep the GPUs exactly, as they are scarcer. A task has one, or part of one.
fn by_gpus(work: Amounts, run: f64, limits: &Limits) -> (Amounts, f64) {
    let seconds = work.gpus.max(run.min(work.vcores));
    let gpus = to_thousandths(work.gpus / seconds).max(0.001);
    let memory = limits.memory(work.memory / seconds, f64::INFINITY);
    (Amounts { memory, gpus, ..Amounts::default() }, seconds)
}

impl Limits {
    /// A master no larger than leaves some work for tasks, if the application held more than it.
    fn master_within(&self, size: Amounts, used: Amounts, run: f64) -> Option<Amounts> {
        // Each container's resource-seconds are cut to whole numbers, so a rest of 1 may be none.
        let least = self.smallest.times(2.0_f64.max(run * SLACK));
        let room = used.plus(least.times(-1.0)).times(1.0 / run);
        let vcores = self.vcores(size.vcores.min(room.vcores.floor()));
        let tasks = (used.vcores - vcores * run) / self.smallest.vcores;
        let room_memory = room.memory.min((used.memory - tasks * self.smallest.memory) / run);
        let steps = (room.memory / self.smallest.memory).floor();
        let memory = self.memory(size.memory, room_memory).min(steps * self.smallest.memory);
        (memory > 0.0 && room.vcores >= vcores).then_some(Amounts { memory, vcores, gpus: 0.0 })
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
    (wanted / step).round().min((most / step + SLACK).floor()).max(1.0) * step
}

/// Times, and parts of a GPU, count in thousandths.
fn to_thousandths(amount: f64) -> f64 {
    (amount * 1e3).round() / 1e3
}

impl From<Size> for Amounts {
    fn from(size: Size) -> Self {
        Self { memory: size.memory as f64, vcores: size.vcores as f64, gpus: size.gpus as f64 }
    }
}

impl Amounts {
    /// In resource-seconds.
    pub(super) fn used_by(app: &App) -> Self {
        let (vcores, gpus) = (app.vcore_seconds.max(0), app.gpu_seconds().max(0));
        Size { memory: app.memory_seconds, vcores, gpus }.into()
    }

    pub(super) fn get(self, name: &str) -> f64 {
        match name {
            "memory" | "memory-mb" => self.memory,
            "vcores" => self.vcores,
            _ => self.gpus,
        }
    }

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
