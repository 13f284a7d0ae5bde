//! loom models of the concurrent core, run on the files that ship.
//!
//! `--cfg loom` would change tokio and everything above it, so the modules are mounted here
//! instead, beside a `sync` whose locks and atomics are loom's.

#![allow(
    dead_code,
    unused_imports,
    unreachable_pub,
    reason = "the models use a part of what they mount"
)]

#[path = "../../src/app/mod.rs"]
mod app;
#[path = "../../src/config/mod.rs"]
mod config;
#[path = "../../src/dispatch/mod.rs"]
mod dispatch;
#[path = "../../src/json/mod.rs"]
mod json;
#[path = "../../src/ledger/mod.rs"]
mod ledger;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/protocol/mod.rs"]
mod protocol;
mod sync;

mod books;
mod inboxes;
mod leases;
mod world;
