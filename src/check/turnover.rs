//! Keeps the cluster busy with a stream of later asks, to see whether a waiting one starves.

use std::time::Duration;

use super::laws::{View, Vigil};
use super::run::{Run, Stop};
use crate::{ContainerId, Heartbeat};

/// After so many turnovers in which earlier asks were still being served, the vigil is given up.
const MOST_TURNOVERS: usize = 32;

/// Goes from the rest that `view` shows to another, and demands the other laws there.
pub(super) fn demand_that_nobody_starves(run: &mut Run<'_>, mut view: View) -> Result<(), Stop> {
    let Some(mut vigil) = Vigil::begin(&view, run.world.cluster()?.asks + 1) else { return Ok(()) };
    for _ in 0..MOST_TURNOVERS {
        let Some(all_were_renewed) = turn_over(run, &vigil, &view)? else { break };
        // While time stood still, renewals with a time limit could be lent held room for ever.
        if run.masters.has_time_limits() {
            let engine = run.engine()?;
            engine.jump_to(engine.now() + Duration::from_secs(1))?;
        }
        run.rest()?;
        view = run.view()?;
        let Some(next) = vigil.after_turnover(&view, all_were_renewed)? else { break };
        vigil = next;
    }
    run.demand_the_laws().map(drop)
}

/// Completes the workers one at a time, so that room comes free in the smallest pieces. Returns
/// whether each was asked for again, or `None` if there were none.
fn turn_over(run: &mut Run<'_>, vigil: &Vigil, view: &View) -> Result<Option<bool>, Stop> {
    let (engine, mut all_were_renewed) = (run.engine()?, None);
    for workers in vigil.workers(view) {
        let first = run.journal.live().find(|container| container.id == workers[0]);
        let renewed = first.filter(|_| vigil.renews(view, &workers, run.journal.live()));
        let renewal = renewed.and_then(|container| run.masters.replace(container));
        *all_were_renewed.get_or_insert(true) &= renewal.is_some();
        if let Some((app, ask)) = renewal {
            run.ask_anew(&app, ask)?;
        }
        workers.into_iter().try_for_each(|container| complete(run, container))?;
        run.let_engine_run(&engine)?;
        run.follow()?;
    }
    Ok(all_were_renewed)
}

/// Has a container's node report that it has done its work.
pub(super) fn complete(run: &mut Run<'_>, container: ContainerId) -> Result<(), Stop> {
    let cluster = run.world.cluster()?;
    if let Some(node) =
        run.history.live.get(&container).and_then(|&it| cluster.engine.node_by_id(it))
    {
        if let Some(machine) = cluster.machines.get_mut(node.name()) {
            machine.running.remove(&container);
        }
        node.heartbeat(Heartbeat::new().completed(container, 0))?;
    }
    Ok(())
}
