//! The session's pings.

use super::Session;
use crate::protocol::keepalive::Keepalive;
use crate::protocol::websocket::frame::PING;
use crate::{Context, Result};

impl Session {
    pub(super) fn start_keepalive(&self, cx: &mut Context<'_>) {
        if let Some(interval) = self.options.ping_interval {
            cx.wake_after(interval);
        }
    }

    pub(super) fn keep_alive(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(interval) = self.options.ping_interval else { return Ok(()) };
        let keepalive = Keepalive { interval, timeout: self.options.ping_timeout };
        if keepalive.check(cx, &mut self.waiting_since) {
            cx.emit(self.control_frame(PING, &[])?);
        }
        Ok(())
    }
}
