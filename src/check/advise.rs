//! Applies a remedy that `why` names, to see whether it works.

use super::laws::{Advice, Change, View};
use super::run::{Run, Stop};
use crate::harness::scenario::act::Act;
use crate::harness::scenario::command::Command;
use crate::harness::scenario::draft::{Conf, Setting};
use crate::{Allocate, AppId, Ask};

/// Goes from the rest that `view` shows to another, demands the other laws there, and returns its
/// view unless nothing waits.
pub(super) fn follow_advice(run: &mut Run<'_>, view: View) -> Result<Option<View>, Stop> {
    let Some((advice, change)) = Advice::choose(&view, run.outcome.trace.setup.seed) else {
        return Ok(Some(view));
    };
    (run.baseline, run.is_advised) = (None, true);
    // The checker's form of a remedy can be refused where another form would not be, as a weight
    // is among siblings that have percentages.
    let is_applied = match apply(run, advice.app(), change) {
        Err(Stop::Skipped) => false,
        outcome => outcome.map(|()| true)?,
    };
    run.rest()?;
    run.let_time_pass(1)?;
    let view = run.demand_the_laws()?;
    if is_applied {
        view.iter().try_for_each(|view| advice.judge(view))?;
    }
    Ok(view)
}

fn apply(run: &mut Run<'_>, app: AppId, change: Change) -> Result<(), Stop> {
    let engine = run.engine()?;
    match change {
        Change::AddNodes(nodes) => {
            for node in nodes {
                engine.register_node(node).wait()?;
            }
        }
        Change::Ask(ask) => replace_ask(run, app, &ask)?,
        Change::Relax(ask, places) => {
            let call = places.iter().fold(Allocate::new(), |call, place| call.unblacklist(place));
            allocate(run, app, call)?;
            replace_ask(run, app, &ask)?;
        }
        Change::Priority(priority) => _ = engine.app(app).set_priority(priority).wait()?,
        Change::Refresh(settings) => {
            run.world.execute(&Command::Setting(Setting::Conf(Conf::Toml(Ok(settings)))))?;
            run.world.apply_settings()?;
        }
    }
    Ok(())
}

/// Only an ask that the engine has accepted replaces the one on record.
fn replace_ask(run: &mut Run<'_>, app: AppId, ask: &Ask) -> Result<(), Stop> {
    let name = allocate(run, app, ask.clone().into())?;
    run.note_ask(&name, ask)
}

/// Returns the application's name.
fn allocate(run: &mut Run<'_>, app: AppId, call: Allocate) -> Result<String, Stop> {
    let cluster = run.world.cluster()?;
    let client = cluster.clients.iter().position(|it| it.app.id() == app).ok_or(Stop::Skipped)?;
    let sent = cluster.send(Act::Allocate(client, call))?;
    cluster.receive(sent)?;
    Ok(cluster.clients[client].name.clone())
}
