//! Ramps `heddle load` with 2,000 nodes against Hadoop 3.5.0's ResourceManager and `heddle serve`,
//! one after the other on loopback. It needs a JDK 17 and Maven, and a quiet machine. Words choose
//! among the servers:
//!
//! ```sh
//! cargo bench --bench load [-- heddle async]
//! ```

#[path = "support/measure.rs"]
mod measure;
#[path = "support/site.rs"]
mod site;

use std::error::Error;

use serde_json::Value;

use self::measure::{HEDDLE, measure, number};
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
    println!(
        "| Server | Sustained | Behind at | Why | Heartbeat p99 | Allocate p99 | The same two at 2,000/s |"
    );
    println!("{}|", "| --- ".repeat(7));
    let (mut ours, mut theirs) = (0.0, 0.0_f64);
    for (name, kind, keys) in servers {
        if !(chosen.is_empty() || chosen.iter().any(|it| it == name)) {
            continue;
        }
        let keys = keys.iter().map(|(key, value)| (format!("{CAPACITY}.{key}"), value.to_string()));
        let site = Site::start(kind, keys.collect())?;
        // The first ramp warms the JIT compiler and finds the range. The second has finer steps.
        let coarse = ramp(&site, 2000.0, 1.5)?;
        let fine = ramp(&site, (number(&coarse["sustained_per_second"]) * 0.8).max(1000.0), 1.1)?;
        let light = run(&site, &["--rate", "2000", "--growth", "1", "--duration", "20s"])?;
        let sustained = number(&fine["sustained_per_second"]);
        let steps = fine["steps"].as_array().ok_or("no steps")?;
        let best = steps.iter().rfind(|step| step["behind"].is_null());
        let [heartbeat, allocate] = p99(best.unwrap_or(&Value::Null));
        let (behind_at, why) =
            (number(&fine["behind_at_per_second"]), steps.last().map(|it| &it["behind"]));
        println!(
            "| {kind:?}, {name} | {sustained:.0}/s | {behind_at:.0}/s | {} | {heartbeat} | {allocate} | {} |",
            why.and_then(Value::as_str).unwrap_or("time"),
            p99(&light["steps"][1]).join(" and "),
        );
        match kind {
            Kind::Heddle => ours = sustained,
            Kind::Hadoop => theirs = theirs.max(sustained),
        }
    }
    if ours > 0.0 && theirs > 0.0 {
        println!("\nHeddle sustains {:.1} times Hadoop's best.", ours / theirs);
    }
    Ok(())
}

fn ramp(site: &Site, rate: f64, growth: f64) -> Result<Value, Box<dyn Error>> {
    run(site, &["--rate", &format!("{rate:.0}"), "--growth", &growth.to_string()])
}

fn run(site: &Site, options: &[&str]) -> Result<Value, Box<dyn Error>> {
    // Hadoop still releases the last run's containers after it has said that they are gone.
    std::thread::sleep(std::time::Duration::from_secs(15));
    let conf = site.folder().to_str().ok_or("the folder's name is no text")?;
    let usual = [
        "load",
        "--json",
        "--conf",
        conf,
        "--nodes",
        "2000",
        "--node-size",
        "memory=512Gi,vcores=512",
    ];
    Ok(measure(HEDDLE, &[&usual, options].concat())?["pace"].take())
}

fn p99(step: &Value) -> [String; 2] {
    ["heartbeat_seconds", "allocate_seconds"]
        .map(|it| format!("{:.0} ms", number(&step[it]["p99"]) * 1e3))
}
