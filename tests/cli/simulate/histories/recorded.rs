//! The histories of jobs that ran on two real NodeManagers.

use serde_json::json;

use super::{fixture, notes, outcome, replay, unzipped};
use crate::support::Desk;

const NODES: &str = "--nodes 2 --node-size memory=4096,vcores=8";
const CONF: &str = "job_1798741758630_0001_conf.xml";

#[test]
fn real_jobs_replay_with_their_tasks_in_about_their_time() {
    let desk = Desk::with(&[]);
    desk.write(CONF, fixture(CONF));
    for (file, queue, tasks, seconds) in [
        ("binary.jhist.gz", "root.batch", 7, 22.54),
        ("json.jhist.gz", "root.default", 3, 17.199),
        ("uber.jhist.gz", "root.default", 0, 8.658),
        ("cluster.gz", "root.default", 23, 30.474),
        ("dynamic.gz", "root.batch", 23, 21.707),
    ] {
        desk.write(file, fixture(file));
        for pacing in ["none", "hadoop"] {
            let summary = desk.simulate(&format!("{file} {NODES} --pacing {pacing}"));
            let (completed, turnaround) = outcome(&summary);
            assert_eq!(completed, tasks, "{file}");
            assert_eq!(summary["observed_turnaround_seconds"]["max"], seconds, "{file}");
            assert!((turnaround / seconds - 1.0).abs() < 0.15, "{file}, {pacing}: {turnaround}");
            assert!(desk.read("out/jobs.csv").contains(&format!(",{queue},root,finished,")));
        }
    }
}

#[test]
fn more_nodes_let_real_maps_run_in_one_round() {
    let on = |nodes| {
        let options = format!("--nodes {nodes} --node-size memory=4096,vcores=8");
        outcome(&replay(fixture("binary.jhist.gz"), &options)).1
    };
    // The second round took 3.4 seconds.
    assert!((on(2) - on(4) - 3.0).abs() < 0.5, "{} and {}", on(2), on(4));
}

#[test]
fn every_compression_gives_the_same_replay() {
    let expected = replay(unzipped("cluster.gz"), NODES);
    for codec in ["gz", "lz4", "lzf", "snappy", "zstd"] {
        assert_eq!(replay(fixture(&format!("cluster.{codec}")), NODES), expected, "{codec}");
    }
    assert_eq!(replay(unzipped("binary.jhist.gz"), ""), replay(fixture("binary.jhist.gz"), ""));
}

#[test]
fn json_may_be_saved_by_other_programs() {
    for file in ["cluster.gz", "json.jhist.gz"] {
        let text = String::from_utf8(unzipped(file)).unwrap();
        let expected = replay(&text, "");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for saved in [&*windows, &text.replace("\":", "\": "), text.trim_end()] {
            assert_eq!(replay(saved, ""), expected, "{file}");
        }
    }
}

#[test]
fn the_folders_of_both_history_servers_are_one_trace() {
    let day = "logs/done/2026/12/31/000000";
    let desk = Desk::with(&[
        (&format!("{day}/job_1798741758630_0001.summary"), "jobId=job_1798741758630_0001"),
        ("logs/spark/eventlog_v2_a/appstatus_a", ""),
        ("logs/spark/application_1798741758630_0009.zstd.inprogress", ""),
    ]);
    desk.write(&format!("{day}/{CONF}"), fixture(CONF));
    desk.write(&format!("{day}/job_1798741758630_0001-root.jhist"), unzipped("binary.jhist.gz"));
    desk.write("logs/spark/eventlog_v2_a/events_1_a.zstd", fixture("cluster.zstd"));
    desk.write("logs/spark/application_1798741758630_0005.gz", fixture("dynamic.gz"));

    let summary = desk.simulate("logs");
    assert_eq!([&summary["jobs"]["finished"], &summary["tasks"]["completed"]], [3, 53]);
    assert_eq!(summary["skipped"][0]["count"], json!(1));
    assert!(!notes(&summary, "_conf.xml"));
    assert_eq!(desk.times("job_1798741758630_0001")[0], 0.0);
    assert_eq!(desk.times("application_1798741758630_0004")[0], 57.467);
}

#[test]
fn a_log_in_progress_is_read_as_far_as_it_goes() {
    let desk = Desk::with(&[]);
    let packed = ["lz4", "snappy", "zstd"].map(|codec| fixture(&format!("cluster.{codec}")));
    for bytes in packed.into_iter().chain([unzipped("cluster.gz")]) {
        for name in ["log", "log.inprogress"] {
            desk.write(name, &bytes[..bytes.len() * 4 / 5]);
        }
        desk.refuses("simulate log", &["log:", "cut short"]);
        let summary = desk.simulate("log.inprogress");
        assert!((15..=23).contains(&outcome(&summary).0), "{summary:#}");
        assert!(notes(&summary, "have no end") && summary["observed_turnaround_seconds"].is_null());
    }
}

#[test]
fn a_rolled_log_is_read_in_the_order_of_its_numbers() {
    let text = String::from_utf8(unzipped("cluster.gz")).unwrap();
    let events = Vec::from_iter(text.split_inclusive('\n'));
    let (desk, parts) = (Desk::with(&[]), Vec::from_iter(events.chunks(6).map(<[_]>::concat)));
    assert!(parts.len() > 10);
    let part = |number| format!("eventlog_v2_a/events_{number}_a");
    (1..).zip(&parts).for_each(|(number, text)| desk.write(&part(number), text));
    let expected = outcome(&replay(&text, ""));
    assert_eq!(outcome(&desk.simulate("eventlog_v2_a")), expected);

    std::fs::remove_file(desk.path(&part(2))).unwrap();
    desk.refuses("simulate eventlog_v2_a", &["eventlog_v2_a", "events_2_"]);

    desk.write(&part(1), "what a compaction has replaced");
    desk.write(&format!("{}.compact", part(3)), parts[..3].concat());
    let compacted = desk.simulate("eventlog_v2_a");
    assert_eq!(outcome(&compacted), expected);
    assert!(notes(&compacted, "compaction"));
}
