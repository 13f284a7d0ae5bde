//! `heddle simulate`, `compare` and `size`, as an operator runs them.

mod replay;
mod support;
