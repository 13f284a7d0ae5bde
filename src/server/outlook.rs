//! The latest forecast for each application that waits. No reader ever waits for one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{AppId, Engine, Forecast, Wait};

/// Forecasts are kept for so many times as long as they took, and at least for [`LEAST_KEPT`].
const KEPT_TIMES: u32 = 100;
const LEAST_KEPT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Outlook {
    engine: Engine,
    latest: Arc<Mutex<Latest>>,
}

struct Latest {
    /// Those with a known start, by application and ask.
    starts: HashMap<(AppId, Option<u64>), Forecast>,
    /// `None` while the next are being made.
    stale_at: Option<Instant>,
}

impl Outlook {
    pub(super) fn new(engine: Engine) -> Self {
        let latest = Latest { starts: HashMap::new(), stale_at: Some(Instant::now()) };
        Self { engine, latest: Arc::new(Mutex::new(latest)) }
    }

    /// The sentence that says when a wait ends, if that is known. Asking has stale ones made anew.
    pub(super) fn estimate(&self, wait: &Wait) -> Option<String> {
        let mut latest = self.latest.lock();
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && latest.stale_at.take_if(|stale| *stale <= Instant::now()).is_some()
        {
            runtime.spawn(self.clone().renew());
        }
        let mut forecast = latest.starts.get(&(wait.app, wait.ask))?.clone();
        forecast.starts_in = Some(forecast.start?.checked_sub(self.engine.now())?);
        Some(forecast.estimate().to_string())
    }

    async fn renew(self) {
        let began = Instant::now();
        let all = self.engine.forecast().await.unwrap_or_default();
        let known = all.into_iter().filter(|forecast| forecast.start.is_some());
        let starts =
            known.filter_map(|it| Some((it.wait.as_ref().map(|it| (it.app, it.ask))?, it)));
        let stale_at = Some(began + (began.elapsed() * KEPT_TIMES).max(LEAST_KEPT));
        *self.latest.lock() = Latest { starts: starts.collect(), stale_at };
    }
}
