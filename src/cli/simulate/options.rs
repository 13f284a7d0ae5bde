//! The options that `simulate`, `compare` and `size` share.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use heddle::Resources;
use heddle::harness::replay::{Pacing, Replay};
use heddle::harness::trace::{Trace, TraceOptions};

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct TraceArgs {
    /// Files of jobs, or folders of them [default: a built-in example]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

impl TraceArgs {
    pub(in crate::cli) fn open(&self) -> Result<Trace, Box<dyn Error>> {
        if self.traces.is_empty() {
            return Ok(Trace::example());
        }
        let trace = Trace::open(&self.traces, TraceOptions::default())?;
        for skipped in trace.skipped() {
            let (count, reason, first) = (skipped.count, skipped.reason, &skipped.first);
            eprintln!("warning: {first}: skipped {count} in all, as {reason}");
        }
        Ok(trace)
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(in crate::cli) struct ClusterArgs {
    /// A Hadoop conf folder or a settings file [default: the trace's queues at equal weight]
    #[arg(long, value_name = "PATH")]
    conf: Option<PathBuf>,
    /// A list of nodes, or how many there are [default: the trace's own]
    #[arg(long, value_name = "FILE|N")]
    pub(in crate::cli) nodes: Option<String>,
    /// The size of a node, where no list gives it [default: memory=10240,vcores=10]
    #[arg(long, value_name = "memory=MB,vcores=N,...")]
    node_size: Option<Resources>,
    /// Deal the jobs to these queues in turn, whatever queues they name
    #[arg(long, value_name = "QUEUE,...", value_delimiter = ',')]
    queues: Vec<String>,
    /// hadoop: news waits for heartbeats; none: it does not [default: hadoop with Hadoop's conf]
    #[arg(long, value_name = "hadoop|none")]
    pacing: Option<Pacing>,
    /// Multiply the number of jobs in the same span of time [default: 1]
    #[arg(long, value_name = "F")]
    load: Option<f64>,
    /// Make a random node fail this often on average, such as 6h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    fail_every: Option<Duration>,
    /// Make N random nodes fail at once, such as 2h:10
    #[arg(long, value_name = "TIME:N", value_parser = outage)]
    fail_at: Vec<(Duration, usize)>,
    /// How long a node that fails stays away [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    repair: Option<Duration>,
}

impl ClusterArgs {
    pub(in crate::cli) fn replay(&self) -> Result<Replay, Box<dyn Error>> {
        self.apply(Replay::new())
    }

    /// Changes what these options name, and leaves the rest.
    pub(in crate::cli) fn apply(&self, mut replay: Replay) -> Result<Replay, Box<dyn Error>> {
        if let Some(path) = &self.conf {
            replay = replay.conf(path)?;
            replay.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        if let Some(nodes) = &self.nodes {
            replay = match nodes.parse() {
                Ok(count) => replay.nodes(count),
                Err(_) => replay.node_list(nodes)?,
            };
        }
        if !self.queues.is_empty() {
            replay = replay.queues(self.queues.clone());
        }
        replay = self.node_size.iter().fold(replay, Replay::node_size);
        replay = self.pacing.into_iter().fold(replay, Replay::pacing);
        replay = self.load.into_iter().fold(replay, Replay::load);
        replay = self.fail_every.into_iter().fold(replay, Replay::fail_every);
        replay = self.repair.into_iter().fold(replay, Replay::repair);
        Ok(self.fail_at.iter().fold(replay, |replay, &(time, nodes)| replay.fail_at(time, nodes)))
    }
}

fn outage(text: &str) -> Result<(Duration, usize), &'static str> {
    let (time, nodes) = text.split_once(':').unwrap_or((text, "1"));
    let parsed = humantime::parse_duration(time).ok().zip(nodes.parse().ok());
    parsed.ok_or("give a time and a number of nodes, such as 2h:10")
}
