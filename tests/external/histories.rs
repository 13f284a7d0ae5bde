//! The histories of real jobs replay: those in the folder that HEDDLE_SHARED names, and those of
//! jobs that run now on its `hadoop/cluster`, which needs Python, a JDK 17 and Maven.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::recorded::shared;
use crate::support::{Desk, HEDDLE, Ran};

fn longest(summary: &Value, figure: &str) -> f64 {
    summary[figure]["max"].as_f64().unwrap()
}

#[test]
fn the_histories_of_old_versions_replay() {
    for (file, tasks, seconds) in [
        ("sleep-10-maps.jhist", 12, 25.374),
        ("failed.jhist", 1, 27.01),
        ("spark-event-log", 10, 55.273),
    ] {
        let mut command = Command::new(HEDDLE);
        let ran =
            Ran::of(command.args(["simulate", "--json"]).arg(shared("data/history").join(file)));
        assert_eq!(ran.code, 0, "{ran:?}");
        let summary = ran.json();
        assert_eq!(
            [&summary["jobs"]["finished"], &summary["tasks"]["completed"]],
            [1, tasks],
            "{file}"
        );
        assert_eq!(longest(&summary, "observed_turnaround_seconds"), seconds, "{file}");
    }
}

#[test]
fn jobs_that_have_just_run_replay_within_15_percent() {
    let (desk, jobs) = (Desk::with(&[]), [("mapreduce", 7), ("spark", 23)]);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/histories/record.py");
    let mut record = Command::new("python3");
    record.arg(script).arg(shared("hadoop/cluster")).arg(desk.path("."));
    let ran = Ran::of(record.args(jobs.map(|(step, _)| step)));
    assert_eq!(ran.code, 0, "{ran:?}");

    for (job, tasks) in jobs {
        for pacing in ["none", "hadoop"] {
            let summary = desk.simulate(&format!("{job} --conf conf --nodes 2 --pacing {pacing}"));
            let [replayed, real] = ["turnaround_seconds", "observed_turnaround_seconds"]
                .map(|it| longest(&summary, it));
            println!("{job}, pacing {pacing}: {replayed} s against {real} s");
            assert_eq!(summary["tasks"]["completed"], tasks, "{summary:#}");
            assert!((replayed / real - 1.0).abs() < 0.15, "{summary:#}");
        }
    }
}
