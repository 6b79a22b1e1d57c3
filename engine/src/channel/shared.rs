//! The part of a channel that every thread can reach, under one lock.
//!
//! No user code runs under that lock, not even a destructor.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32};

use super::extensions::HostName;
use super::hold::Labels;
use super::login::Standing;
use super::mail::{Call, Mail};
use super::membership::Memberships;
use super::read_ahead::QueuePauses;
use super::vitals::in_age_units;
use super::{Channel, Quota, Settings};
use crate::handles::HandleTable;
use crate::pipeline::blocking::is_inside;
use crate::pipeline::{CloseReason, Completer, Layout, Promise, Signals};
use crate::recent::Recent;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::socket::Lent;
use crate::{Address, Error, ErrorKind, Object, Result, log};

/// Every channel of the process that has not closed, by id.
pub(super) static CHANNELS: HandleTable<Channel> = HandleTable::new("channel");

thread_local! {
    /// The id of the channel that this thread is visiting, or 0.
    pub(super) static VISITED: Cell<u64> = const { Cell::new(0) };
}

const NO_SLOT: u32 = u32::MAX;

pub(super) struct Shared {
    pub(super) settings: Arc<Settings>,
    pub(super) id: u64,
    pub(super) signals: Signals,
    // Only the loop stores these four.
    pub(super) conditions: AtomicU8,
    /// The memory held on the inbound side.
    pub(super) inbound_units: AtomicU32,
    /// [Stamps](super::clock::Clock::stamp), or 0.
    pub(super) unwritable_since: AtomicU32,
    pub(super) frame_since: AtomicU32,
    pub(super) state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Live,
    Closing,
    Aborting,
    Closed,
    /// The closed event has been delivered, and the user data is gone.
    Released,
}

pub(super) struct State {
    pub(super) mail: Option<Box<Mail>>,
    pub(super) layout: Arc<Layout>,
    pub(super) extras: Option<Box<Extras>>,
    pub(super) peer: Address,
    pub(super) local: Option<Arc<Address>>,
    pub(super) socket: Option<Lent>,
    /// The part of the backlog that the loop has taken out of the mail.
    pub(super) draining: usize,
    slot: u32,
    pub(super) last_handler: u32,
    pub(super) holds: u32,
    /// When the channel was made, from its loop's epoch.
    pub(super) born: u32,
    pub(super) phase: Phase,
    /// The socket has refused bytes, or is not connected yet.
    pub(super) blocked: bool,
    /// The peer has ended its side.
    pub(super) input_ended: bool,
    /// The user has called for a close or an abort, even if the channel had ended before.
    pub(super) is_closed_by_user: bool,
}

/// What most channels never need.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) data: Vec<(Box<str>, Object)>,
    pub(super) extensions: Vec<Arc<dyn Any + Send + Sync>>,
    pub(super) room: Option<(Promise<()>, Completer<()>)>,
    pub(super) closed: Option<(Promise<CloseReason>, Completer<CloseReason>)>,
    pub(super) reason: Option<CloseReason>,
    /// The part of `draining` that is one oversized message.
    pub(super) oversized: usize,
    /// The part of `draining` that is in files.
    pub(super) file_bytes: usize,
    pub(super) own_quota: Option<Quota>,
    pub(super) labels: Option<Box<Labels>>,
    pub(super) memberships: Memberships,
    pub(super) standing: Option<Box<Standing>>,
    /// What the channel's message queues hold.
    pub(super) queued: usize,
    /// What its handlers keep of postponed writes.
    pub(super) kept: usize,
    pub(super) queue_pauses: QueuePauses,
}

impl State {
    pub(super) fn backlog(&self) -> usize {
        self.draining + self.mail.as_ref().map_or(0, |mail| mail.cost)
    }

    pub(super) fn take_mail(&mut self) -> Option<Box<Mail>> {
        let mut mail = self.mail.take()?;
        mail.cut_span();
        Some(mail)
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

/// The channel's lock, held.
pub(super) struct Locked<'a> {
    pub(super) channel: &'a Channel,
    pub(super) state: MutexGuard<'a, State>,
}

impl Locked<'_> {
    /// Queues `call`, releases the lock, and tells the loop unless it knows already.
    pub(super) fn post(mut self, call: Call) {
        if self.queue(call).is_some() {
            self.notify();
        }
    }

    /// Queues `call`. Returns the slot that the loop has to be told of, unless it knows already.
    pub(super) fn queue(&mut self, call: Call) -> Option<u32> {
        let Shared { settings, signals, .. } = &*self.channel.0;
        let (is_urgent, is_pass) = (call.is_urgent(), matches!(call, Call::Pass(..)));
        let mail = self.state.mail.get_or_insert_with(Mail::new);
        let must_notify = !signals.any(Signals::MAIL) | std::mem::take(&mut mail.is_unannounced);
        mail.push(call, &settings.budget);
        let is_full = self.state.backlog() > settings.options.high_water_mark;
        // A callback's event, or mail that it has filled, comes before the next message. From another
        // thread there is no such order to keep, and a steady stream of either would stop all reading.
        let is_urgent = is_urgent || (is_pass || is_full) && is_inside(&*settings.home);
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        signals
            .set(Signals::MAIL | bit(is_urgent, Signals::URGENT) | bit(is_full, Signals::UNWRITABLE), true);
        Some(self.state.slot).filter(|slot| must_notify && *slot != NO_SLOT)
    }

    /// Releases the lock, and has the loop visit the channel.
    pub(super) fn notify(self) {
        let slot = self.state.slot;
        drop(self.state);
        if slot != NO_SLOT {
            self.channel.0.settings.home.notify(slot);
        }
    }

