//! The syntax of Hadoop's values.

use std::time::Duration;

use crate::config::access::PriorityGrant;
use crate::config::error::Problem;
use crate::config::plan::{Acl, QueueState};
use crate::model::Resources;

pub(super) type Parsed<T> = Result<T, Problem>;

/// The start of a value, for a message.
pub(super) fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    let start: String = text.trim().chars().take(SHOWN).collect();
    let rest = if start.len() < text.trim().len() { "..." } else { "" };
    format!("`{}{rest}`", start.replace(char::is_control, " "))
}

pub(super) fn expected(text: &str, what: &str) -> Problem {
    let remedy = if text.contains("${") {
        "define the key that it refers to in these files".into()
    } else {
        format!("write {what}")
    };
    Problem::new(format!("{} is not understood", quoted(text)), remedy)
}

pub(super) fn padded() -> Problem {
    Problem::new("Hadoop does not accept white space around this value", "remove it")
}

pub(super) fn long(text: &str) -> Parsed<i64> {
    let trimmed = text.trim();
    let number = match trimmed.strip_prefix("0x").or_else(|| trimmed.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => trimmed.parse(),
    };
    number.map_err(|_| expected(text, "a whole number"))
}

pub(super) fn int(text: &str) -> Parsed<i32> {
    long(text)?.try_into().map_err(|_| expected(text, "a number below 2147483648"))
}

/// A negative number is no number.
pub(super) fn optional_count(text: &str) -> Parsed<Option<u32>> {
    Ok(int(text)?.try_into().ok())
}

/// A negative number counts as 0.
pub(super) fn count(text: &str) -> Parsed<u32> {
    Ok(optional_count(text)?.unwrap_or(0))
}

/// For the few counts that Hadoop does not trim.
pub(super) fn bare_count(text: &str) -> Parsed<u32> {
    count(text).and_then(|count| if text.trim() == text { Ok(count) } else { Err(padded()) })
}

pub(super) fn float(text: &str) -> Parsed<f64> {
    let trimmed = text.trim();
    // Java allows a letter for the type, as in `0.1f`.
    let digits = trimmed.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(trimmed);
    let number = digits.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| expected(text, "a number, such as 12.5"))
}

pub(super) fn flag(text: &str) -> Parsed<bool> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| expected(text, "true or false"))
}

/// A negative number is no duration.
pub(super) fn seconds(text: &str) -> Parsed<Option<Duration>> {
    Ok(long(text)?.try_into().ok().map(Duration::from_secs))
}

pub(super) fn millis(text: &str) -> Parsed<Duration> {
    let millis = long(text)?.try_into().map_err(|_| expected(text, "milliseconds from 0 up"))?;
    Ok(Duration::from_millis(millis))
}

/// Milliseconds, or a time with its unit.
pub(super) fn duration(text: &str) -> Parsed<Duration> {
    millis(text).or_else(|problem| humantime::parse_duration(text.trim()).map_err(|_| problem))
}

pub(super) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn user_limit_factor(text: &str) -> Parsed<f64> {
    float(text).map(|factor| if factor == -1.0 { f64::INFINITY } else { factor })
}

pub(super) fn state(text: &str) -> Parsed<QueueState> {
    let state = match text.trim().to_ascii_uppercase().as_str() {
        "RUNNING" => QueueState::Running,
        "STOPPED" => QueueState::Stopped,
        _ => return Err(expected(text, "RUNNING or STOPPED")),
    };
    if text.trim() == text { Ok(state) } else { Err(padded()) }
}

/// Users, a space, and groups. So white space in front makes the users groups.
pub(super) fn acl(text: &str) -> Acl {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    if [users, groups].iter().any(|part| part.trim() == "*") {
        return Acl::everyone();
    }
    let names = |part| list(part).flat_map(str::lines).map(str::trim);
    names(groups).fold(names(users).fold(Acl::new(), Acl::user), Acl::group)
}

/// Entries such as `[user=a,b group=g max_priority=5 default_priority=2]`.
pub(super) fn priority_grants(text: &str) -> Parsed<Vec<PriorityGrant>> {
    let entries = text.split('[').skip(1).filter_map(|rest| rest.split(']').next());
    entries.filter(|entry| !entry.trim().is_empty()).map(priority_grant).collect()
}

fn priority_grant(entry: &str) -> Parsed<PriorityGrant> {
    let malformed = || expected(entry, "entries such as [user=ana group=ops max_priority=5]");
    let (mut holders, mut highest, mut default) = (Acl::new(), None, None);
    for (name, value) in entry.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        match name.to_ascii_lowercase().as_str() {
            "user" | "group" if value == "*" => holders.everyone = true,
            "user" => holders = list(value).fold(holders, Acl::user),
            "group" => holders = list(value).fold(holders, Acl::group),
            "max_priority" => highest = Some(int(value)?),
            "default_priority" => default = Some(int(value)?.max(0)),
            _ => return Err(malformed()),
        }
    }
    let highest = highest.filter(|_| holders != Acl::new()).ok_or_else(malformed)?;
    Ok(PriorityGrant { holders, highest, default })
}

/// A list such as `memory-mb=4G,vcores=2`, in which M and G are powers of 1024.
pub(super) fn allocation(text: &str) -> Parsed<Resources> {
    let malformed =
        || expected(text, "a list such as memory-mb=4G,vcores=2, with no unit but M or G");
    let mut pairs = Vec::new();
    for pair in list(text) {
        let (name, amount) = pair.split_once('=').ok_or_else(malformed)?;
        let digits = amount.trim_end_matches(['m', 'M', 'g', 'G']);
        let number: u64 = digits.trim().parse().map_err(|_| malformed())?;
        let is_gibibytes = name.starts_with("memory") && amount.ends_with(['g', 'G']);
        let name = if name == "fpga" { "yarn.io/fpga" } else { name };
        pairs.push(format!("{name}={number}{}", if is_gibibytes { "Gi" } else { "" }));
    }
    pairs.join(",").parse().map_err(|error| Problem::from_sentence(&error))
}
