use std::ops::Range;

use super::trace::Trace;

/// The most replays that one failure is worth.
const MOST_REPLAYS: usize = 3000;
/// And the most events in all of them.
const MOST_EVENTS: u64 = 2_000_000;

struct Shrinker<F> {
    best: Trace,
    /// Whether a trace fails in the same way, and how many events it had.
    replay: F,
    replays: usize,
    events: u64,
}

/// Drops lines and deviations for as long as the trace still fails. With `only`, no other lines than
/// those go, each range as a whole.
pub(super) fn shrink(
    trace: Trace,
    only: Option<&[Range<usize>]>,
    replay: impl Fn(&Trace) -> (bool, u64),
) -> Trace {
    let mut shrinker = Shrinker { best: trace, replay, replays: 0, events: 0 };
    shrinker.attempt(|trace| trace.lines.iter_mut().for_each(|line| line.order.clear()));
    for lines in only.into_iter().flatten().rev() {
        shrinker.attempt(|trace| drop(trace.lines.drain(cut(lines.clone(), trace.lines.len()))));
    }
    while (only.is_none() && shrinker.drop_lines()) | shrinker.drop_deviations() {}
    shrinker.try_single_deviations();
    shrinker.attempt(|trace| {
        trace.setup.splits_flushes &= trace.deviations() > 0;
        trace.setup.varies_shuffle &= trace.deviations() > 0;
    });
    shrinker.best
}

impl<F: Fn(&Trace) -> (bool, u64)> Shrinker<F> {
    fn attempt(&mut self, change: impl FnOnce(&mut Trace)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        if candidate == self.best || self.replays == MOST_REPLAYS || self.events > MOST_EVENTS {
            return false;
        }
        let (fails, events) = (self.replay)(&candidate);
        (self.replays, self.events) = (self.replays + 1, self.events + events);
        if fails {
            self.best = candidate;
        }
        fails
    }

    fn drop_lines(&mut self) -> bool {
        let mut improved = false;
        for span in [8, 4, 2, 1] {
            for start in (0..self.best.lines.len()).rev() {
                improved |= self.attempt(|trace| {
                    trace.lines.drain(cut(start..start + span, trace.lines.len()));
                });
            }
        }
        improved
    }

    /// Several deviations may only add up to what one other would do.
    fn try_single_deviations(&mut self) {
        for line in 0..self.best.lines.len() {
            let order = &self.best.lines[line].order;
            let is_tangled = order.iter().filter(|&&choice| choice != 0).count() > 1;
            let places = 0..if is_tangled { order.len() } else { 0 };
            _ = places.flat_map(|place| (1..=3).map(move |it| (place, it))).any(
                |(place, choice)| {
                    self.attempt(|trace| {
                        trace.lines[line].order = [vec![0; place], vec![choice]].concat()
                    })
                },
            );
        }
    }

    /// From long stretches of each line's choices to single ones.
    fn drop_deviations(&mut self) -> bool {
        let mut improved = false;
        for line in 0..self.best.lines.len() {
            let mut span = self.best.lines[line].order.len().next_power_of_two();
            while span > 0 {
                for start in (0..self.best.lines[line].order.len()).step_by(span).rev() {
                    let mut change = |change: fn(&mut Vec<usize>, Range<usize>)| {
                        self.attempt(|trace| {
                            let order = &mut trace.lines[line].order;
                            let stretch = cut(start..start + span, order.len());
                            if order[stretch.clone()].iter().any(|&choice| choice != 0) {
                                change(order, stretch);
                            }
                        })
                    };
                    improved |= change(|order, stretch| order.truncate(stretch.start))
                        || change(|order, stretch| order[stretch].fill(0))
                        || change(|order, stretch| drop(order.drain(stretch)));
                }
                span /= 2;
            }
        }
        improved
    }
}

fn cut(range: Range<usize>, length: usize) -> Range<usize> {
    range.start.min(length)..range.end.min(length)
}
