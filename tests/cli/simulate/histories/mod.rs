//! MapReduce's histories and Spark's event logs. `tests/histories` has the real ones.

mod damaged;
mod executors;
mod mapreduce;
mod recorded;
mod spark;

use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::support::Desk;

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/histories/recorded");
    std::fs::read(folder.join(name)).unwrap()
}

fn unzipped(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(&*fixture(name)).read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// So many seconds after a job's submission, as a history writes it.
fn at(seconds: u64) -> u64 {
    1_700_000_000_000 + seconds * 1000
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn replay(history: impl AsRef<[u8]>, options: &str) -> Value {
    let desk = Desk::with(&[]);
    desk.write("history", history);
    desk.simulate(&format!("history {options}"))
}

/// The completed tasks and the turnaround of a replay's only job.
fn outcome(summary: &Value) -> (u64, f64) {
    let turnaround = summary["turnaround_seconds"]["max"].as_f64();
    (summary["tasks"]["completed"].as_u64().unwrap(), turnaround.unwrap())
}

/// The memory that the job held on average, in a replay with the options [`ONE_NODE`].
fn held_mb(summary: &Value) -> f64 {
    (summary["used_percent"].as_f64().unwrap() * 100.0).round()
}

/// A hundredth of a percent of it, which is what a summary shows, is one MB.
const ONE_NODE: &str = "--nodes 1 --node-size memory=10000,vcores=10000";

fn notes(summary: &Value, words: &str) -> bool {
    summary["assumptions"].to_string().contains(words)
}
