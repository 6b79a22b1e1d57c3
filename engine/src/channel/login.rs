//! Who a channel's peer is, and what its listener holds it to until that is known.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::shared::{Phase, State};
use super::{Channel, Seat, Timer};
use crate::pipeline::{CloseReason, HandlerId, Probation, Signals};
use crate::{Address, Object, Result};

/// How long a long frame waits for a login that is being checked, before the next look. It doubles.
const FIRST_WAIT: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// What a listener with admission rules says about a connection.
pub(crate) struct Terms {
    pub(crate) seat: Option<Seat>,
    pub(crate) proxy: Option<Address>,
    /// With the counter of the channels that miss it.
    pub(crate) login_timeout: Option<(Duration, Arc<AtomicU64>)>,
    pub(crate) login_max_frame: Option<usize>,
}

#[derive(Default)]
pub(super) struct Standing {
    pub(super) identity: Option<Object>,
    pub(super) seat: Option<Seat>,
    proxy: Option<Box<Address>>,
    deadline: Option<Timer>,
    frames: Option<Box<FrameLimit>>,
}

struct FrameLimit {
    most: usize,
    /// What each decoder has taken since it last passed something on.
    taken: Vec<(HandlerId, usize)>,
    next_wait: Duration,
}

impl State {
    pub(super) fn standing(&mut self) -> Option<&mut Standing> {
        self.extras.as_mut()?.standing.as_deref_mut()
    }

    fn frame_limit(&mut self) -> Option<&mut FrameLimit> {
        self.standing()?.frames.as_deref_mut()
    }
}

impl Channel {
    /// Marks the channel as authenticated, which lifts its listener's limits on channels that are not,
    /// starting with the very next frame. A second call replaces the identity.
    ///
    /// It fails once the channel is closing, as it is when the login has come too late.
    pub fn authenticate(&self, identity: Object) -> Result<()> {
        let mut state = self.lock_before(Phase::Closing)?.state;
        let standing = state.extras().standing.get_or_insert_default();
        let (before, deadline) = (standing.identity.replace(identity), standing.deadline.take());
        standing.frames = None;
        standing.seat.iter_mut().for_each(Seat::authenticate);
        self.0.signals.set(Signals::ON_PROBATION, false);
        drop(state);
        deadline.inspect(|timer| _ = timer.cancel());
        drop(before);
        Ok(())
    }

    /// What [`authenticate`](Self::authenticate) was given. It is dropped after the closed event.
    pub fn identity(&self) -> Result<Option<Object>> {
        Ok(self.lock_before(Phase::Released)?.state.standing().and_then(|it| it.identity.clone()))
    }

    /// Whether the channel has an [identity](Self::identity).
    pub fn is_authenticated(&self) -> bool {
        self.lock().is_ok_and(|mut locked| locked.state.standing().is_some_and(|it| it.identity.is_some()))
    }

    /// The address of the proxy whose PROXY header has given the [peer's](Self::peer_address).
    pub fn proxy_address(&self) -> Result<Option<Address>> {
        Ok(self.lock()?.state.standing().and_then(|it| it.proxy.as_deref().cloned()))
    }

    /// Before the set-up, which may authenticate.
    pub(crate) fn hold_to(&self, terms: Terms) -> Result<()> {
        let Terms { seat, proxy, login_timeout, login_max_frame } = terms;
        let start = |(timeout, missed): (Duration, Arc<AtomicU64>)| {
            self.schedule(timeout, move |cx| cx.channel().miss_login(&missed))
        };
        let deadline = login_timeout.map(start).transpose()?;
        let frames = login_max_frame
            .map(|most| Box::new(FrameLimit { most, taken: Vec::new(), next_wait: FIRST_WAIT }));
        let mut state = self.state();
        self.0.signals.set(Signals::ON_PROBATION, frames.is_some());
        let standing = Standing { identity: None, seat, proxy: proxy.map(Box::new), deadline, frames };
        state.extras().standing = Some(Box::new(standing));
        Ok(())
    }

    fn miss_login(&self, missed: &AtomicU64) -> Result<()> {
        let mut locked = self.lock()?;
        if locked.state.phase == Phase::Live
            && locked.state.standing().is_some_and(|it| it.identity.is_none())
        {
            missed.fetch_add(1, Ordering::Relaxed);
            locked.end(Phase::Closing, CloseReason::LoginTimeout);
        }
        Ok(())
    }
}

impl Probation for Channel {
    fn limit_and_taken(&self, decoder: HandlerId) -> Option<(usize, usize)> {
        let mut state = self.lock().ok()?.state;
        let FrameLimit { most, taken, .. } = state.frame_limit()?;
        Some((*most, taken.iter().find(|it| it.0 == decoder).map_or(0, |it| it.1)))
    }

    fn set_taken(&self, decoder: HandlerId, bytes: usize) {
        if let Ok(mut locked) = self.lock()
            && let Some(limit) = locked.state.frame_limit()
        {
            limit.taken.retain(|it| it.0 != decoder);
            limit.taken.extend((bytes > 0).then_some((decoder, bytes)));
        }
    }

    fn may_yet_pass(&self, has_queued_messages: bool) -> bool {
        let Ok(mut locked) = self.lock() else { return false };
        // Work that has just ended may have left its result in the mail.
        let is_at_work = has_queued_messages || locked.state.holds > 0 || locked.state.mail.is_some();
        let is_too_late = locked.state.phase >= Phase::Closing;
        let Some(limit) = locked.state.frame_limit() else { return true };
        if !is_at_work || is_too_late {
            return false;
        }
        let wait = limit.next_wait;
        limit.next_wait = (wait * 2).min(LONGEST_WAIT);
        drop(locked);
        let Ok(pause) = self.pause_guard() else { return false };
        let ends_with_the_timer = move |_: &mut crate::Context<'_>| {
            let _ = &pause;
            Ok(())
        };
        self.schedule(wait, ends_with_the_timer).is_ok()
    }
}
