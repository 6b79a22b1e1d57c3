//! A channel without a socket, on a clock that only the test moves.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use super::{Budget, Channel, Connection, ConnectionOptions, Home, Outcome, Pipeline, Readiness, Settings};
use super::{Transport, TurnLimits, Workspace};
use crate::options::{LONGEST_TIME, Options};
use crate::pipeline::blocking::InLoop;
use crate::pipeline::{CloseReason, Executor, Job, Message, OwnedMessage};
use crate::stats::Counters;
use crate::sync::Mutex;
use crate::sys::fork::Process;
use crate::{Address, Error, Result, log, sys};

/// Runs a real channel and its pipeline on the calling thread, with the test as the peer.
///
/// Every method first runs whatever is due, so calls made on the [`channel`](Self::channel) have taken
/// effect by the time it returns. Messages and errors that pass the last handler are collected.
///
/// ```
/// use ferrule::codec::Lines;
///
/// let mut test = ferrule::TestChannel::new(|pipeline| {
///     pipeline.add(Lines::default())?;
///     pipeline.add(ferrule::on_message(|cx, line| cx.write(line)))?;
///     Ok(())
/// })?;
/// test.receive(b"hel");
/// test.receive(b"lo\r\n");
/// assert_eq!(test.take_sent(), b"hello\n");
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct TestChannel {
    channel: Channel,
    connection: Option<Connection>,
    workspace: Workspace,
    peer: Peer,
    home: Arc<ManualLoop>,
}

impl TestChannel {
    /// Sets up and opens a channel that behaves as an accepted one with default options.
    pub fn new(setup: impl FnOnce(&Pipeline) -> Result<()>) -> Result<Self> {
        Self::with_options(ConnectionOptions::default(), setup)
    }

    /// Like [`new`](Self::new), with other options.
    pub fn with_options(
        options: ConnectionOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Self> {
        options.validate()?;
        let counters = Arc::<Counters>::default();
        let (now, jobs) = (Mutex::new(counters.epoch), Mutex::new(Some(VecDeque::new())));
        let home = Arc::new(ManualLoop { now, jobs, has_mail: false.into(), thread: thread::current().id() });
        let (budget, process) = (Budget::new(usize::MAX), Process::current());
        let settings = Settings {
            options,
            accepted: true,
            datagrams: false,
            home: home.clone(),
            budget,
            counters: counters.clone(),
            groups: Arc::default(),
            process,
        };
        let address = Address::unix("@test")?;
        let channel = Channel::new(Arc::new(settings), address.clone());
        channel.attach(0);
        channel.set_connected(None, Arc::new(address), None);

        let workspace = Workspace::new(TurnLimits::DEFAULT, counters);
        let mut test =
            Self { channel: channel.clone(), connection: None, workspace, peer: Peer::default(), home };
        let in_loop = InLoop::enter(&*test.home);
        channel.set_up(setup).inspect_err(|error| channel.abandon(CloseReason::Error(error.clone())))?;
        drop(in_loop);
        test.connection = Some(Connection::new(channel, None));
        test.run();
        Ok(test)
    }

    /// The channel under test.
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// The peer sends `bytes`, in one piece.
    pub fn receive(&mut self, bytes: &[u8]) {
        self.peer.input.extend(bytes);
        self.run();
    }

    /// The peer ends its side.
    pub fn end_input(&mut self) {
        self.peer.has_ended = true;
        self.run();
    }

    /// The peer resets the connection.
    pub fn reset(&mut self) {
        self.peer.has_reset = true;
        self.run();
    }

    /// Lets the peer take only this many more bytes; `None`, as at the start, lifts the limit.
    pub fn set_send_window(&mut self, bytes: Option<usize>) {
        self.peer.window = bytes;
        self.run();
    }

    /// Moves the clock, and runs each timer at its own time.
    pub fn advance(&mut self, time: Duration) {
        self.run();
        if self.channel.is_inherited() {
            return;
        }
        let end = self.home.now() + time.min(LONGEST_TIME);
        while let Some(deadline) = self.deadline().filter(|it| *it <= end) {
            *self.home.now.lock() = deadline;
            self.run();
            if self.channel.is_inherited() {
                return;
            }
        }
        *self.home.now.lock() = end;
    }

    /// The bytes that the peer has taken since the last call.
    pub fn take_sent(&mut self) -> Vec<u8> {
        self.run();
        std::mem::take(&mut self.peer.output)
    }

    /// The oldest message that passed the last handler.
    pub fn take_message(&mut self) -> Option<OwnedMessage> {
        self.run();
        self.peer.messages.pop_front()
    }

    /// The oldest error that no handler took.
    pub fn take_error(&mut self) -> Option<Error> {
        self.run();
        self.peer.errors.pop_front()
    }

    /// Whether the peer has seen FIN.
    pub fn has_ended_output(&mut self) -> bool {
        self.run();
        self.peer.got_fin
    }

    /// Why the channel closed, once it has.
    pub fn close_reason(&mut self) -> Option<CloseReason> {
        self.run();
        self.channel.close_reason()
    }

    fn deadline(&self) -> Option<Instant> {
        self.connection.as_ref()?.deadline(&self.workspace.clock)
    }

    /// Runs whatever is due.
    pub fn run(&mut self) {
        let _in_loop = InLoop::enter(&*self.home);
        while !self.channel.is_inherited() {
            self.workspace.clock.set(self.home.now());
            self.home.has_mail.store(false, Ordering::SeqCst);
            // As most peers do, this one answers a close by ending its own side.
            let answers_close = |peer: &Peer| peer.got_fin && !peer.has_ended && !self.channel.is_open();
            self.peer.has_ended |= answers_close(&self.peer);
            let outcome = self
                .connection
                .as_mut()
                .map(|it| it.visit(&mut self.peer, &mut self.workspace, Readiness::all()));
            if outcome == Some(Outcome::Closed) {
                self.connection = None;
            }
            let has_due_timer = self.deadline().is_some_and(|it| it <= self.workspace.clock.now);
            let has_more = has_due_timer
                || outcome == Some(Outcome::Unfinished)
                || self.home.has_mail.load(Ordering::SeqCst);
            let job = self.home.jobs.lock().as_mut().and_then(VecDeque::pop_front);
            match job {
                Some(job) => job(),
                None if has_more || answers_close(&self.peer) => {}
                None => break,
            }
        }
    }
}

impl Drop for TestChannel {
    fn drop(&mut self) {
        if self.channel.is_inherited() {
            return std::mem::forget(self.connection.take());
        }
        let _ = self.channel.abort();
        self.run();
        let late_jobs = self.home.jobs.lock().take();
        late_jobs.into_iter().flatten().for_each(|job| job());
        log::discard(std::mem::take(&mut self.peer));
    }
}

struct ManualLoop {
    now: Mutex<Instant>,
    /// `None` once the test channel has been dropped.
    jobs: Mutex<Option<VecDeque<Job>>>,
    has_mail: AtomicBool,
    thread: ThreadId,
}

impl Executor for ManualLoop {
    fn execute(&self, job: Job) -> Result<(), Job> {
        let mut jobs = self.jobs.lock();
        let Some(jobs) = jobs.as_mut() else { return Err(job) };
        jobs.push_back(job);
        Ok(())
    }

