use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Outcome, Verdict, print, say};
use crate::check::{Check, Feature, Report, Trace};
use crate::harness::output::Output;
use crate::harness::scenario::{Driver, Scenario, ScenarioError};

/// Run the engine under many orders of delivery, with faults, and judge every run
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  heddle explore --seeds 10000\n  heddle explore my.scenario --exhaustive 2"
)]
pub(super) struct Args {
    /// The scenario to explore [default: a random cluster for each seed]
    scenario: Option<PathBuf>,
    /// How many seeds to try [default: 1000, or with --duration as many as it allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// The first of them
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Try seeds for about so long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with_all = ["exhaustive", "replay", "stress"])]
    duration: Option<Duration>,
    /// Give every random cluster these features
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', ignore_case = true, conflicts_with_all = ["scenario", "replay"])]
    with: Vec<Feature>,
    /// Give no random cluster these features
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', ignore_case = true, hide_possible_values = true, conflicts_with_all = ["scenario", "replay"])]
    without: Vec<Feature>,
    /// The most threads that make runs [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), conflicts_with = "stress")]
    threads: Option<u16>,
    /// Try every run with at most so many faults and deviations from the plain order
    #[arg(long, value_name = "BOUND", conflicts_with = "seeds")]
    exhaustive: Option<usize>,
    /// Run the trace of an earlier failure again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["scenario", "seeds", "seed", "exhaustive"])]
    replay: Option<PathBuf>,
    /// Run one random cluster on real threads for so long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with_all = ["scenario", "seeds", "exhaustive", "replay"])]
    stress: Option<Duration>,
    /// How many shards [default: 1 to 3, by the seed; 8 with --stress]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    shards: Option<u8>,
    /// How many schedulers [default: 1 to 3, by the seed; 4 with --stress]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    schedulers: Option<u8>,
    /// Where the trace of a failure is written
    #[arg(long, value_name = "FILE", default_value = "failure.trace")]
    save: PathBuf,
    /// Draw a failure as a timeline, in one HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Outcome {
    let check =
        args.scenario.as_deref().map(load).transpose()?.map_or_else(Check::random, Check::new);
    args.report.as_deref().map(|file| Output::Report.check(file)).transpose()?;
    let mut check =
        check.first_seed(args.seed).with(args.with.clone()).without(args.without.clone());
    check = args.seeds.into_iter().fold(check, Check::seeds);
    check = args.duration.into_iter().fold(check, Check::duration);
    check = args.threads.map(usize::from).into_iter().fold(check, Check::threads);
    check = args.exhaustive.into_iter().fold(check, Check::exhaustive);
    check = args
        .shards
        .or(args.stress.map(|_| 8))
        .map(usize::from)
        .into_iter()
        .fold(check, Check::shards);
    check = args
        .schedulers
        .or(args.stress.map(|_| 4))
        .map(usize::from)
        .into_iter()
        .fold(check, Check::schedulers);

    let started = Instant::now();
    let (report, json, memory_mb) = if let Some(duration) = args.stress {
        let stress = check.stress(duration);
        let json = serde_json::to_string_pretty(&stress)?;
        (stress.report, json, stress.memory_mb)
    } else {
        let report = match &args.replay {
            Some(file) => check.replay(&Trace::load(file)?),
            None => {
                let bar = progress_bar(args);
                check.on_run(move || bar.inc(1)).explore()?
            }
        };
        let json = serde_json::to_string_pretty(&report)?;
        (report, json, Vec::new())
    };
    print(if args.json { json } else { summary(&report, &memory_mb, started.elapsed())? })?;

    let Some(failure) = report.failures.first() else { return Ok(Verdict::Good) };
    if let Some(file) = &args.report {
        match Output::Report.write(file, &failure.to_html()) {
            Ok(()) => say(format_args!("its timeline is in {}", file.display())),
            Err(error) => say(format_args!("warning: the report is not saved: {error}")),
        }
    }
    if args.replay.is_none() && args.stress.is_none() {
        let file = args.save.display();
        match Output::Failure.write(&args.save, &failure.to_string()) {
            Ok(()) => say(format_args!("to run it again: heddle explore --replay {file}")),
            Err(error) => say(format_args!("warning: the trace is not saved: {error}")),
        }
    }
    Ok(Verdict::Bad)
}

/// It shows only on a terminal, and goes when it is dropped.
fn progress_bar(args: &Args) -> ProgressBar {
    let is_open_ended = args.duration.is_some() || args.exhaustive.is_some();
    let (bar, template) = match args.seeds.or((!is_open_ended).then_some(Check::SEEDS)) {
        Some(seeds) => {
            (ProgressBar::new(seeds), "{bar:40} {human_pos} of {human_len} seeds, {elapsed}")
        }
        None => (ProgressBar::no_length(), "{spinner} {human_pos} runs, {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// The checker takes most refusals in its stride, so a mistake could leave it with less to explore.
fn load(file: &Path) -> Result<Scenario, ScenarioError> {
    let (scenario, name) = (Scenario::load(file)?, file.display());
    let playback = scenario.play(Driver::simulated(0))?;
    playback.warnings().iter().for_each(|it| say(format_args!("warning: {name}: {it}")));
    for difference in playback.differences().iter().filter(|it| it.reason.is_some()) {
        say(format_args!("warning: {name}:{}: {difference}", difference.line));
    }
    Ok(scenario)
}

fn summary(report: &Report, memory_mb: &[f64], took: Duration) -> Result<String, std::fmt::Error> {
    let Report { runs, events, faults, paths, failures, .. } = report;
    let mut text = format!("{runs} runs and {events} events in {:.1} s\n", took.as_secs_f64());
    let faults = Vec::from_iter(faults.iter().map(|(fault, count)| format!("{fault} {count}")));
    if !faults.is_empty() {
        writeln!(text, "faults injected: {}", faults.join(", "))?;
    }
    writeln!(
        text,
        "rare paths: reservations {}, refunds {}, gangs {}, gang rollbacks {}, extras {}, resizes {}, backfills {}, preemptions {}, queue removals {}",
        paths.reservations,
        paths.refunds,
        paths.gangs,
        paths.gang_rollbacks,
        paths.extras,
        paths.resizes,
        paths.backfills,
        paths.preemptions,
        paths.queue_removals
    )?;
    let percent = |count: u64| 100.0 * count as f64 / (*runs).max(1) as f64;
    writeln!(
        text,
        "runs that preempt: {} ({:.1}%), with competing gangs: {} ({:.1}%)",
        paths.preempting_runs,
        percent(paths.preempting_runs),
        paths.competing_gang_runs,
        percent(paths.competing_gang_runs)
    )?;
    if !memory_mb.is_empty() {
        writeln!(text, "resident memory in MB, after each tenth: {memory_mb:?}")?;
    }
    failures.iter().try_for_each(|failure| writeln!(text, "\n{failure}"))?;
    write!(text, "{} passed, {} failed", runs - failures.len() as u64, failures.len())?;
    Ok(text)
}
