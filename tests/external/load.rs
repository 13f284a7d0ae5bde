//! `heddle load` gets the same out of Hadoop's ResourceManager as out of Heddle's. It needs a JDK
//! 17 and Maven: `cargo test --test external load::`.

#[path = "../../benches/support/measure.rs"]
mod measure;
#[path = "../../benches/support/site.rs"]
mod site;

use serde_json::json;

use self::measure::{HEDDLE, measure, number};
use self::site::{Kind, Site};

const JOBS: &str =
    "id,submit,duration,tasks,queue\na,0,1,30,default\nb,1,0.5,5,\nc,0,1,1,nowhere\n";

#[test]
fn both_servers_take_a_trace_and_a_ramp_and_are_left_empty() {
    for kind in [Kind::Hadoop, Kind::Heddle] {
        let site = Site::start(kind, Vec::new()).unwrap();
        let (conf, trace) = (site.folder().to_str().unwrap(), site.folder().join("jobs.csv"));
        std::fs::write(&trace, JOBS).unwrap();
        let load = |more: &[&str]| {
            measure(HEDDLE, &[&["load", "--json", "--conf", conf, "--nodes", "50"], more].concat())
                .unwrap()
        };

        let replayed = load(&[trace.to_str().unwrap(), "--duration", "2m"]);
        let jobs = json!({"submitted": 3, "finished": 2, "rejected": 1, "failed": 0, "stuck": 0, "stopped": 0});
        assert_eq!(replayed["jobs"], jobs, "{kind:?}");
        assert_eq!(
            replayed["tasks"],
            json!({"completed": 35, "preempted": 0, "lost": 0}),
            "{kind:?}"
        );

        // It would be refused if the first had left a node or an application.
        let ramped = load(&["--rate", "20", "--masters", "5", "--step", "3s", "--duration", "6s"]);
        assert!(number(&ramped["tasks"]["completed"]) > 0.0, "{kind:?}: {ramped}");
        assert_eq!(ramped["queues"][0]["guarantee_percent"], 100.0, "{kind:?}");
        assert_eq!(
            (&ramped["pace"]["failed_calls"], &ramped["pace"]["left_behind"]),
            (&json!(0), &json!([]))
        );
    }
}