    fn is_driven_by_this_thread(&self) -> bool {
        thread::current().id() == self.thread
    }
}

impl Home for ManualLoop {
    fn notify(&self, _slot: u32) {
        self.has_mail.store(true, Ordering::SeqCst);
    }

    fn now(&self) -> Instant {
        *self.now.lock()
    }
}

#[derive(Default)]
struct Peer {
    input: VecDeque<u8>,
    has_ended: bool,
    has_reset: bool,
    window: Option<usize>,
    output: Vec<u8>,
    got_fin: bool,
    messages: VecDeque<OwnedMessage>,
    errors: VecDeque<Error>,
}

impl Transport for Peer {
    fn receive(&mut self, first: &mut [u8], second: &mut [u8]) -> io::Result<usize> {
        if self.input.is_empty() && !self.has_ended && !self.has_reset {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.input.make_contiguous();
        Ok(self.input.read(first)? + self.input.read(second)?)
    }

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let (before, room) = (self.output.len(), self.window.unwrap_or(usize::MAX));
        if room == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        for part in parts {
            self.output.extend(&part[..part.len().min(room - (self.output.len() - before))]);
        }
        let count = self.output.len() - before;
        self.window = self.window.map(|window| window - count);
        Ok(count)
    }

    fn has_input(&mut self) -> bool {
        !self.input.is_empty()
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.got_fin = true;
        Ok(())
    }

    fn unacknowledged(&mut self) -> usize {
        0
    }

    fn take_error(&mut self) -> Option<io::Error> {
        self.has_reset.then(sys::socket::reset_by_peer)
    }

    fn close(&mut self, _reset: bool) {}

    fn collect_message(&mut self, message: &Message<'_>) -> bool {
        self.messages.push_back(message.keep());
        true
    }

    fn collect_error(&mut self, error: &Error) -> bool {
        self.errors.push_back(error.clone());
        true
    }
}
