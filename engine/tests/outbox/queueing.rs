//! What waits, what is given up, and in which order the rest leaves.

use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::handlers::{Outbox, OutboxOptions, OutboxStats};
use proptest::prelude::*;

use super::support::*;
use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// It fills the backlog past the high water mark.
const PLUG: &str = "a line that is longer than the high water mark";

struct Reports(Log);

impl Handler for Reports {
    fn on_event(&mut self, _: &mut Context<'_>, event: &Object) -> Result<()> {
        let stats = event.get::<OutboxStats>().unwrap();
        self.0.push(format_args!("{} dropped, {} replaced", stats.dropped, stats.replaced));
        Ok(())
    }
}

/// A channel whose peer has stopped reading, so that the next write waits in the outbox.
struct Stuck {
    test: TestChannel,
    channel: Channel,
    reports: Log,
}

impl Stuck {
    fn new(options: OutboxOptions) -> Self {
        let marks = ConnectionOptions { low_water_mark: 16, high_water_mark: 32, ..Default::default() };
        let reports = Log::default();
        let setup =
            |it: &Pipeline| add!(it, Lines::default(), Outbox::new(options)?, Reports(reports.clone()));
        let mut test = TestChannel::with_options(marks, setup).unwrap();
        test.set_send_window(Some(0));
        test.channel().write(PLUG).unwrap();
        test.run();
        Self { channel: test.channel().clone(), test, reports }
    }

    fn holding(max_messages: usize) -> Self {
        Self::new(OutboxOptions { max_messages, ..Default::default() })
    }

    fn write(&mut self, payload: impl Payload) -> Promise<()> {
        let promise = self.channel.write_with_promise(payload).unwrap();
        self.test.run();
        promise
    }

    /// Lets the peer read everything.
    fn recover(&mut self) -> Vec<String> {
        self.test.set_send_window(None);
        sent_lines(&mut self.test).into_iter().filter(|line| line != PLUG).collect()
    }

    fn stats(&self) -> OutboxStats {
        OutboxStats::of(&self.channel)
    }
}

#[test]
fn a_peer_that_keeps_up_loses_nothing_to_a_burst_from_another_thread() {
    let outbox = Outbox::new(OutboxOptions { max_messages: 1, ..Default::default() }).unwrap();
    let mut test = test_channel!(Lines::default(), outbox);
    (0..20_000).for_each(|number| test.channel().write(Marked::droppable(number.to_string())).unwrap());
    assert!(!test.channel().is_writable());
    assert_eq!(sent_lines(&mut test).len(), 20_000);
    assert_eq!(OutboxStats::of(test.channel()), OutboxStats::default());
}

#[test]
fn without_an_outbox_a_mark_changes_nothing() {
    let seen = Log::default();
    let kinds = seen.clone();
    let spy = encoder(move |cx: &mut Context<'_>, message: &Message<'_>| {
        kinds.push(format_args!("{:?}", message.kind()));
        match message.object() {
            Some(object) => cx.write(object.get::<u8>().unwrap().to_string()),
            None => cx.write(message),
        }
    });
    let mut test =
        test_channel!(Lines::default(), spy, on_message(|cx, line| cx.write(Marked::urgent(line))));
    test.channel().write(Marked::latest("key", "a")).unwrap();
    test.channel().write(Marked::latest("key", Marked::droppable(Object::new(7u8)))).unwrap();
    test.receive(b"b\n");
    assert_eq!(sent_lines(&mut test), ["a", "7", "b"]);
    assert_eq!(seen.all(), ["Text", "Object", "Binary"]);
}

