//! What a replay needs of a job's master, however that goes about its work.

use std::time::Duration;

use super::Figures;
use super::crew::CrewMaster;
use super::master::{Master, Stay};
use super::timeline::Levels;
use crate::harness::trace::Job;
use crate::{Allocate, App, Container, ContainerId, Error, Exit, Resources};

pub(super) trait Conduct {
    /// How many more containers it needs.
    fn wanted(&self) -> u64;

    /// Whether it has tasks to run, and no container for any.
    fn is_starved(&self) -> bool;

    fn first_task(&self) -> Option<Duration>;

    /// Each turn begins with this. Returns how many tasks have told of their ends meanwhile.
    fn catch_up(&mut self, now: Duration) -> u64;

    fn is_done(&self, now: Duration) -> bool;

    /// When it next has something to say, if nothing happens to its containers.
    fn next_call(&self, now: Duration) -> Option<Duration>;

    /// Its next call. The same asks are in the one after, unless this is [accepted](Self::accepted).
    fn request(&mut self, now: Duration, default_size: &Resources) -> Allocate;

    fn accepted(&mut self);

    /// Takes a container. Returns its size, and its run time if it ends by itself.
    fn launch(
        &mut self,
        container: &Container,
        node: usize,
        since: Duration,
    ) -> (Levels, Option<Duration>);

    /// Takes note of a container's end, and tells `left` of it and of all that end with it.
    fn ended(
        &mut self,
        container: ContainerId,
        end: (Exit, Duration),
        figures: &mut Figures,
        left: &mut dyn FnMut(Stay),
    );

    /// Makes the calls that an allocation has no place for. `resized` is told of each stay that has
    /// ended for that, with the container's new size.
    fn follow_up(
        &mut self,
        _: &App,
        _now: Duration,
        _resized: &mut dyn FnMut(Stay, Levels),
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The attempt is over, with its asks and containers. The next keeps the completed tasks.
    /// Returns how many tasks are cut short, and the containers' time that they have had.
    fn restart(&mut self, now: Duration, left: &mut dyn FnMut(Stay)) -> (u64, Duration);
}

/// It makes one call in each `interval`.
pub(super) fn of(job: &Job, interval: Duration) -> Box<dyn Conduct> {
    match &job.terms.crew {
        Some(crew) => Box::new(CrewMaster::new(job, crew)),
        None => Box::new(Master::new(job, interval)),
    }
}
