//! Saved answers, and the folder that is written.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::answers::{
    SCHEDULER, app, apps, apps_in, conf, node, nodes, queue, scheduler, two_nodes,
};
use super::says;
use crate::support::{Desk, xml};

#[test]
fn files_are_told_apart_by_content_and_the_most_final_record_counts() {
    let running = app(0, &json!({"state": "RUNNING", "finishedTime": 0, "memorySeconds": 9}));
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    write!(zipped, "{}\n{}", json!({"app": app(0, &json!({}))}), two_nodes()).unwrap();
    let desk = Desk::with(&[
        ("saved/a.csv", &apps([running.clone()]).to_string()),
        ("saved/c", &format!("\u{feff}{}", apps([running, app(1, &json!({}))]))),
        ("saved/d", &xml(SCHEDULER, &[("root.queues", "a"), ("root.a.capacity", "100")])),
        ("saved/metrics.json", r#"{"clusterMetrics": {}}"#),
        ("saved/none.json", r#"{"apps": null}"#),
        ("saved/notes.txt", "Saved on Monday"),
    ]);
    desk.write("saved/b", zipped.finish().unwrap());
    let summary = desk.import("saved");
    assert_eq!([&summary["jobs"], &summary["nodes"]], [2, 2]);
    assert_eq!((&summary["queues"], &summary["skipped"]), (&json!("exact"), &json!([])));
    assert_eq!(summary["passed_over"].as_array().unwrap().len(), 2);
    assert!(desk.read("week/README.md").contains("notes.txt: it is no JSON"));
    desk.replay();
}

#[test]
fn the_answers_of_old_releases_are_read() {
    let seconds = r#""resourceSecondsMap": {"entry": {"key": "yarn.io/gpu", "value": "300"},
        "entry": {"key": "fpga", "value": "7"}}, "id""#;
    let old = apps([app(0, &json!({"queue": "a", "launchTime": 0}))]).to_string();
    let machine = json!({
        "id": "n1:1", "state": "RUNNING", "nodeLabels": ["ssd"], "usedMemoryMB": 1024,
        "availMemoryMB": 7168, "usedVirtualCores": 9, "availableVirtualCores": -1,
    });
    let labels = json!({"nodeLabelInfo": {"name": "ssd", "exclusivity": "false"}});
    let desk = Desk::with_answers(&[nodes([machine, node(2, &json!({"state": "LOST"}))]), labels]);
    desk.write("saved/apps", old.replace(r#""id""#, seconds));
    let summary = desk.import("saved");
    for words in ["no launchTime", "left out: fpga", "Nodes: 1 left out"] {
        says(&summary, words);
    }
    assert_eq!(desk.read("week/nodes.csv").lines().nth(1), Some("n1:1,,8192,8,,ssd,yes"));
    let job = &desk.rows("week/jobs.csv")[0];
    assert_eq!([&job["queue"], &job["gpus"], &job["observed_wait"]], ["root.a", "1.0", ""]);
}

#[test]
fn names_stay_text_and_come_back_whole() {
    let users = ["=cmd|' /C calc'!A0", "@ana, \"the\" one", "'-x", "\"quoted\"", "o'neil"];
    let all = users.iter().zip(0..).map(|(user, number)| app(number, &json!({"user": user})));
    let evil = app(9, &json!({"id": "\u{1b}]0;title\u{7}", "state": "NEW"}));
    let keys = conf(&[(".root.a.acl_administer_queue", "a<b&c\u{1}")]);
    let desk = Desk::with_answers(&[apps(all.chain([evil])), two_nodes(), keys]);
    let ran = desk.run("import saved --out week");
    assert!(ran.out.contains("title") && !ran.out.contains(['\u{1b}', '\u{7}']), "{ran:?}");
    assert!(desk.rows("week/jobs.csv").iter().all(|it| it["user"].starts_with(['\'', 'o'])));
    desk.has_keys(&[("root.a.acl_administer_queue", "a&lt;b&amp;c ")]);
    desk.replay();
    let replayed =
        Vec::from_iter(desk.rows("out/jobs.csv").into_iter().map(|it| it["user"].clone()));
    // `simulate` guards the formulas again.
    assert_eq!(
        replayed,
        ["'=cmd|' /C calc'!A0", "'@ana, \"the\" one", "'-x", "\"quoted\"", "o'neil"]
    );
}

#[test]
fn a_folder_is_written_over_only_by_force_and_never_over_a_source() {
    let desk = Desk::with_answers(&[apps_in(&["a"]), two_nodes()]);
    desk.write("week/jobs.csv", "mine");
    desk.refuses("import saved --out week", &["week: the folder is not empty", "--force"]);
    assert_eq!(desk.read("week/jobs.csv"), "mine");
    desk.refuses("import saved --out week --force", &["jobs.csv", "no earlier import"]);
    std::fs::rename(desk.path("week/jobs.csv"), desk.path("week/notes.md")).unwrap();
    desk.refuses("import saved/0 --out saved --force", &["holds the source saved/0"]);
    desk.refuses("import saved --out saved/0", &["saved/0", "can be written to"]);

    desk.import("saved");
    assert_eq!(desk.replay()["nodes"], 2);
    says(&desk.import("saved/0"), "give the replay --nodes");
    assert_eq!(desk.replay()["nodes"], 20);

    for name in ["week/nodes.csv", "week/conf/yarn-site.xml"] {
        desk.write(name, "mine");
        desk.refuses("import saved/0 --out week --force", &[name, "no earlier import"]);
        assert_eq!(desk.read(name), "mine");
        std::fs::remove_file(desk.path(name)).unwrap();
    }
}

#[test]
fn bad_files_are_refused_with_their_place() {
    let whole = apps_in(&["a"]).to_string();
    let desk = Desk::with(&[
        ("cut/apps", &whole[..60]),
        ("typed", &whole.replace("716800", "\"many\"")),
        ("apps.xml", "<?xml version=\"1.0\"?><apps/>"),
        ("nodes", &two_nodes().to_string()),
        (
            "deep",
            &format!(
                "{{\"scheduler\":{{\"schedulerInfo\":{}",
                "{\"queues\":{\"queue\":[".repeat(9999)
            ),
        ),
    ]);
    desk.refuses("import cut --out week", &["apps:1:", "never ends", "save it again"]);
    desk.refuses("import typed --out week", &["typed:1: memorySeconds", "many"]);
    desk.refuses("import apps.xml --out week", &["apps.xml", "Accept: application/json"]);
    desk.refuses("import nodes --out week", &["no answer lists applications"]);
    desk.refuses("import deep --out week", &["deep:1:", "nested more than"]);
    desk.refuses("import missing.json --out week", &["missing.json", "name saved answers"]);
    desk.refuses("import nodes --out week --since soon", &["--since", "such as 7d"]);
    desk.refuses("simulate week", &["week"]);
}

#[test]
fn a_history_at_the_servers_limit_is_said_to_be_cut() {
    let limit = conf(&[("yarn.resourcemanager.max-completed-applications", "2")]);
    let desk = Desk::with_answers(&[apps_in(&["a", "a"]), limit]);
    says(&desk.import("saved"), "older jobs are probably missing");
}

#[test]
fn saved_answers_are_a_trace_with_their_nodes_and_queues() {
    let mut tree =
        scheduler([queue("a", &json!({"capacity": "100.0"}), &json!({"type": ["leaf"]}))]);
    tree["scheduler"]["schedulerInfo"]["type"] = json!(["capacityScheduler"]);
    let desk = Desk::with_answers(&[
        apps_in(&["a", "a"]),
        two_nodes(),
        tree,
        json!({"clusterMetrics": {}}),
    ]);
    assert_eq!(desk.import("saved")["queues"], "rebuilt");
    let imported = desk.simulate("week");
    for trace in ["saved", "saved/0 saved/1 saved/2", "saved/0 saved/2 --nodes saved/1"] {
        let direct = desk.simulate(trace);
        assert_eq!(
            [&direct["queues"], &direct["nodes"]],
            [&imported["queues"], &imported["nodes"]]
        );
    }
}

#[test]
fn a_running_application_counts_with_its_work_so_far() {
    let running = json!({"state": "RUNNING", "finishedTime": 0, "elapsedTime": 102_000});
    let desk = Desk::with_answers(&[apps([app(0, &running)]), two_nodes()]);
    says(&desk.import("saved"), "where a job still ran");
    let job = &desk.rows("week/jobs.csv")[0];
    assert_eq!([&job["duration"], &job["tasks"], &job["observed_turnaround"]], ["100.0", "3", ""]);
}

#[test]
fn times_that_access_lists_hide_get_a_remedy() {
    let hidden =
        app(1, &json!({"startedTime": 0, "launchTime": 0, "finishedTime": 0, "memorySeconds": 0}));
    let desk = Desk::with_answers(&[apps([hidden]), apps_in(&["a"])]);
    desk.refuses("import saved/0 --out week", &["--user"]);
    says(&desk.import("saved"), "--user");
}
