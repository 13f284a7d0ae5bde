//! Keeps what only happens in a forecast out of the host's logs.

use std::sync::LazyLock;

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Event, Metadata, Subscriber};

/// Unlike tracing's own `NoSubscriber`, it does not raise the level that the process looks at.
struct Deaf;

pub(super) fn silently<T>(work: impl FnOnce() -> T) -> T {
    static DEAF: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(Deaf));
    // To set any subscriber would end tracing's fallback to the crate `log` for good.
    match tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
        true => work(),
        false => tracing::dispatcher::with_default(&DEAF, work),
    }
}

impl Subscriber for Deaf {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        false
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::OFF)
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
