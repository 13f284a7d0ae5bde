//! Files as operators have them: dates, lists of nodes, Slurm's accounting, and files that are too large.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::Desk;

fn span_of(desk: &Desk, [first, second]: [&str; 2]) -> f64 {
    desk.write("jobs.csv", format!("id;submit;duration\na;{first};1\nb;{second};1\n"));
    desk.simulate("jobs.csv");
    desk.times("b")[0] - desk.times("a")[0]
}

#[test]
fn a_column_settles_how_its_dates_are_written() {
    let desk = Desk::with_samples("files");
    assert_eq!(desk.simulate("day-first.csv")["simulated_seconds"], 604_860.0);
    desk.simulate("date-serial.csv");
    assert_eq!(
        ["nightly", "finetune", "query"].map(|id| desk.times(id)[0]),
        [0.0, 600.0, 633_960.0]
    );
    for pair in [
        ["06/01/2025", "13/01/2025"],
        ["1/6/25 6:00 PM", "1/13/25 6:00 PM"],
        ["01.02.2025", "08.02.2025"],
        ["27 Jan 2025", "3 February 2025"],
        ["2025-03-24T10:00:00+01:00", "2025-03-31T11:00:00+02:00"],
        ["1737957600000", "1738562400000"],
        ["1737957600", "1738562400"],
        ["45684,2569444444", "45691,2569444444"],
        ["20250127", "20250203"],
        ["20250127060000", "20250203060000"],
        ["2025-01-27", "1738540800"],
        ["0", "7-00:00:00"],
        ["0", "6-24:00"],
        ["0", "7.00:00:00"],
        ["0", "P6DT24H"],
        ["0", "7 days, 0:00:00"],
    ] {
        assert_eq!(span_of(&desk, pair), 604_800.0, "{pair:?}");
    }
    for (cells, parts) in [
        ("01/02/2025,1\n03/02/2025,1", ["jobs.csv:2:", "day or the month"]),
        ("27/01/2025,1\n01/28/2025,1", ["jobs.csv:3:", "have the day first"]),
        ("2025-01-27,1\n45691,1", ["jobs.csv:3:", "mixes dates"]),
        ("0,1\n2025-01-27,1", ["jobs.csv:3:", "mixes dates"]),
        ("2025-01-27 06:00 CST,1", ["jobs.csv:2:", "zone as +01:00"]),
        ("45684,1\n45691.5,1", ["jobs.csv:2:", "submit_s or submit_days"]),
    ] {
        desk.write("jobs.csv", format!("submit,duration\n{cells}\n"));
        desk.refuses("simulate jobs.csv", &parts);
    }
    for (name, end) in [("submit_days", 604_801.0), ("submit_s", 45_692.0)] {
        desk.write("jobs.csv", format!("{name},duration\n45684,1\n45691,1\n"));
        assert_eq!(desk.simulate("jobs.csv")["simulated_seconds"], end);
    }
}

#[test]
fn a_row_of_units_counts_and_a_job_without_a_duration_is_skipped() {
    let text = "id,submit,duration,memory\n,(s),[min],GB\na,5,2,6\nb,5,2,6\nc,5,,1\nd,5,N/A,1\n";
    let desk = Desk::with(&[("jobs.csv", text)]);
    let summary = desk.simulate("jobs.csv --nodes 1");
    assert_eq!(desk.times("b"), [5.0, 125.0, 245.0]);
    assert!(summary["skipped"][0]["count"] == 2 && summary["skipped"][0]["first"] == "jobs.csv:5");
}

#[test]
fn a_unit_counts_however_it_is_spelt_or_is_named_as_ignored() {
    let desk = Desk::with(&[]);
    let replay = |units: &str| {
        desk.write(
            "jobs.csv",
            format!("id,submit,duration,memory,tasks,gpus\n{units}\na,5,2,6,2,-\nb,,,,,\n"),
        );
        desk.simulate("jobs.csv --nodes 1")
    };
    for units in [
        ",s,m,G",
        ",s since 1970,minutes per task,GB per task",
        ",[s],[min],[Gi],[-]",
        ",,min,gigabytes",
    ] {
        assert_eq!(replay(units)["simulated_seconds"], 245.0, "{units}");
    }
    assert!(
        replay(",s,weeks,GB")["assumptions"]
            .to_string()
            .contains("ignored: the unit weeks of duration")
    );
}

