//! What a handler that runs on another thread needs of its channel.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::mail::{Call, TimerCallback};
use super::shared::Locked;
use super::writing::Writer;
use super::{Channel, ContextHandle};
use crate::pipeline::{Completer, Context, Handler, Layout, Message, Signals};
use crate::sync::Mutex;
use crate::{Object, Result};

/// What becomes of the messages that a handler has queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Delivered,
    /// The backlog is past the pause mark, so they wait until the channel is writable.
    Delayed,
    /// The handler is being removed, and its successor gets them.
    GivenBack,
    /// The user has closed the channel.
    Dropped,
}

impl ContextHandle {
    /// Like `write`. Until `is_late` is set, the loop may not hear of it before [`Channel::announce_mail`].
    pub(crate) fn write_from_worker(
        &self,
        parts: &[Message<'_>],
        promise: Option<Completer<()>>,
        is_late: Option<&AtomicBool>,
    ) -> Result<()> {
        let writer = is_late.filter(|_| promise.is_none()).map_or(Writer::Handle, Writer::Batch);
        self.channel().queue_write(self.id(), writer, parts, promise).map(drop)
    }

    #[inline]
    pub(crate) fn fate_of_messages(&self) -> Fate {
        let is_usual = !self.channel().0.signals.any(Signals::ENDED | Signals::URGENT | Signals::UNWRITABLE);
        if is_usual { Fate::Delivered } else { self.unusual_fate() }
    }

    fn unusual_fate(&self) -> Fate {
        let (channel, settings) = (self.channel(), self.channel().settings());
        let Ok(locked) = channel.lock() else { return Fate::Dropped };
        if locked.state.is_closed_by_user {
            Fate::Dropped
        } else if locked.check_place(self.id()).is_err() {
            Fate::GivenBack
        } else if settings.accepted
            && locked.state.backlog() > settings.options.pause_mark
            && !channel.0.signals.any(Signals::ENDED)
        {
            Fate::Delayed
        } else {
            Fate::Delivered
        }
    }
}

impl Locked<'_> {
    /// Queues a batch's write. The loop hears of it at once only if the channel is no longer writable.
    #[inline]
    pub(super) fn post_unannounced(mut self, call: Call) {
        if self.queue(call).is_none() {
            return;
        }
        match &mut self.state.mail {
            Some(mail) if !self.channel.0.signals.any(Signals::UNWRITABLE) => mail.is_unannounced = true,
            _ => self.notify(),
        }
    }
}

impl Channel {
    /// Tells the loop of the writes of a batch.
    pub(crate) fn announce_mail(&self) {
        if let Ok(mut locked) = self.lock()
            && locked.state.mail.as_mut().is_some_and(|mail| std::mem::take(&mut mail.is_unannounced))
        {
            locked.notify();
        }
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        self.lock().map(|locked| locked.state.layout.clone()).unwrap_or_default()
    }
}

/// The timer of an offloaded handler, whose stage gets this as an event each time that it is due.
#[derive(Clone)]
pub(crate) struct SharedTimer(Arc<(AtomicBool, Mutex<Option<Box<TimerCallback>>>)>);

impl SharedTimer {
    /// Makes the callback of a timer at a handler's place, which goes where that handler's callbacks go.
    pub(super) fn following_handler(
        callback: impl FnMut(Option<&mut dyn Handler>, &mut Context<'_>) -> Result<()> + Send + 'static,
    ) -> Box<TimerCallback> {
        let (mut here, mut away) = (Some(callback), None);
        Box::new(move |handler, cx| match handler {
            Some(handler) if handler.is_offloaded() => {
                let callback = here.take().map(|it| Box::new(it) as Box<TimerCallback>);
                let share = || Object::new(Self(Arc::new((false.into(), Mutex::new(callback)))));
                handler.on_event(cx, away.get_or_insert_with(share))
            }
            handler => here.as_mut().map_or(Ok(()), |callback| callback(handler, cx)),
        })
    }

    /// `None` while the last run has not finished, so that runs do not pile up behind a slow message.
    pub(crate) fn begin_run(&self) -> Option<Self> {
        (!self.0.0.swap(true, Ordering::AcqRel)).then(|| self.clone())
    }

    pub(crate) fn run(&self, handler: &mut dyn Handler, cx: &mut Context<'_>) -> Result<()> {
        let (is_due, kept) = &*self.0;
        let Some(mut callback) = kept.lock().take() else { return Ok(()) };
        let result = crate::catch_panic(|| callback(Some(handler), cx));
        *kept.lock() = Some(callback);
        is_due.store(false, Ordering::Release);
        result
    }
}
