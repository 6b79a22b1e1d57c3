//! Joins two channels, as a proxy does: a relay at each tail writes to the other channel.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::options::invalid;
use crate::{Channel, CloseReason, Context, Error, ErrorKind, Handler, Hold, Interests, Message, Result};

/// The relay's name in both pipelines.
const NAME: &str = "join";

/// A relay cannot see where a transfer ends, so a drain takes this much silence for its end.
const QUIET: Duration = Duration::from_secs(1);

const TRANSFER: &str = "proxied transfer";

/// The extension of a channel whose input has ended without the goodbye that its protocol asks for.
#[cfg_attr(not(feature = "tls"), allow(dead_code))]
pub(crate) struct UnconfirmedInput;

/// The extension of the channel that it is joined to, whose protocol must not vouch for that end.
pub(crate) struct UnconfirmedOutput;

impl Channel {
    /// Writes every message that reaches this channel's tail to `other`, and the other way round.
    ///
    /// Each is paused while the other is unwritable, and the end of one's input half-closes the other.
    /// When one closes cleanly so does the other; any other end, such as a reset or a failed connect,
    /// aborts it. They may be on different loops, and may still be connecting.
    ///
    /// A drain waits until no byte has moved for a second, and aborts both if its time runs out first.
    ///
    /// It fails, and changes nothing, if either is closing or is joined already.
    ///
    /// ```
    /// # let engine = ferrule::Engine::start(Default::default())?;
    /// engine.listen("127.0.0.1:0", |pipeline| {
    ///     let client = pipeline.channel();
    ///     let home = client.event_loop().expect("a listener's channels have a loop");
    ///     home.connect("127.0.0.1:5432", Default::default(), |it| client.join(it.channel())).map(drop)
    /// })?;
    /// # Ok::<(), ferrule::Error>(())
    /// ```
    pub fn join(&self, other: &Channel) -> Result<()> {
        if self == other {
            return Err(invalid(format!("{self} cannot be joined to itself")));
        }
        for channel in [self, other] {
            if !channel.is_open() {
                return Err(Error::new(ErrorKind::Closed, format!("{channel} is closing or closed")));
            }
            if channel.pipeline().names()?.iter().any(|name| name == NAME) {
                return Err(invalid(format!("{channel} is joined already")));
            }
        }
        // Both holds come first: once a relay is in place, it may end the other's output.
        for relay in [Relay::new(self, other), Relay::new(other, self)] {
            match relay.from.pipeline().add_named(NAME, relay) {
                // It has closed since the check, and the dropped relay has told the other.
                Err(error) if error.kind() == ErrorKind::Closed => {}
                added => _ = added?,
            }
        }
        Ok(())
    }
}

/// One direction of a join.
struct Relay {
    from: Channel,
    to: Channel,
    /// Keeps `to` open after its own peer's half-close, for as long as more may come this way.
    hold: Option<Hold>,
    /// `from` ends by a close and not by an abort, which a user's code does not tell.
    is_closing: bool,
    /// During a drain, for as long as bytes move.
    transfer: Option<Box<Transfer>>,
}

struct Transfer {
    _hold: Hold,
    last_relayed: Instant,
}

impl Relay {
    fn new(from: &Channel, to: &Channel) -> Self {
        Self { from: from.clone(), to: to.clone(), hold: to.hold().ok(), is_closing: false, transfer: None }
    }

    fn pause_until_there_is_room(&self) -> Result<()> {
        let Ok(room) = self.to.writable() else { return Ok(()) };
        let pause = self.from.pause_guard()?;
        room.on_done(move |_| drop(pause))
    }

    fn watch_transfer(&mut self, cx: &mut Context<'_>) {
        let Some(transfer) = &self.transfer else { return };
        let idle = cx.idle_times();
        // A paused channel reads as zero, whether or not its peer has more.
        let read = if idle.read.is_zero() { cx.now() - transfer.last_relayed } else { idle.read };
        match QUIET.saturating_sub(read.min(idle.write)) {
            Duration::ZERO if self.from.is_writable() && self.to.is_writable() => self.transfer = None,
            // Bytes that wait for a slow peer have more behind them.
            Duration::ZERO => cx.wake_after(QUIET),
            left => cx.wake_after(left),
        }
    }

    fn is_clean(&self, reason: &CloseReason) -> bool {
        use CloseReason::{Drained, Local, PeerClosed, User};
        matches!(reason, Local | PeerClosed | Drained) || matches!(reason, User(_)) && self.is_closing
    }
}

impl Handler for Relay {
    fn name(&self) -> Cow<'static, str> {
        NAME.into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE | Interests::ERROR | Interests::LIFECYCLE
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if let Some(transfer) = &mut self.transfer {
            transfer.last_relayed = cx.now();
        }
        match self.to.write(message) {
            Ok(()) if self.to.is_writable() => Ok(()),
            Ok(()) => self.pause_until_there_is_room(),
            // How that channel ends decides how this one does.
            Err(_) if !self.to.is_open() => Ok(()),
            refused => refused,
        }
    }

    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        if error.kind() == ErrorKind::TruncatedFrame {
            // The half-close that follows would pass for the end of a whole stream.
            let _ = self.to.abort();
        }
        Err(error.clone())
    }

    fn on_input_closed(&mut self, _: &mut Context<'_>) -> Result<()> {
        if self.from.extension::<UnconfirmedInput>().is_some() {
            self.to.set_extension(Arc::new(UnconfirmedOutput));
        }
        let _ = self.to.half_close();
        self.hold = None;
        Ok(())
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let hold = self.from.hold_for_input(TRANSFER)?;
        self.transfer = Some(Box::new(Transfer { _hold: hold, last_relayed: cx.now() }));
        self.watch_transfer(cx);
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.watch_transfer(cx);
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_closing = !self.from.is_open();
        if let Some(reason @ (CloseReason::Drained | CloseReason::EngineStopped)) = cx.closing_reason()
            && self.transfer.is_some()
            && (self.to.is_open() || self.to.labelled_holds().iter().any(|(label, _)| label == TRANSFER))
        {
            // FIN would pass for the end of a whole stream.
            let _ = (self.to.abort_with(reason.clone()), self.from.abort_with(reason));
        }
        Ok(())
    }
}

/// Not `on_closed`, which the handlers of a failed connect never hear.
impl Drop for Relay {
    fn drop(&mut self) {
        let _ = match self.from.close_reason() {
            // A channel that was half-closed before hears no `on_closing` when a drain cuts it.
            Some(reason @ (CloseReason::Drained | CloseReason::EngineStopped))
                if self.transfer.is_some() && self.hold.is_some() =>
            {
                self.to.abort_with(reason)
            }
            Some(reason @ CloseReason::EngineStopped) => self.to.close_with(reason),
            Some(reason) if self.is_clean(&reason) => self.to.close_with(CloseReason::PeerClosed),
            Some(_) => self.to.abort(),
            None => Ok(()),
        };
    }
}