#[test]
fn a_deadline_may_be_a_date_that_is_written_as_the_submit_is() {
    for [submit, deadline] in [
        ["1737957600", "1737961200"],
        ["1737957600000", "1737961200000"],
        ["45684.2569444", "45684.2986111"],
        ["20250127060000", "20250127070000"],
        ["27/01/2025 06:00", "27/01/2025 07:00"],
        ["45684.2569444", "3600"],
    ] {
        let rows =
            format!("submit,duration,deadline\n{submit},59m,{deadline}\n{submit},61m,{deadline}\n");
        let summary = Desk::with(&[("jobs.csv", &rows)]).simulate("jobs.csv");
        assert_eq!(summary["missed_deadlines"], 1, "{deadline}");
    }
}

#[test]
fn an_open_quote_is_an_error_with_its_line() {
    let desk = Desk::with_samples("files");
    desk.refuses("simulate stray-quote.csv", &["stray-quote.csv:3:", "quote"]);
    let closed_later = desk.read("stray-quote.csv").replace("backup", "\"backup");
    for (text, place) in [(&*closed_later, ":3:"), ("submit,duration,id\n\n\n0,1,\"a", ":4:")] {
        desk.write("jobs.csv", text);
        desk.refuses("simulate jobs.csv", &[place, "quote"]);
    }
    desk.write("jobs.csv", "submit,duration,note\n0,1,\"two\nlines\"\n0,1,\"a \"\"b\"\"\"");
    assert_eq!(desk.simulate("jobs.csv")["jobs"]["finished"], 2);
}

#[test]
fn a_list_of_nodes_means_what_it_says() {
    let desk = Desk::with_samples("files");
    desk.write("gpus.csv", "id,submit,duration,tasks,gpus\na,0,1h,32,1\n");
    desk.write(
        "noted.csv",
        "Host,Memory (GB),Status,Owner\nw1,64,IN_SERVICE,ana\nw2,64,idle+drain,bob\n",
    );
    for (list, nodes, hours) in [
        ("nodes-blank-gpus", 4, 4.0),
        ("nodes-count", 40, 1.0),
        ("nodes-ignored-columns", 1, 4.0),
        ("noted", 1, 4.0),
    ] {
        let summary = desk.simulate(&format!("gpus.csv --nodes {list}.csv"));
        assert!(
            summary["nodes"] == nodes && summary["simulated_seconds"] == hours * 3600.0,
            "{summary}"
        );
        assert_eq!(summary["assumptions"].to_string().contains("ignored: owner"), list == "noted");
    }
    desk.refuses("simulate gpus.csv --nodes nodes-twice.csv", &["nodes-twice.csv:3:", "`w1`"]);
    desk.write("odd.csv", "node,memory,state\nw1,1024,purple\n");
    desk.refuses("simulate gpus.csv --nodes odd.csv", &["odd.csv:2:", "running or down"]);
}

#[test]
fn slurms_accounting_is_read_with_any_columns_and_separator() {
    let desk = Desk::with_samples("files");
    let text = desk.read("sacct.txt");
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split('|'))));
    let printed = |columns: &[usize], separator: &str, width: usize| {
        let line = |row: &Vec<&str>| {
            Vec::from_iter(columns.iter().map(|&it| format!("{:>width$}", row[it]))).join(separator)
        };
        let mut lines = Vec::from_iter(rows.iter().map(line));
        if width > 0 {
            lines.insert(1, vec!["-".repeat(width); columns.len()].join(" "));
        }
        lines.join("\n")
    };
    let all = Vec::from_iter(0..14);
    for text in [
        text.clone(),
        text.replace('\n', "|\r\n"),
        text.replace('|', " | ").replace("AllocTRES", "Alloc TRES").replace("JobID", "Job ID"),
        printed(&all, ",", 0),
        printed(&all, ";", 0),
        printed(&all, "~", 0),
        printed(&all, " ", 50),
        printed(&[13, 0, 5, 8], ",", 0),
        printed(&[0, 13, 7, 6, 5], "\t", 0),
    ] {
        desk.write("jobs.txt", &text);
        let summary = desk.simulate("jobs.txt");
        assert_eq!(
            [desk.times("501"), desk.times("502_1")],
            [[0.0, 0.0, 619_200.0], [3600.0, 3600.0, 5400.0]]
        );
        assert_eq!(
            [&summary["jobs"]["submitted"], &summary["tasks"]["completed"]],
            [2, 3],
            "{text}"
        );
        assert!(
            summary["assumptions"].to_string().contains("memory=65536,vcores=32,gpu=2"),
            "{text}"
        );
    }
    desk.write("jobs.txt", printed(&[0, 5, 8, 10, 11, 12], "|", 0).replace("|128G", "|3000Mc"));
    assert!(
        desk.simulate("jobs.txt")["assumptions"].to_string().contains("memory=96000,vcores=32")
    );
    desk.write("jobs.txt", printed(&[0, 3, 4, 10], "|", 0));
    desk.refuses("simulate jobs.txt", &["jobs.txt:1:", "--format=JobID,Submit"]);
}

