//! Fills in a snapshot.

use super::{Histogram, Metric, MetricKind, Series, Snapshot};
use crate::stats::Buckets;

type Text = &'static str;

impl Snapshot {
    pub(super) fn counter(&mut self, name: Text, labels: &'static [Text], help: Text) -> &mut Metric {
        self.declare(MetricKind::Counter, name, labels, help)
    }

    pub(super) fn gauge(&mut self, name: Text, labels: &'static [Text], help: Text) -> &mut Metric {
        self.declare(MetricKind::Gauge, name, labels, help)
    }

    pub(super) fn spread(&mut self, name: Text, labels: &'static [Text], help: Text) -> &mut Metric {
        self.declare(MetricKind::Histogram, name, labels, help)
    }

    fn declare(&mut self, kind: MetricKind, name: Text, labels: &'static [Text], help: Text) -> &mut Metric {
        self.0.push_mut(Metric { name, help, kind, labels, series: Vec::new() })
    }
}

/// What a series can count in.
pub(super) trait Amount {
    fn add_to(self, series: &mut Series);
}

macro_rules! plain_amounts {
    ($($number:ty),*) => {$(
        impl Amount for $number {
            fn add_to(self, series: &mut Series) {
                series.value += self as f64;
            }
        }
    )*};
}
plain_amounts!(u32, u64, usize, f64);

impl Amount for std::time::Duration {
    fn add_to(self, series: &mut Series) {
        series.value += self.as_secs_f64();
    }
}

impl Amount for Histogram {
    fn add_to(self, series: &mut Series) {
        series.value += self.count as f64;
        series.histogram.get_or_insert_default().merge(&self);
    }
}

impl Metric {
    /// Amounts with the same labels add up.
    pub(super) fn add(&mut self, labels: &[&str], amount: impl Amount) {
        debug_assert_eq!(labels.len(), self.labels.len(), "{}", self.name);
        let index = self.series.iter().position(|it| it.labels == labels).unwrap_or_else(|| {
            let labels = labels.iter().map(|it| it.to_string()).collect();
            self.series.push(Series { labels, value: 0.0, histogram: None });
            self.series.len() - 1
        });
        amount.add_to(&mut self.series[index]);
    }

    /// For a metric without labels.
    pub(super) fn total<A: Amount>(&mut self, amounts: impl IntoIterator<Item = A>) {
        amounts.into_iter().for_each(|amount| self.add(&[], amount));
    }

    /// For a metric with one label.
    pub(super) fn each<'a, A: Amount>(&mut self, amounts: impl IntoIterator<Item = (&'a str, A)>) {
        amounts.into_iter().for_each(|(label, amount)| self.add(&[label], amount));
    }

    /// Like `each`, reading each amount from a labelled source.
    pub(super) fn of<T, A: Amount>(&mut self, sources: &[(String, T)], read: impl Fn(&T) -> A) {
        self.each(sources.iter().map(|(label, source)| (&**label, read(source))));
    }
}

impl Histogram {
    /// `per_unit` of the recorded numbers make one of the metric's unit.
    pub(super) fn read<const FIRST: u32>(buckets: &Buckets<FIRST>, per_unit: f64) -> Self {
        let mut histogram = Self { sum: buckets.sum() as f64 / per_unit, ..Self::default() };
        for (bound, count) in buckets.each() {
            histogram.count += count;
            histogram.buckets.extend(bound.map(|bound| (bound as f64 / per_unit, histogram.count)));
        }
        histogram
    }
}
