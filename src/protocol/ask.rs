use crate::model::{Constraint, LabelSelector, Name, Resources};

/// A wish for containers of one size.
///
/// ```
/// use heddle::{Ask, Resources};
///
/// let maps = Ask::new(Resources::new(2048, 1)).id(1).count(500).rack("/east");
/// # let _ = maps;
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub(crate) id: u64,
    pub(crate) count: u32,
    pub(crate) terms: AskTerms,
}

/// All of an ask that a change of count leaves alone.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AskTerms {
    pub(crate) size: Resources,
    pub(crate) priority: i32,
    pub(crate) label: Option<LabelSelector>,
    pub(crate) placing: Option<Box<Placing>>,
}

/// The rarer parts of an ask.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Placing {
    pub(crate) hosts: Vec<Name>,
    pub(crate) racks: Vec<Name>,
    pub(crate) strict: bool,
    pub(crate) tags: Vec<Name>,
    pub(crate) constraint: Option<Constraint>,
    pub(crate) gang: bool,
}

impl Ask {
    /// One container of this size, anywhere, with id 0.
    pub fn new(size: Resources) -> Self {
        Self { id: 0, count: 1, terms: AskTerms { size, priority: 0, label: None, placing: None } }
    }

    /// Tells this ask from the application's others. An ask replaces the one with the same id, and
    /// each [`Container`](crate::Container) carries the id that it answers.
    #[must_use]
    pub fn id(mut self, id: u64) -> Self {
        self.id = id;
        self
    }

    /// How many containers are still wanted. 0 withdraws the ask.
    #[must_use]
    pub fn count(mut self, count: u32) -> Self {
        self.count = count;
        self
    }

    /// Among one application's asks the lowest number is served first, then the oldest.
    #[must_use]
    pub fn priority(mut self, priority: i32) -> Self {
        self.terms.priority = priority;
        self
    }

    /// The partitions to run in. The default is the application's label, then the queue's.
    #[must_use]
    pub fn label(mut self, label: LabelSelector) -> Self {
        self.terms.label = Some(label);
        self
    }

    /// Adds a preferred host. Its rack is the second choice.
    #[must_use]
    pub fn host(self, host: &str) -> Self {
        self.placed(|placing| placing.hosts.push(host.into()))
    }

    /// Adds a preferred rack.
    #[must_use]
    pub fn rack(self, rack: &str) -> Self {
        self.placed(|placing| placing.racks.push(rack.into()))
    }

    /// Allows only the hosts and racks that are named.
    #[must_use]
    pub fn strict(self) -> Self {
        self.placed(|placing| placing.strict = true)
    }

    /// Adds a tag to its containers, for constraints to count.
    #[must_use]
    pub fn tag(self, tag: &str) -> Self {
        self.placed(|placing| placing.tags.push(tag.into()))
    }

    /// Allows only the nodes on which `constraint` holds.
    #[must_use]
    pub fn constraint(self, constraint: Constraint) -> Self {
        self.placed(|placing| placing.constraint = Some(constraint))
    }

    /// All or nothing: the containers are granted together, in one partition.
    #[must_use]
    pub fn gang(self) -> Self {
        self.placed(|placing| placing.gang = true)
    }

    /// How many containers are granted together, if it is a gang.
    pub fn gang_size(&self) -> Option<u32> {
        self.terms.is_gang().then_some(self.count)
    }

    fn placed(mut self, change: impl FnOnce(&mut Placing)) -> Self {
        change(self.terms.placing.get_or_insert_default());
        self
    }
}

impl AskTerms {
    pub(crate) fn is_gang(&self) -> bool {
        self.placing.as_ref().is_some_and(|placing| placing.gang)
    }
}

impl From<Resources> for Ask {
    fn from(size: Resources) -> Self {
        Self::new(size)
    }
}
