//! Runs Heddle and Hadoop 3.5.0 one after the other on the same workloads, and prints the ratios.
//! It needs a JDK 17 and Maven, and a quiet machine. Names of workloads choose among them:
//!
//! ```sh
//! cargo bench --bench versus [-- churn fill]
//! ```

use std::error::Error;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Each workload, and the modes in which Hadoop is at its best there.
const WORKLOADS: [(&str, &[&str]); 5] = [
    ("churn", &["heartbeat", "async1"]),
    ("fill", &["async1"]),
    ("wide", &["async2"]),
    ("heartbeat", &["heartbeat"]),
    ("memory", &["heartbeat"]),
];

fn measure(program: &str, arguments: &[&str]) -> Result<Value, Box<dyn Error>> {
    let output = Command::new(program).args(arguments).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{program} {} failed", arguments.join(" ")).into());
    }
    let mut measured: Value = serde_json::from_slice(&output.stdout)?;
    measured.as_object_mut().map(|fields| fields.remove("stats"));
    eprintln!("{measured}");
    Ok(measured)
}

fn main() -> Result<(), Box<dyn Error>> {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let hadoop = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/hadoop/bench/run");
    let mut table = String::from(
        "| Workload | Heddle | Hadoop | Its mode | Ratio |\n| --- | --- | --- | --- | --- |\n",
    );
    for (workload, modes) in
        WORKLOADS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name))
    {
        let (field, unit) =
            if *workload == "memory" { ("peak_rss_mb", " MB") } else { ("per_second", "/s") };
        let figure = |measured: &Value| measured[field].as_f64().unwrap_or(f64::NAN);
        let ours = figure(&measure(env!("CARGO_BIN_EXE_heddle"), &["bench", workload, "--json"])?);
        let runs = modes.iter().map(|mode| {
            Ok((figure(&measure(hadoop, &[workload, "--mode", mode, "--seconds", "10"])?), mode))
        });
        let runs: Vec<_> = runs.collect::<Result<_, Box<dyn Error>>>()?;
        let (theirs, mode) =
            runs.into_iter().max_by(|one, other| one.0.total_cmp(&other.0)).ok_or("no mode")?;
        table += &format!(
            "| `{workload}` | {ours:.0}{unit} | {theirs:.0}{unit} | `{mode}` | {:.2} |\n",
            ours / theirs
        );
    }
    print!("{table}");
    Ok(())
}
