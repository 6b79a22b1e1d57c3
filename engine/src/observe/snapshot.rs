//! An engine's metrics as one value.

use crate::options::invalid;
use crate::{Error, ErrorKind, Result};

/// All of an engine's metrics, read one after the other while it runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(pub(super) Vec<Metric>);

/// One quantity, with a series for each set of labels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// Its name in Prometheus, such as `ferrule_sent_bytes_total`.
    pub name: &'static str,
    /// What it measures, in a sentence.
    pub help: &'static str,
    /// How its values behave.
    pub kind: MetricKind,
    /// The names of its labels.
    pub labels: &'static [&'static str],
    /// There are none if the engine has nothing of the kind, such as no quota.
    pub series: Vec<Series>,
}

/// How a metric's values behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    /// A total that only grows.
    Counter,
    /// A present state.
    Gauge,
    /// How often each range of values has occurred.
    Histogram,
}

/// A metric's value for one set of labels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Series {
    /// A value for each of the metric's labels.
    pub labels: Vec<String>,
    /// For a histogram, its count.
    pub value: f64,
    /// Only for a metric of that kind.
    pub histogram: Option<Histogram>,
}

/// How often each range of values has occurred.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Histogram {
    /// How many values there were.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// Rising bounds, each with the number of values that did not pass it.
    pub buckets: Vec<(f64, u64)>,
}

impl MetricKind {
    /// The kind's name in Prometheus.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
        }
    }
}

impl Histogram {
    pub(super) fn merge(&mut self, other: &Self) {
        if self.buckets.is_empty() {
            return self.clone_from(other);
        }
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(own, theirs)| own.1 += theirs.1);
    }
}

impl Snapshot {
    /// Every metric, in the order of the manual.
    pub fn metrics(&self) -> &[Metric] {
        &self.0
    }

    /// The metric with this name.
    pub fn metric(&self, name: &str) -> Result<&Metric> {
        let found = self.0.iter().find(|metric| metric.name == name);
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no metric is named {name:?}")))
    }

    /// The sum of the metric's series that have all these labels, each a name and a value.
    /// A histogram gives its count. Fails for a metric or a label's name that does not exist.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        Ok(self.metric(name)?.select(labels)?.iter().fold(0.0, |sum, series| sum + series.value))
    }

    /// Like [`value`](Self::value), for all of a histogram.
    pub fn histogram(&self, name: &str, labels: &[(&str, &str)]) -> Result<Histogram> {
        let (metric, mut merged) = (self.metric(name)?, Histogram::default());
        if metric.kind != MetricKind::Histogram {
            return Err(invalid(format!("{name} is a {}, not a histogram", metric.kind.name())));
        }
        metric.select(labels)?.iter().flat_map(|it| &it.histogram).for_each(|it| merged.merge(it));
        Ok(merged)
    }
}

impl Metric {
    fn select(&self, labels: &[(&str, &str)]) -> Result<Vec<&Series>> {
        let mut selected: Vec<_> = self.series.iter().collect();
        for (label, value) in labels {
            let index = self.labels.iter().position(|it| it == label).ok_or_else(|| {
                invalid(format!("{} has no label {label:?}; its labels are {:?}", self.name, self.labels))
            })?;
            selected.retain(|series| series.labels[index] == *value);
        }
        Ok(selected)
    }
}
