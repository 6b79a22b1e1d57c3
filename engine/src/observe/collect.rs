//! Every metric: its name, its meaning and where its value comes from.

use std::time::{Duration, Instant};

use super::{EnginePhase, Histogram, Observer, Snapshot};
use crate::buffer::pool_stats;
use crate::channel::{Conditions, Vitals};
use crate::stats::{Counters, Times};
use crate::{Channel, Refusals, Result};

/// This many listeners, quotas and worker pools have series of their own. The others share one.
const MOST_NAMED: usize = 64;
const OTHERS: &str = "(others)";

const NANOS_PER_SECOND: f64 = 1e9;

fn labelled<T>(sources: impl IntoIterator<Item = (String, T)>) -> Vec<(String, T)> {
    let label = |(index, (name, source))| (if index < MOST_NAMED { name } else { OTHERS.into() }, source);
    sources.into_iter().enumerate().map(label).collect()
}

fn seconds(times: &Times) -> Histogram {
    Histogram::read(times, NANOS_PER_SECOND)
}

impl Observer {
    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        self.common.process.check()?;
        let (mut sheet, channels) = (Snapshot::default(), Channel::all_within(&self.common.budget));
        let now = Instant::now();
        let vitals: Vec<_> = channels.into_iter().filter_map(|channel| channel.vitals(now).ok()).collect();
        self.add_loops(&mut sheet);
        self.add_lives(&mut sheet);
        add_states(&mut sheet, &vitals);
        self.add_traffic(&mut sheet);
        self.add_listeners(&mut sheet);
        self.add_quotas(&mut sheet);
        self.add_workers(&mut sheet);
        self.add_engine(&mut sheet);
        Ok(sheet)
    }

    fn counters(&self) -> impl Iterator<Item = &Counters> {
        self.loops.iter().map(|it| &**it.counters())
    }
}

// One metric to a statement, with its value on the line below.
#[rustfmt::skip]
impl Observer {
    fn add_loops(&self, sheet: &mut Snapshot) {
        let loops: &Vec<_> = &self.loops.iter().map(|it| (it.index().to_string(), it)).collect();
        let by = &["loop"];
        sheet.counter("ferrule_loop_busy_seconds_total", by, "Time spent in turns that have ended.")
            .of(loops, |it| it.counters().turn_times.sum() as f64 / NANOS_PER_SECOND);
        sheet.spread("ferrule_loop_turn_seconds", by, "The length of a turn, without the wait for events.")
            .of(loops, |it| seconds(&it.counters().turn_times));
        sheet.gauge("ferrule_loop_current_turn_seconds", by, "How long the turn in progress has lasted.")
            .of(loops, |it| it.turn_began().map(|began| began.elapsed()).unwrap_or_default());
        sheet.counter("ferrule_loop_stalls_total", by, "Turns that the watchdog has reported as blocked.")
            .of(loops, |it| it.counters().stalls.get());
        sheet.spread("ferrule_loop_task_delay_seconds", by, "How long a sampled task waited for its loop.")
            .of(loops, |it| seconds(&it.counters().task_delays));
        sheet.gauge("ferrule_loop_queued_tasks", by, "Tasks that wait for the loop.")
            .of(loops, |it| it.queued_tasks());
        sheet.gauge("ferrule_loop_channels", by, "Open channels.")
            .of(loops, |it| it.counters().add_to(Default::default()).open_channels);
        sheet.gauge("ferrule_loop_timers", by, "Timers that are still to run.")
            .of(loops, |it| it.counters().timers.get());
    }

    fn add_lives(&self, sheet: &mut Snapshot) {
        let all = || self.counters().flat_map(|it| [("accepted", &it.accepted), ("connected", &it.connected)]);
        let lives: Vec<_> = all().map(|(origin, lives)| (origin.to_owned(), lives.read())).collect();
        sheet.counter("ferrule_channels_opened_total", &["origin"], "Channels that have opened.")
            .of(&lives, |(opened, _)| *opened);
        sheet.gauge("ferrule_channels_open", &["origin"], "Channels that have opened and not closed.")
            .of(&lives, |(opened, closed)| opened - closed.iter().map(|(_, count)| count).sum::<u64>());
        let closed = sheet.counter("ferrule_channels_closed_total", &["origin", "reason"], "Closed channels.");
        for (origin, (_, reasons)) in &lives {
            reasons.iter().for_each(|(reason, count)| closed.add(&[origin, reason], *count));
        }
        sheet.counter("ferrule_channels_failed_total", &["origin"], "Connects and set-ups that failed.")
            .each(all().map(|(origin, lives)| (origin, lives.failed.get())));
    }

