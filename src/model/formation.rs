//! What a gang needs beyond a number of equal members.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Name, Vector};

/// A way to divide the nodes into groups, of which a gang can keep to one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Domain {
    /// The nodes of one rack.
    Rack,
    /// The nodes that have the same value of this attribute. A node without it is in no group.
    Attribute(String),
}

/// The members of a gang that are granted together, and where they may be.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Formation {
    /// Members are numbered in this order.
    pub(crate) roles: Vec<Role>,
    pub(crate) domain: Option<Domain>,
    /// Whether it waits for one group of the domain, and does not just prefer one.
    pub(crate) is_confined: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Role {
    pub(crate) size: Vector,
    pub(crate) count: u32,
    /// How many more may join later.
    pub(crate) extras: u32,
    pub(crate) per_node: u32,
}

/// One group of a [`Domain`], by its rack or the value of its attribute.
pub(crate) type Zone = (Domain, Name);

impl Domain {
    /// The nodes that agree in an attribute, such as `block` or `zone`.
    pub fn attribute(name: &str) -> Self {
        Self::Attribute(name.into())
    }

    /// As files name it: `rack`, or else an attribute.
    #[cfg(feature = "harness")]
    pub(crate) fn named(name: &str) -> Self {
        if name.eq_ignore_ascii_case("rack") { Self::Rack } else { Self::attribute(name) }
    }
}

impl Formation {
    /// So many equal members, anywhere.
    pub(crate) fn plain(size: Vector, count: u32) -> Self {
        let roles = vec![Role { size, count, extras: 0, per_node: u32::MAX }];
        Self { roles, domain: None, is_confined: false }
    }

    /// The size of all members together.
    pub(crate) fn whole(&self) -> Vector {
        self.roles.iter().map(|role| role.size.times(role.count.into())).sum()
    }

    /// What every member has at least.
    pub(crate) fn least(&self) -> Vector {
        let present = self.roles.iter().filter(|role| role.count > 0);
        present.fold(Vector::UNBOUNDED, |least, role| least.least(&role.size))
    }

    /// The position of each member's role.
    pub(crate) fn members(&self) -> impl Iterator<Item = usize> {
        let roles = self.roles.iter().enumerate();
        roles.flat_map(|(position, role)| std::iter::repeat_n(position, role.count as usize))
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rack => f.write_str("rack"),
            Self::Attribute(name) => f.write_str(name),
        }
    }
}
