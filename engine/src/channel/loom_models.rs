//! Interleavings of a real channel's mail and signals. The loop visits only when it is told to, so a
//! lost notification shows as a deadlock.

use std::io::{self, IoSlice, Read};
use std::sync::Arc;
use std::time::Instant;

use loom::sync::atomic::{AtomicBool, Ordering};
use loom::sync::{Condvar, Mutex};
use loom::thread;

use super::{Budget, Channel, Connection, ConnectionOptions, Home, Outcome, Readiness, Settings};
use super::{Group, Transport, TurnLimits, Workspace};
use crate::pipeline::{Executor, Job};
use crate::sys::fork::Process;
use crate::{Address, Context, Handler, Message, Object, Result};

#[derive(Default)]
struct Bell {
    has_rung: Mutex<bool>,
    rings: Condvar,
}

impl Bell {
    fn wait(&self) {
        let mut has_rung = self.has_rung.lock().unwrap();
        while !std::mem::take(&mut *has_rung) {
            has_rung = self.rings.wait(has_rung).unwrap();
        }
    }
}

impl Executor for Bell {
    fn execute(&self, job: Job) -> Result<(), Job> {
        Err(job)
    }

    fn is_driven_by_this_thread(&self) -> bool {
        false
    }
}

impl Home for Bell {
    fn notify(&self, _slot: u32) {
        *self.has_rung.lock().unwrap() = true;
        self.rings.notify_one();
    }

    fn now(&self) -> Instant {
        Instant::now()
    }
}

/// Sends a byte at a time, and takes everything.
#[derive(Default)]
struct Peer {
    input: &'static [u8],
    ends_input: bool,
    output: Vec<u8>,
    got_fin: bool,
}

impl Transport for Peer {
    fn receive(&mut self, _: &mut [u8], room: &mut [u8]) -> io::Result<usize> {
        match self.input.read(&mut room[..1])? {
            0 if !self.ends_input => Err(io::ErrorKind::WouldBlock.into()),
            count => Ok(count),
        }
    }

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        assert!(!self.got_fin);
        io::Write::write_vectored(&mut self.output, parts)
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.got_fin = true;
        Ok(())
    }

    fn unacknowledged(&mut self) -> usize {
        0
    }

    fn take_error(&mut self) -> Option<io::Error> {
        None
    }

    fn close(&mut self, _reset: bool) {}
}

/// An open channel that one queued write leaves writable and two do not, with its loop's side.
struct Rig {
    channel: Channel,
    connection: Connection,
    workspace: Workspace,
    bell: Arc<Bell>,
    peer: Peer,
}

impl Rig {
    fn new(handler: impl Handler) -> Self {
        let bell = Arc::new(Bell::default());
        let settings = Settings {
            options: ConnectionOptions { low_water_mark: 0, high_water_mark: 100, ..Default::default() },
            accepted: true,
            datagrams: false,
            home: bell.clone(),
            budget: Budget::new(usize::MAX),
            counters: Arc::default(),
            groups: Arc::default(),
            process: Process::current(),
        };
        let address = Address::unix("@model").unwrap();
        let channel = Channel::new(Arc::new(settings), address.clone());
        channel.set_connected(None, Arc::new(address), None);
        channel.set_up(|pipeline| pipeline.add(handler).map(drop)).unwrap();
        channel.attach(0);
        let (connection, workspace) = (
            Connection::new(channel.clone(), None),
            Workspace::new(TurnLimits::DEFAULT, channel.settings().counters.clone()),
        );
        let mut rig = Self { channel, connection, workspace, bell, peer: Peer::default() };
        rig.visit(Readiness::WRITABLE);
        rig
    }

    fn spawn<T: Send + 'static>(
        &self,
        run: impl FnOnce(Channel) -> T + Send + 'static,
    ) -> thread::JoinHandle<T> {
        let channel = self.channel.clone();
        spawn(move || run(channel))
    }

    fn visit(&mut self, ready: Readiness) {
        while self.connection.visit(&mut self.peer, &mut self.workspace, ready) == Outcome::Unfinished {}
    }

    fn receive(&mut self, input: &'static [u8]) {
        self.peer.input = input;
        self.visit(Readiness::READABLE | Readiness::READ_TO_END);
    }

    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            self.bell.wait();
            self.visit(Readiness::empty());
        }
    }

    /// Takes the channel out of the process's table, and returns what the peer got.
    fn finish(mut self) -> String {
        if self.channel.abort().is_ok() {
            self.visit(Readiness::empty());
        }
        String::from_utf8(self.peer.output).unwrap()
    }
}

/// Loom's own stacks are too small for a visit in an unoptimised build.
fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 15).spawn(run).unwrap()
}

/// Checks that the interleavings of `run` give all of these outcomes, and no other.
fn assert_outcomes(expected: &[&str], run: fn() -> String) {
    let seen = Arc::new(std::sync::Mutex::new(std::collections::BTreeSet::new()));
    let (mut builder, theirs) = (loom::model::Builder::new(), seen.clone());
    (builder.preemption_bound, builder.max_branches) = (Some(2), 10_000);
    builder.check(move || {
        let outcome = spawn(run).join().unwrap();
        theirs.lock().unwrap().insert(outcome);
    });
    assert_eq!(*seen.lock().unwrap(), expected.iter().map(|it| it.to_string()).collect());
}

struct Quiet;

impl Handler for Quiet {}

/// For each message and event, writes `B` if the other thread has said that its call has returned.
struct Follower(Arc<AtomicBool>);

impl Follower {
    fn follow(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.0.load(Ordering::Acquire) { cx.write("B") } else { Ok(()) }
    }
}

impl Handler for Follower {
    fn on_message(&mut self, cx: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
        self.follow(cx)
    }

