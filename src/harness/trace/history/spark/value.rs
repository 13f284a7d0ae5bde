//! The values of Spark's settings, which an event log holds as text.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use crate::harness::trace::error::excerpt;
use crate::harness::trace::job::LONGEST;

const MIB: f64 = 1_048_576.0;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String", bound = "T: FromStr")]
pub(super) struct Number<T>(pub(super) T);

impl<T: FromStr> TryFrom<String> for Number<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| invalid(&text, "number"))
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(from = "String")]
pub(super) struct Flag(pub(super) bool);

impl From<String> for Flag {
    fn from(text: String) -> Self {
        Self(text.trim().eq_ignore_ascii_case("true"))
    }
}

/// An amount of memory in MiB. A number without a unit counts in `UNIT` bytes.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Memory<const UNIT: u32 = { 1 << 20 }>(pub(super) f64);

impl<const UNIT: u32> TryFrom<String> for Memory<UNIT> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = scaled(&text, |unit| match unit {
            "" => Some(UNIT.into()),
            "b" => Some(1.0),
            _ => {
                let prefix = unit.trim_end_matches(['i', 'b']);
                let power = (1..).zip(["k", "m", "g", "t", "p"]).find(|&(_, it)| it == prefix);
                power.map(|(power, _)| 1024_f64.powi(power))
            }
        });
        bytes.map(|it| Self((it / MIB).floor())).ok_or_else(|| invalid(&text, "amount of memory"))
    }
}

/// A length of time. A number without a unit is seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Span(pub(super) Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let seconds = scaled(&text, |unit| match unit {
            "us" => Some(1e-6),
            "ms" => Some(1e-3),
            "" | "s" => Some(1.0),
            "m" | "min" => Some(60.0),
            "h" => Some(3600.0),
            "d" => Some(86_400.0),
            _ => None,
        });
        let span = seconds.map(|it| Duration::from_secs_f64(it.min(LONGEST.as_secs_f64())));
        span.map(Self).ok_or_else(|| invalid(&text, "length of time"))
    }
}

/// A whole number times the worth of its unit.
fn scaled(text: &str, worth: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    Some(number.parse::<u64>().ok()? as f64 * worth(&text[number.len()..])?)
}

fn invalid(text: &str, kind: &str) -> String {
    format!("the setting {} is no {kind}", excerpt(text))
}
