use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::harness::scenario::{Driver, Scenario};
use clap::value_parser;

use super::{Outcome, Verdict, print, say};

const EXTENSION: &str = "scenario";

/// Play scenarios, and compare the engine's answers with those that they expect
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  heddle scenario tests/scenarios --seed 7")]
pub(super) struct Args {
    /// Scenario files, or folders to search for *.scenario
    #[arg(value_name = "FILE|DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Fixes the order of delivery and the choice of nodes
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run the engine on real threads, in place of the deterministic driver
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Rewrite the expectations that differ
    #[arg(long)]
    update: bool,
}

pub(super) fn run(args: &Args) -> Outcome {
    let driver = match args.threads {
        Some(threads) => Driver::threaded(threads.into(), args.seed),
        None => Driver::simulated(args.seed),
    };
    let files = args.paths.iter().map(|path| files_at(path)).collect::<Result<Vec<_>, _>>()?;
    let (mut passed, mut failed, mut unplayable) = (0, 0, 0);
    for file in files.iter().flatten() {
        match play(file, driver, args.update) {
            Ok(Verdict::Good) => passed += 1,
            Ok(_) => failed += 1,
            Err(error) => {
                say(format_args!("error: {error}"));
                unplayable += 1;
            }
        }
    }
    print(format_args!("{passed} passed, {} failed", failed + unplayable))?;
    match (unplayable, failed) {
        (0, 0) => Ok(Verdict::Good),
        (0, _) => Ok(Verdict::Bad),
        _ => Ok(Verdict::Unusable),
    }
}

fn play(file: &Path, driver: Driver, update: bool) -> Outcome {
    let playback = Scenario::load(file)?.play(driver)?;
    playback
        .warnings()
        .iter()
        .for_each(|it| say(format_args!("warning: {}: {it}", file.display())));
    for difference in playback.differences() {
        print(format_args!("{}:{}: {difference}", file.display(), difference.line))?;
    }
    match playback.updated() {
        _ if playback.passed() => {}
        Some(text) if update => {
            fs::write(file, text).map_err(|error| at(file, &error))?;
            say(format_args!("updated {}", file.display()));
        }
        _ => return Ok(Verdict::Bad),
    }
    Ok(Verdict::Good)
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    search(path, &mut files).map_err(|error| at(path, &error))?;
    if files.is_empty() {
        let folder = path.display();
        return Err(format!("{folder}: there is no *.{EXTENSION} in it; name the files").into());
    }
    files.sort();
    Ok(files)
}

/// Links to folders are not followed, as they could form a loop.
fn search(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            search(&path, files)?;
        } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case(EXTENSION)) {
            files.push(path);
        }
    }
    Ok(())
}

fn at(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}; check its permissions", path.display())
}
