//! `after`, `deadline` and `max_parallel`, and the figures that come of them.

use crate::support::Desk;

const HEADER: &str = "id,submit,duration,tasks,max_parallel,after,deadline\n";

/// With room for all, a job's times follow from its row and those that it comes after.
#[test]
fn random_workflows_keep_to_their_critical_paths() {
    for seed in 0..10 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (mut rows, mut times, mut missed) = (Vec::new(), Vec::<[f64; 3]>::new(), 0);
        for id in 0..40_usize {
            let [submit, duration, tasks, width, deadline] =
                [2000, 300, 12, 6, 2000].map(|it| dice.u32(1..it));
            let after = Vec::from_iter((0..dice.usize(..3).min(id)).map(|_| dice.usize(..id)));
            let start = after.iter().map(|&it| times[it][2]).fold(submit.into(), f64::max);
            let end = start + f64::from(duration * tasks.div_ceil(width));
            times.push([start, start, end]);
            missed += u32::from(end > f64::from(submit + deadline));
            let after = Vec::from_iter(after.iter().map(usize::to_string)).join(" ");
            rows.push(format!("{id},{submit},{duration},{tasks},{width},{after},{deadline}\n"));
        }
        dice.shuffle(&mut rows);
        let desk = Desk::with(&[("jobs.csv", &format!("{HEADER}{}", rows.concat()))]);
        let summary = desk.simulate("jobs.csv --nodes 100");
        assert_eq!(
            Vec::from_iter((0..40).map(|id| desk.times(&id.to_string()))),
            times,
            "seed {seed}"
        );
        assert_eq!(summary["missed_deadlines"], missed, "seed {seed}");
        assert_eq!(summary["slowdown"]["max"], 1.0, "seed {seed}");
    }
}

#[test]
fn a_job_behind_one_that_did_not_finish_is_turned_away_and_late() {
    let desk = Desk::with(&[(
        "jobs.csv",
        "id,submit,duration,memory,after,deadline\na,0,5,1T,,\nb,0,5,1,a,1h\nc,0,5,1,,\n",
    )]);
    let summary = desk.run("simulate jobs.csv --json").json();
    let jobs = &summary["jobs"];
    assert_eq!([&jobs["stuck"], &jobs["rejected"], &summary["missed_deadlines"]], [1, 1, 1]);
}

#[test]
fn workflows_that_cannot_run_are_refused_with_their_line() {
    for (rows, parts) in [
        ("a,0,5,1,,b,\nb,0,5,1,,a,\n", ["jobs.csv:2:", "circle"]),
        ("a,0,5,1,,,\nb,0,5,1,,A,\n", ["jobs.csv:3:", "`A`"]),
        ("a,0,5,1,,,\na,0,5,1,,,\nb,0,5,1,,a,\n", ["jobs.csv:3:", "rename one"]),
        ("a,0,5,1,0,,\n", ["jobs.csv:2:", "max_parallel"]),
    ] {
        Desk::with(&[("jobs.csv", &format!("{HEADER}{rows}"))])
            .refuses("simulate jobs.csv", &parts);
    }
}

#[test]
fn preemption_costs_the_time_that_its_victims_had_run() {
    let desk = Desk::with(&[
        (
            "jobs.csv",
            "id,queue,submit,duration,tasks,gang,after\nhog,a,0,5h,10,yes,\nnew,b,2h,1h,5,,\nnext,a,0,1,1,,hog\n",
        ),
        ("conf.toml", "[preemption]\n[queues.a]\n[queues.b]\n"),
    ]);
    let summary = desk.simulate("jobs.csv --conf conf.toml --nodes 1");
    let hours = summary["preempted_hours"].as_f64().unwrap();
    assert!((20.0..20.2).contains(&hours), "{hours}");
    assert_eq!(desk.times("next")[0], desk.times("hog")[2]);
    let gate = "simulate jobs.csv --conf conf.toml --nodes 1 --fail-if a:preempted_hours>19";
    assert_eq!(desk.run(gate).code, 1);
}

#[test]
fn a_job_that_is_skipped_holds_nobody_up() {
    let desk =
        Desk::with(&[("jobs.csv", &format!("{HEADER}a,0,,1,,,\nb,0,5,1,,,\nc,0,5,1,,a b,\n"))]);
    desk.simulate("jobs.csv");
    assert_eq!(desk.times("c"), [5.0, 5.0, 10.0]);
}

#[test]
fn a_chain_holds_through_jobs_that_are_skipped_or_left_out() {
    let rows = "a,0,50,1,,,\nb,0,,1,,a nobody,\nc,0,,1,,b,\nd,0,5,1,,c b,\n";
    let desk = Desk::with(&[("jobs.csv", &format!("{HEADER}{rows}"))]);
    desk.simulate("jobs.csv");
    assert_eq!(desk.times("d"), [50.0, 50.0, 55.0]);

    let rows = String::from_iter((1..40).map(|id| format!("{id},0,10,1,,{},\n", id - 1)));
    let desk = Desk::with(&[("jobs.csv", &format!("{HEADER}0,0,10,1,,,\n{rows}"))]);
    let summary = desk.simulate("jobs.csv --load 0.5");
    let finished = summary["jobs"]["finished"].as_f64().unwrap();
    assert!(finished < 30.0 && summary["simulated_seconds"] == 10.0 * finished, "{summary}");
}

#[test]
fn empty_settings_are_no_place_for_a_report() {
    let desk = Desk::with(&[("jobs.csv", "submit,duration\n0,5\n"), ("c.toml", "")]);
    assert_eq!(desk.run("simulate jobs.csv --conf c.toml --report c.toml").code, 2);
}
