use std::collections::BTreeMap;
use std::collections::btree_map::IntoValues;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The results come in the order of the items.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    most_threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> IntoValues<usize, R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(BTreeMap::new()));
    thread::scope(|scope| {
        for _ in 0..cores.min(items.len()).min(most_threads.max(1)) {
            scope.spawn(|| {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for index in indices.take_while(|&index| index < items.len()) {
                    let result = work(&items[index]);
                    results.lock().insert(index, result);
                }
            });
        }
    });
    results.into_inner().into_values()
}
