use std::fmt;

use super::slot::Slot;
use super::{Asker, Rules, Shape};
use crate::model::{AppId, Devices, MILLI, NodeId, Vector};

/// Decides which of the nodes that fit a container gets it.
///
/// A policy is a pure function, called while a lock is held: keep it quick, and give the same
/// answer for the same input. It cannot put a node over capacity. If it panics, the engine stops.
///
/// ```
/// use heddle::{NodeView, Placement};
///
/// /// Prefers the nodes that run fewest containers.
/// struct FewestContainers;
///
/// impl Placement for FewestContainers {
///     fn rank(&self, node: &NodeView<'_>) -> u8 {
///         node.containers().try_into().unwrap_or(u8::MAX)
///     }
/// }
/// ```
pub trait Placement: Send + Sync + 'static {
    /// Ranks a node whenever it changes; 0 is best. A scheduler picks at random among the best
    /// `gap` nodes that fit, without looking at the others.
    fn rank(&self, node: &NodeView<'_>) -> u8;

    /// Says that [`score`](Self::score) decides instead of the rank. Every node that fits is then
    /// scored for each size of container, and again whenever it has changed.
    fn scores(&self) -> bool {
        false
    }

    /// Says that a policy that [scores](Self::scores) takes part in the gap shuffle: a scheduler
    /// then picks at random among the `gap` lowest scores in the stripe, of up to 512 nodes, that has
    /// the lowest. Otherwise it picks the lowest that it has seen.
    ///
    /// Turn it on if a grant does not change a node's score at once, or one node gets a whole burst.
    fn shuffles(&self) -> bool {
        false
    }

    /// Scores a node that fits `ask`; the lowest wins, and the better rank on a tie.
    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        let _ = (node, ask);
        0.0
    }

    /// Chooses the GPU for an ask that shares one. The default, and what replaces an answer that
    /// has no room, is the fullest that fits.
    fn device(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<usize> {
        let _ = (node, ask);
        None
    }

    /// Chooses the GPUs for an ask that needs whole ones. The default, and what replaces an answer
    /// that is not so many free ones, is those with the lowest indices.
    fn devices(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> Option<Devices> {
        let _ = (node, ask);
        None
    }

    /// Says that [`admits`](Self::admits) is to be asked, and that each [`AskView`] is to have its job,
    /// queue and tags. That costs speed, since the asks of two jobs then never share a search.
    fn sees_asks(&self) -> bool {
        false
    }

    /// Whether an ask may run on a node at all, for a policy that [sees asks](Self::sees_asks).
    ///
    /// The answer must not depend on what the node has free, since an ask that no node admits waits
    /// until the nodes themselves change.
    fn admits(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> bool {
        let _ = (node, ask);
        true
    }

    /// Tells a policy that [scores](Self::scores) of a new ask for `count` containers. It returns
    /// whether that has changed its scores, which are then all worked out again.
    fn learn(&self, ask: &AskView<'_>, count: u32) -> bool {
        let _ = (ask, count);
        false
    }
}

/// Evens out the load: the emptiest nodes first. This is the default.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spread;

/// Keeps nodes free: each container goes where it leaves least room.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pack;

/// Like [`Spread`], by what nodes really use where that is more than what they have granted.
#[derive(Debug, Clone, Copy, Default)]
pub struct LeastBusy;

fn to_rank(part: f64) -> u8 {
    // Rounded up, so that only an empty node has rank 0.
    u8::MAX - ((1.0 - part) * f64::from(u8::MAX)) as u8
}

impl Placement for Spread {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        to_rank(node.allocated_share())
    }
}

impl Placement for LeastBusy {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        to_rank(node.allocated_share().max(node.busy_share()))
    }
}

impl Placement for Pack {
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        u8::MAX - to_rank(node.allocated_share())
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        let (total, left) = (&node.slot.spec.total, node.slot.free - *ask.size);
        let kinds = node.rules.arithmetic.kinds().filter(|&kind| total[kind] > 0);
        kinds.map(|kind| left[kind] as f64 / total[kind] as f64).sum()
    }
}

/// A node as a [`Placement`] sees it. Amounts are in each type's own unit.
#[derive(Clone, Copy)]
pub struct NodeView<'a> {
    pub(super) slot: &'a Slot,
    pub(super) rules: &'a Rules,
}

impl NodeView<'_> {
    /// Its id.
    pub fn id(&self) -> NodeId {
        self.slot.id
    }

    /// The name of its host.
    pub fn host(&self) -> &str {
        &self.slot.spec.host
    }

    /// The name of its rack.
    pub fn rack(&self) -> &str {
        &self.slot.spec.rack
    }

    /// The value of one of its attributes.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.slot.attribute(name)
    }

    /// How many containers it holds.
    pub fn containers(&self) -> usize {
        self.slot.claims.len()
    }

    /// How much it has of a type.
    pub fn total(&self, resource: &str) -> f64 {
        self.rules.amount(&self.slot.spec.total, resource)
    }

    /// How much of a type is neither granted nor held for a waiting ask.
    pub fn free(&self, resource: &str) -> f64 {
        self.rules.amount(&self.slot.visibly_free(), resource)
    }

    /// Each GPU's index, and the part of it that is free.
    pub fn free_devices(&self) -> impl Iterator<Item = (usize, f64)> {
        self.slot.free_devices().map(|(index, free)| (index, free as f64 / MILLI as f64))
    }

    /// The largest part of any type that is granted or held, from 0 to 1.
    #[inline]
    pub fn allocated_share(&self) -> f64 {
        let (arithmetic, total) = (&self.rules.arithmetic, &self.slot.spec.total);
        match self.slot.holds {
            None => arithmetic.taken_share(total, &self.slot.free),
            Some(_) => arithmetic.taken_share(total, &self.slot.visibly_free()),
        }
    }

    /// The largest part of any type that its last heartbeat reported as really in use.
    pub fn busy_share(&self) -> f64 {
        self.slot.busy
    }
}

/// A container to be placed, as a [`Placement`] sees it.
#[derive(Clone, Copy)]
pub struct AskView<'a> {
    pub(super) size: &'a Vector,
    pub(super) asker: Option<&'a Asker>,
    pub(super) rules: &'a Rules,
}

impl<'a> AskView<'a> {
    pub(super) fn of(shape: &'a Shape, rules: &'a Rules) -> Self {
        Self {
            size: &shape.size,
            asker: shape.filter.as_ref().and_then(|it| it.asker.as_ref()),
            rules,
        }
    }

    /// Its job or application, if the policy [sees asks](Placement::sees_asks).
    pub fn app(&self) -> Option<AppId> {
        self.asker.map(|asker| asker.app)
    }

    /// The full path of its queue, on the same condition.
    pub fn queue(&self) -> Option<&str> {
        self.asker.map(|asker| &*asker.queue)
    }

    /// Its tags, on the same condition.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.asker.into_iter().flat_map(|asker| &asker.tags).map(|tag| &**tag)
    }

    /// How much it needs of a type, in the type's own unit.
    pub fn amount(&self, resource: &str) -> f64 {
        self.rules.amount(self.size, resource)
    }
}

impl fmt::Debug for NodeView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} with {} free",
            self.host(),
            self.rules.types.resources(&self.slot.visibly_free())
        )
    }
}

impl fmt::Debug for AskView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rules.types.resources(self.size).fmt(f)
    }
}
