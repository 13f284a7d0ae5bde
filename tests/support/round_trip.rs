//! The judge of an import: a trace is replayed, its outcome is imported, and both get more nodes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Desk;

type Row = BTreeMap<String, String>;

/// A queue's p95 turnaround on a larger cluster.
#[derive(Debug)]
pub(crate) struct Forecast {
    pub(crate) truth: f64,
    pub(crate) estimate: f64,
    pub(crate) bounds: [f64; 2],
}

fn rows(text: &str) -> Vec<Row> {
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let names = Vec::from_iter(lines.next().unwrap());
    lines.map(|cells| names.iter().cloned().zip(cells).collect()).collect()
}

/// What `/apps` would answer after the last simulation, which was of these jobs.
fn answer(desk: &Desk, trace: &str) -> Value {
    let jobs =
        BTreeMap::from_iter(rows(&desk.read(trace)).into_iter().map(|it| (it["id"].clone(), it)));
    let number =
        |row: &Row, column: &str| row.get(column).map_or(0.0, |it| it.parse().unwrap_or(0.0));
    let app = |(outcome, index): (Row, u32)| {
        let job = &jobs[&outcome["id"]];
        let [submit, start, finish] =
            ["submit_s", "start_s", "finish_s"].map(|it| number(&outcome, it));
        let date = |seconds: f64| 1_737_957_600_000 + (seconds * 1e3) as i64;
        let (work, master_mb) =
            (number(job, "duration") * number(job, "tasks"), number(job, "master_memory_mb"));
        let master_seconds = if master_mb > 0.0 { finish - start } else { 0.0 };
        json!({
            "id": format!("application_1_{index:04}"), "user": outcome["user"], "queue": outcome["queue"],
            "state": "FINISHED", "applicationType": "SPARK",
            "startedTime": date(submit), "launchTime": date(start), "finishedTime": date(finish),
            "memorySeconds": (work * number(job, "memory_mb") + master_seconds * master_mb) as i64,
            "vcoreSeconds": (work * number(job, "vcores") + master_seconds) as i64,
        })
    };
    json!({"apps": {"app": Value::from_iter(rows(&desk.read("out/jobs.csv")).into_iter().zip(1..).map(app))}})
}

/// By queue, with twice and with four times the nodes. The desk has the conf folder `today`.
pub(crate) fn forecasts(desk: &Desk, trace: &str, nodes: u32) -> BTreeMap<String, [Forecast; 2]> {
    desk.simulate(&format!("{trace} --conf today --nodes {nodes}"));
    desk.write("apps.json", answer(desk, trace).to_string());
    assert_eq!(desk.run("import apps.json today --out imported").code, 0);
    let turnarounds = |trace: &str, factor: u32| {
        let ran = desk.run(&format!(
            "compare {trace} --conf today --nodes {} --seeds 1 --json",
            nodes * factor
        ));
        let lines = ran.json()["figures"].as_array().unwrap().clone();
        let wanted = lines
            .into_iter()
            .filter(|it| it["metric"] == "turnaround_p95" && it["queue"] != "root");
        BTreeMap::from_iter(
            wanted.map(|it| (it["queue"].as_str().unwrap().to_owned(), it["cells"][0].clone())),
        )
    };
    let both = [2, 4].map(|factor| [trace, "imported"].map(|it| turnarounds(it, factor)));
    let forecast = |queue: &String, [truth, imported]: &[BTreeMap<String, Value>; 2]| Forecast {
        truth: truth[queue]["mean"].as_f64().unwrap(),
        estimate: imported[queue]["mean"].as_f64().unwrap(),
        bounds: [0, 1].map(|end| imported[queue]["bounds"][end].as_f64().unwrap()),
    };
    both[0][0]
        .keys()
        .map(|queue| (queue.clone(), both.each_ref().map(|it| forecast(queue, it))))
        .collect()
}

impl Forecast {
    /// `flat` is what a job that holds its average for its whole run comes to.
    #[track_caller]
    pub(crate) fn holds_and_beats(&self, flat: f64) {
        assert!((self.bounds[0]..=self.bounds[1]).contains(&self.truth), "{self:?}");
        assert!(
            (self.estimate - self.truth).abs() < (flat - self.truth).abs(),
            "{self:?} against {flat}"
        );
    }
}
