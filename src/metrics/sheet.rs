//! The families of one scrape. They are made anew each time, so no series outlives its subject.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Sheet(Registry);

/// The values of the labels, and an amount. Those with the same labels are added up.
pub(crate) type Sample<'a, const N: usize> = ([&'a str; N], f64);

impl Sheet {
    pub(crate) fn new() -> Self {
        Self(Registry::with_prefix("heddle"))
    }

    pub(crate) fn gauge<'a, const N: usize>(
        &mut self,
        (name, help): (&str, &str),
        labels: [&'static str; N],
        samples: impl IntoIterator<Item = Sample<'a, N>>,
    ) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (values, amount) in samples {
            family.get_or_create(&pair(labels, values)).inc_by(amount);
        }
        self.add((name, help), family);
    }

    /// Its name gets `_total` added.
    pub(crate) fn counter<'a, const N: usize>(
        &mut self,
        (name, help): (&str, &str),
        labels: [&'static str; N],
        samples: impl IntoIterator<Item = Sample<'a, N>>,
    ) {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (values, amount) in samples {
            family.get_or_create(&pair(labels, values)).inc_by(amount);
        }
        self.add((name, help), family);
    }

    pub(crate) fn add(&mut self, (name, help): (&str, &str), metric: impl Metric) {
        self.0.register(name, help, metric);
    }

    pub(crate) fn finish(self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.0).expect("a string can be written to");
        text
    }
}

fn pair<const N: usize>(labels: [&'static str; N], values: [&str; N]) -> Labels {
    labels.into_iter().zip(values.map(String::from)).collect()
}
