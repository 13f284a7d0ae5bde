use super::Name;
use super::resources::{Amount, MEMORY, ResourceError, Resources, VCORES, canonical, same_type};
use super::unit::Unit;
use super::vector::{MAX_TYPES, Vector};

/// Declares a resource type beside memory and vcores, such as licences or disk space.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResourceType {
    name: Name,
    unit: Unit,
}

impl ResourceType {
    /// A type that is counted in plain numbers.
    pub fn new(name: &str) -> Self {
        Self { name: canonical(name).into(), unit: Unit::ONE }
    }

    /// Counts the type in a unit such as `Gi`. Amounts in other units are converted.
    pub fn unit(mut self, symbol: &str) -> Result<Self, ResourceError> {
        self.unit = Unit::parse(symbol).ok_or_else(|| ResourceError::BadUnit {
            name: self.name.to_string(),
            unit: symbol.into(),
        })?;
        Ok(self)
    }

    /// The name that it was declared with.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The types of one engine. It translates between [`Resources`] and [`Vector`]s.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ResourceTypes(Vec<ResourceType>);

impl ResourceTypes {
    /// Memory and vcores, then as many of `custom` as a vector holds.
    pub(crate) fn new(custom: &[ResourceType]) -> Self {
        let memory = ResourceType { name: MEMORY.into(), unit: Unit::MEBI };
        let all = [memory, ResourceType::new(VCORES)].into_iter().chain(custom.iter().cloned());
        Self(all.take(MAX_TYPES).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn name(&self, kind: usize) -> &str {
        &self.0[kind].name
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let name = canonical(name);
        let exact = self.0.iter().position(|kind| &*kind.name == name);
        exact.or_else(|| self.0.iter().position(|kind| same_type(&kind.name, name)))
    }

    /// Types that `resources` does not name are 0.
    pub(crate) fn vector(&self, resources: &Resources) -> Result<Vector, ResourceError> {
        self.overlay(Vector::ZERO, resources)
    }

    /// Types that `resources` does not name keep their amount in `base`.
    pub(crate) fn overlay(
        &self,
        mut base: Vector,
        resources: &Resources,
    ) -> Result<Vector, ResourceError> {
        for amount in resources.amounts() {
            let name = || amount.name.to_string();
            let Some(kind) = self.position(&amount.name) else {
                if amount.thousandths == 0 {
                    continue;
                }
                let declared = self.0.iter().map(ResourceType::name).collect::<Vec<_>>().join(", ");
                return Err(ResourceError::UnknownType { name: name(), declared });
            };
            base[kind] = amount
                .unit
                .map_or(Some(amount.thousandths), |unit| {
                    unit.convert(amount.thousandths, self.0[kind].unit)
                })
                .and_then(|thousandths| i64::try_from(thousandths).ok())
                .filter(|&thousandths| thousandths <= Vector::LARGEST_AMOUNT)
                .ok_or_else(|| ResourceError::TooLarge { name: name() })?;
        }
        Ok(base)
    }

    /// The amounts that can be understood, for measurements, which nobody could be told to correct.
    pub(crate) fn known_part(&self, resources: &Resources) -> Vector {
        resources.amounts().iter().fold(Vector::ZERO, |known, amount| {
            self.overlay(known, &Resources::from_amounts([amount.clone()])).unwrap_or(known)
        })
    }

    /// Names every type. Negative amounts become 0.
    pub(crate) fn resources(&self, vector: &Vector) -> Resources {
        Resources::from_amounts(self.amounts(vector))
    }

    /// Like [`resources`](Self::resources), without the types that have no bound.
    pub(crate) fn limit(&self, vector: &Vector) -> Resources {
        let unbounded = Vector::UNBOUNDED[0] as u64;
        Resources::from_amounts(self.amounts(vector).filter(|each| each.thousandths < unbounded))
    }

    fn amounts(&self, vector: &Vector) -> impl Iterator<Item = Amount> {
        self.0.iter().zip(vector.0).map(|(kind, amount)| Amount {
            name: kind.name.clone(),
            thousandths: amount.max(0) as u64,
            unit: None,
        })
    }
}
