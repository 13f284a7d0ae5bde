//! Every choice of a run goes through one tape, so that a run can be drawn, listed and replayed.
//!
//! Choice 0 is always the dull one: no fault, the first lane with mail, a whole flush, the seed's own
//! shuffle, and no move of the host before the engine is at rest. A run's other choices are its
//! deviations.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::dice::{Actor, Dice};
use super::fault::Fault;
use super::fingerprint::{Fingerprint, Frontier};
use super::timeline::Timeline;
use crate::engine::probe::{Chooser, Event, Flush, Take, Turn, Urge};

pub(super) enum Source {
    Random(Dice),
    /// Follows a list, and then makes the dull choice.
    Listed(VecDeque<usize>),
}

impl Source {
    pub(super) fn listed(choices: impl IntoIterator<Item = usize>) -> Self {
        Self::Listed(choices.into_iter().collect())
    }
}

pub(super) struct Tape {
    pub(super) source: Source,
    /// The choices of order since this was last taken.
    recorded: Vec<usize>,
    pub(super) mode: Mode,
    pub(super) splits_flushes: bool,
    /// A lane that is passed over until the engine is next at rest.
    pub(super) stalled: Option<usize>,
    /// The host chose to go on while mail was in flight.
    pub(super) interrupted: bool,
    /// Set in an exhaustive search.
    pub(super) frontier: Option<Frontier>,
    /// Set if the run is to be shown.
    pub(super) timeline: Option<Timeline>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// A scenario waits for an answer, so some lane must take a turn.
    Waiting,
    /// It may go on instead.
    Drifting,
    /// This task of a host is being polled.
    Polling(usize),
    /// The judge looks at the engine, which is no part of the run.
    Judging,
}

/// The next step of a host's run.
pub(super) enum Next {
    Turn(Turn),
    Task(usize),
}

impl Tape {
    pub(super) fn new(source: Source) -> Self {
        let (recorded, splits_flushes, stalled, interrupted, frontier, timeline) =
            Default::default();
        let mode = Mode::Waiting;
        Self { source, recorded, mode, splits_flushes, stalled, interrupted, frontier, timeline }
    }

    pub(super) fn take_recorded(&mut self) -> Vec<usize> {
        let mut recorded = mem::take(&mut self.recorded);
        recorded
            .truncate(recorded.iter().rposition(|&choice| choice != 0).map_or(0, |last| last + 1));
        recorded
    }

    pub(super) fn dice(&mut self) -> Option<&mut Dice> {
        match &mut self.source {
            Source::Random(dice) => Some(dice),
            Source::Listed(_) => None,
        }
    }

    /// Whether the run has come to a state from which another has gone on already.
    pub(super) fn is_cut(&self) -> bool {
        self.frontier.as_ref().is_some_and(Frontier::is_cut)
    }

    /// A choice that shows in the lines of the trace, and so is not recorded. At random, the dull
    /// one is left with the given chance.
    pub(super) fn choose(&mut self, options: usize, chance: f64) -> usize {
        let choice = self.pick(options, |dice| dice.deviation(options, chance));
        self.mark(|print| print.add(choice));
        choice
    }

    pub(super) fn choose_recorded(&mut self, options: usize) -> usize {
        let choice = self.choose(options, 1.0 - 1.0 / options as f64);
        self.record(choice, options)
    }

    /// One of the ways in which one of `faults` can strike, or none. At random each kind is as likely
    /// as the others; in a list, the whole choice is one deviation.
    pub(super) fn choose_fault<T>(
        &mut self,
        faults: &[Fault],
        ways: impl Fn(Fault) -> Vec<T>,
        chance: f64,
    ) -> Option<(Fault, T)> {
        let ways = |&fault: &Fault| ways(fault).into_iter().map(move |way| (fault, way));
        if let Some(dice) = self.dice() {
            let fault = dice.one_of(faults).filter(|_| dice.chance(chance))?;
            return dice.one_of(ways(fault));
        }
        let mut all: Vec<_> = faults.iter().flat_map(ways).collect();
        Some(all.swap_remove(self.choose(all.len() + 1, chance).checked_sub(1)?))
    }

    /// `None` if nothing can happen until time passes.
    pub(super) fn choose_next(&mut self, turns: &[Turn], tasks: &[usize]) -> Option<Next> {
        let lively = self.lively(turns);
        if lively.is_empty() && tasks.is_empty() {
            return turns.first().copied().map(Next::Turn);
        }
        let actors = lanes(&lively).chain(tasks.iter().map(|&task| Actor::Task(task)));
        let actors = Vec::from_iter(actors);
        let choice = self.choose_actor(&actors, |dice| dice.below(actors.len()));
        Some(match lively.get(choice) {
            Some(&turn) => Next::Turn(turn),
            None => {
                let task = tasks[choice - lively.len()];
                self.mark(|print| print.host_acts(task));
                Next::Task(task)
            }
        })
    }

