use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Name;
use super::unit::Unit;
use super::vector::MILLI;

pub(crate) const MEMORY: &str = "memory-mb";
pub(crate) const VCORES: &str = "vcores";
pub(crate) const GPU: &str = "yarn.io/gpu";

/// Amounts of named resource types: the size of a node, a container or a limit.
///
/// Memory is in MiB unless it has a unit. `cpu` is another name for `vcores`, `memory` for
/// `memory-mb`, and `gpu` for `yarn.io/gpu`. Amounts are exact to a thousandth.
///
/// ```
/// use heddle::Resources;
///
/// let size: Resources = "cpu=1.5, memory=4Gi, gpu=1".parse()?;
/// assert_eq!(size, Resources::new(4096, 0).with("cpu", 1.5).with("gpu", 1.0));
/// assert_eq!(size.memory_mb(), 4096);
/// # Ok::<(), heddle::ResourceError>(())
/// ```
#[derive(Clone, Default)]
pub struct Resources {
    amounts: Arc<[Amount]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) name: Name,
    pub(super) thousandths: u64,
    /// `None` means the unit in which the type was declared.
    pub(super) unit: Option<Unit>,
}

/// Why an amount of resources was not understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum ResourceError {
    #[error("`{text}` is not TYPE=AMOUNT; write a list such as `memory=4Gi,cpu=2`")]
    #[non_exhaustive]
    Malformed { text: String },
    #[error(
        "`{text}` is no amount of {name}; write a number that is not negative and has at most \
         three decimals, such as 2, 0.5 or 4Gi"
    )]
    #[non_exhaustive]
    BadAmount { name: String, text: String },
    #[error(
        "`{unit}` is no unit of {name}; use Ki, Mi, Gi, Ti or Pi for powers of 1024, or k, M, G, T \
         or P for powers of 1000 (letter case counts)"
    )]
    #[non_exhaustive]
    BadUnit { name: String, unit: String },
    #[error("{name} is given twice; keep one")]
    #[non_exhaustive]
    Repeated { name: String },
    #[error("the amount of {name} is above ten billion; declare the type with a larger unit")]
    #[non_exhaustive]
    TooLarge { name: String },
    #[error(
        "`{name}` is not a declared resource type (those are {declared}); declare it in the settings"
    )]
    #[non_exhaustive]
    UnknownType { name: String, declared: String },
}

impl Resources {
    /// Memory in MiB, and whole vcores.
    pub fn new(memory_mb: u64, vcores: u64) -> Self {
        let whole = |name: &str, units: u64| Amount {
            name: name.into(),
            thousandths: units.saturating_mul(MILLI as u64),
            unit: None,
        };
        Self::from_amounts([whole(MEMORY, memory_mb), whole(VCORES, vcores)])
    }

    /// Sets the amount of one type, in the type's own unit. A negative amount counts as 0.
    #[must_use]
    pub fn with(&self, name: &str, amount: f64) -> Self {
        let thousandths = (amount * MILLI as f64).round() as u64;
        self.with_amount(Amount { name: canonical(name).into(), thousandths, unit: None })
    }

    /// These amounts, with those that `other` names replaced by its own.
    #[must_use]
    pub fn overlaid(&self, other: &Self) -> Self {
        other.amounts.iter().cloned().fold(self.clone(), |all, amount| all.with_amount(amount))
    }

    /// Just these types, each with the amount and unit that it has here, or with 0.
    #[cfg(feature = "server")]
    pub(crate) fn only(&self, names: &[String]) -> Self {
        let zeroes = names.iter().fold(Self::default(), |all, name| all.with(name, 0.0));
        let named =
            self.amounts.iter().filter(|it| names.iter().any(|name| canonical(name) == &*it.name));
        named.cloned().fold(zeroes, |all, amount| all.with_amount(amount))
    }

    /// The amount of one type, or 0 if it is not named. An amount of a custom type that was
    /// written with a unit is in that unit; the engine's answers are in the declared unit.
    pub fn get(&self, name: &str) -> f64 {
        self.find(name).map_or(0.0, Amount::units)
    }

    /// Memory in whole MiB.
    pub fn memory_mb(&self) -> u64 {
        self.find_canonical(MEMORY).map_or(0.0, Amount::units) as u64
    }

    /// Virtual cores.
    pub fn vcores(&self) -> f64 {
        self.find_canonical(VCORES).map_or(0.0, Amount::units)
    }

    /// Every type that is named, with its amount as [`get`](Self::get) gives it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.amounts.iter().map(|amount| (&*amount.name, amount.units()))
    }

    /// Whether there is nothing of any type.
    pub fn is_zero(&self) -> bool {
        self.present().next().is_none()
    }

    pub(super) fn from_amounts(amounts: impl IntoIterator<Item = Amount>) -> Self {
        Self { amounts: amounts.into_iter().collect() }
    }

    pub(super) fn amounts(&self) -> &[Amount] {
        &self.amounts
    }

    fn with_amount(&self, new: Amount) -> Self {
        let mut amounts = self.amounts.to_vec();
        match amounts.iter_mut().find(|old| same_type(&old.name, &new.name)) {
            Some(old) => *old = new,
            None => amounts.push(new),
        }
        Self::from_amounts(amounts)
    }

    fn find(&self, name: &str) -> Option<&Amount> {
        self.find_canonical(canonical(name))
    }

    #[inline]
    fn find_canonical(&self, name: &str) -> Option<&Amount> {
        self.amounts.iter().find(|amount| same_type(&amount.name, name))
    }

    fn present(&self) -> impl Iterator<Item = &Amount> {
        self.amounts.iter().filter(|amount| amount.thousandths > 0)
    }
}

