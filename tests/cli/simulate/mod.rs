//! `heddle simulate`, `compare` and `size`, as an operator runs them.

mod formats;
mod histories;
mod replay;
mod sheets;
mod what_if;
