use super::Outcome;

/// Turn a ResourceManager's history into a trace, a list of nodes and a conf folder
#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: &Args) -> Outcome {
    Err("not built yet".into())
}
