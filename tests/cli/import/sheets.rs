//! The columns that the reader of CSV has for imports.

use crate::support::Desk;

#[test]
fn a_master_takes_its_size_and_an_extra_task_its_time() {
    let jobs = "id,submit,duration,memory,Extra task (min),Master memory (GB)\nj,0,10,1024,1,3\n";
    let nodes = |gb| format!("Node;Rack;Memory (GB);Cores\nn1;/r1;{gb};8\n");
    let desk =
        Desk::with(&[("jobs.csv", jobs), ("small.csv", &nodes(4)), ("large.csv", &nodes(5))]);
    desk.simulate("jobs.csv --nodes small.csv");
    assert_eq!(desk.times("j"), [0.0, 0.0, 70.0]);
    desk.simulate("jobs.csv large.csv");
    assert_eq!(desk.times("j"), [0.0, 0.0, 60.0]);
}

#[test]
fn bad_cells_are_refused_with_their_place() {
    let desk = Desk::with(&[
        ("wait.csv", "submit,duration,observed_wait\n0,1,\n0,1,-4\n"),
        ("end.csv", "submit,duration,observed_turnaround\n0,1,soon\n"),
        ("label.csv", "node,memory_mb,label\nn1,1024,no\u{1b}good\n"),
        ("stray.csv", "node,memory_mb\nn1,1024\n```\n"),
        ("name.csv", "node,memory_mb\n,1024\n"),
    ]);
    desk.refuses("simulate wait.csv", &["wait.csv:3", "observed_wait", "negative"]);
    desk.refuses("simulate end.csv", &["end.csv:2", "observed_turnaround", "write seconds"]);
    desk.refuses("simulate --nodes label.csv", &["label.csv:2", "`no good` is no label"]);
    desk.refuses("simulate --nodes stray.csv", &["stray.csv:3", "memory_mb is empty"]);
    desk.refuses("simulate --nodes name.csv", &["name.csv:2", "node is empty"]);
}