#[test]
fn a_callbacks_marks_hold_from_the_write_at_which_the_peer_falls_behind() {
    let burst = on_message(|cx, _| {
        (0..100).try_for_each(|it| cx.write_marked(Mark::Latest(Key::new("key")), format!("{it:1000}")))?;
        cx.write("end")
    });
    let mut test = test_channel!(Lines::default(), Outbox::default(), burst);
    test.set_send_window(Some(0));
    test.receive(b"go\n");
    test.set_send_window(None);
    let lines = sent_lines(&mut test);
    assert_eq!([lines[lines.len() - 2].trim(), &lines[lines.len() - 1]], ["99", "end"]);
    assert!(lines.len() < 80 && lines.len() as u64 + OutboxStats::of(test.channel()).replaced == 101);
}

#[test]
fn the_oldest_droppable_goes_and_its_promise_fails_as_not_sent() {
    let mut it = Stuck::holding(3);
    let (kept, first) = (it.write("kept"), it.write(Marked::droppable("1")));
    let (second, third) = (it.write(Marked::droppable("2")), it.write(Marked::droppable("3")));
    it.write("last");
    assert_eq!([&first, &second].map(outcome), [Some(Err(ErrorKind::NotSent)); 2]);
    assert_eq!([&kept, &third].map(outcome), [None; 2]);
    assert_eq!(
        it.stats(),
        OutboxStats { queued_messages: 3, queued_bytes: 192, dropped: 2, ..Default::default() }
    );
    assert_eq!(it.recover(), ["kept", "3", "last"]);
    assert_eq!([&kept, &third].map(outcome), [Some(Ok(())); 2]);
    assert_eq!(it.stats(), OutboxStats { dropped: 2, ..Default::default() });
}

#[test]
fn a_key_replaces_and_urgency_overtakes() {
    let mut it = Stuck::holding(10);
    let stale = it.write(Marked::latest("a", "a=1"));
    it.write(Marked::latest("b", "b=1"));
    it.write(Marked::urgent("first alarm"));
    it.write(Marked::latest("a", "a=2"));
    it.write(Marked::urgent("second alarm"));
    assert_eq!(outcome(&stale), Some(Err(ErrorKind::NotSent)));
    assert_eq!(it.recover(), ["first alarm", "second alarm", "b=1", "a=2"]);
}

#[test]
fn overflowing_with_what_must_not_be_dropped_closes_without_a_gap() {
    let mut it = Stuck::holding(2);
    let write = |payload: &str| it.channel.write_with_promise(payload).unwrap();
    let promises = ["1", "2", "3", "4"].map(write);
    it.channel.close().unwrap();
    assert_eq!(reason(&mut it.test), "slow_consumer");
    assert_eq!(promises.each_ref().map(outcome), [Some(Err(ErrorKind::NotSent)); 4]);
    assert_eq!(it.stats(), OutboxStats { abandoned: 4, ..Default::default() });
    assert!(it.recover().is_empty() && !it.test.has_ended_output());
}

#[test]
fn bytes_are_bounded_and_one_oversized_message_is_let_through() {
    let mut it = Stuck::new(OutboxOptions { max_bytes: 1000, ..Default::default() });
    let line = |letter: &str, size| letter.repeat(size);
    it.write(Marked::droppable(line("a", 400)));
    it.write(Marked::droppable(line("b", 400)));
    it.write(Marked::droppable(line("c", 1001)));
    assert_eq!((it.stats().queued_bytes, it.stats().dropped), (800, 1));
    it.write(line("d", 5000));
    it.write(line("e", 400));
    assert_eq!(it.recover(), [line("b", 400), line("d", 5000), line("e", 400)]);

    let mut it = Stuck::new(OutboxOptions { max_bytes: 1000, ..Default::default() });
    (0..2).for_each(|_| _ = it.write(line("d", 5000)));
    assert_eq!(reason(&mut it.test), "slow_consumer");
}

#[test]
fn a_storm_of_drops_gives_one_report_for_each_interval() {
    let mut it = Stuck::holding(2);
    for round in 0..25 {
        (0..100).for_each(|_| _ = it.write(Marked::droppable("x")));
        it.write(Marked::latest("key", round.to_string()));
        it.test.advance(ms(100));
    }
    assert_eq!(it.reports.take().len(), 3);
    it.recover();
    it.test.advance(10 * SECOND);
    assert_eq!(it.reports.take(), ["2499 dropped, 24 replaced"]);
}

