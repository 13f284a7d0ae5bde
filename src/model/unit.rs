/// A multiplier that may follow an amount, spelt as in Hadoop and Kubernetes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Unit(u8);

/// Each symbol with its size in the smallest of them.
const UNITS: [(&str, u128); 15] = {
    const ONE: u128 = 1_000_000_000_000;
    [
        ("", ONE),
        ("Mi", ONE << 20),
        ("p", 1),
        ("n", 1_000),
        ("u", 1_000_000),
        ("m", 1_000_000_000),
        ("k", ONE * 1_000),
        ("M", ONE * 1_000_000),
        ("G", ONE * 1_000_000_000),
        ("T", ONE * ONE),
        ("P", ONE * ONE * 1_000),
        ("Ki", ONE << 10),
        ("Gi", ONE << 30),
        ("Ti", ONE << 40),
        ("Pi", ONE << 50),
    ]
};

impl Unit {
    pub(crate) const ONE: Self = Self(0);
    pub(crate) const MEBI: Self = Self(1);

    pub(crate) fn parse(symbol: &str) -> Option<Self> {
        UNITS.iter().position(|(known, _)| *known == symbol).map(|index| Self(index as u8))
    }

    pub(crate) fn symbol(self) -> &'static str {
        UNITS[usize::from(self.0)].0
    }

    pub(crate) fn is_fraction(self) -> bool {
        self.size() < Self::ONE.size()
    }

    /// Expresses `amount` of this unit in `target`, rounding down. `None` if it overflows.
    pub(crate) fn convert(self, amount: u64, target: Self) -> Option<u64> {
        u64::try_from(u128::from(amount).checked_mul(self.size())? / target.size()).ok()
    }

    fn size(self) -> u128 {
        UNITS[usize::from(self.0)].1
    }
}
