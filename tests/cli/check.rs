//! `heddle check`: its figures, warnings and exit codes.

use serde_json::{Value, json};

use crate::support::{Desk, Ran, xml};

const ROOT: &str = "yarn.scheduler.capacity.root.";

fn two_queues(more: &[(&str, &str)]) -> String {
    xml(ROOT, &[&[("queues", "z,a"), ("z.capacity", "75"), ("a.capacity", "25")], more].concat())
}

fn check(conf: &str, args: &[&str]) -> (i32, String, String) {
    let desk = Desk::with(&[("conf", conf)]);
    let Ran { code, out, err } = Ran::of(desk.command("check").args(args));
    (code, out, err)
}

fn check_json(conf: &str, args: &[&str]) -> (i32, Value) {
    let (code, out, _) = check(conf, &[&["conf", "--json"], args].concat());
    (code, serde_json::from_str(&out).unwrap())
}

fn warnings(conf: &str) -> Vec<String> {
    let (code, answer) = check_json(conf, &[]);
    assert_eq!(code, 0, "{answer}");
    let causes = answer["warnings"].as_array().unwrap().iter().map(|warning| &warning["cause"]);
    causes.map(|cause| cause.as_str().unwrap().into()).collect()
}

#[test]
fn the_json_has_each_queue_by_path() {
    let conf = two_queues(&[("a.maximum-capacity", "50"), ("a.user-limit-factor", "0.5")]);
    let (code, answer) = check_json(&conf, &["--nodes", "10", "--node-size", "memory=8Gi"]);
    assert_eq!((code, &answer["valid"], answer.get("error")), (0, &json!(true), None));
    let all = json!({"memory-mb": 81920, "vcores": 320});
    let root = json!({
        "path": "root", "state": "RUNNING", "leaf": false, "effective_min": all, "effective_max": all,
    });
    let [first, a, z] = &answer["queues"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!((first, &a["path"], &z["path"]), (&root, &json!("root.a"), &json!("root.z")));
    assert_eq!(a["effective_min"], json!({"memory-mb": 20480, "vcores": 80}));
    assert_eq!(a["effective_max"], json!({"memory-mb": 40960, "vcores": 160}));
    assert_eq!([&a["max_applications"], &a["max_applications_per_user"]], [2500, 1250]);
    assert_eq!(a["am_limit"]["memory-mb"], 4096);
}

#[test]
fn a_queues_limit_on_applications_follows_its_largest_share_of_any_partition() {
    let conf = two_queues(&[
        ("accessible-node-labels.fast.capacity", "100"),
        ("a.accessible-node-labels", "fast"),
        ("a.accessible-node-labels.fast.capacity", "100"),
    ]);
    let queues = &check_json(&conf, &[]).1["queues"];
    assert_eq!([&queues[1]["max_applications"], &queues[2]["max_applications"]], [10_000, 7500]);
}

#[test]
fn the_tree_shows_what_each_queue_gets_on_the_usual_cluster() {
    let (code, out, err) = check("[queues.prod]\nweight = 3\n[queues.lab]\n", &["conf"]);
    let rows = out.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let lab = "lab 25.0% 1638400 / 800 / 100 6553600 / 3200 / 400 6553600 6553600 any / any";
    assert!(rows.into_iter().any(|row| row == lab), "{out}");
    assert!(out.ends_with("valid: 3 queues, 0 warnings\n"), "{out}");
    assert_eq!((code, &*err), (0, ""));
}

#[test]
fn invalid_settings_exit_1_with_every_problem() {
    let conf = two_queues(&[("a.state", "ASLEEP"), ("z.user-limit-factor", "many")]);
    let (code, answer) = check_json(&conf, &[]);
    assert_eq!((code, &answer["valid"], &answer["queues"]), (1, &json!(false), &json!([])));
    assert!(answer["error"].is_string());
    let problems = answer["problems"].as_array().unwrap();
    let mut lines = Vec::from_iter(problems.iter().map(|it| it["line"].as_u64().unwrap()));
    lines.sort_unstable();
    assert_eq!(lines, [5, 6]);

    let (code, out, _) = check(&conf, &["conf"]);
    assert!(code == 1 && out.contains("conf:5: ") && out.contains("conf:6: "), "{out}");
}

#[test]
fn unreadable_input_and_bad_usage_exit_2() {
    for (conf, args, message) in [
        ("", &["missing", "--json"][..], "missing"),
        ("<configuration><property>", &["conf"], "conf"),
        ("", &["conf", "--nodes", "0"], "1..=100000"),
        ("", &["conf", "--nodes", "100001"], "1..=100000"),
        ("", &["conf", "--node-size", "memory"], "TYPE=AMOUNT"),
        ("", &["conf"], "the file is empty"),
        ("[queues.a]", &["conf", "--node-size", "fpga=1"], "not a declared resource type"),
    ] {
        let (code, out, err) = check(conf, args);
        assert!(code == 2 && out.is_empty() && err.contains(message), "{args:?}: {err}");
    }
}

#[test]
fn queues_that_hold_back_a_lone_user_share_one_warning() {
    let [warning] = &warnings(&two_queues(&[("z.maximum-capacity", "75")]))[..] else { panic!() };
    assert!(warning.ends_with(": root.a (1638400 of 6553600 MB)"), "{warning}");
    let free = two_queues(&[("z.user-limit-factor", "-1"), ("a.user-limit-factor", "4")]);
    assert_eq!(warnings(&free), [""; 0]);

    let many = (0..25).map(|queue| format!("[queues.q{queue}]\nuser-limit-factor = 1\n"));
    let [warning] = &warnings(&String::from_iter(many))[..] else { panic!() };
    assert!(warning.contains("root.q9 ") && warning.ends_with(" and 15 more"), "{warning}");
}

#[test]
fn a_queue_that_can_never_start_a_master_gets_a_warning() {
    let conf = xml(
        ROOT,
        &[
            ("queues", "big,none,tiny"),
            ("acl_submit_applications", " "),
            ("big.capacity", "99.99"),
            ("big.user-limit-factor", "-1"),
            ("none.capacity", "0"),
            ("tiny.capacity", "0.01"),
            ("tiny.maximum-capacity", "0.01"),
            ("tiny.maximum-applications", "5"),
        ],
    );
    let [closed, cramped] = &warnings(&conf)[..] else { panic!("{:?}", warnings(&conf)) };
    assert!(closed.ends_with("no application is allowed: root.none"), "{closed}");
    assert!(cramped.ends_with("allocation of 1024 MB: root.tiny (655 MB)"), "{cramped}");

    let native = "minimum-allocation = \"memory=4Gi\"\n[queues.a]\nmaximum = \"memory=2Gi\"\n";
    assert!(warnings(native)[0].ends_with("of 4096 MB: root.a (2048 MB)"));
}

#[test]
fn the_readers_warnings_go_to_standard_error() {
    let (code, _, err) = check(&two_queues(&[("a.maximum-capcity", "50")]), &["conf"]);
    assert!(code == 0 && err.contains("warning: conf:5: "), "{err}");
}

#[test]
fn a_guarantee_above_the_maximum_and_nodes_below_the_minimum_get_warnings() {
    let [clipped] = &warnings("[queues.a]\nweight = 3\nmax-percent = 10\n[queues.b]\n")[..] else {
        panic!()
    };
    assert!(clipped.ends_with("root.a (10.0%)"), "{clipped}");
    assert_eq!(warnings("[queues.a]\nweight = 3\nmax-percent = 75\n[queues.b]\n"), [""; 0]);
    let (code, _, err) = check(&two_queues(&[]), &["--conf", "conf", "--node-size", "memory=512"]);
    assert!(code == 0 && err.contains("no container fits a node"), "{err}");
}

#[test]
fn an_empty_file_is_not_taken_for_the_defaults() {
    let (code, _, err) = check("\n", &["conf"]);
    assert!(code == 2 && err.contains("the file is empty"), "{err}");
}

#[test]
fn the_exports_of_ambari_and_emr_mean_what_the_xml_means() {
    let keys = [("queues", "default,flows"), ("default.capacity", "70"), ("flows.capacity", "30")];
    let queues = |conf: &str| check_json(conf, &[]).1["queues"].clone();
    let expected = queues(&xml(ROOT, &keys));
    let map = Value::from_iter(keys.map(|(key, value)| (format!("{ROOT}{key}"), value)));
    let other = json!({format!("{ROOT}queues"): "elsewhere"});
    for text in [
        include_str!("../samples/files/ambari-text.txt").replace("percent=0.4", "percent = 0.1").replace('\n', "\r\n"),
        json!({"configurations": [{"capacity-scheduler": {"properties": map}}, {"hive-site": other}]}).to_string(),
        json!({"Blueprints": {}, "configurations": [{"capacity-scheduler": map}]}).to_string(),
        json!({"capacity-scheduler": {"properties": {"capacity-scheduler":
            keys.map(|(key, value)| format!("{ROOT}{key}={value}")).join("\n")}}}).to_string(),
        json!({"items": [{"type": "capacity-scheduler", "properties": map}]}).to_string(),
        json!([{"Classification": "capacity-scheduler", "Properties": map}, {"Classification": "spark", "Properties": other}]).to_string(),
        json!({"Cluster": {"Configurations": [{"Classification": "capacity-scheduler", "Properties": map}]}}).to_string(),
    ] {
        assert_eq!(queues(&text), expected, "{text}");
    }
    let change =
        json!([{"Classification": "yarn-site", "Properties": {"yarn.acl.enable": "false"}}]);
    let lone = xml(ROOT, &[("queues", "default"), ("default.capacity", "100")]);
    assert_eq!(queues(&change.to_string()), queues(&lone));
    for text in [
        "- name: default\n  queues: []\n",
        "ClusterName=x\nPartitionName=debug Nodes=n[1-2]\n",
        "partitions:\n  - name: default\n",
        "# YuniKorn\n---\napiVersion: v1\n",
        "{\"partitions\": []}",
    ] {
        let (code, _, err) = check(text, &["conf"]);
        assert!(
            code == 2 && ["XML", "Ambari", "EMR", "TOML"].iter().all(|it| err.contains(it)),
            "{err}"
        );
    }
}
