//! Runs the `heddle` binary in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");

/// A folder in which files are written and commands are run.
pub(crate) struct Desk(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Desk {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    /// With a copy of a folder of `tests/samples`.
    pub(crate) fn with_samples(folder: &str) -> Self {
        let desk = Self::with(&[]);
        desk.copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(folder), "");
        desk
    }

    fn copy(&self, folder: &Path, prefix: &str) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = format!("{prefix}{}", entry.file_name().display());
            match entry.path().is_dir() {
                true => self.copy(&entry.path(), &format!("{name}/")),
                false => self.write(&name, fs::read(entry.path()).unwrap()),
            }
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(HEDDLE);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.env("XDG_STATE_HOME", self.path(".state"));
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The JSON of a simulation that must succeed. Its jobs are left for [`times`](Self::times).
    pub(crate) fn simulate(&self, arguments: &str) -> Value {
        let ran = self.run(&format!("simulate {arguments} --json --out out"));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.json()
    }

    /// When a job of the last simulation was submitted, started and finished.
    pub(crate) fn times(&self, id: &str) -> [f64; 3] {
        let jobs = self.read("out/jobs.csv");
        let row = jobs.lines().find(|row| row.starts_with(&format!("{id},")));
        let cells: Vec<_> = row.unwrap_or_else(|| panic!("no {id} in {jobs}")).split(',').collect();
        [4, 5, 6].map(|column| cells[column].parse().unwrap())
    }

    /// Checks that a command is refused with a message that has all of these parts.
    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, parts: &[&str]) {
        let ran = self.run(arguments);
        assert_eq!((ran.code, &*ran.out), (2, ""), "{ran:?}");
        assert!(
            parts.iter().all(|part| ran.err.contains(part)),
            "{parts:?} are not in {}",
            ran.err
        );
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// An SLS job in queue `a`. `more` and `tasks` are JSON without their outer brackets.
pub(crate) fn sls(id: &str, more: &str, tasks: &str) -> String {
    format!(
        "{{\"job.id\": \"{id}\", \"job.queue.name\": \"a\", {more}\n \"job.tasks\": [{tasks}]}}\n"
    )
}
