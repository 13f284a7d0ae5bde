use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::strike::Strike;

/// A line of a host's trace. Each instant has its own choices, so that shrinking those of one does not
/// shift the meaning of the others.
pub(in crate::check) enum Cue {
    /// The run goes on until the clock shows this.
    At(Duration),
    /// It takes so many steps, to the place of a fault.
    Steps(usize),
    Fault(String),
}

impl FromStr for Cue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let cue = match text.split_once(' ').unwrap_or((text, "")) {
            ("at", time) => humantime::parse_duration(time).ok().map(Self::At),
            ("steps", count) => count.parse().ok().map(Self::Steps),
            (verb, _) => Strike::VERBS.contains(&verb).then(|| Self::Fault(text.into())),
        };
        cue.ok_or("write `at TIME`, `steps NUMBER` or a fault")
    }
}

impl fmt::Display for Cue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => write!(f, "at {}", humantime::format_duration(*time)),
            Self::Steps(count) => write!(f, "steps {count}"),
            Self::Fault(text) => f.write_str(text),
        }
    }
}