    /// Notes a state that has no choice, so that only one run goes on from it.
    pub(super) fn pass(&mut self) {
        if let (Source::Listed(left), Some(frontier)) = (&self.source, &mut self.frontier)
            && left.is_empty()
        {
            frontier.meet(1);
        }
    }

    pub(super) fn mark(&mut self, change: impl FnOnce(&mut Fingerprint)) {
        if let Some(frontier) = &mut self.frontier {
            change(&mut frontier.print);
        }
    }

    pub(super) fn show(&mut self, change: impl FnOnce(&mut Timeline)) {
        self.timeline.as_mut().map(change);
    }

    fn pick(&mut self, options: usize, draw: impl FnOnce(&mut Dice) -> usize) -> usize {
        match &mut self.source {
            _ if options < 2 => 0,
            Source::Random(dice) => draw(dice),
            Source::Listed(left) => match left.pop_front() {
                Some(choice) => Some(choice).filter(|&choice| choice < options).unwrap_or(0),
                None => {
                    self.frontier.iter_mut().for_each(|frontier| frontier.meet(options));
                    0
                }
            },
        }
    }

    fn record(&mut self, choice: usize, options: usize) -> usize {
        self.recorded.extend((options > 1).then_some(choice));
        choice
    }

    /// `draw` is for a run without priorities.
    fn choose_actor(&mut self, actors: &[Actor], draw: impl FnOnce(&mut Dice) -> usize) -> usize {
        let draw = |dice: &mut Dice| dice.foremost(actors).unwrap_or_else(|| draw(dice));
        let choice = self.pick(actors.len(), draw);
        self.record(choice, actors.len())
    }

    fn lively(&self, possible: &[Turn]) -> Vec<Turn> {
        possible.iter().copied().filter(|turn| Some(turn.lane) != self.stalled).collect()
    }

    fn next_turn(&mut self, possible: &[Turn], urge: Urge) -> Option<Turn> {
        let lively = self.lively(possible);
        let count = lively.len();
        match (self.mode, urge) {
            (Mode::Polling(task), Urge::Glances) => {
                let actors = Vec::from_iter([Actor::Task(task)].into_iter().chain(lanes(&lively)));
                let choice = self.choose_actor(&actors, |dice| dice.deviation(count + 1, 0.5));
                lively.get(choice.checked_sub(1)?).copied()
            }
            (_, Urge::Glances) | (Mode::Polling(_), Urge::Awaits) => None,
            (Mode::Judging, _) => possible.first().copied(),
            (Mode::Drifting, _) => {
                // If nothing but the stalled lane has work, the host gets ahead of it.
                let actors = Vec::from_iter(lanes(&lively).chain([Actor::Task(0)]));
                let choice = self.choose_actor(&actors, |dice| dice.turn_or_haste(count));
                self.interrupted |= choice == count;
                lively.get(choice).copied().or_else(|| {
                    self.mark(|print| print.host_acts(0));
                    None
                })
            }
            _ if lively.is_empty() => possible.first().copied(),
            _ => {
                let evenly = |dice: &mut Dice| dice.deviation(count, 1.0 - 1.0 / count as f64);
                Some(lively[self.choose_actor(&Vec::from_iter(lanes(&lively)), evenly)])
            }
        }
    }

    fn flush(&mut self, flush: &Flush<'_>) -> usize {
        let all = flush.pieces.len();
        let is_seen = self.mode != Mode::Judging;
        let options = match self.splits_flushes && is_seen {
            true => all + usize::from(flush.turn.take != Take::Nothing),
            false => 1,
        };
        self.mark(|print| print.handles(flush.turn));
        self.mark(|print| print.flushing = Some(flush.turn.lane));
        let kept = self.pick(options, |dice| dice.kept_back(options));
        let sent = all - self.record(kept, options);
        self.mark(|print| print.sends(flush.turn.lane, &flush.pieces[..sent]));
        self.show(|timeline| timeline.flush(flush, sent, is_seen));
        sent
    }
}

fn lanes(turns: &[Turn]) -> impl Iterator<Item = Actor> {
    turns.iter().map(|turn| Actor::Lane(turn.lane))
}

/// A tape that a run and its engine both use.
pub(super) type Shared = Arc<Mutex<Tape>>;

impl Chooser for Shared {
    fn turn(&mut self, possible: &[Turn], urge: Urge) -> Option<Turn> {
        self.lock().next_turn(possible, urge)
    }

    fn flush(&mut self, flush: &Flush<'_>) -> usize {
        self.lock().flush(flush)
    }

    fn hear(&mut self, sent: Option<&Event>) {
        let mut tape = self.lock();
        tape.mark(|print| print.host_acts(0));
        if let Some(event) = sent.filter(|_| tape.mode != Mode::Judging) {
            tape.show(|timeline| timeline.call(event));
        }
    }
}

/// Does something in another mode.
pub(super) fn in_mode<T>(tape: &Shared, mode: Mode, work: impl FnOnce() -> T) -> T {
    let before = mem::replace(&mut tape.lock().mode, mode);
    let result = work();
    tape.lock().mode = before;
    result
}
