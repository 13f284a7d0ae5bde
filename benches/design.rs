//! What shards, schedulers, the gap and a second core buy, and how the rate holds on other work.
//! It needs `taskset` and a quiet machine, and takes about four minutes.
//!
//! ```sh
//! cargo bench --bench design
//! ```

#[path = "support/measure.rs"]
mod measure;

use std::error::Error;

use serde_json::Value;

use self::measure::{HEDDLE, measure, number};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn bench(arguments: &str) -> Outcome<Value> {
    measure(HEDDLE, &Vec::from_iter(format!("bench --json {arguments}").split(' ')))
}

fn header(columns: &[&str]) {
    println!("\n| {} |\n{}|", columns.join(" | "), "| --- ".repeat(columns.len()));
}

fn rate(measured: &Value) -> f64 {
    number(&measured["per_second"])
}

fn lanes(measured: &Value) -> impl Iterator<Item = &Value> {
    measured["stats"]["lanes"].as_array().into_iter().flatten()
}

fn main() -> Outcome {
    other_work()?;
    shards()?;
    gaps()?;
    serial_share()?;
    for workload in ["latency", "idle", "refresh"] {
        println!("\n`{workload}`: {}", bench(&format!("{workload} --duration 5s"))?["figures"]);
    }
    Ok(())
}

fn other_work() -> Outcome {
    let churn = bench("churn --duration 5s")?;
    let row = |name: &str, measured: &Value| {
        let (part, memory) =
            (100.0 * rate(measured) / rate(&churn), number(&measured["peak_rss_mb"]));
        println!("| {name} | {:.0} | {part:.0}% | {memory:.0} |", rate(measured));
    };
    header(&["Work", "Containers a second", "Of `churn`", "Peak MB"]);
    row("`churn`", &churn);
    row(
        "`churn` on one core",
        &measure("taskset", &["-c", "0", HEDDLE, "bench", "churn", "--json", "--duration", "5s"])?,
    );
    for work in ["churn --scale 10", "mixed", "one-leaf", "users", "backlog", "shapes", "deep"] {
        row(&format!("`{work}`"), &bench(&format!("{work} --duration 5s"))?);
    }
    Ok(())
}

fn shards() -> Outcome {
    header(&["Shards", "Heartbeats a second", "`churn`"]);
    for shards in [1, 2, 8] {
        let [storm, churn] = ["heartbeat", "churn"]
            .map(|it| bench(&format!("{it} --duration 3s --shards {shards}")));
        println!("| {shards} | {:.0} | {:.0} |", rate(&storm?), rate(&churn?));
    }
    Ok(())
}

fn gaps() -> Outcome {
    header(&[
        "Gap",
        "Schedulers",
        "`fill`",
        "Collisions in 1,000",
        "Hottest node's part of a burst",
        "Deviation of load",
    ]);
    for (gap, schedulers) in [1, 10, 50].into_iter().flat_map(|gap| [1, 2, 8].map(|it| (gap, it))) {
        let measured = bench(&format!("fill --duration 2s --gap {gap} --schedulers {schedulers}"))?;
        let events =
            lanes(&measured).flat_map(|lane| lane["events"].as_array().into_iter().flatten());
        let grants: f64 =
            events.filter(|it| it["kind"] == "grant").map(|it| number(&it["handled"])).sum();
        let collisions: f64 = lanes(&measured).map(|lane| number(&lane["collisions"])).sum();
        let figure = |name: &str| number(&measured["figures"][name]);
        println!(
            "| {gap} | {schedulers} | {:.0} | {:.1} | {:.1}% | {:.1}% |",
            rate(&measured),
            1000.0 * collisions / grants,
            figure("hottest_node_percent_of_burst"),
            figure("load_deviation_percent")
        );
    }
    Ok(())
}

/// On one thread, so that no lane's time includes waiting for a core.
fn serial_share() -> Outcome {
    let measured = bench("churn --duration 10s --threads 1")?;
    let busy = Vec::from_iter(
        lanes(&measured).map(|it| number(&it["busy"]["secs"]) + number(&it["busy"]["nanos"]) / 1e9),
    );
    let events =
        lanes(&measured).take(1).flat_map(|lane| lane["events"].as_array().into_iter().flatten());
    let released: f64 =
        events.filter(|it| it["kind"] == "release").map(|it| number(&it["handled"])).sum();
    let share = 100.0 * busy[0] / busy.iter().sum::<f64>();
    println!(
        "\nThe queues take {share:.0}% of the engine's time, and alone could pass {:.0} a second",
        released / busy[0]
    );
    Ok(())
}