/// In each, `ana` has one job, of an hour on three nodes. A `@` stands for its submission.
#[test]
fn slurms_cells_may_hold_the_delimiter_and_its_steps_may_lack_ids() {
    for text in [
        "JobID,JobName,User,Submit,Elapsed,NNodes\n1,sweep,1,2,ana,@,01:00:00,3",
        "JobID|Submit|Elapsed|JobName|User|NNodes|\n1|@|01:00:00|a|b|ana|3|",
        "JobID,JobName,User,NodeList,Submit,Elapsed\n1,a,b,ana,n[1,3],g7,@,01:00:00",
        "JobID,NodeList,User,Submit,Elapsed,JobName\n1,n1,g[7-8],ana,@,01:00:00,a,b",
        "JobID,JobName,User,Partition,State,Submit,Elapsed,NNodes\n\
         1,a,b,ana,cpu,COMPLETED,@,01:00:00,3\n2,a,ana,cpu,gpu,PENDING,@,00:00:00,1",
        "JobID,User,Submit,Elapsed,ReqTRES,AllocTRES\n1,ana,@,01:00:00,cpu=2,node=1,cpu=3,node=3",
        "JobID|User|Submit|CPUTimeRAW|NCPUS|NodeList\n1|ana|@|21600|6|n[01-03]",
        "JobID|User|Start|End|Suspended|NNodes\n1|ana|@|2026-01-15T10:30:00|00:30:00|3",
        "JobID|User|Submit|Elapsed|NNodes\n12345678_100|ana|@|01:00:00|3\n12345678_10+||@|01:00:00|1",
        "JobName|Submit|Elapsed|NNodes\nsim|@|01:00:00|3\nbatch|@|01:00:00|1\nextern|@|01:00:00|3",
    ] {
        let desk = Desk::with(&[("jobs.txt", &(text.replace('@', "2026-01-15T09:00:00") + "\n"))]);
        let summary = desk.run("simulate jobs.txt --json --out out").json();
        assert!(
            summary["tasks"]["completed"] == 3 && summary["simulated_seconds"] == 3600.0,
            "{text}"
        );
        assert_eq!(desk.read("out/jobs.csv").contains(",ana,"), text.contains("User"), "{text}");
    }
}

#[test]
fn what_unpacks_to_too_much_is_refused() {
    let desk = Desk::with(&[]);
    for (start, filler, limit) in [
        ("submit,duration,id\n0,1,\"a\n", "0,1,b\n", "jobs:2: a row goes on"),
        ("{\"job.tasks\":[", "{},", "lists and objects"),
        ("{\"apps\":{\"app\":[{\"x\":[", "[],", "lists and objects"),
    ] {
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        write!(zipped, "{start}{}", filler.repeat(2_000_000)).unwrap();
        desk.write("jobs", zipped.finish().unwrap());
        desk.refuses("simulate jobs", &[limit]);
    }
}

#[test]
fn a_cluster_that_is_too_large_is_refused() {
    let each = |count, line: fn(u32) -> String| String::from_iter((0..count).map(line));
    let queues = each(2000, |it| format!("[queues.q{it}]\n"));
    let desk = Desk::with(&[
        (
            "jobs.csv",
            &format!("submit,duration,queue\n{}", each(2000, |it| format!("0,1,q{it}\n"))),
        ),
        (
            "nodes.csv",
            &format!("node,memory,label\n{}", each(1000, |it| format!("n{it},4096,l{it}\n"))),
        ),
        ("conf.toml", &(queues + &each(1000, |it| format!("[partitions.l{it}]\n")))),
    ]);
    for command in ["simulate jobs.csv --nodes nodes.csv", "check conf.toml"] {
        desk.refuses(command, &["2001 queues times 1000 labels"]);
    }
    desk.refuses("simulate jobs.csv --nodes 1000000", &["250000 nodes"]);
}
