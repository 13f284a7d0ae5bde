//! The scenario player and the checker, through the library.

mod backfilling;
mod checker;
mod faults;
mod hosts;
mod mixes;
mod properties;
mod scenario_files;
mod scenario_language;