    fn on_event(&mut self, cx: &mut Context<'_>, _: &Object) -> Result<()> {
        self.follow(cx)
    }
}

/// Makes `calls`, which write `A`, on another thread while a [`Follower`] gets `input`.
fn follow(input: &'static [u8], calls: fn(&Channel) -> Result<()>) -> String {
    let has_returned = Arc::new(AtomicBool::new(false));
    let mut rig = Rig::new(Follower(has_returned.clone()));
    let caller =
        rig.spawn(move |channel| calls(&channel).map(|()| has_returned.store(true, Ordering::Release)));
    rig.receive(input);
    rig.run_until(|rig| rig.peer.output.contains(&b'A'));
    caller.join().unwrap().unwrap();
    rig.finish()
}

#[test]
fn loom_every_write_reaches_the_loop_in_its_threads_order() {
    assert_outcomes(&["12x", "1x2", "x12"], || {
        let mut rig = Rig::new(Quiet);
        let writers = [rig.spawn(|it| it.write("1").and(it.write("2"))), rig.spawn(|it| it.write("x"))];
        rig.run_until(|rig| rig.peer.output.len() == 3);
        writers.into_iter().for_each(|writer| writer.join().unwrap().unwrap());
        rig.finish()
    });
}

#[test]
fn loom_a_direct_write_never_overtakes_queued_mail() {
    assert_outcomes(&["A", "AB"], || follow(b"m", |channel| channel.write("A")));
}

#[test]
fn loom_a_direct_write_never_overtakes_mail_that_the_loop_has_taken() {
    assert_outcomes(&["A", "AB"], || follow(b"", |it| it.fire(&Object::new(())).and(it.write("A"))));
}

#[test]
fn loom_only_a_message_already_under_way_follows_a_pause() {
    assert_outcomes(&["", "B"], || {
        let has_returned = Arc::new(AtomicBool::new(false));
        let mut rig = Rig::new(crate::decoder(|cx: &mut Context<'_>, _: &[u8]| {
            cx.pass("1");
            cx.pass("2");
            Ok(1)
        }));
        rig.channel.pipeline().add(Follower(has_returned.clone())).unwrap();
        rig.visit(Readiness::empty());
        let pauser = rig.spawn(move |it| it.pause().map(|()| has_returned.store(true, Ordering::Release)));
        rig.receive(b"m");
        pauser.join().unwrap().unwrap();
        rig.finish()
    });
}

#[test]
fn loom_whoever_saw_unwritable_hears_writable() {
    struct Listens(Arc<std::sync::Mutex<String>>);
    impl Handler for Listens {
        fn on_writability(&mut self, _: &mut Context<'_>, writable: bool) -> Result<()> {
            self.0.lock().unwrap().push(if writable { '+' } else { '-' });
            Ok(())
        }
    }
    assert_outcomes(&["", "-+"], || {
        let heard = Arc::default();
        let mut rig = Rig::new(Listens(Arc::clone(&heard)));
        let writer = rig.spawn(|it| it.write("1").and(it.write("2")).map(|()| it.is_writable()));
        rig.run_until(|rig| rig.peer.output.len() == 2);
        let saw_writable = writer.join().unwrap().unwrap();
        rig.run_until(|rig| rig.channel.is_writable());
        rig.finish();
        let heard = heard.lock().unwrap().clone();
        assert!(saw_writable || !heard.is_empty());
        heard
    });
}

#[test]
fn loom_a_write_that_races_with_close_is_refused_or_sent_before_fin() {
    assert_outcomes(&["false ", "true A"], || {
        let mut rig = Rig::new(Quiet);
        let (writer, closer) = (rig.spawn(|it| it.write("A").is_ok()), rig.spawn(|it| it.close()));
        rig.run_until(|rig| rig.peer.got_fin);
        closer.join().unwrap().unwrap();
        format!("{} {}", writer.join().unwrap(), rig.finish())
    });
}

#[test]
fn loom_a_reply_under_a_hold_precedes_the_close_that_its_end_causes() {
    assert_outcomes(&["A"], || {
        let mut rig = Rig::new(Quiet);
        let hold = rig.channel.hold().unwrap();
        let worker = rig.spawn(move |channel| channel.write("A").map(|()| drop(hold)));
        rig.peer.ends_input = true;
        rig.receive(b"");
        rig.run_until(|rig| rig.peer.got_fin);
        worker.join().unwrap().unwrap();
        rig.finish()
    });
}

#[test]
fn a_broadcast_that_races_with_a_cut_is_written_once_and_in_order() {
    assert_outcomes(&["abw", "awb", "wab"], || {
        let (mut rig, group) = (Rig::new(crate::on_message(|_, _| Ok(()))), Group::new());
        group.add(&rig.channel).unwrap();
        let sender = spawn(move || group.broadcast("a").and(group.broadcast("b")).unwrap());
        let writer = rig.spawn(|channel| channel.write("w").unwrap());
        rig.run_until(|rig| rig.peer.output.len() == 3);
        sender.join().and(writer.join()).unwrap();
        rig.finish()
    });
}

#[test]
fn a_member_that_leaves_keeps_what_came_before_and_gets_nothing_after() {
    assert_outcomes(&["a.", "ab."], || {
        let (mut rig, group) = (Rig::new(crate::on_message(|_, _| Ok(()))), Group::new());
        group.add(&rig.channel).and(group.broadcast("a")).unwrap();
        let theirs = group.clone();
        let sender = spawn(move || theirs.broadcast("b").unwrap());
        let leaver = rig.spawn(move |channel| group.remove(&channel).and(channel.write(".")).unwrap());
        rig.run_until(|rig| rig.peer.output.contains(&b'.'));
        sender.join().and(leaver.join()).unwrap();
        rig.finish()
    });
}
