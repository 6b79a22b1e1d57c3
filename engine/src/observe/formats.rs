//! A snapshot as Prometheus text, and it and channels as JSON.

use std::fmt::{self, Write};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{ChannelInfo, HandlerInfo, KernelInfo, Metric, Series, Snapshot};
use crate::Address;

impl Snapshot {
    /// The text that Prometheus scrapes, in version 0.0.4 of its format.
    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        for metric in self.metrics().iter().filter(|metric| !metric.series.is_empty()) {
            write_metric(&mut text, metric).expect("a string takes any text");
        }
        text
    }

    /// An object with a member for each metric, which has its `kind`, its `help` and its `series`.
    pub fn to_json(&self) -> String {
        let member = |metric: &Metric| {
            let series: Vec<_> = metric.series.iter().map(|it| series_to_json(metric, it)).collect();
            (
                metric.name.to_owned(),
                json!({"kind": metric.kind.name(), "help": metric.help, "series": series}),
            )
        };
        Value::Object(self.metrics().iter().map(member).collect()).to_string()
    }
}

fn series_to_json(metric: &Metric, series: &Series) -> Value {
    let label = |(name, value): (&&str, &String)| (name.to_string(), json!(value));
    let labels: Map<_, _> = metric.labels.iter().zip(&series.labels).map(label).collect();
    match &series.histogram {
        Some(it) => json!({"labels": labels, "count": it.count, "sum": it.sum, "buckets": it.buckets}),
        None if series.value.fract() == 0.0 => json!({"labels": labels, "value": series.value as u64}),
        None => json!({"labels": labels, "value": series.value}),
    }
}

fn write_metric(text: &mut String, metric: &Metric) -> fmt::Result {
    let Metric { name, help, kind, .. } = metric;
    writeln!(text, "# HELP {name} {help}\n# TYPE {name} {}", kind.name())?;
    for series in &metric.series {
        let label = |(name, value): (_, &String)| format!("{name}=\"{}\"", escape(value));
        let labels: Vec<_> = metric.labels.iter().zip(&series.labels).map(label).collect();
        let mut write_line = |suffix: &str, bound: Option<String>, value: f64| {
            let bound = bound.map(|bound| format!("le=\"{bound}\""));
            match [&labels, bound.as_slice()].concat().join(",") {
                labels if labels.is_empty() => writeln!(text, "{name}{suffix} {value}"),
                labels => writeln!(text, "{name}{suffix}{{{labels}}} {value}"),
            }
        };
        let Some(histogram) = &series.histogram else {
            write_line("", None, series.value)?;
            continue;
        };
        for (bound, count) in &histogram.buckets {
            write_line("_bucket", Some(bound.to_string()), *count as f64)?;
        }
        write_line("_bucket", Some("+Inf".into()), series.value)?;
        write_line("_sum", None, histogram.sum)?;
        write_line("_count", None, series.value)?;
    }
    Ok(())
}

/// The format has escapes for just three characters. Other controls would reach an operator's terminal
/// as they are, so they are spelled out.
fn escape(label: &str) -> String {
    let mut escaped = String::new();
    for character in label.chars() {
        match character {
            '\\' | '"' | '\n' => escaped.extend(character.escape_default()),
            _ if character.is_control() => escaped += &format!("\\{}", character.escape_unicode()),
            _ => escaped.push(character),
        }
    }
    escaped
}

impl ChannelInfo {
    /// An object with the same members. Times are in seconds.
    pub fn to_json(&self) -> String {
        self.to_value().to_string()
    }

    /// An array of such objects.
    pub fn list_to_json(channels: &[Self]) -> String {
        Value::from_iter(channels.iter().map(Self::to_value)).to_string()
    }

    fn to_value(&self) -> Value {
        let seconds = |time: Duration| time.as_secs_f64();
        let handler = |it: &HandlerInfo| json!({"name": it.name, "messages": it.messages});
        let kernel = self.kernel.map(|KernelInfo { send_queue, round_trip, retransmissions }| {
            json!({"send_queue": send_queue, "round_trip": seconds(round_trip), "retransmissions": retransmissions})
        });
        json!({
            "id": self.id,
            "event_loop": self.event_loop,
            "peer": self.peer.to_string(),
            "local": self.local.as_ref().map(Address::to_string),
            "state": self.state,
            "age": seconds(self.age),
            "pipeline": Value::from_iter(self.pipeline.iter().map(handler)),
            "backlog": self.backlog,
            "outbox_bytes": self.outbox_bytes,
            "input_bytes": self.input_bytes,
            "paused_by": self.paused_by,
            "unwritable_for": self.unwritable_for.map(seconds),
            "unfinished_frame_for": self.unfinished_frame_for.map(seconds),
            "holds": Map::from_iter(self.holds.iter().map(|(label, count)| (label.clone(), json!(count)))),
            "kernel": kernel,
        })
    }
}
