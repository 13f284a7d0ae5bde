//! The lines of a run that has no host: a scenario's or random ones, with faults between them.

use super::generate::Generator;
use super::report::Outcome;
use super::run::Run;
use super::tape::{Source, Tape};
use super::trace::{Setup, Trace};
use super::{Check, CheckError, Fault, Violation};
use crate::harness::scenario::command::{AppOrder, Command};
use crate::harness::scenario::draft::{Conf, Setting};
use crate::harness::scenario::error::Halt;
use crate::harness::scenario::world::World;
use crate::harness::scenario::{Driver, Scenario};

/// How often a random run has a fault between two lines.
const FAULT_CHANCE: f64 = 0.3;
/// The line that puts the check's own settings in force.
pub(super) const SETTINGS: &str = "settings";

pub(super) fn play(check: &Check, scenario: &Scenario, setup: Setup, tape: Tape) -> Outcome {
    let mut run = Run::new(check, setup, tape, None);
    let steps = scenario.steps.iter().filter(|step| !step.command.is_question());
    let mut lines = check.settings.iter().map(|_| SETTINGS).chain(steps.map(|step| &*step.text));
    let verdict = lines.try_for_each(|line| {
        run.play(line)?;
        maybe_strike(&mut run, None)
    });
    run.finish(verdict)
}

pub(super) fn invent(check: &Check, mut generator: Generator, setup: Setup, tape: Tape) -> Outcome {
    let mut run = Run::new(check, setup, tape, None);
    let (opening, length) = (generator.opening(), generator.length());
    let verdict = opening.iter().try_for_each(|line| run.play(line));
    let verdict = verdict.and_then(|()| improvise(&mut run, &mut generator, length));
    run.finish(verdict)
}

pub(super) fn replay(check: &Check, trace: &Trace, tape: Tape) -> Outcome {
    let mut run = Run::new(check, trace.setup.clone(), tape, None);
    let verdict = trace.lines.iter().try_for_each(|line| {
        run.tape().source = Source::listed(line.order.iter().copied());
        run.play(&line.text)
    });
    run.finish(verdict)
}

pub(super) fn improvise(
    run: &mut Run<'_>,
    generator: &mut Generator,
    actions: usize,
) -> Result<(), Violation> {
    (0..actions).try_for_each(|_| {
        let action = generator.action(&run.targets().unwrap_or_default());
        run.play(&action)?;
        maybe_strike(run, Some(generator))
    })
}

/// Lets the tape choose a fault, or none. A generator gives a refresh something to change.
fn maybe_strike(run: &mut Run<'_>, generator: Option<&mut Generator>) -> Result<(), Violation> {
    let Some(targets) = run.targets() else { return Ok(()) };
    // What a generator does next depends on more than the state of the cluster.
    if generator.is_none() {
        run.note_rest();
    }
    let mut faults = run.check.faults.clone();
    let may_restore = faults.contains(&Fault::Restore) && targets.may_crash;
    let restores = run.tape().dice().map(|dice| may_restore && dice.restores());
    if restores == Some(true) {
        strike(run, Fault::Restore, &["restore".into()])?;
    }
    faults.retain(|&fault| restores.is_none() || fault != Fault::Restore);
    let chosen = run.tape().choose_fault(&faults, |fault| fault.strikes(&targets), FAULT_CHANCE);
    let Some((fault, mut lines)) = chosen else { return Ok(()) };
    if let Some(generator) = generator.filter(|_| fault == Fault::Refresh) {
        let changes =
            generator.settings().into_iter().filter(|line| !line.starts_with("set yarn."));
        lines.splice(..0, changes);
    }
    strike(run, fault, &lines)
}

fn strike(run: &mut Run<'_>, fault: Fault, lines: &[String]) -> Result<(), Violation> {
    let first = run.outcome.trace.lines.len();
    *run.outcome.faults.entry(fault).or_default() += 1;
    run.outcome.strikes.push(first..first + lines.len());
    lines.iter().try_for_each(|line| run.play(line))
}

/// Runs skip the lines that cannot be carried out, so a scenario that is refused would pass.
pub(super) fn vet(check: &Check, scenario: &Scenario) -> Result<(), CheckError> {
    let refuse =
        |line, cause: String| Err(CheckError::Input(scenario.mistake(line, cause).to_string()));
    let mut world = World::new(Driver::simulated(0));
    check.own_settings().map(|settings| world.execute(&settings));
    let (mut refusal, mut has_work) = (None, false);
    for step in &scenario.steps {
        let (line, command) = (Some(step.line), &step.command);
        let writes = matches!(command, Command::Setting(Setting::Key { .. } | Setting::Conf(_)));
        if writes && check.settings.is_some() {
            return refuse(line, "the check has settings of its own; remove this line".into());
        }
        let is_work = matches!(
            command,
            Command::Submit(_) | Command::App { order: AppOrder::Ask { .. }, .. }
        );
        match world.execute(command) {
            Err(Halt::Mistake(mistake)) => return refuse(line, mistake),
            Err(Halt::Refused(reason)) if is_work && step.expected.is_empty() => {
                (refusal, has_work) = (Some((line, reason)), false);
                break;
            }
            Err(Halt::Refused(reason)) if is_work => _ = refusal.get_or_insert((line, reason)),
            _ => has_work |= is_work,
        }
    }
    match (world.cluster(), refusal) {
        (Err(Halt::Refused(reason)), _) => {
            refuse(None, format!("the scenario's engine never starts: {reason}"))
        }
        (_, Some((line, reason))) if !has_work => refuse(
            line,
            format!(
                "this is refused even without a fault, so the check would pass in vain: {reason}"
            ),
        ),
        _ => Ok(()),
    }
}

impl Check {
    pub(super) fn own_settings(&self) -> Option<Command> {
        let settings = Box::new(self.settings.clone()?);
        Some(Command::Setting(Setting::Conf(Conf::Toml(Ok(settings)))))
    }
}
