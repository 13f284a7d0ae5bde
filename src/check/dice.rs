//! The choices of a random run. Its seed picks one of three ways to order the steps.

use fastrand::Rng;
use rustc_hash::FxHashMap;

/// How often a random run has a restore between two lines.
const RESTORE_CHANCE: f64 = 0.05;
/// How often a flush stops part way, in a run that splits them and has no priorities.
const SPLIT_CHANCE: f64 = 0.3;
/// The most times that priorities change. A bug that needs one more ordering than that is still in reach.
const MOST_CHANGES: usize = 4;

/// What could be a thread of its own. A scenario is one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Actor {
    Lane(usize),
    Task(usize),
}

pub(super) struct Dice {
    dice: Rng,
    /// How often a scenario goes on before the engine is at rest.
    haste: f64,
    /// Restores have dice of their own, so that a seed is the same run with them and without.
    restores: Rng,
    splits_flushes: bool,
    priorities: Option<Priorities>,
}

/// Probabilistic concurrency testing (Burckhardt and others, 2010): the actor with the highest
/// priority always goes on, and at a few steps drops below all others. So one can fall far behind,
/// which even chances at each step all but never bring about.
#[derive(Default)]
struct Priorities {
    known: FxHashMap<Actor, f64>,
    /// The steps at which the foremost drops.
    changes: Vec<usize>,
    steps: usize,
}

impl Dice {
    /// `steps` is about how many the run will have.
    pub(super) fn new(seed: u64, steps: usize) -> Self {
        let (mut dice, mut style) =
            (Rng::with_seed(seed ^ 0x5EED_7A9E), Rng::with_seed(seed ^ 0x0DE5));
        let kind = style.u8(..3);
        let changes =
            Vec::from_iter((0..style.usize(..=MOST_CHANGES)).map(|_| style.usize(..=steps)));
        Self {
            haste: [0.02, 0.1, 0.3][dice.usize(..3)],
            dice,
            restores: Rng::with_seed(!seed),
            splits_flushes: kind > 0,
            priorities: (kind == 2).then(|| Priorities { changes, ..Priorities::default() }),
        }
    }

    pub(super) fn splits_flushes(&self) -> bool {
        self.splits_flushes
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        self.dice.usize(..count)
    }

    pub(super) fn chance(&mut self, chance: f64) -> bool {
        self.dice.f64() < chance
    }

    pub(super) fn one_of<T>(
        &mut self,
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Option<T> {
        self.dice.choice(all)
    }

    /// With this chance, any option but the first.
    pub(super) fn deviation(&mut self, options: usize, chance: f64) -> usize {
        usize::from(self.chance(chance)) * self.dice.usize(1..options)
    }

    /// One of the turns, or their number if the scenario goes on.
    pub(super) fn turn_or_haste(&mut self, turns: usize) -> usize {
        if self.chance(self.haste) { turns } else { self.below(turns) }
    }

    pub(super) fn restores(&mut self) -> bool {
        self.restores.f64() < RESTORE_CHANCE
    }

    /// How many pieces of a flush wait. Under priorities each piece is a step.
    pub(super) fn kept_back(&mut self, options: usize) -> usize {
        match self.priorities {
            Some(_) => options - 1,
            None => self.deviation(options, SPLIT_CHANCE),
        }
    }

    /// The position of the actor that goes on, if the run has priorities.
    pub(super) fn foremost(&mut self, actors: &[Actor]) -> Option<usize> {
        let Self { priorities, dice, .. } = self;
        let Priorities { known, changes, steps } = priorities.as_mut()?;
        let ranks = actors.iter().map(|&actor| *known.entry(actor).or_insert_with(|| dice.f64()));
        let (first, _) =
            ranks.enumerate().reduce(|best, it| if it.1 > best.1 { it } else { best })?;
        let is_change = changes.contains(steps);
        *steps += 1;
        // A lane may take all of its mail or one piece.
        let position =
            first + dice.usize(..actors.iter().filter(|&&it| it == actors[first]).count());
        if is_change {
            self.demote(actors[first]);
        }
        Some(position)
    }

    /// Puts an actor behind all others.
    pub(super) fn demote(&mut self, actor: Actor) {
        if let Some(Priorities { known, steps, .. }) = &mut self.priorities {
            known.insert(actor, -(*steps as f64));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn priorities_let_one_lane_get_far_ahead_and_then_the_other() {
        let actors = [Actor::Lane(0), Actor::Lane(1)];
        let is_far_ahead = |seed: &u64| {
            let mut dice = Dice::new(*seed, 100);
            let order = Vec::from_iter((0..100).filter_map(|_| dice.foremost(&actors)));
            order.chunk_by(|a, b| a == b).filter(|spell| spell.len() > 30).count() == 2
        };
        assert!((0..300).filter(is_far_ahead).count() > 10);
    }
}
