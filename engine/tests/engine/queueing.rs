//! What a consumer outside the callbacks builds on: pause guards, the message queue, and late errors.

use std::sync::{Arc, OnceLock};

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

type Shared = Arc<OnceLock<(MessageQueue<String>, ContextHandle)>>;

/// Queues each line, and notes when that has to wake the consumer.
struct Queues(Shared, Log);

impl Handler for Queues {
    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.get_or_init(|| (MessageQueue::new(cx.handle()), cx.handle()));
        Ok(())
    }

    fn on_message(&mut self, _: &mut Context<'_>, line: &Message<'_>) -> Result<()> {
        let text = String::from_utf8_lossy(line.bytes()).into();
        self.1.push(if self.0.get().unwrap().0.push(text, line.bytes().len()) { "wake" } else { "more" });
        Ok(())
    }

    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error.clone()) }
    }

    fn give_back(&mut self) -> Vec<OwnedMessage> {
        self.0
            .get()
            .unwrap()
            .0
            .take_messages()
            .iter()
            .map(|it| OwnedMessage::join(&[it[..].into()]))
            .collect()
    }
}

fn queueing() -> (TestChannel, Shared, Log) {
    let (shared, log) = (Shared::default(), Log::default());
    let mut test =
        TestChannel::new(|it| add!(it, Lines::default(), Queues(shared.clone(), log.clone()))).unwrap();
    test.run();
    (test, shared, log)
}

fn drain(shared: &Shared) -> Vec<String> {
    std::iter::from_fn(|| shared.get().unwrap().0.pop()).collect()
}

#[test]
fn reading_stays_paused_until_every_guard_and_the_user_have_resumed() {
    for last in 0..3 {
        let mut test = TestChannel::new(no_handlers).unwrap();
        let channel = test.channel().clone();
        let mut guards = [(); 2].map(|()| channel.pause_guard().ok());
        channel.pause().unwrap();
        test.receive(b"x");
        for step in [last + 1, last + 2, last] {
            assert!(messages(&mut test).is_empty());
            match guards.get_mut(step % 3) {
                Some(guard) => *guard = None,
                None => channel.resume().unwrap(),
            }
        }
        assert_eq!(messages(&mut test), [b"x"]);
    }
}

#[test]
fn a_full_queue_pauses_reading_until_half_is_taken() {
    let (mut test, shared, log) = queueing();
    test.receive(&b"x\n".repeat(1500));
    assert_eq!((log.count("wake"), log.count("more")), (1, 1023));
    for (taken, delivered) in [(511, 1024), (1, 1500)] {
        (0..taken).for_each(|_| drop(shared.get().unwrap().0.pop()));
        test.run();
        assert_eq!(log.all().len(), delivered);
    }
}

#[test]
fn a_half_close_waits_until_the_consumer_finds_the_queue_empty() {
    let (mut test, shared, _) = queueing();
    test.receive(b"a\n");
    test.end_input();
    let (queue, place) = shared.get().unwrap();
    assert_eq!(queue.pop().unwrap(), "a");
    test.run();
    assert!(place.try_send("reply").unwrap());
    assert_eq!(queue.pop(), None);
    assert_eq!((test.take_sent(), reason(&mut test)), (b"reply\n".to_vec(), "peer_closed"));
}

#[test]
fn queued_messages_outlast_a_reset_but_not_the_users_close() {
    let (mut test, shared, _) = queueing();
    test.receive(b"a\nb\n");
    test.reset();
    let queue = &shared.get().unwrap().0;
    assert!(!queue.push_event("closed".into()));
    assert_eq!(queue.pop().unwrap(), "a");
    assert_eq!(kind(test.channel().close()), ErrorKind::Closed);
    assert_eq!(drain(&shared), ["closed"]);
}

#[test]
fn a_removed_handler_gives_its_messages_back_ahead_of_the_undecoded_ones() {
    let (mut test, shared, _) = queueing();
    let lines: Vec<_> = (0..1500).map(|number| number.to_string().into_bytes()).collect();
    test.receive(&[lines.join(&b'\n'), vec![b'\n']].concat());
    test.channel().pipeline().remove("Queues").unwrap();
    assert!(drain(&shared).is_empty());
    assert_eq!(messages(&mut test), lines);
}

#[test]
fn a_late_error_starts_with_the_handlers_own_callback_and_tells_its_fate() {
    let (mut test, shared, _) = queueing();
    for (kind, is_taken) in [(ErrorKind::NotFound, true), (ErrorKind::Handler, false)] {
        let fate = shared.get().unwrap().1.raise(Error::new(kind, "late")).unwrap();
        test.run();
        assert_eq!((fate.result().unwrap().unwrap(), test.channel().is_open()), (is_taken, is_taken));
    }
}

#[test]
fn try_send_writes_nothing_without_room() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    let large = pattern(100 * KIB);
    assert!(test.channel().try_send(&large[..]).unwrap());
    assert!(!test.channel().try_send("refused").unwrap());
    assert_eq!(test.take_sent(), large);
    test.channel().close().unwrap();
    assert_eq!(kind(test.channel().try_send("late")), ErrorKind::Closed);
}