    fn add_traffic(&self, sheet: &mut Snapshot) {
        sheet.counter("ferrule_received_bytes_total", &[], "Bytes read from sockets.")
            .total(self.counters().map(|it| it.received_bytes.get()));
        sheet.counter("ferrule_sent_bytes_total", &[], "Bytes that the kernel has taken.")
            .total(self.counters().map(|it| it.sent_bytes.get()));
        sheet.counter("ferrule_received_messages_total", &[], "Messages that have left the last decoder.")
            .total(self.counters().map(|it| it.frame_sizes.count()));
        sheet.counter("ferrule_written_messages_total", &[], "Writes that have entered a pipeline.")
            .total(self.counters().map(|it| it.written_messages.get()));
        sheet.spread("ferrule_frame_size_bytes", &[], "The size of a received message, with its framing.")
            .total(self.counters().map(|it| Histogram::read(&it.frame_sizes, 1.0)));
        sheet.counter("ferrule_dropped_messages_total", &["cause"], "Messages that were given up.")
            .each(self.counters().flat_map(|it| it.dropped_messages.each()));
        sheet.counter("ferrule_decode_errors_total", &["kind"], "Frames and streams that were refused.")
            .each(self.counters().flat_map(|it| it.decode_errors.each()));
        sheet.counter("ferrule_unhandled_errors_total", &["kind"], "Errors that no handler took.")
            .each(self.counters().flat_map(|it| it.unhandled_errors.each()));
        sheet.counter("ferrule_tls_handshakes_total", &["outcome"], "TLS handshakes that have ended.")
            .each(self.counters().flat_map(|it| it.tls_handshakes.each()));
    }

    fn add_listeners(&self, sheet: &mut Snapshot) {
        let all = &labelled(self.common.listeners.figures().into_iter().map(|it| (it.address.clone(), it)));
        let by = &["listener"];
        sheet.counter("ferrule_listener_accepted_total", by, "Connections that were let in.")
            .of(all, |it| it.accepted);
        let help = "Connections that an admission rule turned away.";
        let refused = sheet.counter("ferrule_listener_refused_total", &["listener", "cause"], help);
        for (listener, it) in all {
            causes(it.refusals).into_iter().for_each(|(cause, count)| refused.add(&[listener, cause], count));
        }
        sheet.counter("ferrule_listener_accept_errors_total", by, "Failed accepts, as for lack of descriptors.")
            .of(all, |it| it.accept_errors);
        let queues = || all.iter().filter_map(|(listener, it)| Some((&**listener, it.queue?)));
        sheet.gauge("ferrule_listener_queue_length", by, "Connections in the kernel's accept queue.")
            .each(queues().map(|(listener, (length, _))| (listener, length)));
        sheet.gauge("ferrule_listener_queue_limit", by, "The room in the kernel's accept queue.")
            .each(queues().map(|(listener, (_, limit))| (listener, limit)));
    }

    fn add_quotas(&self, sheet: &mut Snapshot) {
        let quotas = self.common.quotas.all().into_iter();
        let all = &labelled(quotas.filter_map(|it| Some((it.name().to_owned(), it.usage().ok()?))));
        let by = &["quota"];
        sheet.gauge("ferrule_quota_connections", by, "Channels in the quota.")
            .of(all, |it| it.connections);
        sheet.gauge("ferrule_quota_buffered_bytes", by, "The memory that the quota's channels hold.")
            .of(all, |it| it.buffered_bytes);
        sheet.gauge("ferrule_quota_work", by, "The quota's work in flight.")
            .of(all, |it| it.work);
        sheet.counter("ferrule_quota_refused_total", by, "Channels that found the quota full.")
            .of(all, |it| it.refused);
        sheet.counter("ferrule_quota_messages_total", by, "Messages that the quota's channels received.")
            .of(all, |it| it.messages);
        sheet.counter("ferrule_quota_received_bytes_total", by, "Bytes that the quota's channels read.")
            .of(all, |it| it.read_bytes);
        sheet.counter("ferrule_quota_sent_bytes_total", by, "Bytes that the quota's channels sent.")
            .of(all, |it| it.written_bytes);
    }

    fn add_workers(&self, sheet: &mut Snapshot) {
        let pools = self.worker_pools.lock().clone();
        let all = &labelled(pools.iter().enumerate().map(|(index, it)| (index.to_string(), it)));
        let by = &["pool"];
        sheet.gauge("ferrule_workers", by, "The pool's threads.")
            .of(all, |it| it.options().workers);
        sheet.gauge("ferrule_workers_running", by, "Workers that are busy.")
            .of(all, |it| it.stats().running);
        sheet.gauge("ferrule_workers_queued", by, "Messages and tasks that wait for a worker.")
            .of(all, |it| it.stats().queued);
        sheet.counter("ferrule_workers_rejected_total", by, "Messages and tasks that found the pool full.")
            .of(all, |it| it.stats().rejected);
        sheet.counter("ferrule_workers_timed_out_total", by, "Messages that ran out of time.")
            .of(all, |it| it.stats().timed_out);
        sheet.spread("ferrule_workers_wait_seconds", by, "How long a task or a channel waited for a worker.")
            .of(all, |it| seconds(it.wait_times()));
    }

