//! Hints to the processor's cache. They change no result.
//!
//! On a large cluster most of an event's time is spent waiting for memory, one miss after another.
//! So work is taken in groups: all that a group will read is fetched side by side, one level of
//! pointers at a time, and only then is the group handled.

use std::ptr;

const LINE: usize = 64;

/// Starts to fetch all of a value.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    prefetch_from(value, size_of_val(value));
}

/// Starts to fetch so many bytes from where a value begins. They may end before it does, or after.
#[inline(always)]
pub(crate) fn prefetch_from<T: ?Sized>(value: &T, bytes: usize) {
    let start = ptr::from_ref(value).cast::<u8>();
    let fetch = |offset| branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    (0..bytes.div_ceil(LINE)).for_each(|line| fetch(line * LINE));
    if align_of_val(value) < LINE {
        fetch(bytes.saturating_sub(1));
    }
}
