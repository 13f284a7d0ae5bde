//! `heddle scenario`: its output and exit codes.

use std::fs;

use crate::support::{Desk, Ran};

const GOOD: &str = "set root.queues = default
set root.default.capacity = 100
node n1 memory=4096 vcores=4
show root fields=max-memory
> root max-memory=4096
";

fn folder(files: &[(&str, &str)]) -> Desk {
    let folder = Desk::with(files);
    fs::create_dir_all(folder.path("deeper")).unwrap();
    folder
}

fn scenario(folder: &Desk, args: &[&str]) -> (i32, String, String) {
    let Ran { code, out, err } = Ran::of(folder.command("scenario").args(args));
    (code, out, err)
}

fn wrong() -> String {
    GOOD.replace("max-memory=4096", "max-memory=1")
}

#[test]
fn a_folder_is_searched_for_scenarios_on_either_driver() {
    let folder = folder(&[("a.scenario", GOOD), ("deeper/b.scenario", GOOD), ("notes.txt", "?")]);
    for args in [&[".", "--seed", "3"], &[".", "--threads", "2"]] {
        assert_eq!(scenario(&folder, args), (0, "2 passed, 0 failed\n".into(), String::new()));
    }
}

#[test]
fn a_difference_is_shown_with_its_line() {
    let folder = folder(&[("a.txt", &wrong()), ("b.txt", GOOD)]);
    let (code, out, _) = scenario(&folder, &["a.txt", "b.txt"]);
    let shown = "a.txt:5: show root fields=max-memory\n  expected: root max-memory=1\n  \
                 printed:  root max-memory=4096\n1 passed, 1 failed\n";
    assert_eq!((code, &*out), (1, shown));
    assert_eq!(folder.read("a.txt"), wrong());
}

#[test]
fn update_rewrites_the_file() {
    let folder = folder(&[("a.scenario", &wrong())]);
    assert_eq!(scenario(&folder, &["a.scenario", "--update"]).0, 0);
    assert_eq!(folder.read("a.scenario"), GOOD);
}

#[test]
fn a_mistake_exits_2_and_the_other_files_are_still_played() {
    let folder = folder(&[("a.scenario", "refresh\nshwo root\n"), ("b.scenario", GOOD)]);
    let (code, out, err) = scenario(&folder, &["a.scenario", "b.scenario", "missing"]);
    assert_eq!((code, &*out), (2, "1 passed, 2 failed\n"));
    assert!(err.contains("a.scenario:2: `shwo` is no command; write `show`"), "{err}");
    assert!(err.contains("error: missing: "), "{err}");
}

#[test]
fn a_folder_without_scenarios_does_not_pass() {
    assert_eq!(scenario(&folder(&[]), &["."]).0, 2);
}

#[test]
fn a_file_above_the_limit_is_refused() {
    let (code, _, err) = scenario(&folder(&[("big", &"#".repeat(5 << 20))]), &["big"]);
    assert!(code == 2 && err.contains("larger than 4 MiB"), "{err}");
}

#[test]
fn a_misspelt_key_is_named_once() {
    let story = format!("set root.default.maximum-capcity = 50\n{GOOD}refresh\n");
    let (code, _, err) = scenario(&folder(&[("a.scenario", &story)]), &["a.scenario"]);
    assert_eq!((code, err.lines().count()), (0, 1), "{err}");
    assert!(err.starts_with("warning: a.scenario: ") && err.contains("maximum-capacity"), "{err}");
}

#[test]
fn exploring_warns_of_a_misspelt_key_and_refuses_work_that_never_runs() {
    let explore = |last: &str| {
        let story = format!("set user-limit-factr = 2\n{GOOD}{last}\n");
        folder(&[("a.scenario", &story)]).run("explore a.scenario --seeds 3 --json")
    };
    let ran = explore("submit a1");
    assert!(ran.json()["runs"] == 3 && ran.err.contains("user-limit-factr"), "{ran:?}");
    let ran = explore("submit a1 queue=nope");
    assert!(ran.code == 2 && ran.err.contains("error: a.scenario:7: this is refused"), "{ran:?}");
}

#[test]
fn a_failure_is_drawn_in_a_report_that_replaces_no_other_file() {
    let trace = "heddle-trace 1\nset root.queues = a\nset root.a.capacity = 7\nrest\n";
    let desk = folder(&[("it.trace", trace)]);
    assert_eq!(desk.run("explore --replay it.trace --report it.html").code, 1);
    assert!(desk.read("it.html").contains("the engine starts"));
    assert!(
        desk.run("explore --replay it.trace --report it.trace").err.contains("would overwrite")
    );
}
