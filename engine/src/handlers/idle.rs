//! Events for a channel that has been quiet.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::options::{Options, invalid, options};
use crate::{CloseReason, Context, Handler, IdleTimes, Interests, Object, Result};

pub(super) const ANY_IDLE_TIME: RangeInclusive<Duration> = Duration::from_millis(1)..=IdleTimes::LONGEST;

options! {
    /// The options of [`Idle`]. At least one of the times must be set.
    pub struct IdleOptions {
        /// How long nothing may arrive.
        read: Option<Duration> = None, in ANY_IDLE_TIME;
        /// How long nothing may leave.
        write: Option<Duration> = None, in ANY_IDLE_TIME;
        /// How long nothing may arrive or leave.
        both: Option<Duration> = None, in ANY_IDLE_TIME;
        /// Whether to close the channel as idle, and not fire an event. Default off.
        close: bool = false;
    }
    check: has_a_time
}

fn has_a_time(options: &IdleOptions) -> Result<()> {
    let time = options.read.or(options.write).or(options.both);
    time.map(drop).ok_or_else(|| invalid("one of the options read, write and both must be set"))
}

/// The direction that has been quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum IdleKind {
    Read,
    Write,
    Both,
}

/// The user event that [`Idle`] fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdleEvent {
    /// The direction that has been quiet.
    pub kind: IdleKind,
    /// How many such events there have been in this silence, starting with 1.
    pub count: u32,
}

/// Fires an [`IdleEvent`] whenever the channel has been quiet for another of the given times.
///
/// It looks at the socket's bytes, as [`IdleTimes`] describes them, so its place in the pipeline matters
/// only for who hears the event. It sees no message, and adds nothing to their cost.
#[derive(Clone, Debug)]
pub struct Idle {
    options: Arc<IdleOptions>,
    /// For each kind: the last event or the handler's start, and that event's count.
    last: Option<[(Instant, u32); 3]>,
}

impl Idle {
    /// Checks the options. Clones share them.
    pub fn new(options: IdleOptions) -> Result<Self> {
        options.validate().map(|()| Self { options: Arc::new(options), last: None })
    }
}

impl Handler for Idle {
    fn name(&self) -> Cow<'static, str> {
        "idle".into()
    }

    fn interests(&self) -> Interests {
        Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let IdleOptions { read, write, both, .. } = *self.options;
        self.last = Some([(cx.now(), 0); 3]);
        [read, write, both].into_iter().flatten().for_each(|limit| cx.wake_after(limit));
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(last) = self.last.as_mut().filter(|_| cx.channel().is_open()) else { return Ok(()) };
        let (options, IdleTimes { read, write }, now) = (&*self.options, cx.idle_times(), cx.now());
        let watched = [
            (IdleKind::Read, options.read, read),
            (IdleKind::Write, options.write, write),
            (IdleKind::Both, options.both, read.min(write)),
        ];
        for ((kind, limit, quiet), (fired_at, count)) in watched.into_iter().zip(last) {
            let Some(limit) = limit else { continue };
            let since_event = now - *fired_at;
            if quiet < since_event + limit / 2 && quiet < IdleTimes::LONGEST {
                *count = 0;
            }
            match limit.saturating_sub(quiet.min(since_event)) {
                Duration::ZERO if options.close => return cx.channel().close_with(CloseReason::Idle),
                Duration::ZERO => {
                    (*fired_at, *count) = (now, count.saturating_add(1));
                    cx.fire(&Object::new(IdleEvent { kind, count: *count }));
                    cx.wake_after(limit);
                }
                left => cx.wake_after(left),
            }
        }
        Ok(())
    }
}
