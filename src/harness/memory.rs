//! What keeps a run within its memory, and what it has used.

use std::collections::BTreeSet;

use crate::{Label, Settings};

/// A share costs about 5 KiB, most of it in snapshots, so these take half a gigabyte.
const MOST_SHARES: usize = 100_000;

/// Refuses a cluster whose queues would have too many shares, one of each label's nodes.
pub(crate) fn check_shares<'a>(
    settings: &'a Settings,
    labels: impl Iterator<Item = &'a Label>,
) -> Result<(), String> {
    let (queues, declared) = settings.breadth();
    let labels = BTreeSet::from_iter(labels.chain(declared).filter(|it| !it.is_default())).len();
    match queues.saturating_mul(labels) {
        ..=MOST_SHARES => Ok(()),
        _ => Err(format!(
            "{queues} queues times {labels} labels is above the limit of {MOST_SHARES}; use fewer labels"
        )),
    }
}

/// One of the kernel's figures for this process: `VmRSS:` is resident memory, and `VmHWM:` the most
/// that it has been. Only Linux has them.
pub(crate) fn memory_mb(figure: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure))?;
    let kilobytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some((kilobytes / 102.4).round() / 10.0)
}
