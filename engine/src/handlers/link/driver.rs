//! Takes a link from state to state, on its loop.

use std::collections::VecDeque;
use std::time::Instant;

use super::{Link, LinkBuilder, LinkState};
use crate::sync::Mutex;
use crate::{Channel, CloseReason, Result, Timer, catch_panic, log};

pub(super) enum Event {
    Attempt,
    Opened(Channel),
    LoggedIn,
    LoginExpired,
    Ended(CloseReason),
    Close,
    /// The loop has dropped the timer for the next attempt, as it does when it ends.
    TimerDropped,
}

/// Events wait here while the driver is out with an earlier one. So the user's callbacks run under no lock
/// and are never entered again. The driver does not come back after `Closed`.
pub(super) struct Events(Mutex<(VecDeque<Event>, Option<Box<Driver>>)>);

impl Events {
    pub(super) fn new(driver: Driver) -> Self {
        Self(Mutex::new((VecDeque::new(), Some(Box::new(driver)))))
    }
}

impl Link {
    pub(super) fn post(&self, event: Event) -> Result<()> {
        let link = self.clone();
        self.event_loop().execute_always(move || link.handle(event))
    }

    fn handle(&self, event: Event) {
        if self.closed().result().is_some() {
            return;
        }
        let mut events = self.0.events.0.lock();
        events.0.push_back(event);
        let Some(mut driver) = events.1.take() else { return };
        while let Some(event) = events.0.pop_front() {
            drop(events);
            if !driver.step(self, event) {
                return driver.finish(self);
            }
            // A callback may have forked.
            if self.event_loop().check_process().is_err() {
                return std::mem::forget(driver);
            }
            events = self.0.events.0.lock();
        }
        events.1 = Some(driver);
    }
}

pub(super) struct Driver {
    plan: LinkBuilder,
    /// Attempts since the last connection that was stable.
    failures: u32,
    /// When `Ready` was announced for the current connection.
    ready_since: Option<Instant>,
    /// For the login's deadline, or for the next attempt.
    timer: Option<Timer>,
}

impl Driver {
    pub(super) fn new(plan: LinkBuilder) -> Self {
        Self { plan, failures: 0, ready_since: None, timer: None }
    }

    /// Returns whether the link goes on.
    fn step(&mut self, link: &Link, event: Event) -> bool {
        let Ok(status) = link.status() else { return true };
        let (state, channel) = (status.state.clone(), status.channel.clone());
        let is_closing = status.is_closing;
        drop(status);
        // `end_login` sets the state itself, and the connection's end may get here before its event.
        if matches!(state, LinkState::Ready) && self.ready_since.is_none() {
            self.announce_ready(link);
        }
        let is_over = is_closing || link.event_loop().check_running().is_err();
        match (event, channel) {
            (Event::Attempt | Event::Ended(_), _) | (Event::Close | Event::TimerDropped, None) if is_over => {
                return false;
            }
            (Event::Attempt, _) => return self.connect(link).is_ok(),
            (Event::Ended(reason), _) => return self.back_off(link, reason).is_ok(),
            (Event::Opened(channel), _) if !is_closing => self.log_in(link, &channel),
            (Event::Close, Some(channel)) if matches!(state, LinkState::Connecting) => drop(channel.abort()),
            (Event::Close, Some(channel)) => drop(channel.close()),
            (Event::LoginExpired, Some(channel)) if matches!(state, LinkState::LoggingIn) => {
                drop(channel.abort_with(CloseReason::LoginTimeout));
            }
            _ => {}
        }
        true
    }

    fn connect(&mut self, link: &Link) -> Result<()> {
        self.enter(link, LinkState::Connecting);
        let (address, options) = (link.address().clone(), self.plan.connection.clone());
        let connecting = link.event_loop().connect(address, options, &mut self.plan.setup)?;
        link.status()?.channel = Some(connecting.channel().clone());
        let (opener, closer) = (link.clone(), link.clone());
        // A connect that fails closes its channel too.
        connecting.promise().on_done(move |opened| _ = opened.map(|it| opener.handle(Event::Opened(it))))?;
        connecting.channel().closed()?.on_done(move |closed| {
            closer.handle(Event::Ended(closed.unwrap_or_else(CloseReason::Error)));
        })
    }

    fn log_in(&mut self, link: &Link, channel: &Channel) {
        if self.plan.login.is_none() {
            self.set_state(link, LinkState::Ready);
            return self.announce_ready(link);
        }
        let expired = link.clone();
        let expire = move || expired.handle(Event::LoginExpired);
        self.timer = link.event_loop().schedule(self.plan.options.login_timeout, expire).ok();
        self.enter(link, LinkState::LoggingIn);
        if let Some(begin) = &mut self.plan.login
            && let Err(error) = catch_panic(|| begin(link, channel))
        {
            let _ = channel.close_with(CloseReason::Error(error));
        }
    }

    fn announce_ready(&mut self, link: &Link) {
        self.cancel_timer();
        self.ready_since = Some(Instant::now());
        self.announce(link, &LinkState::Ready);
        let Ok(mut status) = link.status() else { return };
        if let Some(channel) = status.ready_channel().cloned()
            && let Some((_, completer)) = status.ready.take()
        {
            drop(status);
            completer.complete(Ok(channel));
        }
    }

    fn back_off(&mut self, link: &Link, reason: CloseReason) -> Result<()> {
        self.cancel_timer();
        let was_stable =
            self.ready_since.take().is_some_and(|it| it.elapsed() >= self.plan.options.stable_after);
        self.failures = if was_stable { 1 } else { self.failures.saturating_add(1) };
        let delay = self.plan.options.delay(self.failures);
        link.status()?.channel = None;
        self.enter(link, LinkState::Down { reason, delay });
        let waiting = Waiting(link.clone());
        self.timer = Some(link.event_loop().schedule(delay, move || waiting.end())?);
        Ok(())
    }

    fn finish(mut self: Box<Self>, link: &Link) {
        let Ok(mut status) = link.status() else { return std::mem::forget(self) };
        status.is_closing = true;
        let (channel, ready) = (status.channel.take(), status.ready.take());
        drop(status);
        self.cancel_timer();
        self.enter(link, LinkState::Closed);
        log::discard((self, channel));
        ready.inspect(|(_, completer)| _ = completer.complete(Err(link.is_closed())));
        link.0.closed.1.complete(Ok(()));
    }

    fn cancel_timer(&mut self) {
        self.timer.take().inspect(|timer| _ = timer.cancel());
    }

    fn enter(&mut self, link: &Link, state: LinkState) {
        self.set_state(link, state.clone());
        self.announce(link, &state);
    }

    fn set_state(&self, link: &Link, state: LinkState) {
        // A reason may carry a value of the user's.
        let before = link.status().map(|mut status| std::mem::replace(&mut status.state, state));
        log::discard(before);
    }

    fn announce(&mut self, link: &Link, state: &LinkState) {
        match (&mut self.plan.on_state, state) {
            (Some(callback), _) => log::run_logged("a link's state callback", || callback(link, state)),
            // A server in the same engine goes first when that stops.
            (None, LinkState::Down { reason, .. }) if !link.0.event_loop.is_engine_stopping() => {
                log::write(log::Level::Warning, reason.error(), format_args!("{link} is {state}"));
            }
            (None, _) => {}
        }
    }
}

/// What the timer for the next attempt holds. Its end is how a link with no channel hears of a stop.
struct Waiting(Link);

impl Waiting {
    fn end(&self) {
        self.0.handle(Event::Attempt);
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.handle(Event::TimerDropped);
    }
}
