//! The rules in which schedulers differ. Each is an independent choice, and a dialect of settings
//! is one set of them.

/// One choice of each rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Policies {
    pub(crate) zeroes: Zeroes,
    pub(crate) ranking: Ranking,
    pub(crate) blocked: Blocked,
    pub(crate) holding: Holding,
    pub(crate) user_limit: UserLimit,
    pub(crate) master_limit: MasterLimit,
    pub(crate) fair_by: FairBy,
    pub(crate) app_limit: AppLimit,
    pub(crate) oversized: Oversized,
    pub(crate) shrunk_node: ShrunkNode,
}

impl Policies {
    /// The builder's and TOML's.
    pub(crate) const NATIVE: Self = Self {
        zeroes: Zeroes::Literal,
        ranking: Ranking::GuaranteeFirst,
        blocked: Blocked::IsPassed,
        holding: Holding::Apart,
        user_limit: UserLimit::Exact,
        master_limit: MasterLimit::OfMaximum,
        fair_by: FairBy::DominantShare,
        app_limit: AppLimit::Whole,
        oversized: Oversized::Waits,
        shrunk_node: ShrunkNode::CountsUse,
    };

    /// Those of Hadoop's CapacityScheduler.
    pub(crate) const CAPACITY: Self = Self {
        zeroes: Zeroes::Special,
        ranking: Ranking::ByUse,
        blocked: Blocked::KeepsHeadroom,
        holding: Holding::Reserves,
        user_limit: UserLimit::Overshoots,
        master_limit: MasterLimit::OfHeadroom,
        fair_by: FairBy::Memory,
        app_limit: AppLimit::ByShare,
        oversized: Oversized::IsRefused,
        shrunk_node: ShrunkNode::CountsSize,
    };
}

/// How a parent's division treats an amount that comes to nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Zeroes {
    Literal,
    /// A maximum of nothing is no maximum, and a queue without memory is guaranteed nothing else.
    Special,
}

/// Which of the children that are below their guarantee a parent serves first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ranking {
    /// The one that uses least of it. Only a gang that reaches beyond it goes last.
    ByUse,
    /// The same, but any ask that reaches beyond it goes last.
    GuaranteeFirst,
}

/// What the descent does at a leaf whose next container is larger than its headroom.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocked {
    /// It goes on to smaller asks and later queues.
    IsPassed,
    /// It skips the leaf, and keeps that headroom from the leaf's later siblings.
    KeepsHeadroom,
}

/// How room is held for a single container. A gang's is always booked apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holding {
    /// Apart from what the queue uses, once a later ask would take the room.
    Apart,
    /// As a reservation: on any node with some room, and charged as if it were granted.
    Reserves,
}

/// How a user's ceiling is applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UserLimit {
    /// Type by type, with the new container counted.
    Exact,
    /// By dominant share, before the new container is counted.
    Overshoots,
}

/// What the masters' share of a leaf is a share of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MasterLimit {
    OfMaximum,
    /// How far the leaf could grow beside its siblings, and at least its guarantee.
    OfHeadroom,
}

/// What a fair order compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FairBy {
    DominantShare,
    Memory,
}

/// How many of the cluster's applications a leaf may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AppLimit {
    Whole,
    /// Its largest share of any partition.
    ByShare,
}

/// What becomes of an ask that is larger than every node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Oversized {
    Waits,
    IsRefused,
}

/// What a node that holds more memory or vcores than it has adds to its partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShrunkNode {
    CountsUse,
    CountsSize,
}
