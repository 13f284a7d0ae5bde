pub(super) mod options;
pub(super) mod text;

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use heddle::harness::replay::{JobRecord, Summary};

use self::options::{ClusterArgs, TraceArgs};
use super::{Outcome, Verdict, print};

/// Replay a trace of jobs against the engine, in virtual time
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  heddle simulate\n  \
    heddle simulate sls-jobs.json --conf /etc/hadoop/conf --nodes 200")]
pub(super) struct Args {
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The same seed gives the same results
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Use the threaded engine, whose results vary a little [default: one deterministic thread]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write jobs.csv and summary.json to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Outcome {
    let mut replay = args.cluster.replay()?.seed(args.seed);
    if let Some(threads) = args.threads {
        replay = replay.threads(threads);
    }
    let trace = args.trace.open()?;
    let mut jobs = args.out.as_deref().map(JobsFile::create).transpose()?;
    let summary = replay.watch(&trace, |job| {
        jobs.iter_mut().for_each(|jobs| jobs.write(job));
    })?;
    jobs.map(JobsFile::close).transpose()?;
    let json = serde_json::to_string_pretty(&summary)?;
    if let Some(folder) = &args.out {
        save(&folder.join("summary.json"), &format!("{json}\n"))?;
    }
    print(if args.json { json } else { text::summary(&summary) })?;
    warn(&summary, "");
    Ok(if summary.is_sound() { Verdict::Good } else { Verdict::Bad })
}

/// Tells of the jobs that did not finish, and of a broken audit.
pub(super) fn warn(summary: &Summary, prefix: &str) {
    const MOST: usize = 10;
    for reason in summary.unfinished.iter().rev().take(MOST) {
        eprintln!("warning: {prefix}{}", text::plain(&reason.to_string()));
    }
    if summary.unfinished.len() > MOST {
        eprintln!("warning: {prefix}jobs of more queues did not finish; --json lists them all");
    }
    for violation in &summary.audit_violations {
        eprintln!("error: {prefix}the audit found: {violation}");
    }
}

pub(super) fn save(path: &Path, text: &str) -> Result<(), String> {
    fs::write(path, text).map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &dyn Error) -> String {
    format!("{}: {error}; choose a place that can be written to", path.display())
}

/// `jobs.csv`, which is written as jobs end.
struct JobsFile {
    path: PathBuf,
    writer: csv::Writer<File>,
    written: csv::Result<()>,
}

impl JobsFile {
    fn create(folder: &Path) -> Result<Self, String> {
        let path = folder.join("jobs.csv");
        let file = fs::create_dir_all(folder).and_then(|()| File::create(&path));
        let mut writer = csv::Writer::from_writer(file.map_err(|error| unwritable(&path, &error))?);
        let written = writer
            .write_record(["id", "queue", "user", "state", "submit_s", "start_s", "finish_s"]);
        Ok(Self { path, writer, written })
    }

    fn write(&mut self, job: &JobRecord) {
        // A spreadsheet would run a name that starts like a formula.
        let [id, queue, user] = [&job.id, &job.queue, &job.user].map(|name| {
            let is_formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
            format!("{}{name}", if is_formula { "'" } else { "" })
        });
        if self.written.is_ok() {
            let row = (id, queue, user, job.state, job.submit_s, job.start_s, job.finish_s);
            self.written = self.writer.serialize(row);
        }
    }

    fn close(mut self) -> Result<(), String> {
        let closed = self.written.and_then(|()| Ok(self.writer.flush()?));
        closed.map_err(|error| unwritable(&self.path, &error))
    }
}
