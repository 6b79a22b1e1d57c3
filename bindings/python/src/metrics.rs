//! An engine's metrics, and the state of single channels.

use std::time::Duration;

use ferrule::observe::{self, ChannelInfo, Histogram, Metric, Series};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use crate::errors::OrRaise;
use crate::values::{address, from_package};

#[pymodule]
pub mod metrics {
    #[pymodule_export]
    use super::Snapshot;
}

#[pyclass(frozen, immutable_type, module = "ferrule.metrics")]
pub struct Snapshot(pub observe::Snapshot);

#[pymethods]
impl Snapshot {
    #[pyo3(signature = (name, /, **labels))]
    fn value(&self, py: Python<'_>, name: &str, labels: Option<&Bound<'_, PyDict>>) -> PyResult<f64> {
        with_labels(labels, |labels| self.0.value(name, labels))?.or_raise(py)
    }

    #[pyo3(signature = (name, /, **labels))]
    fn histogram<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        labels: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        histogram(py, &with_labels(labels, |labels| self.0.histogram(name, labels))?.or_raise(py)?)
    }

    fn metrics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        self.0.metrics().iter().try_for_each(|it| all.set_item(it.name, metric(py, it)?))?;
        Ok(all)
    }

    fn to_prometheus(&self) -> String {
        self.0.to_prometheus()
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn __repr__(&self) -> String {
        format!("<Snapshot of {} metrics>", self.0.metrics().len())
    }
}

fn with_labels<R>(labels: Option<&Bound<'_, PyDict>>, ask: impl FnOnce(&[(&str, &str)]) -> R) -> PyResult<R> {
    let as_text = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let value = value.extract::<usize>().map(|number| number.to_string()).or_else(|_| value.extract());
        Ok((name.extract()?, value?))
    };
    let labels: Vec<(String, String)> = labels.into_iter().flatten().map(as_text).collect::<PyResult<_>>()?;
    Ok(ask(&labels.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>()))
}

fn histogram<'py>(py: Python<'py>, it: &Histogram) -> PyResult<Bound<'py, PyAny>> {
    from_package(py, "metrics", "Histogram")?.call1((it.count, it.sum, PyTuple::new(py, &it.buckets)?))
}

fn metric<'py>(py: Python<'py>, metric: &Metric) -> PyResult<Bound<'py, PyAny>> {
    let class = from_package(py, "metrics", "Series")?;
    let series = |it: &Series| {
        let labels = metric.labels.iter().zip(&it.labels).into_py_dict(py)?;
        class.call1((labels, it.value, it.histogram.as_ref().map(|it| histogram(py, it)).transpose()?))
    };
    let series = PyTuple::new(py, metric.series.iter().map(series).collect::<PyResult<Vec<_>>>()?)?;
    from_package(py, "metrics", "Metric")?.call1((metric.name, metric.kind.name(), metric.help, series))
}

pub fn channel_info<'py>(py: Python<'py>, info: &ChannelInfo) -> PyResult<Bound<'py, PyAny>> {
    let seconds = |time: Duration| time.as_secs_f64();
    let kernel = info.kernel.map(|it| {
        let figures = (it.send_queue, seconds(it.round_trip), it.retransmissions);
        from_package(py, "metrics", "KernelInfo")?.call1(figures)
    });
    let fields = PyDict::new(py);
    fields.set_item("id", info.id)?;
    fields.set_item("event_loop", info.event_loop)?;
    fields.set_item("peer", address(py, &info.peer)?)?;
    fields.set_item("local", info.local.as_ref().map(|it| address(py, it)).transpose()?)?;
    fields.set_item("state", info.state)?;
    fields.set_item("age", seconds(info.age))?;
    fields.set_item("pipeline", info.pipeline.iter().map(|it| (&it.name, it.messages)).into_py_dict(py)?)?;
    fields.set_item("backlog", info.backlog)?;
    fields.set_item("outbox_bytes", info.outbox_bytes)?;
    fields.set_item("input_bytes", info.input_bytes)?;
    fields.set_item("paused_by", PyTuple::new(py, &info.paused_by)?)?;
    fields.set_item("unwritable_for", info.unwritable_for.map(seconds))?;
    fields.set_item("unfinished_frame_for", info.unfinished_frame_for.map(seconds))?;
    fields.set_item("holds", info.holds.iter().into_py_dict(py)?)?;
    fields.set_item("kernel", kernel.transpose()?)?;
    from_package(py, "metrics", "ChannelInfo")?.call((), Some(&fields))
}
