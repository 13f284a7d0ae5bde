//! An engine's figures in Prometheus's text format, for a host's own `/metrics` route.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), heddle::Error> {
//! let engine = heddle::Engine::builder().start()?;
//! engine.add_node("gpu-1", "cpu=64,gpu=8".parse()?).await?;
//!
//! let text = heddle::metrics::scrape(&engine).await?;
//! assert!(text.contains(r#"heddle_nodes{state="running"} 1"#));
//! # Ok(()) }
//! ```
//!
//! No label names a node or an application. The same figures as typed values are those of
//! [`Engine::snapshot`], [`Engine::waits`] and [`Engine::stats`].

mod engine;
mod sheet;

#[cfg(feature = "server")]
pub(crate) use self::engine::exported_queues;
pub(crate) use self::sheet::Sheet;
use crate::{Engine, Error, Snapshot, Stats, Wait};

/// The value for the `Content-Type` header.
pub const CONTENT_TYPE: &str = prometheus_client::encoding::prometheus_text::CONTENT_TYPE;

/// Asks the engine for its figures, which takes time in proportion to its nodes and applications.
pub async fn scrape(engine: &Engine) -> Result<String, Error> {
    Ok(render(&engine.snapshot().await?, &engine.waits().await?, &engine.stats()))
}

/// The same from figures that are at hand.
pub fn render(snapshot: &Snapshot, waits: &[Wait], stats: &Stats) -> String {
    let mut sheet = Sheet::new();
    sheet.engine(snapshot, waits, stats);
    sheet.finish()
}
