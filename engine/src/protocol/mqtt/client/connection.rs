//! The handler of one connection to the broker.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::builder::OnMessage;
use super::outbound::{BATCH, Limits};
use super::pacing::Pacing;
use super::session::{Admission, Phase};
use super::{Client, Receipt, Received};
use crate::protocol::keepalive::Keepalive;
use crate::protocol::mqtt::reason::Reason;
use crate::protocol::mqtt::wire::next_frame;
use crate::protocol::mqtt::writing::{DISCONNECT, PINGREQ, PUBCOMP, PUBREL, success};
use crate::protocol::mqtt::{Packet, Properties, PropertyId, Publish, QoS, parsing};
use crate::{CloseReason, Completer, Context, Error, ErrorKind, Handler, Hold, Interests, Object};
use crate::{PauseGuard, Result, catch_panic, log};

/// After so many batches the other channels get their turn.
const MOST_BATCHES: usize = 8;

pub(super) struct Connection {
    client: Client,
    on_message: Option<OnMessage>,
    is_accepted: bool,
    /// Something has come that may let more go out.
    is_due: bool,
    keepalive: Option<Keepalive>,
    pinged_at: Option<Instant>,
    pacing: Pacing,
    batch: Vec<u8>,
    pause: Option<PauseGuard>,
    /// While the engine stops, one for each publish and one for each message in hand, for its report.
    holds: [Vec<Hold>; 2],
}

fn broken(text: String) -> Error {
    Error::new(ErrorKind::Protocol, text)
}

impl Connection {
    pub(super) fn new(client: Client, on_message: Option<OnMessage>) -> Self {
        let (is_accepted, is_due, keepalive, pinged_at, pacing, batch, pause, holds) = Default::default();
        Self { client, on_message, is_accepted, is_due, keepalive, pinged_at, pacing, batch, pause, holds }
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
            Packet::PingResp => Ok(()),
            _ => Err(broken(format!("the broker sent {} out of turn", packet.name()))),
        }
    }

    /// A message that is waiting is admitted anew.
    fn look_again(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.pause = None;
        self.pump(cx)
    }

    /// Only if nothing else is to go out. Whatever comes from now on brings a nudge.
    fn lets_acks_gather(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let may_wait = self.pacing.may_wait(cx, self.client.options().max_unacknowledged);
        Ok(may_wait
            && self.client.with_session(|session, _| {
                session.is_nudged = false;
                session.outbound.count == 0 && session.phase == Phase::Running
            })?)
    }

    /// Writes what the session has ready, as far as the connection takes it.
    fn pump(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_due = false;
        self.pacing.note_sent();
        for round in 1..=MOST_BATCHES {
            let (batch, mut unwritten) = (&mut self.batch, Vec::new());
            let is_writable = cx.channel().is_writable();
            if !is_writable && !cx.channel().is_open() {
                break;
            }
            let (phase, left) = self.client.with_session(|session, later| {
                session.is_nudged = false;
                batch.append(&mut session.inbound.acks);
                if is_writable && session.is_accepted {
                    session.subscriptions.take(batch);
                    if !session.subscriptions.is_renewing() {
                        session.outbound.take(batch, &mut unwritten, later);
                    }
                    session.offer_room(self.client.options(), later);
                }
                if batch.len() >= BATCH && round == MOST_BATCHES {
                    session.nudge(later);
                }
                let in_hand = if session.phase == Phase::Stopping { session.inbound.in_hand() } else { 0 };
                (session.phase, [session.outbound.count, in_hand])
            })?;
            let has_more = self.batch.len() >= BATCH;
            self.write_batch(cx, unwritten);
            if phase > Phase::Running {
                self.wind_down(cx, phase, left)?;
            }
            if !has_more {
                break;
            }
        }
        Ok(())
    }

    /// A write that is refused closes the channel, which tells the session.
    fn write_batch(&mut self, cx: &mut Context<'_>, unwritten: Vec<Completer<()>>) {
        if !unwritten.is_empty() {
            let end = move |result: Result<()>| {
                let result = result.map_err(|error| {
                    let kind =
                        if error.partly_sent() { ErrorKind::OutcomeUnknown } else { ErrorKind::NotSent };
                    Error::new(kind, error.message())
                });
                unwritten.iter().for_each(|it| _ = it.complete(result.clone()));
            };
            match cx.write_with_promise(&self.batch) {
                Ok(written) => _ = written.on_done(end),
                Err(error) => end(Err(error)),
            }
        } else if !self.batch.is_empty() {
            let _ = cx.write(&self.batch);
        }
        self.batch.clear();
        self.batch.shrink_to(4 * BATCH);
    }

    fn wind_down(&mut self, cx: &mut Context<'_>, phase: Phase, left: [usize; 2]) -> Result<()> {
        if cx.channel().is_draining() {
            let labels = ["MQTT publishes", "unacknowledged MQTT messages"];
            for ((holds, label), count) in self.holds.iter_mut().zip(labels).zip(left) {
                holds.truncate(count);
                holds.extend((holds.len()..count).map_while(|_| cx.channel().hold_for_input(label).ok()));
            }
        }
        if phase == Phase::Closing && left[0] == 0 { self.client.link().close() } else { Ok(()) }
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

    fn on_closed(&mut self, _: &mut Context<'_>, _: &CloseReason) -> Result<()> {
        self.client.with_session(|session, _| session.disconnect())
    }
}
