//! Ramps `heddle load` with 2,000 nodes against Hadoop 3.5.0's ResourceManager and `heddle serve`,
//! one after the other on loopback. It needs a JDK 17 and Maven, and a quiet machine. Words choose
//! among the servers:
//!
//! ```sh
//! cargo bench --bench load [-- heddle async]
//! ```

#[path = "support/measure.rs"]
mod measure;
#[path = "support/runs.rs"]
mod runs;
#[path = "support/site.rs"]
mod site;

use std::error::Error;

use serde_json::Value;

use self::measure::{HEDDLE, measure, number};
use self::runs::{RUNS, Runs};
use self::site::{Kind, Site};

const CAPACITY: &str = "yarn.scheduler.capacity";
/// Without these, Hadoop places one container on a node for each heartbeat.
const NO_BRAKES: [(&str, &str); 3] = [
    ("per-node-heartbeat.maximum-container-assignments", "-1"),
    ("per-node-heartbeat.maximum-offswitch-assignments", "100"),
    ("node-locality-delay", "-1"),
];
const IN_HEARTBEATS: [(&str, &str); 1] = [("schedule-asynchronously.enable", "false")];
const ASYNC: [(&str, &str); 2] = [
    ("schedule-asynchronously.enable", "true"),
    ("schedule-asynchronously.scheduling-interval-ms", "1"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let servers = [
        ("heddle", Kind::Heddle, Vec::new()),
        ("defaults", Kind::Hadoop, Vec::new()),
        ("heartbeat", Kind::Hadoop, [&NO_BRAKES[..], &IN_HEARTBEATS].concat()),
        ("async", Kind::Hadoop, [&NO_BRAKES[..], &ASYNC].concat()),
    ];
    println!("| Server | Sustained a second | Heartbeat p99, ms | Allocate p99, ms |");
    println!("{}|", "| --- ".repeat(4));
    let (mut ours, mut theirs) = (0.0, 0.0_f64);
    for (name, kind, keys) in servers {
        if !(chosen.is_empty() || chosen.iter().any(|it| it == name)) {
            continue;
        }
        let keys = keys.iter().map(|(key, value)| (format!("{CAPACITY}.{key}"), value.to_string()));
        let site = Site::start(kind, keys.collect())?;
        let ramps = fine_ramps(&site)?;
        let sustained = Runs::from_iter(ramps.iter().map(sustained));
        let [heartbeat, allocate] = ["heartbeat_seconds", "allocate_seconds"]
            .map(|call| Runs::from_iter(ramps.iter().map(|ramp| p99_at_limit(ramp, call))));
        println!("| {kind:?}, {name} | {sustained} | {heartbeat} | {allocate} |");
        match kind {
            Kind::Heddle => ours = sustained.median(),
            Kind::Hadoop => theirs = theirs.max(sustained.median()),
        }
    }
    if ours > 0.0 && theirs > 0.0 {
        println!("\nHeddle sustains {:.1} times Hadoop's best.", ours / theirs);
    }
    Ok(())
}

/// A coarse ramp first warms the JIT compiler and finds the range.
fn fine_ramps(site: &Site) -> Result<Vec<Value>, Box<dyn Error>> {
    let mut last = sustained(&ramp(site, 2000.0, 1.5)?);
    let next = |_| {
        let fine = ramp(site, (last * 0.8).max(1000.0), 1.1)?;
        last = if sustained(&fine) > 0.0 { sustained(&fine) } else { last * 0.8 };
        Ok(fine)
    };
    (0..RUNS).map(next).collect()
}

fn ramp(site: &Site, rate: f64, growth: f64) -> Result<Value, Box<dyn Error>> {
    // Hadoop still releases the last run's containers after it has said that they are gone.
    std::thread::sleep(std::time::Duration::from_secs(15));
    let conf = site.folder().to_str().ok_or("the folder's name is no text")?;
    let (rate, growth) = (format!("{rate:.0}"), growth.to_string());
    let pace = ["load", "--json", "--conf", conf, "--rate", &rate, "--growth", &growth];
    let nodes = ["--nodes", "2000", "--node-size", "memory=512Gi,vcores=512"];
    Ok(measure(HEDDLE, &[&pace[..], &nodes].concat())?["pace"].take())
}

/// Nothing, if the server fell behind in the first step.
fn sustained(ramp: &Value) -> f64 {
    ramp["sustained_per_second"].as_f64().unwrap_or(0.0)
}

/// In milliseconds, in the last step in which the server kept up.
fn p99_at_limit(ramp: &Value, call: &str) -> f64 {
    let mut steps = ramp["steps"].as_array().into_iter().flatten();
    steps
        .rfind(|step| step["behind"].is_null())
        .map_or(f64::NAN, |it| number(&it[call]["p99"]) * 1e3)
}
