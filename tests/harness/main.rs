//! The scenario player and the checker, through the library.

mod checker;
mod faults;
mod mixes;
mod scenario_files;
mod scenario_language;
