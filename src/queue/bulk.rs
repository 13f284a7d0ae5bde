//! How hard an ask is to place, in a form that can stand for many asks at once.

use super::line::Summary;
use crate::model::{Arithmetic, Vector};
use crate::protocol::Demand;

/// What one pick of an ask needs. For several asks it is the least that any of them needs, so room
/// that is too small for it is too small for all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Bulk {
    /// The size of one container.
    pub(super) member: Vector,
    /// The size of all that are granted together.
    pub(super) whole: Vector,
    pub(super) members: u32,
    /// Whether some nodes are ruled out, for any of the asks.
    pub(super) is_filtered: bool,
    /// Whether all of them must lie within their leaf's guarantee, as they cannot be preempted.
    pub(super) is_protected: bool,
    /// The time limit in seconds, rounded down. `u32::MAX` is none.
    pub(super) seconds: u32,
}

impl Bulk {
    pub(super) fn new(member: Vector, members: u32, is_filtered: bool) -> Self {
        Self {
            member,
            whole: member.times(members.into()),
            members,
            is_filtered,
            is_protected: false,
            seconds: u32::MAX,
        }
    }

    /// For an ask that may have roles or a tenure.
    #[inline(never)]
    pub(super) fn of(demand: &Demand, members: u32, is_filtered: bool) -> Self {
        let plain = Self::new(demand.size, members, is_filtered);
        let limit =
            demand.tenure.time_limit.map(|it| it.as_secs().min((u32::MAX - 1).into()) as u32);
        Self {
            whole: demand.formation().map_or(plain.whole, |it| it.whole()),
            is_protected: demand.tenure.is_protected,
            seconds: limit.unwrap_or(u32::MAX),
            ..plain
        }
    }

    /// What it must find to get on. A gang with a filter may have its nodes to itself, and then
    /// gathers them from the first member on, beside other gangs.
    pub(super) fn to_get_on(self) -> Self {
        if self.is_filtered { Self { whole: self.member, members: 1, ..self } } else { self }
    }

    /// Whether every ask that it stands for must fail where `failed` has.
    pub(super) fn fails_with(&self, failed: &Self, arithmetic: &Arithmetic) -> bool {
        !self.is_filtered
            && !failed.is_filtered
            && self.members >= failed.members
            && arithmetic.fits_in(&failed.member, &self.member)
    }
}

impl Summary for Bulk {
    const NOTHING: Self = Self {
        member: Vector::UNBOUNDED,
        whole: Vector::UNBOUNDED,
        members: u32::MAX,
        is_filtered: false,
        is_protected: true,
        seconds: u32::MAX,
    };

    fn merge(&self, other: &Self) -> Self {
        Self {
            member: self.member.least(&other.member),
            whole: self.whole.least(&other.whole),
            members: self.members.min(other.members),
            is_filtered: self.is_filtered || other.is_filtered,
            is_protected: self.is_protected && other.is_protected,
            seconds: self.seconds.min(other.seconds),
        }
    }
}
