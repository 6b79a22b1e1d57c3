//! Where handshakes, drains, batches, quotas and logins meet.

#[path = "engine/support.rs"]
mod support;

use std::io::Write;
use std::sync::mpsc;

use ferrule::codec::Lines;
use ferrule::handlers::{Batching, BatchingOptions};
use ferrule::*;

use self::support::*;

/// Its handshake ends with the first message.
struct Greeting;

impl Handler for Greeting {
    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.begin_handshake("greeting", HOUR);
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
        cx.end_handshake();
        Ok(())
    }
}

/// Writes what it hears of, and waits for an answer to its goodbye if it is `patient`.
struct Polite {
    patient: bool,
}

impl Handler for Polite {
    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.write("open")
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.write("draining")
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.patient {
            cx.emit("bye");
            cx.begin_handshake("goodbye", HOUR);
        }
        Ok(())
    }
}

#[test]
fn a_handler_that_opens_during_a_drain_hears_of_it_once() {
    let mut test =
        test_channel!(Lines::default(), Polite { patient: false }, Greeting, Polite { patient: false });
    let _hold = test.channel().hold_for("work").unwrap();
    test.channel().drain(HOUR).unwrap();
    assert_eq!(test.take_sent(), b"open\ndraining\n");
    test.receive(b"hello\n");
    assert_eq!(test.take_sent(), b"open\ndraining\n");
}

#[test]
fn a_batch_behind_a_handshake_obeys_a_flush_and_a_close() {
    let calls: [fn(&Channel) -> Result<()>; 3] = [Channel::flush, Channel::half_close, Channel::close];
    for call in calls {
        let mut test = test_channel!(Lines::default(), Greeting, Batching::default());
        test.channel().write("early").unwrap();
        call(test.channel()).unwrap();
        assert_eq!(test.take_sent(), b"");
        test.receive(b"hello\n");
        assert_eq!(test.take_sent(), b"early\n");
    }
}

#[test]
fn a_large_batch_counts_as_buffered() {
    let mut test = test_channel!(Batching::new(BatchingOptions { delay: ms(10), max_bytes: MIB })?);
    let quota = Quota::new(Default::default()).unwrap();
    quota.add(test.channel()).unwrap();
    (0..32).for_each(|_| test.channel().write([0; KIB]).unwrap());
    test.run();
    assert_eq!(quota.usage().unwrap().buffered_bytes, 32 * KIB as u64);
    test.advance(ms(10));
    assert_eq!((test.take_sent().len(), quota.usage().unwrap().buffered_bytes), (32 * KIB, 0));
}

#[test]
fn a_peer_that_does_not_read_keeps_none_of_its_tenants_work() {
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(Default::default()).unwrap();
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let mut test = test_channel!(Lines::default(), Offload::new(&pool, echo())?);
    quota.add(test.channel()).unwrap();
    let only_permit = test.channel().start_work(drop).unwrap();
    test.receive(b"a\n");
    test.set_send_window(Some(0));
    test.channel().write(vec![b'x'; 2 * MIB]).unwrap();
    // The event finds the backlog, while the message still waits for its permit.
    test.channel().fire(&Object::new("anything")).unwrap();
    test.run();
    drop(only_permit);
    test.run();
    assert_eq!(quota.usage().unwrap().work, 0);

    test.set_send_window(None);
    let mut sent = Vec::new();
    eventually("it was answered", || {
        sent.extend(test.take_sent());
        sent.ends_with(b"a\n")
    });
}

#[test]
fn a_long_frame_waits_for_no_login_once_the_channel_is_closing() {
    let (engine, (accept, accepted)) = (Engine::start(loops(1)).unwrap(), mpsc::channel());
    let options = ListenerOptions { login_max_frame: Some(16), ..Default::default() };
    let setup = move |pipeline: &Pipeline| {
        let _ = accept.send((pipeline.channel().clone(), pipeline.channel().hold()?));
        add!(pipeline, Lines::default(), Polite { patient: true })
    };
    let listener = engine.listen_with("127.0.0.1:0", &options, &Default::default(), setup).unwrap();
    let mut client = dial(listener.address());
    let (channel, _hold) = accepted.recv_timeout(PATIENCE).unwrap();
    assert_eq!(read_exactly(&mut client, 5), b"open\n");
    channel.close().unwrap();
    assert_eq!(read_exactly(&mut client, 4), b"bye\n");
    client.write_all(&[b'x'; 100]).unwrap();
    assert_eq!(read_all(&mut client), b"");
}
