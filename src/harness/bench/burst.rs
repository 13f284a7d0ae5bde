//! The case that the gap shuffle was invented for (YARN-10738): many asks come at once, and the nodes
//! are ranked by their reported use, which a grant does not change. Without a gap, the best node gets
//! all that it can take before its rank moves.

use std::time::Duration;

use fastrand::Rng;

use super::cluster::Cluster;
use super::stopwatch::Stopwatch;
use super::{BenchError, Figures};

/// In each round every node reports a new use of 50 to 90%, and then every application asks for one
/// container. Only that burst is timed.
pub(super) fn run(
    cluster: &mut Cluster<'_>,
    watch: &mut Stopwatch,
    duration: Duration,
) -> Result<Figures, BenchError> {
    let collisions = |cluster: &Cluster<'_>| {
        cluster.engine.stats().lanes.iter().map(|lane| lane.collisions).sum::<u64>()
    };
    let (mut dice, mut hottest, before) = (Rng::with_seed(1), 0, collisions(cluster));
    // The bursts are short, and most of the time goes to the heartbeats between them.
    while watch.is_short_of(duration / 10) {
        cluster.drain()?;
        cluster.report_use(|| 0.5 + 0.4 * dice.f64())?;
        watch.time(|| cluster.fill())?;
        hottest += cluster.most_on_one_node();
    }
    let containers = watch.operations as f64;
    Ok(Figures::from([
        ("hottest_node_percent_of_burst", 100.0 * hottest as f64 / containers),
        ("collisions_in_1000", 1000.0 * (collisions(cluster) - before) as f64 / containers),
    ]))
}