#[test]
fn a_close_sends_what_waits_and_reports_the_last_drops() {
    let mut it = Stuck::holding(2);
    ["1", "2", "3"].iter().for_each(|line| _ = it.write(Marked::droppable(*line)));
    it.channel.close().unwrap();
    assert!(!it.test.has_ended_output());
    assert_eq!(it.recover(), ["2", "3"]);
    assert_eq!((reason(&mut it.test), it.reports.take()), ("local", vec!["1 dropped, 0 replaced".into()]));
}

#[test]
fn removing_it_sends_what_waits_and_a_reset_abandons_it() {
    let mut it = Stuck::holding(5);
    it.write("1");
    it.channel.pipeline().remove("outbox").unwrap();
    it.write("2");
    assert_eq!(it.recover(), ["1", "2"]);

    let mut it = Stuck::holding(5);
    let promise = it.write("1");
    it.test.reset();
    assert_eq!((outcome(&promise), it.stats().abandoned), (Some(Err(ErrorKind::NotSent)), 1));
}

#[test]
fn a_peer_that_never_reads_again_is_closed_and_a_trickling_one_is_not() {
    let mut it = Stuck::holding(5);
    for _ in 0..5 {
        it.write(Marked::latest("key", "value"));
        it.test.advance(50 * SECOND);
        it.test.set_send_window(Some(1));
    }
    it.test.advance(59 * SECOND);
    assert_eq!(reason(&mut it.test), "still open");
    it.test.advance(2 * SECOND);
    assert_eq!(reason(&mut it.test), "slow_consumer");
}

#[test]
fn a_file_waits_in_its_place() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "from a file").unwrap();
    let mut it = Stuck::holding(5);
    it.channel.pipeline().remove("lines").unwrap();
    it.write("1\n");
    it.write(Marked::droppable(FileRegion::open(file.path()).unwrap()));
    it.write("\n2\n");
    assert_eq!(it.recover(), ["1", "from a file", "2"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_message_arrives_in_order_or_is_counted(
        steps in prop::collection::vec((0..8u8, 0..3usize, 0..60usize), 0..150),
        batch in 1..4usize,
    ) {
        let mut it = Stuck::new(OutboxOptions { max_messages: 12, batch, ..Default::default() });
        let mut written = Vec::new();
        for (kind, key, window) in steps {
            let line = written.len().to_string();
            let must_fit = it.stats().queued_messages < 12;
            let promise = match kind {
                0 if must_fit => it.write(line),
                1 if must_fit => it.write(Marked::urgent(line)),
                2 if must_fit => it.write(Marked::latest([key as u8], line)),
                3..=6 => it.write(Marked::droppable(line)),
                _ => {
                    it.test.set_send_window(Some(window));
                    continue;
                }
            };
            written.push((kind, key, promise));
        }
        let arrived: Vec<usize> = it.recover().iter().map(|line| line.parse().unwrap()).collect();
        for is_urgent in [false, true] {
            prop_assert!(arrived.iter().filter(|number| (written[**number].0 == 1) == is_urgent).is_sorted());
        }
        for (number, (kind, key, promise)) in written.iter().enumerate() {
            let is_superseded = *kind == 2 && written[number + 1..].iter().any(|it| (it.0, it.1) == (2, *key));
            let wanted = if arrived.contains(&number) { Ok(()) } else { Err(ErrorKind::NotSent) };
            prop_assert!(wanted.is_ok() || *kind >= 3 || is_superseded);
            prop_assert_eq!(outcome(promise), Some(wanted));
        }
        prop_assert_eq!(it.stats().dropped + it.stats().replaced, (written.len() - arrived.len()) as u64);
    }
}
