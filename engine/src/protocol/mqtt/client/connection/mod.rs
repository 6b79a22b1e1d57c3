//! The handler of one connection to the broker.

mod pacing;
mod sending;

use std::borrow::Cow;
use std::time::{Duration, Instant};

use self::pacing::Pacing;
use super::batch::Batch;
use super::builder::OnMessage;
use super::outbound::Limits;
use super::session::{Admission, Phase};
use super::{Client, Receipt, Received};
use crate::protocol::keepalive::Keepalive;
use crate::protocol::mqtt::reason::{Reason, blames_a_packet};
use crate::protocol::mqtt::wire::next_frame;
use crate::protocol::mqtt::writing::{DISCONNECT, PINGREQ, PUBCOMP, PUBREL, success};
use crate::protocol::mqtt::{Packet, Properties, PropertyId, Publish, QoS, parsing};
use crate::{CloseReason, Context, Error, ErrorKind, Handler, Hold, Interests, Object};
use crate::{PauseGuard, Result, catch_panic, log};

pub(super) struct Connection {
    client: Client,
    on_message: Option<OnMessage>,
    is_accepted: bool,
    /// Something has come that may let more go out.
    is_due: bool,
    /// The broker's DISCONNECT has put the fault on a packet.
    is_blamed: bool,
    keepalive: Option<Keepalive>,
    pinged_at: Option<Instant>,
    pacing: Pacing,
    batch: Batch,
    pause: Option<PauseGuard>,
    /// While the engine stops, one for each publish and one for each message in hand, for its report.
    holds: [Vec<Hold>; 2],
}

fn broken(text: String) -> Error {
    Error::new(ErrorKind::Protocol, text)
}

impl Connection {
    pub(super) fn new(client: Client, on_message: Option<OnMessage>) -> Self {
        let (is_accepted, is_due, is_blamed, keepalive, pinged_at, pacing, batch, pause, holds) =
            Default::default();
        Self {
            client,
            on_message,
            is_accepted,
            is_due,
            is_blamed,
            keepalive,
            pinged_at,
            pacing,
            batch,
            pause,
            holds,
        }
    }

    fn keep_alive(&mut self, cx: &mut Context<'_>) {
        if self.keepalive.is_some_and(|it| it.check(cx, &mut self.pinged_at)) {
            cx.emit(PINGREQ);
        }
    }

    fn accept(&mut self, cx: &mut Context<'_>, session_present: bool, stated: Properties<'_>) -> Result<()> {
        let options = self.client.options();
        let imposed = stated.number(PropertyId::SERVER_KEEPALIVE).map(u64::from);
        let seconds = imposed.or(options.keepalive.map(|it| it.as_secs())).filter(|it| *it > 0);
        let interval = seconds.map(Duration::from_secs);
        self.keepalive = interval.map(|interval| Keepalive { interval, timeout: Some(interval) });
        let limits = Limits::new(options, stated);
        self.keep_alive(cx);
        self.is_accepted = true;
        self.client.link().end_login(cx.channel(), Ok(()))?;
        self.client.with_session(|session, later| {
            session.is_accepted = true;
            session.outbound.connect(limits, session_present, later);
            if !session_present || session.is_in_doubt {
                session.subscriptions.renew();
            }
            if !session_present {
                session.inbound.lose_session();
            }
            session.ready.keep(later);
        })
    }

    /// Puts a message on record, and into the inbox unless there is a callback.
    fn admit(&mut self, message: &Publish<'_>, frame: &[u8]) -> Result<(Admission, Receipt)> {
        let options = self.client.options();
        self.client.with_session(|session, later| {
            let (admission, mut receipt) = (session.admit(message.qos, options), Receipt::default());
            if !matches!(admission, Admission::Take) {
                return (admission, receipt);
            }
            // The read's end does what a nudge would.
            (session.is_nudged, self.pacing.gathered) = (true, self.pacing.gathered + 1);
            if message.qos != QoS::AtMostOnce {
                let Some(new) = session.inbound.register(message) else { return (Admission::Skip, receipt) };
                receipt = new;
            }
            if self.on_message.is_some() {
                session.inbound.handed_out = session.inbound.handed_out.max(receipt);
            } else {
                session.inbound.push(Received { frame: frame.into(), version: options.version(), receipt });
                session.readable.keep(later);
            }
            (admission, receipt)
        })
    }