/// The name under which a built-in type is held.
pub(super) fn canonical(name: &str) -> &str {
    let is_any = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_any(&["memory", MEMORY]) {
        MEMORY
    } else if is_any(&["cpu", VCORES]) {
        VCORES
    } else {
        name
    }
}

/// GPUs keep the name that they were declared with, as Hadoop's files use both.
pub(super) fn same_type(one: &str, other: &str) -> bool {
    let is_gpu = |name: &str| name == GPU || name.eq_ignore_ascii_case("gpu");
    one == other || (is_gpu(one) && is_gpu(other))
}

impl Amount {
    fn units(&self) -> f64 {
        self.thousandths as f64 / MILLI as f64
    }

    fn parse(name: &str, text: &str) -> Result<Self, ResourceError> {
        let name = canonical(name);
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let symbol = &text[number.len()..];
        let thousandths = parse_thousandths(number.trim_end())
            .ok_or_else(|| ResourceError::BadAmount { name: name.into(), text: text.into() })?;
        let amount = |thousandths, unit| Self { name: name.into(), thousandths, unit };
        if symbol.is_empty() {
            return Ok(amount(thousandths, None));
        }
        // `512m` of memory would be half a byte, which nobody means.
        let unit = Unit::parse(symbol)
            .filter(|unit| name != MEMORY || !unit.is_fraction())
            .ok_or_else(|| ResourceError::BadUnit { name: name.into(), unit: symbol.into() })?;
        let built_in = match name {
            MEMORY => Unit::MEBI,
            VCORES => Unit::ONE,
            _ => return Ok(amount(thousandths, Some(unit))),
        };
        let converted = unit.convert(thousandths, built_in);
        Ok(amount(converted.ok_or_else(|| ResourceError::TooLarge { name: name.into() })?, None))
    }
}

/// Reads a decimal exactly. Numbers too large to hold saturate, and are refused on use.
fn parse_thousandths(text: &str) -> Option<u64> {
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{:0<3}", decimals.trim_end_matches('0'));
    let valid = digits.len() == whole.len() + 3
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && !(whole.is_empty() && decimals.is_empty());
    valid.then(|| digits.parse().unwrap_or(u64::MAX))
}

impl FromStr for Resources {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        let mut amounts: Vec<Amount> = Vec::new();
        let mut names = std::collections::HashSet::new();
        for pair in text.split([',', ';']).map(str::trim).filter(|pair| !pair.is_empty()) {
            let (name, amount) = pair
                .split_once('=')
                .filter(|(name, _)| !name.is_empty())
                .ok_or_else(|| ResourceError::Malformed { text: pair.into() })?;
            let amount = Amount::parse(name.trim(), amount.trim())?;
            let kind = if same_type(&amount.name, GPU) { GPU.into() } else { amount.name.clone() };
            if !names.insert(kind) {
                return Err(ResourceError::Repeated { name: amount.name.to_string() });
            }
            amounts.push(amount);
        }
        Ok(Self::from_amounts(amounts))
    }
}

/// Equal amounts are equal, in whatever order and whether or not zeros are named.
impl PartialEq for Resources {
    fn eq(&self, other: &Self) -> bool {
        let has = |mine: &Amount| {
            other.find(&mine.name).is_some_and(|theirs| {
                (theirs.thousandths, theirs.unit) == (mine.thousandths, mine.unit)
            })
        };
        Arc::ptr_eq(&self.amounts, &other.amounts)
            || (self.present().count() == other.present().count() && self.present().all(has))
    }
}

impl Eq for Resources {}

/// Writes what [`FromStr`] reads, leaving out custom types of which there is nothing.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_built_in = |amount: &Amount| matches!(&*amount.name, MEMORY | VCORES);
        let shown = self.amounts.iter().filter(|each| each.thousandths > 0 || is_built_in(each));
        for (position, amount) in shown.enumerate() {
            let comma = if position == 0 { "" } else { "," };
            let name = if &*amount.name == MEMORY { "memory" } else { &amount.name };
            write!(f, "{comma}{name}={}{}", amount.units(), amount.unit.map_or("", Unit::symbol))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{self}>")
    }
}

/// A map from type to amount, such as `{"memory-mb": 1024, "vcores": 0.5}`.
impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.amounts.len()))?;
        for amount in self.amounts.iter() {
            let name = &*amount.name;
            if let Some(unit) = amount.unit {
                map.serialize_entry(name, &format!("{}{}", amount.units(), unit.symbol()))?;
            } else if amount.thousandths % MILLI as u64 == 0 {
                map.serialize_entry(name, &(amount.thousandths / MILLI as u64))?;
            } else {
                map.serialize_entry(name, &amount.units())?;
            }
        }
        map.end()
    }
}

/// Reads the text of [`FromStr`] or the map of [`Serialize`].
impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "resources, such as \"memory=4Gi,cpu=2\"")]
        enum Written {
            Text(String),
            Map(std::collections::BTreeMap<String, Value>),
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Value {
            Number(f64),
            Text(String),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::Text(text) => text,
            Written::Map(map) => map
                .into_iter()
                .map(|(name, value)| match value {
                    Value::Number(number) => format!("{name}={number},"),
                    Value::Text(text) => format!("{name}={text},"),
                })
                .collect(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}
