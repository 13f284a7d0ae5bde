//! Turns a panic in a host or a property into a finding.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Set while a panic is expected, and then to where it was.
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Shrinking repeats a panic thousands of times, so it is not printed.
pub(super) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let others = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let note =
                |slot: &RefCell<Option<String>>| slot.borrow_mut().as_mut().map(|it| *it = place);
            PLACE.try_with(note).ok().flatten().unwrap_or_else(|| others(panic));
        }));
    });
    let outer = PLACE.replace(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let place = PLACE.replace(outer).unwrap_or_default();
    outcome.map_err(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or_else(|| payload.downcast_ref::<&str>().copied());
        format!("{PANICKED} {place}: {}", message.unwrap_or("no message"))
    })
}

/// How the words for a panic begin.
pub(super) const PANICKED: &str = "it panicked at";
