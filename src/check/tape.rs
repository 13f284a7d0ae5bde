//! Every choice of a run goes through one tape, so that a run can be drawn, listed and replayed.
//!
//! Choice 0 is always the dull one: no fault, the first lane with mail, and no call before the
//! engine is at rest. A run's other choices are its deviations.

use std::collections::VecDeque;
use std::mem;

use fastrand::Rng;

use super::fault::{Fault, Targets};
use crate::engine::probe::Turn;

/// How often a random run has a restore between two lines.
const RESTORE_CHANCE: f64 = 0.05;

pub(super) enum Source {
    Random {
        dice: Rng,
        haste: f64,
        /// Restores have dice of their own, so that a seed is the same run with them and without.
        restores: Rng,
    },
    /// Follows a list, and then makes the dull choice. It notes how many options there were.
    Listed { choices: VecDeque<usize>, options: Vec<usize> },
}

impl Source {
    /// The seed also decides how often the host goes on before the engine is at rest.
    pub(super) fn random(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed ^ 0x5EED_7A9E);
        Self::Random {
            haste: [0.02, 0.1, 0.3][dice.usize(..3)],
            dice,
            restores: Rng::with_seed(!seed),
        }
    }

    pub(super) fn listed(choices: impl IntoIterator<Item = usize>) -> Self {
        Self::Listed { choices: choices.into_iter().collect(), options: Vec::new() }
    }
}

pub(super) struct Tape {
    pub(super) source: Source,
    /// The choices of order since this was last taken.
    recorded: Vec<usize>,
    pub(super) mode: Mode,
    /// A lane that is passed over until the engine is next at rest.
    pub(super) stalled: Option<usize>,
    /// The host chose to go on while mail was in flight.
    pub(super) interrupted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// The host waits for an answer, so some lane must take a turn.
    Waiting,
    /// The host may go on instead.
    Drifting,
    /// The judge looks at the engine, which is no part of the run.
    Judging,
}

impl Tape {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            recorded: Vec::new(),
            mode: Mode::Waiting,
            stalled: None,
            interrupted: false,
        }
    }

    pub(super) fn take_recorded(&mut self) -> Vec<usize> {
        let mut recorded = mem::take(&mut self.recorded);
        recorded
            .truncate(recorded.iter().rposition(|&choice| choice != 0).map_or(0, |last| last + 1));
        recorded
    }

    /// A choice that shows in the lines of the trace, and so is not recorded. At random, the dull
    /// one is left with the given chance.
    pub(super) fn choose(&mut self, options: usize, chance: f64) -> usize {
        match &mut self.source {
            _ if options < 2 => 0,
            Source::Random { dice, .. } => {
                usize::from(dice.f64() < chance) * dice.usize(1..options)
            }
            Source::Listed { choices, options: noted } => {
                noted.push(options);
                choices.pop_front().filter(|&choice| choice < options).unwrap_or(0)
            }
        }
    }

    pub(super) fn choose_recorded(&mut self, options: usize) -> usize {
        let choice = self.choose(options, 1.0 - 1.0 / options as f64);
        self.recorded.extend((options > 1).then_some(choice));
        choice
    }

    /// One of the ways in which one of `faults` can strike, or none. At random each kind is as likely
    /// as the others; in a list, the whole choice is one deviation.
    pub(super) fn choose_fault(
        &mut self,
        faults: &[Fault],
        targets: &Targets,
        chance: f64,
    ) -> Option<(Fault, Vec<String>)> {
        let ways =
            |&fault: &Fault| fault.strikes(targets).into_iter().map(move |lines| (fault, lines));
        if let Source::Random { dice, .. } = &mut self.source {
            let others = Vec::from_iter(faults.iter().filter(|&&fault| fault != Fault::Restore));
            let fault = dice.choice(others).filter(|_| dice.f64() < chance)?;
            return dice.choice(ways(fault));
        }
        let mut all: Vec<_> = faults.iter().flat_map(ways).collect();
        Some(all.swap_remove(self.choose(all.len() + 1, chance).checked_sub(1)?))
    }

    /// In a list, a restore is chosen like any other fault.
    pub(super) fn chooses_restore(&mut self) -> bool {
        match &mut self.source {
            Source::Random { restores, .. } => restores.f64() < RESTORE_CHANCE,
            Source::Listed { .. } => false,
        }
    }

    pub(super) fn next_turn(&mut self, possible: &[Turn]) -> Option<Turn> {
        if self.mode == Mode::Judging {
            return possible.first().copied();
        }
        let lively: Vec<Turn> =
            possible.iter().copied().filter(|turn| Some(turn.lane) != self.stalled).collect();
        let choice = match (self.mode, &mut self.source) {
            // Nothing but the stalled lane has work, so the host gets ahead of it.
            (Mode::Drifting, _) if lively.is_empty() => 0,
            (_, _) if lively.is_empty() => return possible.first().copied(),
            (Mode::Drifting, Source::Random { dice, haste, .. }) => {
                let choice =
                    if dice.f64() < *haste { lively.len() } else { dice.usize(..lively.len()) };
                self.recorded.push(choice);
                choice
            }
            (Mode::Drifting, _) => self.choose_recorded(lively.len() + 1),
            _ => self.choose_recorded(lively.len()),
        };
        self.interrupted |= choice == lively.len();
        lively.get(choice).copied()
    }
}

/// The next list of choices in depth-first order that deviates at most `bound` times, given the
/// last one and the options that it met.
pub(super) fn next_list(last: &[usize], options: &[usize], bound: usize) -> Option<Vec<usize>> {
    let mut choices = last.to_vec();
    choices.resize(options.len(), 0);
    while let Some(choice) = choices.pop() {
        let deviations = choices.iter().filter(|&&earlier| earlier != 0).count();
        if choice + 1 < options[choices.len()] && deviations < bound {
            choices.push(choice + 1);
            return Some(choices);
        }
    }
    None
}
