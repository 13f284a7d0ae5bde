//! The sizes of a job's containers, from the counters that multiply them by time.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Resources;

/// The totals for maps, and then for reduces.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Counters {
    #[serde(deserialize_with = "gather::<_, Group>")]
    groups: [Totals; 2],
}

#[derive(Debug, Default, Clone, Copy)]
struct Totals {
    millis: f64,
    mb_millis: f64,
    vcore_millis: f64,
}

impl Counters {
    /// The sizes of a map and of a reduce, in the resources that the counters tell of.
    pub(super) fn sizes(&self) -> [Resources; 2] {
        self.groups.map(|Totals { millis, mb_millis, vcore_millis }| {
            let amounts = [("memory", mb_millis / millis), ("vcores", vcore_millis / millis)];
            let known = amounts.into_iter().filter(|(_, amount)| (0.5..1e10).contains(amount));
            known.fold(Resources::default(), |size, (name, amount)| size.with(name, amount.round()))
        })
    }
}

/// An item of a list of counters. The lists can be long, so they are not kept.
trait Item: for<'de> Deserialize<'de> {
    fn add_to(self, totals: &mut [Totals; 2]);
}

#[derive(Deserialize)]
struct Group {
    name: String,
    #[serde(deserialize_with = "gather::<_, Counter>")]
    counts: [Totals; 2],
}

impl Item for Group {
    fn add_to(self, totals: &mut [Totals; 2]) {
        if self.name == "org.apache.hadoop.mapreduce.JobCounter" {
            *totals = self.counts;
        }
    }
}

#[derive(Deserialize)]
struct Counter {
    name: String,
    value: f64,
}

impl Item for Counter {
    fn add_to(self, [maps, reduces]: &mut [Totals; 2]) {
        let (measure, totals) = match self.name.rsplit_once('_') {
            Some((measure, "MAPS")) => (measure, maps),
            Some((measure, "REDUCES")) => (measure, reduces),
            _ => return,
        };
        match measure {
            "MILLIS" => totals.millis = self.value,
            "MB_MILLIS" => totals.mb_millis = self.value,
            "VCORES_MILLIS" => totals.vcore_millis = self.value,
            _ => {}
        }
    }
}

fn gather<'de, D: Deserializer<'de>, T: Item>(list: D) -> Result<[Totals; 2], D::Error> {
    struct Gather<T>(PhantomData<T>);

    impl<'de, T: Item> Visitor<'de> for Gather<T> {
        type Value = [Totals; 2];

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of counters")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut totals = Self::Value::default();
            while let Some(item) = items.next_element::<T>()? {
                item.add_to(&mut totals);
            }
            Ok(totals)
        }
    }

    list.deserialize_seq(Gather::<T>(PhantomData))
}
