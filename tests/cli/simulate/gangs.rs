//! The columns of gangs, time limits and protection.

use crate::support::Desk;

const NODES: &str =
    "node,rack,block,memory,vcores\na,/r1,x,4096,4\nb,/r1,y,4096,4\nc,/r2,y,4096,4\n";

fn desk(jobs: &str) -> Desk {
    let settings =
        "[queues.a]\n[queues.b]\nweight = 2\n[preemption]\ngrace = \"10s\"\ninterval = \"1s\"\n";
    Desk::with(&[("jobs.csv", jobs), ("nodes.csv", NODES), ("queues.toml", settings)])
}

/// When the last job started and ended.
fn last(jobs: &str, options: &str) -> [f64; 2] {
    let desk = desk(jobs);
    desk.simulate(&format!("jobs.csv --nodes nodes.csv {options}"));
    let [_, start, end] = desk.times(&(jobs.lines().count() - 1).to_string());
    [start, end]
}

#[test]
fn a_gang_keeps_to_its_topology() {
    for (columns, cells, start) in
        [("per_node", "", 0.0), ("per_node", "1", 100.0), ("prefer_within", "rack", 0.0)]
    {
        let jobs = format!(
            "submit,duration,tasks,vcores,gang,{columns}\n0,100,1,4,,\n0,10,3,2,yes,{cells}\n"
        );
        assert_eq!(last(&jobs, "")[0], start, "{jobs}");
    }
    for (within, rejected) in [("Rack", 0), ("block", 0), ("zone", 1)] {
        let desk = desk(&format!("submit,duration,tasks,vcores,within\n0,10,2,4,{within}\n"));
        assert_eq!(
            desk.run("simulate jobs.csv --nodes nodes.csv --json").json()["jobs"]["rejected"],
            rejected
        );
    }
}

#[test]
fn a_launcher_starts_with_its_workers() {
    let jobs = "submit,duration,tasks,vcores,launcher_vcores\n0,100,1,4,\n0,10,2,4,1\n";
    assert_eq!(last(jobs, ""), [100.0, 110.0]);
}

#[test]
fn an_elastic_job_works_at_the_pace_of_its_members() {
    // 300 seconds of work: two members for 60 seconds, and then three.
    let jobs = "submit,duration,tasks,vcores,min_tasks\n0,60,1,4,\n0,100,3,4,1\n";
    assert_eq!(last(jobs, ""), [0.0, 120.0]);
}

#[test]
fn an_elastic_job_outlives_preemption_and_grows_again() {
    let desk =
        desk("queue,submit,duration,tasks,vcores,min_tasks\na,0,1000,3,4,1\nb,100,300,1,4,\n");
    let summary = desk.simulate("jobs.csv --nodes nodes.csv --conf queues.toml");
    assert_eq!((desk.times("1")[2], &summary["tasks"]["preempted"]), (1100.0, &1.into()));
}

#[test]
fn a_job_that_must_grow_waits_for_the_room() {
    let jobs = "submit,duration,tasks,vcores,per_node,resize_after,resize_vcores\n0,100,3,2,1,,\n0,50,1,2,,20,4\n";
    assert_eq!(last(jobs, ""), [0.0, 130.0]);
}

#[test]
fn a_time_limit_lets_a_job_pass_a_gang_and_ends_one_that_overstays() {
    for (limit, start) in [("1m", 2.0), ("0:02:00", 110.0), ("UNLIMITED", 110.0)] {
        let jobs = format!(
            "submit,duration,tasks,vcores,gang,Time Limit\n0,100,1,4,,100\n1,10,3,4,yes,\n2,50,1,4,,{limit}\n"
        );
        assert_eq!(last(&jobs, "")[0], start, "{limit}");
    }
    let ran = desk("submit,duration,time_limit\n0,1h,30m\n").run("simulate jobs.csv --json");
    assert_eq!(ran.json()["jobs"]["failed"], 1);
    assert!(ran.json()["unfinished"].to_string().contains("time limit"));
}

#[test]
fn protected_jobs_keep_others_waiting() {
    for (column, cell, soonest, latest) in
        [("least_run", "", 20.0, 25.0), ("least_run", "5m", 310.0, 315.0)]
    {
        let jobs = format!(
            "queue,submit,duration,tasks,vcores,{column}\na,0,1000,3,4,{cell}\nb,10,5,1,4,\n"
        );
        assert!((soonest..latest).contains(&last(&jobs, "--conf queues.toml")[0]), "{jobs}");
    }
    // Its queue is guaranteed one node, so its three tasks take turns.
    assert_eq!(
        last(
            "queue,submit,duration,tasks,vcores,preemptable\na,0,10,3,4,no\n",
            "--conf queues.toml"
        )[1],
        30.0
    );
}

#[test]
fn columns_that_contradict_each_other_are_refused_with_their_line() {
    for (columns, cells, reason) in [
        ("min_tasks", "3", "no more than its tasks"),
        ("per_node", "0", "at least 1"),
        ("gang,within", "no,rack", "those of a gang"),
        ("resize_after", "10", "its time and its size"),
    ] {
        let ran = desk(&format!("submit,duration,tasks,{columns}\n0,10,2,{cells}\n"))
            .run("simulate jobs.csv");
        assert!(
            ran.code == 2
                && format!("{ran:?}").contains(reason)
                && format!("{ran:?}").contains("jobs.csv:2"),
            "{ran:?}"
        );
    }
}

#[test]
fn every_placement_can_be_named_in_either_kind_of_settings() {
    let key = |name| {
        crate::support::xml(
            "",
            &[
                ("heddle.placement", name),
                ("yarn.scheduler.capacity.root.queues", "a"),
                ("yarn.scheduler.capacity.root.a.capacity", "100"),
            ],
        )
    };
    for (name, start) in [("spread", 100.0), ("pack", 1.0), ("least-fragmentation", 1.0)] {
        let jobs = "submit,duration,tasks,gpus\n0,100,2,1\n1,10,1,2\n";
        let (toml, nodes) = (
            format!("runtime.placement = \"{name}\"\nruntime.gap = 1"),
            "node,memory,vcores,gpus,count\nn,8192,8,2,2\n",
        );
        let desk = Desk::with(&[
            ("jobs.csv", jobs),
            ("nodes.csv", nodes),
            ("c.toml", &toml),
            ("c.xml", &key(name)),
        ]);
        desk.simulate("jobs.csv --nodes nodes.csv --conf c.toml");
        assert_eq!(desk.times("2")[1], start, "{name}");
        desk.simulate("jobs.csv --nodes nodes.csv --conf c.xml --pacing none");
        assert_eq!(desk.times("2")[1], start, "{name}");
    }
    assert_eq!(Desk::with(&[("c.xml", &key("tight"))]).run("check c.xml").code, 1);
}
