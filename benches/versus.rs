//! Runs Heddle and Hadoop 3.5.0 one after the other on the same workloads, prints the ratios, and
//! plots them. It needs a JDK 17 and Maven, and a quiet machine. Names of workloads choose among them:
//!
//! ```sh
//! cargo bench --bench versus [-- churn fill]
//! ```

#[path = "support/measure.rs"]
mod measure;
#[path = "support/runs.rs"]
mod runs;

use std::error::Error;

use plotters::prelude::*;

use self::measure::{HEDDLE, measure, number};
use self::runs::{RUNS, Runs};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const HADOOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/hadoop/bench/run");
const PLOT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/versus.svg");

/// How long each run is timed.
const SECONDS: &str = "5";

/// Each workload, and the modes in which Hadoop is at its best there.
const WORKLOADS: [(&str, &[&str]); 5] = [
    ("churn", &["heartbeat", "async1"]),
    ("fill", &["async1"]),
    ("wide", &["async2"]),
    ("heartbeat", &["heartbeat"]),
    ("memory", &["heartbeat"]),
];

fn main() -> Outcome {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let mut ratios = Vec::new();
    println!("| Workload | Heddle | Hadoop | Its mode | Times better | Against its best run |");
    println!("{}|", "| --- ".repeat(6));
    for (workload, modes) in WORKLOADS.into_iter().filter(|(name, _)| is_chosen(name)) {
        let ratio = match workload {
            "memory" => compare_memory(modes[0])?,
            _ => compare_rates(workload, modes)?,
        };
        ratios.push((workload, ratio));
    }
    plot(&ratios)?;
    println!("\nThe plot is in {PLOT}");
    Ok(())
}

fn compare_rates(workload: &str, modes: &[&str]) -> Outcome<f64> {
    let theirs = modes.iter().map(|&mode| Ok((hadoop_rates(workload, mode)?, mode)));
    let theirs = theirs.collect::<Outcome<Vec<_>>>()?;
    let duration = format!("{SECONDS}s");
    let ours =
        afresh(HEDDLE, &["bench", workload, "--json", "--duration", &duration], "per_second")?;
    let best_run = theirs.iter().map(|it| it.0.most()).fold(0.0, f64::max);
    let best = theirs.iter().max_by(|one, other| one.0.median().total_cmp(&other.0.median()));
    let (theirs, mode) = best.ok_or("no mode")?;
    let (ratio, at_least) = (ours.median() / theirs.median(), ours.median() / best_run);
    println!("| `{workload}` | {ours} | {theirs} | `{mode}` | {ratio:.1} | {at_least:.1} |");
    Ok(ratio)
}

fn compare_memory(mode: &str) -> Outcome<f64> {
    let theirs = afresh(HADOOP, &["memory", "--mode", mode], "peak_rss_mb")?;
    let ours = afresh(HEDDLE, &["bench", "memory", "--json"], "peak_rss_mb")?;
    let ratio = theirs.median() / ours.median();
    println!("| `memory` | {ours} MB | {theirs} MB | `{mode}` | {ratio:.1} | |");
    Ok(ratio)
}

/// All runs are in one process, whose JIT compiler takes minutes to warm up.
fn hadoop_rates(workload: &str, mode: &str) -> Outcome<Runs> {
    let runs = RUNS.to_string();
    let report =
        measure(HADOOP, &[workload, "--mode", mode, "--seconds", SECONDS, "--runs", &runs])?;
    if report["warm"] != true {
        eprintln!("The JIT compiler was still at work, so Hadoop may do better on `{workload}`.");
    }
    Ok(report["rates"].as_array().into_iter().flatten().map(number).collect())
}

/// One figure, from a new process for each run.
fn afresh(program: &str, arguments: &[&str], figure: &str) -> Outcome<Runs> {
    (0..RUNS).map(|_| Ok(number(&measure(program, arguments)?[figure]))).collect()
}

fn plot(ratios: &[(&str, f64)]) -> Outcome {
    const ROW: i32 = 34;
    let longest = ratios.iter().map(|it| it.1).fold(1.0, f64::max);
    let area =
        SVGBackend::new(PLOT, (640, (ROW * (ratios.len() as i32 + 2)) as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let label = |text: &str, x, y| area.draw_text(text, &("sans-serif", 18).into(), (x, y));
    label("Heddle against Hadoop 3.5.0: times as fast, or as small", 12, 12)?;
    for (row, &(workload, ratio)) in (1..).zip(ratios) {
        let (top, end) = (row * ROW + 14, 110 + (460.0 * ratio / longest) as i32);
        area.draw(&Rectangle::new([(110, top), (end, top + 24)], RGBColor(0, 114, 178).filled()))?;
        label(workload, 12, top + 5)?;
        label(&format!("{ratio:.1}"), end + 8, top + 5)?;
    }
    Ok(area.present()?)
}
