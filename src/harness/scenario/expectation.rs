//! Whether a printed line is the expected one.

/// How the estimate in a line of `why` begins.
const ESTIMATE: &str = " It is number ";

/// Whether `expected` accepts `printed`.
pub(super) fn matches(expected: &str, printed: &str) -> bool {
    let mut printed = compared_part(expected, printed).split_whitespace();
    let accepts_next = |word| printed.next().is_some_and(|printed| accepts(word, printed));
    expected.split_whitespace().all(accepts_next) && printed.next().is_none()
}

/// An expectation that accepts `printed`, and keeps what it can of the old one.
pub(super) fn updated(expected: &str, printed: &str) -> String {
    if matches(expected, printed) {
        return expected.into();
    }
    let mut old = expected.split_whitespace();
    let words = compared_part(expected, printed)
        .split_whitespace()
        .map(|word| old.next().filter(|old| accepts(old, word)).unwrap_or(word));
    words.collect::<Vec<_>>().join(" ")
}

/// An expectation that stops after `cause=NAME` leaves the sentence open, and one that stops after
/// that sentence leaves the estimate open.
fn compared_part<'a>(expected: &str, printed: &'a str) -> &'a str {
    let is_cause = |word: Option<&str>| word.is_some_and(|word| word.starts_with("cause="));
    let is_short = is_cause(expected.split_whitespace().last());
    match printed.match_indices(' ').nth(1) {
        Some((end, _)) if is_short && is_cause(printed.split(' ').nth(1)) => &printed[..end],
        _ if expected.is_empty() || expected.contains(ESTIMATE) => printed,
        _ => printed.split_once(ESTIMATE).map_or(printed, |(sentence, _)| sentence),
    }
}

fn accepts(expected: &str, printed: &str) -> bool {
    let (Some((field, choices)), Some((printed_field, value))) =
        (expected.split_once('='), printed.split_once('='))
    else {
        return expected == printed;
    };
    let is_chosen = |choice| choice == value || is_within(choice, value) == Some(true);
    field == printed_field && choices.split('|').any(is_chosen)
}

fn is_within(range: &str, value: &str) -> Option<bool> {
    let (least, most) = range.split_once("..")?;
    Some((least.parse::<f64>().ok()?..=most.parse().ok()?).contains(&value.parse().ok()?))
}
