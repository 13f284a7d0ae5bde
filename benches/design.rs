//! What shards, schedulers, the gap and more cores buy, and how the rate holds on other work.
//! It needs a quiet machine, and takes about ten minutes.
//!
//! ```sh
//! cargo bench --bench design
//! ```

#[path = "support/measure.rs"]
mod measure;
#[path = "support/runs.rs"]
mod runs;

use std::error::Error;

use serde_json::Value;

use self::measure::{HEDDLE, measure, number};
use self::runs::{RUNS, Runs};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The reports of the runs of one command.
struct Row(Vec<Value>);

impl Row {
    fn of(&self, figure: impl Fn(&Value) -> f64) -> Runs {
        self.0.iter().map(figure).collect()
    }

    fn thousands_a_second(&self) -> Runs {
        self.of(|report| rate(report) / 1e3)
    }

    fn figure(&self, name: &str) -> Runs {
        self.of(|report| number(&report["figures"][name]))
    }

    /// Its rate over another's, run by run.
    fn over(&self, other: &Self) -> Runs {
        self.0.iter().zip(&other.0).map(|(one, other)| rate(one) / rate(other)).collect()
    }
}

/// Runs `heddle bench` with each list of arguments. They take turns, so that a slow minute of the
/// machine falls on all of them.
fn bench<const N: usize>(commands: [impl AsRef<str>; N]) -> Outcome<[Row; N]> {
    let mut rows = [(); N].map(|()| Row(Vec::new()));
    for _ in 0..RUNS {
        for (row, command) in rows.iter_mut().zip(&commands) {
            let command = format!("bench --json --duration 2s {}", command.as_ref());
            row.0.push(measure(HEDDLE, &Vec::from_iter(command.split(' ')))?);
        }
    }
    Ok(rows)
}

fn header(columns: &[&str]) {
    println!("\n| {} |\n{}|", columns.join(" | "), "| --- ".repeat(columns.len()));
}

fn rate(report: &Value) -> f64 {
    number(&report["per_second"])
}

fn main() -> Outcome {
    other_work()?;
    responses()?;
    shards()?;
    pool()?;
    gaps()?;
    cores()
}

fn other_work() -> Outcome {
    const WORK: [&str; 8] =
        ["churn", "churn --scale 10", "mixed", "one-leaf", "users", "backlog", "shapes", "deep"];
    let rows = bench(WORK)?;
    header(&["Work", "Rate over that of `churn`", "Peak MB"]);
    for (work, row) in WORK.iter().zip(&rows) {
        let memory = row.of(|report| number(&report["peak_rss_mb"]));
        println!("| `{work}` | {:.2} | {memory} |", row.over(&rows[0]));
    }
    Ok(())
}

fn responses() -> Outcome {
    header(&["Figure", "Measured"]);
    for row in bench(["latency", "idle", "refresh"])? {
        for name in row.0[0]["figures"].as_object().into_iter().flat_map(|it| it.keys()) {
            println!("| `{name}` | {:.3} |", row.figure(name));
        }
    }
    Ok(())
}

fn shards() -> Outcome {
    header(&["Work", "2 shards over 1", "8 shards over 1"]);
    for work in ["heartbeat", "churn"] {
        let [one, two, eight] = bench([1, 2, 8].map(|it| format!("{work} --shards {it}")))?;
        println!("| `{work}` | {:.2} | {:.2} |", two.over(&one), eight.over(&one));
    }
    Ok(())
}

fn pool() -> Outcome {
    header(&["Work", "Thousands a second with 1 scheduler", "2 schedulers over 1"]);
    for work in ["fill", "churn", "fill --placement pack", "mixed --placement pack"] {
        let [one, two] = bench([1, 2].map(|it| format!("{work} --schedulers {it}")))?;
        println!("| `{work}` | {} | {:.2} |", one.thousands_a_second(), two.over(&one));
    }
    Ok(())
}

/// Each scheduler has a thread, or they could not collide.
fn gaps() -> Outcome {
    const GAPS: [usize; 3] = [1, 10, 50];
    header(&[
        "Gap",
        "Hottest node's percent of a burst",
        "Collisions in 1,000",
        "Thousands a second",
    ]);
    for (gap, row) in
        GAPS.iter().zip(bench(GAPS.map(|it| format!("burst --threads 5 --gap {it}")))?)
    {
        let [hottest, collisions] =
            ["hottest_node_percent_of_burst", "collisions_in_1000"].map(|it| row.figure(it));
        println!("| {gap} | {hottest:.1} | {collisions:.1} | {} |", row.thousands_a_second());
    }
    Ok(())
}

/// Measures each kind of lane on one thread, so that no lane's time includes waiting for a core. The
/// model gives the queues one core, and spreads the other lanes evenly over the rest.
fn cores() -> Outcome {
    const WORK: [&str; 3] = ["churn", "wide", "mixed"];
    header(&[
        "Work",
        "Queues, ns",
        "Schedulers, ns",
        "Shards, ns",
        "Queues' percent",
        "4 cores",
        "8",
        "16",
    ]);
    for (work, row) in WORK.iter().zip(bench(WORK.map(|it| format!("{it} --threads 1")))?) {
        let [queues, schedulers, shards] =
            ["queues", "scheduler", "shard"].map(|kind| row.of(|it| nanos_a_grant(it, kind)));
        let part = row.of(|it| 100.0 * nanos_a_grant(it, "queues") / nanos_a_grant(it, ""));
        print!("| `{work}` | {queues} | {schedulers} | {shards} | {part} |");
        for cores in [4.0, 8.0, 16.0] {
            let others = (schedulers.median() + shards.median()) / (cores - 1.0);
            print!(" {:.0} |", 1e6 / queues.median().max(others));
        }
        println!();
    }
    Ok(())
}

/// The time of the lanes whose names start with `kind`, for each container that was granted.
fn nanos_a_grant(report: &Value, kind: &str) -> f64 {
    let lanes = || report["stats"]["lanes"].as_array().into_iter().flatten();
    let events = lanes().flat_map(|lane| lane["events"].as_array().into_iter().flatten());
    let grants = events.filter(|it| it["kind"] == "grant").map(|it| number(&it["handled"]));
    let of_kind = lanes().filter(|it| it["name"].as_str().is_some_and(|it| it.starts_with(kind)));
    let busy = of_kind.map(|it| number(&it["busy"]["secs"]) * 1e9 + number(&it["busy"]["nanos"]));
    busy.sum::<f64>() / grants.sum::<f64>()
}
