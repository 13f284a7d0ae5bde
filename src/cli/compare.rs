use std::error::Error;
use std::path::Path;

use crate::harness::compare::{Change, Comparison, Condition, Line};
use crate::harness::replay::{DASH, Replay};
use crate::harness::trace::Trace;
use clap::Parser;
use serde_json::json;

use super::simulate::options::{ClusterArgs, OutputArgs, SeedArgs, TraceArgs};
use super::simulate::text::{plain, table};
use super::simulate::{judge, progress};
use super::{Outcome, print, say};

const BASELINE: &str = "base";
const KEYS: [&str; 9] =
    ["conf", "nodes", "node-size", "queues", "pacing", "load", "fail-every", "fail-at", "repair"];

/// Replay a trace on variants of a cluster, and show what gets better and worse
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  heddle compare week.csv --conf conf --variant new:conf=proposed \
    --variant busy:load=1.3 \\\n    --fail-if 'root.etl:wait_p95>10m' --report monday.html"
)]
pub(super) struct Args {
    /// A change to the baseline. The keys are the options under "Cluster"
    #[arg(long = "variant", value_name = "NAME:KEY=VALUE,...", value_parser = variant)]
    variants: Vec<(String, ClusterArgs)>,
    /// Exit with 1 if this holds in a variant, such as 'root.etl:wait_p95>10m'
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<Condition>,
    #[command(flatten)]
    seeds: SeedArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Reads the changes as the options that they name.
fn variant(text: &str) -> Result<(String, ClusterArgs), String> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Changes {
        #[command(flatten)]
        cluster: ClusterArgs,
    }
    let (name, changes) = text.split_once(':').unwrap_or((text, ""));
    if name.is_empty() || name.contains('=') {
        return Err("start with a name, as in busy:load=1.3".into());
    }
    if changes.trim().is_empty() && Path::new(name).exists() {
        return Err(format!("a variant needs a name and a key, as in new:conf={name}"));
    }
    let mut options: Vec<String> = Vec::new();
    for part in changes.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let (key, value) = part.split_once('=').unzip();
        let key = key.map(|key| key.replace('_', "-")).filter(|key| KEYS.contains(&&**key));
        let takes_more = |option: &&mut String| {
            option.starts_with(if value.is_some() { "--node-size=" } else { "--queues=" })
        };
        match (key.zip(value), options.last_mut().filter(takes_more)) {
            (Some((key, value)), _) => options.push(format!("--{key}={value}")),
            (None, Some(list)) => *list = format!("{list},{part}"),
            (None, None) => {
                return Err(format!("`{part}` is not KEY=VALUE with one of {}", KEYS.join(", ")));
            }
        }
    }
    let changes = Changes::try_parse_from(options).map_err(|error| {
        let message = error.to_string();
        message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })?;
    Ok((name.into(), changes.cluster))
}

pub(super) fn run(args: &Args) -> Outcome {
    args.output.check(None)?;
    let (trace, seeds) = (args.trace.open()?, args.seeds.range());
    let variants = variants(args, &trace)?;
    let bar = progress(Some(Comparison::expected_jobs(&trace, &variants, &seeds)));
    let comparison = Comparison::run(&trace, &variants, seeds, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let lines = comparison.lines();
    let (verdict, breaches) = judge(&comparison, &args.fail_if)?;
    if args.output.json {
        let all =
            json!({ "variants": comparison.variants, "figures": lines, "breaches": breaches });
        print(serde_json::to_string_pretty(&all)?)?;
    } else {
        print(text(&comparison, &lines))?;
    }
    args.output.write_report(&comparison)?;
    Ok(verdict)
}

/// The baseline first. A variant that has its name takes its place.
fn variants(args: &Args, trace: &Trace) -> Result<Vec<(String, Replay)>, Box<dyn Error>> {
    let base = args.cluster.replay(&args.trace)?.or_conf_of(trace)?;
    let mut variants: Vec<(String, Replay)> = Vec::new();
    for (name, changes) in &args.variants {
        if variants.iter().any(|(known, _)| known == name) {
            return Err(format!("two variants are called `{name}`; rename one").into());
        }
        variants.push((name.clone(), changes.apply(base.clone())?));
    }
    let given = variants.iter().position(|(name, _)| name == BASELINE);
    let baseline = given.map_or((BASELINE.into(), base), |index| variants.remove(index));
    let others = variants.into_iter().map(|(name, replay)| {
        let (replay, unused_size) = replay.beside(&baseline.1);
        if let Some(size) = unused_size {
            let remedy = format!("for those of its yarn-site.xml, add node-size={size}");
            say(format_args!("warning: {name}: it keeps the baseline's nodes; {remedy}"));
        }
        (name, replay)
    });
    Ok([baseline.clone()].into_iter().chain(others).collect())
}

fn text(comparison: &Comparison, lines: &[Line]) -> String {
    let runs = &comparison.variants[0].runs;
    let mut text = vec![format!("Replayed {}", runs[0].trace)];
    for variant in &comparison.variants {
        let (name, run) = (&variant.name, &variant.runs[0]);
        let (nodes, load, pacing) = (run.nodes, run.load, run.pacing);
        let plural = if nodes == 1 { "" } else { "s" };
        text.push(format!("  {name}: {nodes} node{plural}, load {load}, pacing {pacing}"));
        let is_news = |it: &&String| name == BASELINE || !runs[0].assumptions.contains(it);
        text.extend(run.assumptions.iter().filter(is_news).map(|it| format!("    {it}")));
    }
    let names = comparison.variants.iter().map(|variant| &*variant.name);
    let header: Vec<_> = ["Queue", "Figure"].into_iter().chain(names).collect();
    let rows = lines.chunk_by(|one, other| one.queue == other.queue).flat_map(|lines| {
        lines.iter().enumerate().map(|(index, line)| {
            let queue = if index == 0 { line.queue.clone() } else { String::new() };
            let cells = line.cells.iter().map(|cell| {
                let Some(cell) = cell else { return DASH.into() };
                let verdict = match cell.change {
                    Some(Change::Better) => " better",
                    Some(Change::Worse) => " WORSE",
                    _ => "",
                };
                line.metric.show_spread(cell.spread) + verdict
            });
            [queue, line.metric.to_string()].into_iter().chain(cells).collect()
        })
    });
    let text = Vec::from_iter(text.iter().map(|line| plain(line))).join("\n");
    format!("{text}\n\n{}\n\n{}.", table(&header, 0..0, rows), comparison.legend())
}
