//! `heddle bench`, for what its workloads show apart from time.

use crate::support::{Desk, Ran};

fn bench(options: &str) -> Ran {
    Desk::with(&[]).run(&format!("bench --scale 0.1 --duration 50ms {options}"))
}

fn hottest_percent(options: &str) -> f64 {
    let ran = bench(&format!("{options} --json"));
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.json()["figures"]["hottest_node_percent_of_burst"].as_f64().unwrap()
}

#[test]
fn the_gap_spreads_a_burst_that_strict_order_piles_on_one_node() {
    let [strict, shuffled] =
        [1, 50].map(|gap| hottest_percent(&format!("burst --schedulers 1 --gap {gap}")));
    assert!(strict > 50.0 && shuffled < strict / 4.0, "{strict} and {shuffled}");
}

#[test]
fn the_placement_reaches_the_engine() {
    let [spread, pack] =
        ["spread", "Pack"].map(|policy| hottest_percent(&format!("burst --placement {policy}")));
    assert!(pack > 2.0 * spread, "{pack} and {spread}");
}

#[test]
fn an_unknown_placement_is_refused_with_the_known_ones() {
    let ran = bench("fill --placement tight");
    assert_eq!(ran.code, 2, "{ran:?}");
    assert!(format!("{ran:?}").contains("least-busy"), "{ran:?}");
}

#[test]
fn a_backlog_of_gangs_is_worked_off_on_busy_nodes() {
    let ran = bench("gangs --json");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(ran.json()["figures"]["gpus_busy_percent"].as_f64().unwrap() > 50.0, "{ran:?}");
}
