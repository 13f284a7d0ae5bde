//! The plain CSV of jobs.

use crate::support::Desk;

const CLEAN: &str = "id,queue,submit,duration,tasks,memory_mb,vcores,gang\n\
    a,etl,0,5400,3,2048,0.5,no\n\
    b,ml,90,1.5,2,6144,1,yes\n";

#[test]
fn a_sheet_gives_the_same_results_however_it_is_saved_or_typed() {
    let desk = Desk::with(&[("jobs.csv", CLEAN)]);
    let run = || desk.simulate("jobs.csv --nodes 1 --node-size memory=16Gi");
    let expected = run();
    assert_eq!([desk.times("a"), desk.times("b")], [[0.0, 0.0, 5400.0], [90.0, 5400.0, 5401.5]]);
    let european = CLEAN.replace(',', ";").replace('.', ",");
    for text in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN
            .replace(',', "\t")
            .to_uppercase()
            .replace("ETL", "etl")
            .replace("ML", "ml")
            .replace("\nA", "\na")
            .replace("\nB", "\nb"),
        CLEAN.replace(',', " , ").trim_end().into(),
        CLEAN.replace("2048", "\"2,048\"").replace("6144", "6 GB").replace("no\n", "\n"),
        format!("Jobs of last week\n\n{}", CLEAN.replace('\n', ",,\n,,,,,,,,,\n")),
        format!("sep=;\n{}", european.replace("6144", "6.144")),
        "Job ID,Queue,Submit time,Duration,Tasks,Memory (GB),CPUs,Gang\n\
         b,ml,2025-01-31 23:31:30,1s 500ms,2,6,1,TRUE\n\
         a,etl,2025-01-31 23:30,1:30:00,3,2,.5\n"
            .into(),
        CLEAN.replace("duration", "duration_min").replace("5400", "90").replace("1.5", "0.025"),
    ] {
        desk.write("jobs.csv", &text);
        assert_eq!(run(), expected, "{text}");
    }
}

#[test]
fn what_is_wrong_or_in_doubt_is_refused_with_its_line() {
    let desk = Desk::with(&[]);
    let windows = CLEAN.replace('\n', "\r\n\r\n");
    for (text, parts) in [
        (CLEAN.replace(",90,", ",-90,"), ["jobs.csv:3:", "cannot be negative"]),
        (windows.replace(",90,", ",,"), ["jobs.csv:5:", "submit is empty"]),
        (CLEAN.replace(",90,", ",01/02/2025 10:00,"), ["jobs.csv:3:", "2025-01-31"]),
        (CLEAN.replace("5400", "\"5,400\""), ["jobs.csv:2:", "thousands or decimals"]),
        (CLEAN.replace("5400", "1:30"), ["jobs.csv:2:", "hours:minutes:seconds"]),
        (CLEAN.replace("1.5", "1,5"), ["jobs.csv:3:", "beyond the last column"]),
        (CLEAN.replace(",3,", ",1000000000000,"), ["jobs.csv:2:", "the limit is"]),
        (CLEAN.replace("yes", "maybe"), ["jobs.csv:3:", "yes or no"]),
        (CLEAN.replace("duration", "length"), ["jobs.csv:1:", "no column duration"]),
        (CLEAN.replace("tasks", "cpu"), ["jobs.csv:1:", "keep one"]),
        (CLEAN[..CLEAN.len() - 9].into(), ["jobs.csv:3:", "cut short"]),
        (format!("{CLEAN}{}", "x".repeat(2 << 20)), ["jobs.csv:4:", "longer than 1 MiB"]),
    ] {
        desk.write("jobs.csv", text);
        desk.refuses("simulate jobs.csv", &parts);
    }
    desk.write("jobs.csv", b"submit,duration,user\n0,1,Jos\xe9\n");
    desk.refuses("simulate jobs.csv", &["jobs.csv:2:", "UTF-8"]);
}

#[test]
fn defaults_and_ignored_columns_are_stated() {
    let desk = Desk::with(&[
        ("jobs.csv", "submit,duration,memroy\n0,10,1\n0,10,1\n0,10,1\n"),
        ("conf.toml", "[queues.x]\n[queues.y]\n"),
    ]);
    let stated = desk.simulate("jobs.csv")["assumptions"].to_string();
    assert!(
        ["ignored: memroy", "20 by default", "go to root.default"]
            .iter()
            .all(|it| stated.contains(it))
    );
    let submitted = |options| desk.simulate(options)["queues"][0]["jobs"]["submitted"].clone();
    assert_eq!(submitted("jobs.csv --conf conf.toml"), 2);
    assert_eq!(submitted("jobs.csv --conf conf.toml --queues y"), 3);
}

#[test]
fn totals_and_impossible_queue_names_cost_only_their_own_rows() {
    let desk =
        Desk::with(&[("jobs.csv", "queue,submit,duration\nq,0,5\nq*,0,5\nQ,1,5\nTotal,1,15\n")]);
    let summary = desk.simulate("jobs.csv");
    assert!(summary["jobs"]["finished"] == 2 && summary["jobs"]["rejected"] == 1, "{summary}");
    assert_eq!(summary["skipped"][0]["first"], "jobs.csv:5");
    assert!(summary["assumptions"].to_string().contains("letter case counts"));
}

#[test]
fn jobs_of_one_instant_keep_the_order_of_the_file() {
    let desk =
        Desk::with(&[("jobs.csv", &format!("submit,duration,vcores\n{}", "0,10,10\n".repeat(4)))]);
    for options in ["--seed 1", "--seed 2", "--seed 3", "--threads 2"] {
        desk.simulate(&format!("jobs.csv --nodes 1 {options}"));
        assert_eq!(["1", "2", "3", "4"].map(|id| desk.times(id)[1]), [0.0, 10.0, 20.0, 30.0]);
    }
}

#[test]
fn names_stay_text_in_reports_and_spreadsheets() {
    let rows = "id,queue,user,submit,duration,gpus,gpu_busy\n\
        first,q,ana,0,10,8,60%\n\
        =1+1<script>,<b>q,@SUM(A1),0,10,8,\n\
        third\u{1b}[2J,q,ana,0,10,8,\n";
    let desk = Desk::with(&[("jobs.csv", rows)]);
    let ran = desk.run("simulate jobs.csv --nodes 1 --out out --report report.html");
    assert!(ran.code == 0 && !ran.out.contains('\u{1b}'), "{ran:?}");
    assert!(desk.read("out/jobs.csv").contains("'=1+1<script>,root.<b>q,'@SUM(A1),finished"));
    let page = desk.read("report.html");
    assert!(page.contains("&lt;b&gt;q") && !page.contains("<b>q") && !page.contains("<script"));
    assert!(page.contains("busy, in total") && !page.contains("://") && !page.contains("NaN"));
}
