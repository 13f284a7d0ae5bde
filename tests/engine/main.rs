//! The library without features: the engine through its public API, its settings, and the
//! shape of its source.

mod apps;
mod config_hadoop;
mod config_native;
mod dispatch;
mod formations;
mod gangs;
mod guarantees;
mod leases;
mod nodes;
mod packing;
mod placement;
mod queues;
mod resizes;
mod resources;
mod restart;
mod rooms;
mod scoring;
mod support;
mod tenures;
mod warnings;
mod why;
