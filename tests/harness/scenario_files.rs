//! Every scenario under `tests/scenarios` passes, under many seeds and on real threads.

use std::fs;
use std::path::{Path, PathBuf};

use heddle::harness::scenario::{Driver, Scenario};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|it| it == "scenario")).collect()
}

/// Reports each scenario under the first driver with which it fails.
fn play_all(drivers: impl IntoIterator<Item = Driver>) {
    let drivers = Vec::from_iter(drivers);
    let files = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios"));
    assert!(files.len() >= 128, "only {} scenarios were found", files.len());
    let failure = |file: &PathBuf| {
        let scenario = Scenario::load(file).unwrap();
        drivers.iter().find_map(|&driver| {
            let playback = scenario.play(driver).unwrap();
            let difference = playback.differences().first()?;
            Some(format!("{}:{}: {difference}\n  with {driver:?}", file.display(), difference.line))
        })
    };
    let failures: Vec<_> = files.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn with_seeds_0_to_4() {
    play_all((0..5).map(Driver::simulated));
}

#[test]
fn with_seeds_5_to_9() {
    play_all((5..10).map(Driver::simulated));
}

#[test]
fn with_seeds_10_to_14() {
    play_all((10..15).map(Driver::simulated));
}

#[test]
fn with_seeds_15_to_19() {
    play_all((15..20).map(Driver::simulated));
}

#[test]
fn on_two_threads() {
    play_all([Driver::threaded(2, 0)]);
}
