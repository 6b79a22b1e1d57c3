//! The stage that stands in the pipeline for an offloaded handler.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::calling::{Caller, Event, Route};
use super::lane::{Lane, Room, State};
use super::parallel::MakeHandler;
use super::pool::Pool;
use super::queue::{Entry, Queue};
use super::{OffloadOptions, WorkerPool};
use crate::channel::SharedTimer;
use crate::options::{Options, invalid};
use crate::pipeline::Away;
use crate::sync::Mutex;
use crate::{CloseReason, Context, Error, Handler, Interests, Message, Object, OwnedMessage, Result};

type Key = Box<dyn FnMut(&Message<'_>) -> Result<u64> + Send>;
type Reject = Box<dyn FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send>;

/// Runs a handler's callbacks and timers on a [`WorkerPool`], where they may block.
///
/// The handler keeps its name and its place. It cannot decode or encode: its `on_write` is never called.
/// It hears the errors of other handlers in order, but they do not wait for it, so it can take only its own.
///
/// ```
/// use ferrule::{Engine, Offload, codec::Lines, on_message};
///
/// let engine = Engine::start(Default::default())?;
/// let pool = engine.worker_pool(Default::default())?;
/// engine.listen("127.0.0.1:0", move |pipeline| {
///     let look_up = on_message(|cx, key| {
///         std::thread::sleep(std::time::Duration::from_millis(200));
///         cx.write(key)
///     });
///     pipeline.add(Lines::default())?;
///     pipeline.add(Offload::new(&pool, look_up)?)?;
///     Ok(())
/// })?;
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct Offload {
    name: Cow<'static, str>,
    /// Those of the handler inside.
    interests: Interests,
    /// Becomes the lane when the stage is added.
    plan: Option<Box<Plan>>,
    lane: Option<Arc<Lane>>,
    key: Option<Key>,
    reject: Option<Reject>,
    /// What has come since the last hand-over, and how much may.
    batch: Queue,
    room: Room,
}

struct Plan {
    pool: Arc<Pool>,
    options: OffloadOptions,
    handler: Box<dyn Handler>,
    make_handler: Option<MakeHandler>,
}

impl Offload {
    /// The channel's messages and events reach `handler` in order, one at a time.
    pub fn new(pool: &WorkerPool, handler: impl Handler) -> Result<Self> {
        Self::of(pool, Box::new(handler), None)
    }

    /// Messages run side by side, each on a new handler from `make`, and what they write and pass on is put
    /// back in order. One more handler hears the events, each of which waits for the messages before it.
    pub fn parallel<H: Handler>(
        pool: &WorkerPool,
        make: impl Fn() -> Result<H> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of(pool, Box::new(make()?), Some(Arc::new(move || Ok(Box::new(make()?)))))
    }

    fn of(pool: &WorkerPool, handler: Box<dyn Handler>, make_handler: Option<MakeHandler>) -> Result<Self> {
        struct Unspecific;
        impl Handler for Unspecific {}

        pool.0.process.check()?;
        let (name, mut interests) = (handler.name(), handler.interests());
        if interests.intersects(Interests::DECODE | Interests::WRITE) && interests != Unspecific.interests() {
            return Err(invalid(format!("{name} decodes or encodes, which cannot wait for a worker")));
        }
        if make_handler.is_some() {
            // It would make the messages of each read wait for those of the last.
            interests -= Interests::READ_COMPLETE;
        }
        let plan = Plan { pool: pool.0.clone(), options: OffloadOptions::default(), handler, make_handler };
        let (plan, batch, room) = (Some(Box::new(plan)), Queue::default(), Room::default());
        Ok(Self { name, interests, plan, lane: None, key: None, reject: None, batch, room })
    }

    /// Replaces the default options.
    pub fn with_options(mut self, options: OffloadOptions) -> Result<Self> {
        options.validate()?;
        self.plan.iter_mut().for_each(|plan| plan.options = options.clone());
        Ok(self)
    }

    /// For a [parallel](Self::parallel) stage: messages with the same key run one at a time and in order,
    /// whichever of the pool's channels they come from. `key` runs on the loop.
    pub fn by_key(mut self, key: impl FnMut(&Message<'_>) -> Result<u64> + Send + 'static) -> Result<Self> {
        if self.plan.as_ref().is_some_and(|plan| plan.make_handler.is_none()) {
            return Err(invalid("a key is for a parallel stage; with a window of 1 it runs one at a time"));
        }
        self.key = Some(Box::new(key));
        Ok(self)
    }

    /// When the pool is full and the channel has used its `queue_ahead`, reading goes on and messages go to
    /// `reject`. It runs on the loop, and what it writes keeps its place among the replies.
    #[must_use]
    pub fn on_reject(
        mut self,
        reject: impl FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send + 'static,
    ) -> Self {
        self.reject = Some(Box::new(reject));
        self
    }

    /// `None` in a forked child, where the parent's threads may hold its locks.
    fn lane(&self) -> Option<&Arc<Lane>> {
        self.lane.as_ref().filter(|lane| lane.pool.process.is_current())
    }

    fn hand_over(&mut self) {
        self.room = Room::default();
        if self.batch.len() > 0 {
            let batch = std::mem::take(&mut self.batch);
            self.lane().inspect(|lane| lane.accept(batch));
        }
    }

    fn tell(&mut self, interest: Interests, event: Event) -> Result<()> {
        if self.interests.intersects(interest) {
            self.batch.push(Entry::Event(Box::new(event)));
        }
        self.hand_over();
        Ok(())
    }

    /// Looks how much fits before a batch's first message. Returns false if it has rejected that.
    #[inline(never)]
    fn begin_batch(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<bool> {
        let lane = self.lane.as_ref().expect("a stage hears first that it has been added");
        lane.pool.check_running()?;
        let state = lane.state.lock();
        let (room, is_busy) = (lane.room(&state), state.is_busy());
        drop(state);
        let Some(reject) = self.reject.as_mut().filter(|_| room.is_saturated) else {
            // A drain has to find a hold for each message.
            self.room = if cx.channel().is_draining() { Room::default() } else { room };
            return Ok(true);
        };
        lane.pool.rejected.fetch_add(1, Relaxed);
        if !is_busy {
            return reject(cx, message).map(|()| false);
        }
        let mut caller = Caller::new(&lane.place, Route::Held);
        Away::lend(|away| caller.run(away, |cx| reject(cx, message)))?;
        self.batch.push(Entry::Rejected(Box::new(caller.reply)));
        self.hand_over();
        Ok(false)
    }
}

macro_rules! plain_events {
    ($($callback:ident: $interest:ident),*) => {$(
        fn $callback(&mut self, _: &mut Context<'_>) -> Result<()> {
            self.tell(Interests::$interest, Event::Plain(|handler, cx| handler.$callback(cx)))
        }
    )*};
}

impl Handler for Offload {
    fn name(&self) -> Cow<'static, str> {
        self.name.clone()
    }

    fn interests(&self) -> Interests {
        let own = Interests::READ_COMPLETE | Interests::EVENT | Interests::LIFECYCLE;
        own | self.interests & (Interests::MESSAGE | Interests::ERROR)
    }

    fn is_offloaded(&self) -> bool {
        true
    }

    plain_events! {
        on_open: LIFECYCLE, on_read_complete: READ_COMPLETE, on_input_closed: LIFECYCLE, on_flush: LIFECYCLE,
        on_wake: LIFECYCLE, on_draining: LIFECYCLE, on_closing: LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(plan) = self.plan.take() else { return Ok(()) };
        let Plan { pool, options, handler, make_handler } = *plan;
        let (place, rejects, state) = (cx.handle(), self.reject.is_some(), Mutex::new(State::default()));
        state.lock().handler = Some(handler);
        self.lane = Some(Arc::new(Lane { pool, place, options, make_handler, rejects, state }));
        self.tell(Interests::LIFECYCLE, Event::Plain(|handler, cx| handler.on_added(cx)))
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if self.batch.len() == 0 && !self.begin_batch(cx, message)? {
            return Ok(());
        }
        if self.lane.as_ref().is_some_and(|lane| lane.make_handler.is_some()) {
            let key = self.key.as_mut().map(|key| key(message)).transpose()?;
            self.batch.push(Entry::Kept(Box::new((message.keep(), key))));
        } else {
            self.batch.push_message(message);
        }
        if self.batch.len() >= self.room.entries || self.batch.cost >= self.room.cost {
            self.hand_over();
        }
        Ok(())
    }

    fn on_writability(&mut self, _: &mut Context<'_>, writable: bool) -> Result<()> {
        self.tell(Interests::LIFECYCLE, Event::Writability(writable))
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        if let Some(timer) = event.get::<SharedTimer>() {
            return timer.begin_run().map_or(Ok(()), |run| self.tell(Interests::all(), Event::Timer(run)));
        }
        // Even if the handler ignores it, an event stays behind the messages that it may pass on.
        if !self.interests.contains(Interests::EVENT) && !self.has_queued_messages() {
            cx.fire(event);
            return Ok(());
        }
        self.tell(Interests::all(), Event::User(event.clone()))
    }

    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        let is_own =
            |lane: &Arc<Lane>| lane.state.lock().raising.as_ref().is_some_and(|it| it.is_same(error));
        if !self.lane().is_some_and(is_own) {
            self.tell(Interests::ERROR, Event::Error(error.clone()))?;
        }
        Err(error.clone())
    }

    fn on_closed(&mut self, _: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.tell(Interests::LIFECYCLE, Event::Closed(reason.clone()))
    }

    fn has_queued_messages(&self) -> bool {
        self.batch.len() > 0 || self.lane().is_some_and(|lane| lane.state.lock().is_busy())
    }

    fn give_back(&mut self) -> Vec<OwnedMessage> {
        let mut messages =
            self.lane().map(|lane| lane.take_messages(&mut lane.state.lock())).unwrap_or_default();
        messages.extend(self.batch.take_messages());
        messages
    }

    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.tell(Interests::LIFECYCLE, Event::Removed)?;
        let Some(lane) = self.lane() else { return Ok(()) };
        lane.state.lock().is_detached = true;
        cx.channel().shed_if_short(|| {
            let dropped = lane.take_messages(&mut lane.state.lock());
            dropped.len()
        });
        let mut state = lane.state.lock();
        lane.charge(&mut state);
        lane.kick(state);
        Ok(())
    }
}