    /// Returns false if the message has to wait.
    #[inline]
    fn receive(&mut self, cx: &mut Context<'_>, frame: &[u8]) -> Result<bool> {
        let message = Publish::parse(frame, self.client.options().version())?;
        let is_plain =
            message.qos == QoS::AtMostOnce && self.on_message.is_some() && self.client.is_running();
        let mut admitted =
            if is_plain { (Admission::Take, Receipt(0)) } else { self.admit(&message, frame)? };
        if let Admission::Wait = admitted.0 {
            // Whatever changes after this brings a nudge, and so cannot be missed by a pause.
            self.pump(cx)?;
            admitted = self.admit(&message, frame)?;
        }
        let (client, options) = (&self.client, self.client.options());
        let receipt = match admitted {
            (Admission::Take, receipt) => receipt,
            (Admission::Wait, _) => {
                self.pause = Some(cx.pause_decoding()?);
                return Ok(false);
            }
            (Admission::Drop(count), _) if count.is_power_of_two() => {
                log::warning!("{client} has dropped {count} messages at QoS 0 for its max_inbox_bytes");
                return Ok(true);
            }
            _ => return Ok(true),
        };
        let Some(on_message) = &self.on_message else { return Ok(true) };
        match catch_panic(|| on_message(client, &message, receipt)) {
            Ok(()) if options.manual_ack || message.qos == QoS::AtMostOnce => Ok(true),
            Ok(()) => client.ack(receipt).map(|_| true),
            Err(error) => client.fail(receipt, error).map(|()| true),
        }
    }

    fn take_packet(&mut self, cx: &mut Context<'_>, packet: Packet<'_>) -> Result<()> {
        let client = &self.client;
        self.is_due = true;
        match packet {
            Packet::ConnAck { code: 0, session_present, properties } if !self.is_accepted => {
                self.accept(cx, session_present, properties)
            }
            Packet::ConnAck { code, properties, .. } if !self.is_accepted => {
                let refusal =
                    broken(format!("the broker refused the connection: {}", Reason(code, properties)));
                cx.close_with(CloseReason::Error(refusal));
                Ok(())
            }
            Packet::Disconnect { code, properties } => {
                self.is_blamed = blames_a_packet(code);
                let farewell = broken(format!("the broker disconnected: {}", Reason(code, properties)));
                cx.close_with(CloseReason::Error(farewell));
                Ok(())
            }
            _ if !self.is_accepted => {
                Err(broken(format!("the broker sent {} before CONNACK", packet.name())))
            }
            Packet::PubAck(ack) => {
                client.with_session(|it, later| it.outbound.acknowledge(&ack, QoS::AtLeastOnce, later))
            }
            Packet::PubComp(ack) => {
                client.with_session(|it, later| it.outbound.acknowledge(&ack, QoS::ExactlyOnce, later))
            }
            Packet::PubRec(ack) => client.with_session(|session, later| {
                if session.outbound.release(&ack, later) {
                    session.inbound.acks.extend(success(PUBREL, ack.id));
                }
            }),
            Packet::PubRel(ack) => client.with_session(|session, _| {
                session.inbound.release(ack.id);
                session.inbound.acks.extend(success(PUBCOMP, ack.id));
            }),
            Packet::SubAck { id, codes, properties } | Packet::UnsubAck { id, codes, properties } => {
                client.with_session(|it, later| it.subscriptions.confirm(id, codes, properties, later))
            }
            Packet::PingResp => client.with_session(|session, _| session.note_pong()),
            _ => Err(broken(format!("the broker sent {} out of turn", packet.name()))),
        }
    }
}

impl Handler for Connection {
    fn name(&self) -> Cow<'static, str> {
        "mqtt_client".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::READ_COMPLETE | Interests::EVENT | Interests::LIFECYCLE
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let options = self.client.options();
        let Some(frame) = next_frame(cx, input, options.max_packet)? else { return Ok(0) };
        if parsing::is_publish(frame) && self.is_accepted {
            return self.receive(cx, frame).map(|is_taken| if is_taken { frame.len() } else { 0 });
        }
        self.take_packet(cx, Packet::parse(frame, options.version())?).map(|()| frame.len())
    }

    fn on_read_complete(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let is_due = self.is_due || self.pacing.gathered > 0 && !self.lets_acks_gather(cx)?;
        if is_due { self.pump(cx) } else { Ok(()) }
    }

    /// A nudge.
    fn on_event(&mut self, cx: &mut Context<'_>, _: &Object) -> Result<()> {
        self.look_again(cx)
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        if writable { self.look_again(cx) } else { Ok(()) }
    }

    /// No answer can come any more, so a drain has nothing to wait for.
    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.close_with(CloseReason::PeerClosed);
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.keep_alive(cx);
        if self.pacing.is_over(cx) { self.pump(cx) } else { Ok(()) }
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.client.wind_down(Phase::Stopping)?;
        self.look_again(cx)
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.emit(self.client.with_session(|session, _| std::mem::take(&mut session.inbound.acks))?);
        // After a failure the broker is to publish the will.
        if !self.client.is_running() && cx.closing_reason().is_some_and(|it| it.error().is_none()) {
            cx.emit(DISCONNECT);
        }
        Ok(())
    }

    fn on_closed(&mut self, _: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        let is_cut_off = self.is_blamed || matches!(reason, CloseReason::PeerClosed | CloseReason::Io(_));
        self.client.with_session(|session, later| {
            if is_cut_off {
                session.note_cut_off(later);
            }
            session.disconnect();
        })
    }
}
