use super::trace::Trace;

/// The most replays that one failure is worth.
const MOST_REPLAYS: usize = 3000;

/// Drops lines and deviations for as long as `fails` still says so.
pub(super) fn shrink(mut best: Trace, fails: impl Fn(&Trace) -> bool) -> Trace {
    let mut replays = 0..MOST_REPLAYS;
    let mut attempt = |best: &mut Trace, change: &dyn Fn(&mut Trace)| {
        let mut candidate = best.clone();
        change(&mut candidate);
        let better = candidate != *best && replays.next().is_some() && fails(&candidate);
        if better {
            *best = candidate;
        }
        better
    };
    attempt(&mut best, &|trace| trace.lines.iter_mut().for_each(|line| line.order.clear()));
    loop {
        let mut improved = false;
        for span in [8, 4, 2, 1] {
            for start in (0..best.lines.len()).rev() {
                improved |= attempt(&mut best, &|trace| {
                    let lines = trace.lines.len();
                    trace.lines.drain(start.min(lines)..(start + span).min(lines));
                });
            }
        }
        for line in 0..best.lines.len() {
            improved |= attempt(&mut best, &|trace| trace.lines[line].order.clear());
            for choice in (0..best.lines[line].order.len()).rev() {
                improved |= attempt(&mut best, &|trace| trace.lines[line].order.truncate(choice))
                    || attempt(&mut best, &|trace| trace.lines[line].order[choice] = 0);
            }
        }
        if !improved {
            return best;
        }
    }
}
