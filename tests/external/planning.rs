//! A generated week, with its workflows, and through an import.

use std::process::Command;

use crate::recorded::shared;
use crate::support::round_trip::{Forecast, forecasts};
use crate::support::{Desk, Ran};

fn week() -> Desk {
    let generator = shared("faults/planning/week");
    let desk = Desk::with_samples("planning");
    desk.write("week.csv", Ran::of(Command::new("python3").arg(generator).arg("1")).out);
    desk
}

#[test]
fn its_pipelines_wait_for_their_stages_and_its_queries_take_turns() {
    let desk = week();
    desk.simulate("week.csv --conf today --nodes 24");
    let [submitted, _, ended] = desk.times("query-0-222");
    assert!(desk.times("night-0-0-3")[2] >= 7477.0 && ended - submitted >= 278.0);
}

#[test]
fn its_import_brackets_what_more_nodes_would_do() {
    let found = forecasts(&week(), "week.csv", 24);
    for (queue, flat) in [("ml", 10_530.0), ("prod", 2006.0)] {
        found[&format!("root.{queue}")].iter().for_each(|forecast| forecast.holds_and_beats(flat));
    }
    // Its queries limit their own parallelism, which no history shows, so a flat 741 s is nearer.
    for Forecast { truth, estimate, bounds } in &found["root.adhoc"] {
        assert!((bounds[0]..=bounds[1]).contains(truth) && (estimate / truth - 1.0).abs() < 0.02);
    }
}
