//! The families of one scrape. They are made anew each time, so no series outlives its subject.

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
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

    /// Each series has its sum, and a count for each of the `bounds` and one for all that is larger.
    pub(crate) fn histogram<'a, const N: usize>(
        &mut self,
        about: (&str, &str),
        labels: [&'static str; N],
        bounds: &[f64],
        series: impl IntoIterator<Item = ([&'a str; N], f64, &'a [u64])>,
    ) {
        let series = series.into_iter().map(|(values, sum, counts)| {
            let buckets = bounds.iter().copied().chain([f64::INFINITY]).zip(counts.iter().copied());
            Series { labels: pair(labels, values), sum, buckets: buckets.collect() }
        });
        self.add(about, Counted(series.collect()));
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

/// Histograms whose buckets are counted already. The crate's own can only count single values.
#[derive(Debug)]
struct Counted(Vec<Series>);

#[derive(Debug)]
struct Series {
    labels: Labels,
    sum: f64,
    buckets: Vec<(f64, u64)>,
}

impl EncodeMetric for Counted {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|Series { labels, sum, buckets }| {
            let count = buckets.iter().map(|&(_, count)| count).sum();
            encoder
                .encode_family(labels)?
                .encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
        })
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

fn pair<const N: usize>(labels: [&'static str; N], values: [&str; N]) -> Labels {
    labels.into_iter().zip(values.map(String::from)).collect()
}
