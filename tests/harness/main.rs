//! The scenario player and the checker, through the library.

mod checker;
mod scenario_files;
mod scenario_language;
