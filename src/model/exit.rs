use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a container ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    /// Its node reported this exit code. 0 is success.
    Code(i32),
    /// Its application gave it back.
    Released,
    /// It was taken for an ask with a better right.
    Preempted,
    /// Its node was lost, removed or found unhealthy.
    NodeLost,
    /// Its node never reported it, or stopped reporting it without an exit code.
    Missing,
    /// Its attempt or application ended.
    AppEnded,
    /// It outlived its time limit.
    TimeLimit,
}

impl Exit {
    /// A container that did its work.
    pub const SUCCESS: Self = Self::Code(0);

    /// The exit status that YARN has for it.
    pub fn yarn_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Released | Self::NodeLost | Self::Missing | Self::AppEnded => -100,
            Self::Preempted => -102,
            Self::TimeLimit => -106,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "it exited with code {code}"),
            Self::Released => f.write_str("it was released"),
            Self::Preempted => f.write_str("it was preempted"),
            Self::NodeLost => f.write_str("its node was lost"),
            Self::Missing => f.write_str("its node does not report it"),
            Self::AppEnded => f.write_str("its application ended"),
            Self::TimeLimit => f.write_str("it reached its time limit"),
        }
    }
}