    /// Like `notify`, for a caller that holds a lock of its own, and so must not call the host.
    pub(super) fn notify_quietly(self) {
        let (slot, home) = (self.state.slot, &self.channel.0.settings.home);
        drop(self.state);
        let target = home.clone();
        let _ = home.execute(Box::new(move || target.notify(slot)));
    }

    /// Moves on to closing or aborting, unless the channel is that far already.
    pub(super) fn end(mut self, phase: Phase, reason: CloseReason) {
        if self.state.phase < phase {
            self.queue_end(phase, reason);
            self.notify();
        } else {
            // The reason may carry a value of the user's.
            drop(self);
            log::discard(reason);
        }
    }

    /// Like `end`, for a channel that is not that far. The caller has to `notify` its loop.
    pub(super) fn queue_end(&mut self, phase: Phase, reason: CloseReason) {
        self.state.phase = phase;
        self.channel.0.signals.set(Signals::ENDED, true);
        self.queue(if phase == Phase::Closing { Call::Close(reason) } else { Call::Abort(reason) });
    }

    pub(super) fn refusal(&self) -> Error {
        let why = match (self.state.extras.as_ref().and_then(|it| it.reason.as_ref()), self.state.phase) {
            (Some(reason), _) => format!("closed ({reason})"),
            (None, Phase::Live) => "half-closed".to_owned(),
            (None, _) => "closing".to_owned(),
        };
        Error::new(ErrorKind::Closed, format!("channel {} is {why}", self.channel.id()))
    }
}

impl Channel {
    /// A channel that takes calls, and waits for a loop to [`attach`](Self::attach) it.
    pub(crate) fn new(settings: Arc<Settings>, peer: Address) -> Self {
        let state = Mutex::new(State {
            mail: None,
            layout: Arc::default(),
            extras: None,
            peer,
            local: None,
            socket: None,
            draining: 0,
            slot: NO_SLOT,
            last_handler: 0,
            holds: 0,
            born: in_age_units(settings.home.now().saturating_duration_since(settings.counters.epoch)),
            phase: Phase::Live,
            blocked: true,
            input_ended: false,
            is_closed_by_user: false,
        });
        let mut made = None;
        CHANNELS.insert_with(|id| {
            let shared = Shared {
                settings,
                id,
                signals: Signals::default(),
                conditions: 0.into(),
                inbound_units: 0.into(),
                unwritable_since: 0.into(),
                frame_since: 0.into(),
                state,
            };
            made.insert(Self(Arc::new(shared))).clone()
        });
        made.expect("the table has called back")
    }

    /// Whether this is a forked child, and the channel its parent's.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        !self.0.settings.process.is_current()
    }

    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.0.settings
    }

    /// The lock, for the channel's own loop.
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// The lock, for a call from anywhere, provided that the channel has not reached `phase`.
    pub(super) fn lock_before(&self, phase: Phase) -> Result<Locked<'_>> {
        let locked = self.lock()?;
        if locked.state.phase < phase { Ok(locked) } else { Err(locked.refusal()) }
    }

    pub(super) fn lock(&self) -> Result<Locked<'_>> {
        self.0.settings.process.check()?;
        Ok(Locked { channel: self, state: self.state() })
    }

    /// From now on, mail makes the loop visit `slot`.
    pub(crate) fn attach(&self, slot: u32) {
        self.state().slot = slot;
    }

    pub(crate) fn set_connected(&self, peer: Option<Address>, local: Arc<Address>, socket: Option<Lent>) {
        let mut state = self.state();
        (state.local, state.socket, state.blocked) = (Some(local), socket, false);
        if let Some(Address::Name(name, _)) = peer.map(|peer| std::mem::replace(&mut state.peer, peer)) {
            state.extras().extensions.push(Arc::new(HostName(name)));
        }
    }

    /// Whether a connect has lost its point: the channel was aborted, or closed with nothing to send.
    pub(crate) fn is_given_up(&self) -> bool {
        let state = self.state();
        state.phase >= Phase::Aborting || state.phase == Phase::Closing && state.backlog() == 0
    }

    pub(crate) fn inspect_socket<R>(&self, look: impl FnOnce(Option<&Lent>) -> R) -> Result<R> {
        Ok(look(self.lock_before(Phase::Closed)?.state.socket.as_ref()))
    }

    /// Takes all the mail, and counts it as the loop's. The mail signal stays up until the loop finds
    /// none, so that no write can overtake the calls that it has taken.
    pub(super) fn take_mail(&self) -> Option<Box<Mail>> {
        let mut state = self.state();
        let mail = state.take_mail();
        self.0
            .signals
            .set(if mail.is_some() { Signals::URGENT } else { Signals::URGENT | Signals::MAIL }, false);
        if let Some(mail) = &mail {
            state.draining += mail.cost;
            if mail.oversized > 0 {
                state.extras().oversized = mail.oversized;
            }
        }
        mail
    }

    /// Lets the channels of a loop keep one copy of each common layout.
    pub(super) fn share_layout(&self) {
        thread_local!(static RECENT: Recent<Layout> = const { Recent::new() });
        let layout = &mut self.state().layout;
        *layout = Recent::share(&RECENT, layout.clone());
    }

    /// The channel whose callbacks this thread is running.
    pub(super) fn being_visited() -> Option<Self> {
        Self::from_id(VISITED.get()).ok()
    }

    /// The error for a call that comes too late.
    pub(super) fn refusal(&self) -> Error {
        self.lock().map_or_else(|forked| forked, |locked| locked.refusal())
    }
}