    fn add_engine(&self, sheet: &mut Snapshot) {
        let (groups, pool, phase) = (self.common.groups.all(), pool_stats(), self.phase());
        sheet.gauge("ferrule_groups", &[], "Groups that have a name.")
            .total([groups.len()]);
        sheet.gauge("ferrule_group_members", &[], "The members of those groups together.")
            .total([groups.iter().flat_map(|it| it.len()).sum::<usize>()]);
        sheet.gauge("ferrule_buffered_bytes", &[], "The memory that channels hold, as the budget counts it.")
            .total([self.common.budget.used()]);
        sheet.gauge("ferrule_memory_budget_bytes", &[], "The memory that channels may hold.")
            .total([self.common.budget.limit()]);
        sheet.gauge("ferrule_pool_live_buffers", &[], "Buffer allocations in use in the process.")
            .total([pool.live_buffers]);
        sheet.gauge("ferrule_pool_live_bytes", &[], "The size of the buffer allocations in use.")
            .total([pool.live_bytes]);
        sheet.gauge("ferrule_pool_cached_bytes", &[], "Buffer memory that is kept for reuse.")
            .total([pool.cached_bytes]);
        sheet.gauge("ferrule_phase", &["phase"], "1 for the phase that the engine is in.")
            .each(EnginePhase::ALL.map(|it| (it.name(), u64::from(it == phase))));
    }
}

#[rustfmt::skip]
fn add_states(sheet: &mut Snapshot, all: &[Vitals]) {
    let count = |is_so: &dyn Fn(&Vitals) -> bool| all.iter().filter(|it| is_so(it)).count();
    let sum = |bytes: fn(&Vitals) -> usize| all.iter().map(bytes).sum::<usize>();
    let longest = |time: fn(&Vitals) -> _| [all.iter().filter_map(time).max().unwrap_or(Duration::ZERO)];
    sheet.gauge("ferrule_channels_in_state", &["state"], "Channels on their way in or out.")
        .each(["connecting", "half_closed", "closing"].map(|state| (state, count(&|it| it.state == state))));
    sheet.gauge("ferrule_channels_held", &[], "Channels that have a hold.")
        .total([count(&|it| it.holds > 0)]);
    sheet.gauge("ferrule_channels_paused", &["cause"], "Channels that do not read.")
        .each(Conditions::PAUSES.map(|(pause, cause)| (cause, count(&|it| it.conditions.contains(pause)))));
    sheet.gauge("ferrule_oldest_channel_seconds", &[], "The age of the oldest channel.")
        .total(longest(|it| Some(it.age)));
    sheet.gauge("ferrule_channels_unwritable", &[], "Channels whose backlog has passed the high water mark.")
        .total([count(&|it| it.unwritable_for.is_some())]);
    sheet.gauge("ferrule_longest_unwritable_seconds", &[], "How long the worst of them has been unwritable.")
        .total(longest(|it| it.unwritable_for));
    sheet.gauge("ferrule_pending_bytes", &["place"], "Bytes that wait in channels.")
        .each([("backlog", sum(|it| it.backlog)), ("outbox", sum(|it| it.kept)),
               ("input", sum(|it| it.input)), ("queues", sum(|it| it.queued))]);
    sheet.gauge("ferrule_largest_backlog_bytes", &[], "The largest backlog of one channel.")
        .total([all.iter().map(|it| it.backlog).max().unwrap_or(0)]);
    sheet.gauge("ferrule_unfinished_frames", &[], "Channels that wait for the rest of a frame.")
        .total([count(&|it| it.unfinished_frame_for.is_some())]);
    sheet.gauge("ferrule_oldest_unfinished_frame_seconds", &[], "The longest that one of them has waited.")
        .total(longest(|it| it.unfinished_frame_for));
}

fn causes(refusals: Refusals) -> [(&'static str, u64); 7] {
    [
        ("denied", refusals.denied),
        ("max_connections", refusals.max_connections),
        ("max_unauthenticated", refusals.max_unauthenticated),
        ("max_per_address", refusals.max_per_address),
        ("accept_rate", refusals.accept_rate),
        ("proxy_header", refusals.proxy_header),
        ("login_timeout", refusals.login_timeout),
    ]
}
