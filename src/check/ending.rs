//! The end of every run: the faults stop, and progress and the laws are demanded.

use std::time::Duration;

use super::advise::follow_advice;
use super::laws::{self, View};
use super::run::{Run, Stop};
use super::turnover::{self, demand_that_nobody_starves};
use super::{Violation, judge, restore};
use crate::harness::scenario::error::Halt;

/// How many times all work is made to complete before the applications are ended.
const WAVES: usize = 2;
/// The rounds of preemption that pass, beside a grace period, before the cluster counts as calm.
const CALM_ROUNDS: u32 = 3;
/// How many times as long the cluster must be calm before a law counts as broken.
const SECOND_CHANCE: u32 = 20;
/// Preemption goes round in circles once it has killed, for unchanged demand, so many times as many
/// containers as ran, or as [`FEW_CONTAINERS`].
const MOST_KILLS_EACH: u64 = 10;
const FEW_CONTAINERS: usize = 20;

impl Run<'_> {
    /// Its lines follow from the state, so they are not part of the trace.
    pub(super) fn end(&mut self) -> Result<(), Violation> {
        let lines = self.outcome.trace.lines.len();
        let outcome = self.unobserved(Self::wind_down);
        self.outcome.trace.lines.truncate(lines);
        match outcome {
            Err(Stop::Violated(violation)) => Err(violation),
            Ok(()) | Err(Stop::Skipped) => Ok(()),
        }
    }

    fn wind_down(&mut self) -> Result<(), Stop> {
        if self.tape().is_cut() {
            return Ok(());
        }
        if let Err(Halt::Refused(reason) | Halt::Mistake(reason)) = self.world.cluster() {
            return Err(Violation::new(judge::STARTS, reason).into());
        }
        self.rest()?;
        self.note_rest();
        self.tape().pass();
        if self.tape().is_cut() {
            return Ok(());
        }
        self.restore_if_due()?;
        self.let_time_pass(1)?;
        if self.watch.demand_the_eventual().is_err() {
            self.let_time_pass(SECOND_CHANCE)?;
        }
        self.watch.demand_the_eventual()?;
        let mut view = self.demand_the_laws()?;
        // A remedy may serve all that waits, so half of the runs put it off until after the waves.
        let advises_first = self.outcome.trace.setup.seed % 2 == 1;
        if let Some(before) = view.take_if(|_| advises_first) {
            view = follow_advice(self, before)?;
        }
        if let Some(view) = view {
            demand_that_nobody_starves(self, view)?;
        }
        for _ in 0..WAVES {
            self.demand_that_nothing_sleeps()?;
            let workers = self.history.live.keys().filter(|container| !container.is_master());
            for container in Vec::from_iter(workers.copied()) {
                turnover::complete(self, container)?;
            }
            self.rest()?;
            self.demand_the_laws()?;
        }
        if !advises_first {
            self.let_time_pass(1)?;
            self.demand_the_laws()?.map(|view| follow_advice(self, view)).transpose()?;
        }
        restore::judge_records(self)?;
        // One by one, so that those who wait behind each get their turn.
        for app in self.targets().unwrap_or_default().apps {
            self.demand_that_nothing_sleeps()?;
            self.play(&format!("kill-now {app}"))?;
            self.demand_the_laws()?;
        }
        self.rest()?;
        Ok(self.last_rest().map_or(Ok(()), judge::zero)?)
    }

    /// Judges the laws from a rest. What seems to break one is given time, and then far more.
    /// Returns the view that passed, unless nothing waits.
    pub(super) fn demand_the_laws(&mut self) -> Result<Option<View>, Stop> {
        if !self.has_waits() {
            return Ok(None);
        }
        let mut view = self.view()?;
        if view.has_competing_gangs() {
            self.outcome.coverage.competing_gang_runs = 1;
        }
        for patience in [1, SECOND_CHANCE] {
            if laws::at_rest(&view).is_ok() {
                return Ok(Some(view));
            }
            self.let_time_pass(patience)?;
            view = self.view()?;
        }
        laws::at_rest(&view)?;
        Ok(Some(view))
    }

    /// Goes from a rest to one at which the cluster has been calm for `patience` times as long as
    /// preemption or a locality delay could take.
    pub(super) fn let_time_pass(&mut self, patience: u32) -> Result<(), Stop> {
        if !self.has_waits() {
            return Ok(());
        }
        let (engine, settings) = (self.engine()?, &self.world.cluster()?.settings);
        let preemption = settings.preemption.map_or(Duration::ZERO, |it| {
            it.grace.max(it.balance_grace.unwrap_or_default()) + it.interval * CALM_ROUNDS
        });
        let calm = preemption.max(self.masters.longest_delay(settings)).saturating_mul(patience);
        let changes = |run: &Self| run.history.grants + run.history.kills;
        let most_kills = MOST_KILLS_EACH * self.history.live.len().max(FEW_CONTAINERS) as u64;
        let (kills, mut until) = (self.history.kills, engine.now().saturating_add(calm));
        while engine.now() < until {
            let (before, soonest) = (changes(self), engine.now() + Duration::from_secs(1));
            engine.jump_to(engine.next_deadline().unwrap_or(until).max(soonest).min(until))?;
            self.let_engine_run(&engine)?;
            self.follow()?;
            if changes(self) > before || engine.now() >= until {
                self.rest()?;
            }
            if changes(self) > before {
                until = engine.now().saturating_add(calm);
            }
            if self.history.kills - kills > most_kills {
                let waits = Vec::from_iter(self.all_waits()?.iter().map(ToString::to_string));
                let detail = format!(
                    "preemption has killed over {most_kills} containers for the same demand, and \
                     goes on: {}",
                    waits.join(" ")
                );
                return Err(Violation::new(laws::NO_KILL_IS_WASTED, detail).into());
            }
        }
        Ok(())
    }

    /// Has the queues rebuild their order and limits from scratch. If that grants something, it had
    /// been forgotten. Parked demand is the audit's to judge: waking it would charge tickets for a
    /// moment, and others could pass it meanwhile.
    fn demand_that_nothing_sleeps(&mut self) -> Result<(), Stop> {
        if !self.has_waits() {
            return Ok(());
        }
        let standing = |run: &Self| {
            let active = run.last_rest().map(|it| it.queues[0].active_apps);
            (run.history.starts, active, run.outcome.coverage.refunds)
        };
        let (before, grants, waits) = (standing(self), self.history.grants, self.all_waits()?);
        self.engine()?.rethink()?;
        self.rest()?;
        // Under Hadoop's rules this can also let a master in, which changes what is due to whom. So does
        // a ticket that comes back: while it is charged, it raises the limit of the other users.
        if self.history.grants > grants && standing(self) == before {
            let waits = Vec::from_iter(waits.iter().map(ToString::to_string)).join(" ");
            let detail = format!("containers were granted only after a nudge. Until then: {waits}");
            return Err(Violation::new(judge::PROGRESS, detail).into());
        }
        Ok(())
    }
}
