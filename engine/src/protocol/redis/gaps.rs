//! The times in which broadcasts did not cross, and how the application hears of them.

use std::fmt;
use std::mem::take;
use std::sync::Arc;
use std::time::SystemTime;

use super::hub::{Hub, Phase, State, stopped};
use crate::log::{self, Level};
use crate::{CloseReason, Completer, Error, ErrorKind, Result};

/// A time in which broadcasts may not have crossed, in either direction. Nothing of it is replayed.
#[derive(Clone, Debug)]
pub struct Gap {
    /// Whatever was published before this has arrived. It is up to a `ping_interval` before the failure.
    pub began: SystemTime,
    /// When every subscription was in force again, or the engine stopped. `None` while the gap lasts.
    pub ended: Option<SystemTime>,
    /// How many of this node's broadcasts reached its own members only.
    pub unsent: u64,
    /// How many had been written and not answered when the connection ended. They may have crossed.
    pub unconfirmed: u64,
    /// What began it.
    pub error: Error,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { began, unsent, unconfirmed, error, .. } = self;
        let Some(ended) = self.ended else { return write!(f, "groups do not span nodes for now: {error}") };
        let length = ended.duration_since(*began).unwrap_or_default();
        write!(f, "groups did not span nodes for {length:.1?}, with {unsent} broadcasts unsent ")?;
        write!(f, "and {unconfirmed} unconfirmed: {error}")
    }
}

pub(super) type OnGap = Arc<dyn Fn(&Gap) + Send + Sync>;

pub(super) struct Gaps {
    pub(super) on_gap: Option<OnGap>,
    current: Option<Gap>,
    whole_until: SystemTime,
    /// The totals of unsent and unconfirmed broadcasts when the last gap ended.
    reported: (u64, u64),
    /// So that each attempt does not log it again.
    last_refusal: Option<Error>,
}

impl Default for Gaps {
    fn default() -> Self {
        let whole_until = SystemTime::now();
        Self { on_gap: None, current: None, whole_until, reported: (0, 0), last_refusal: None }
    }
}

/// What has to be told once the lock has ended.
#[derive(Default)]
struct News {
    gaps: Vec<Gap>,
    on_gap: Option<OnGap>,
    waiting: Vec<Completer<()>>,
}

impl News {
    fn tell(self, result: &Result<()>) {
        for gap in &self.gaps {
            match &self.on_gap {
                Some(on_gap) => log::run_logged("a bridge's gap callback", || on_gap(gap)),
                None => log::write(Level::Warning, None, format_args!("{gap}")),
            }
        }
        self.waiting.iter().for_each(|completer| _ = completer.complete(result.clone()));
        log::discard(self.on_gap);
    }
}

impl State {
    fn news(&self) -> News {
        News { on_gap: self.gaps.on_gap.clone(), ..News::default() }
    }

    fn unreported(&self) -> (u64, u64) {
        (self.stats.unsent - self.gaps.reported.0, self.stats.unconfirmed - self.gaps.reported.1)
    }

    fn begin_gap(&mut self, error: &Error, news: &mut News) {
        if self.gaps.current.is_none() {
            let (began, (unsent, unconfirmed)) = (self.gaps.whole_until, self.unreported());
            self.gaps.current = Some(Gap { began, ended: None, unsent, unconfirmed, error: error.clone() });
            self.stats.gaps += 1;
            news.gaps.extend(self.gaps.current.clone());
        }
    }

    fn end_gap(&mut self, news: &mut News) {
        if let Some(gap) = self.gaps.current.take() {
            let (unsent, unconfirmed) = self.unreported();
            self.gaps.reported = (self.stats.unsent, self.stats.unconfirmed);
            news.gaps.push(Gap { ended: Some(SystemTime::now()), unsent, unconfirmed, ..gap });
        }
    }

    /// Writes off all that waited for the connection.
    fn go_down(&mut self) {
        (self.phase, self.is_flush_due) = (Phase::Down, false);
        self.stats.unsent += take(&mut self.commands).broadcasts;
        self.stats.unconfirmed += take(&mut self.in_flight);
        (self.stats.pending_bytes, self.stats.is_connected) = (0, false);
        self.subscriptions.reset();
    }

    fn take_waiting(&mut self, news: &mut News) {
        news.waiting.extend(self.ready.take().map(|(_, completer)| completer));
        news.waiting.extend(self.subscriptions.take_waiting());
    }
}

impl Hub {
    /// Redis has answered a ping of this time, and so all that was asked before it.
    pub(super) fn on_whole(&self, until: SystemTime) {
        let mut state = self.state.lock();
        let mut news = state.news();
        state.end_gap(&mut news);
        (state.gaps.whole_until, state.gaps.last_refusal, state.stats.is_connected) = (until, None, true);
        news.waiting.extend(state.ready.take().map(|(_, completer)| completer));
        drop(state);
        news.tell(&Ok(()));
    }

    /// Redis has refused a broadcast, and the connection goes on. The next ping ends that gap.
    pub(super) fn on_refused_broadcast(&self, error: &Error) {
        let mut state = self.state.lock();
        let mut news = state.news();
        state.begin_gap(error, &mut news);
        drop(state);
        news.tell(&Ok(()));
    }

    /// An attempt has failed, or the connection has ended.
    pub(super) fn on_down(&self, reason: &CloseReason) {
        let ended = || Error::new(ErrorKind::Closed, format!("the connection to {self} ended: {reason}"));
        let error = reason.error().cloned().unwrap_or_else(ended);
        let mut state = self.state.lock();
        // Waiting does not mend a wrong password or certificate.
        let is_refusal = matches!(error.kind(), ErrorKind::Protocol | ErrorKind::Tls)
            && !matches!(state.phase, Phase::LoggedIn(_));
        let (mut news, held_up) = (state.news(), take(&mut state.held_up));
        state.go_down();
        state.begin_gap(&error, &mut news);
        let mut is_untold = false;
        if is_refusal {
            state.take_waiting(&mut news);
            let before = state.gaps.last_refusal.replace(error.clone());
            is_untold = news.gaps.is_empty() && before.is_none_or(|it| it.message() != error.message());
        }
        drop(state);
        if is_untold {
            log::warning!("groups still do not span nodes: {error}");
        }
        held_up.release();
        news.tell(&Err(error));
    }

    pub(super) fn on_stopped(&self) {
        let mut state = self.state.lock();
        let (mut news, held_up) = (state.news(), take(&mut state.held_up));
        state.go_down();
        if state.unreported() != (0, 0) {
            state.begin_gap(&stopped(), &mut news);
        }
        state.end_gap(&mut news);
        state.take_waiting(&mut news);
        let owned = (state.event_loop.take(), state.gaps.on_gap.take(), take(&mut state.subscriptions));
        drop(state);
        drop(owned);
        held_up.release();
        news.tell(&Err(stopped()));
    }
}
