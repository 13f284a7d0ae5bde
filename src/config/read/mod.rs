//! Readers of settings files.
