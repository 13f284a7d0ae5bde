//! Imports point down the list of rooms in `docs/architecture.md`, and only down.

use std::fs;
use std::path::{Path, PathBuf};

/// Each room, and the rooms that it may name. Hosts name only what the crate's root exports,
/// but for the checker, which also has `engine::probe`.
const ROOMS: [(&str, &[&str]); 20] = [
    ("model", &[]),
    ("sync", &[]),
    ("config", &["model"]),
    ("dispatch", &["sync"]),
    ("ledger", &["model", "sync"]),
    ("protocol", &["model", "config", "dispatch", "ledger"]),
    ("node", ACTOR),
    ("app", ACTOR),
    ("queue", ACTOR),
    ("scheduler", ACTOR),
    (
        "runtime",
        &[
            "model",
            "sync",
            "config",
            "dispatch",
            "ledger",
            "protocol",
            "node",
            "app",
            "queue",
            "scheduler",
        ],
    ),
    ("engine", &["model", "config", "dispatch", "ledger", "protocol", "runtime"]),
    ("machine", &[]),
    ("metrics", &[]),
    ("store", &[]),
    ("yarn", &[]),
    ("server", &["metrics", "store", "yarn"]),
    ("harness", &["machine", "yarn"]),
    ("check", &["harness", "engine"]),
    ("cli", &["check", "harness", "machine", "server"]),
];

const ACTOR: &[&str] = &["model", "config", "ledger", "protocol"];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.to_owned()))
        }
    }
}

#[test]
fn imports_point_down_only() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources(&src) {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap();
        let room = top.trim_end_matches(".rs");
        if ["lib", "main"].contains(&room) {
            continue;
        }
        let (_, allowed) = ROOMS
            .iter()
            .find(|(name, _)| *name == room)
            .unwrap_or_else(|| panic!("{room} is no room"));
        let text = fs::read_to_string(&file).unwrap();
        for (other, _) in
            ROOMS.iter().filter(|(other, _)| *other != room && !allowed.contains(other))
        {
            assert!(
                !text.contains(&format!("crate::{other}::")),
                "{} reaches into {other}",
                file.display()
            );
        }
    }
}
