//! Pings a silent connection, and gives up on a peer that stays silent.

use std::time::Duration;

use super::Session;
use crate::protocol::websocket::frame::PING;
use crate::{CloseReason, Context, Result};

impl Session {
    pub(super) fn start_keepalive(&self, cx: &mut Context<'_>) {
        if let Some(interval) = self.options.ping_interval {
            cx.wake_after(interval);
        }
    }

    pub(super) fn keep_alive(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(interval) = self.options.ping_interval else { return Ok(()) };
        let (now, idle) = (cx.now(), cx.idle_times());
        // Any byte answers a ping, since the pong itself may be stuck behind a long message.
        self.waiting_since.take_if(|pinged| idle.has_read_within(now - *pinged));

        // Our own silence counts too: while we pause reading, pings are all that the peer hears of us.
        let silence = if self.waiting_since.is_some() { idle.write } else { idle.read.max(idle.write) };
        let until_ping = match interval.checked_sub(silence).filter(|rest| !rest.is_zero()) {
            Some(rest) => rest,
            None => {
                cx.emit(self.control_frame(PING, &[])?);
                self.waiting_since.get_or_insert(now);
                interval
            }
        };
        let patience = self.waiting_since.zip(self.options.ping_timeout);
        match patience.map(|(pinged, timeout)| timeout.saturating_sub(now - pinged)) {
            Some(Duration::ZERO) => _ = cx.channel().abort_with(CloseReason::Idle),
            rest => cx.wake_after(rest.map_or(until_ping, |rest| rest.min(until_ping))),
        }
        Ok(())
    }
}
