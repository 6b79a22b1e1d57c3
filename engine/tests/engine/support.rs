//! What the tests share: waiting, a record of events, and a server with plain sockets as its peers.

// Each test binary uses a part of it.
#![allow(dead_code)]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ferrule::codec::Lines;
use ferrule::*;
use socket2::{Domain, SockRef, Socket, Type};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// How long to wait for something that must happen. Only a failing test uses it up.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        thread::sleep(ms(1));
    }
}

/// Bytes in which a gap, a repeat or a swap shows.
pub fn pattern(size: usize) -> Vec<u8> {
    let period: Vec<_> =
        (0..65_521u32).take(size).map(|it| (it.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let mut bytes = period.repeat(size.div_ceil(65_521));
    bytes.truncate(size);
    bytes
}

/// `payload` behind a big-endian length of 4 bytes.
pub fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}

/// `input` bytewise, and cut in two at each place, the ends included.
pub fn splits(input: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    (0..=input.len()).map(|at| vec![&input[..at], &input[at..]]).chain([input.chunks(1).collect()])
}

#[track_caller]
pub fn kind<T>(result: Result<T>) -> ErrorKind {
    result.err().expect("the call should have failed").kind()
}

/// Checks the kind of a call's error, and that its text has each of `words`.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.err().expect("the call should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.message().contains(word), "{word:?} is missing from: {error}");
    }
    error
}

/// What callbacks did, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn count(&self, start: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|entry| entry.starts_with(start)).count()
    }

    #[track_caller]
    pub fn wait_for(&self, start: &str) {
        eventually(&format!("the log had {start:?}"), || self.count(start) > 0);
    }

    /// A handler that notes every event but read-complete. It takes messages and events, and not errors.
    pub fn recorder(&self) -> Recorder {
        Recorder(self.clone())
    }

    /// A value that notes `entry` when it is dropped.
    pub fn on_drop(&self, entry: &'static str) -> impl Send + Sync + 'static {
        let log = self.clone();
        OnDrop(move || log.push(entry))
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub struct Recorder(Log);

impl Recorder {
    fn note(&self, entry: impl ToString) -> Result<()> {
        self.0.push(entry);
        Ok(())
    }
}

impl Handler for Recorder {
    fn on_added(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.note("added")
    }
    fn on_open(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.note("open")
    }
    fn on_message(&mut self, _: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.note(format_args!("message {}", message.bytes().escape_ascii()))
    }
    fn on_writability(&mut self, _: &mut Context<'_>, writable: bool) -> Result<()> {
        self.note(if writable { "writable" } else { "unwritable" })
    }
    fn on_event(&mut self, _: &mut Context<'_>, event: &Object) -> Result<()> {
        self.note(format_args!("event {}", event.get::<&str>().unwrap_or(&"?")))
    }
    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        self.0.push(format_args!("error {:?}", error.kind()));
        Err(error.clone())
    }
    fn on_input_closed(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.note("input closed")
    }
    fn on_closed(&mut self, _: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.note(format_args!("closed {}", reason.name()))
    }
    fn on_removed(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.note("removed")
    }
}

/// A handler with an error callback only.
pub struct OnError<F>(pub F);

impl<F: FnMut(&mut Context<'_>, &Error) -> Result<()> + Send + 'static> Handler for OnError<F> {
    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        self.0(cx, error)
    }
}

pub fn on_error(take: impl FnMut(&mut Context<'_>, &Error) -> Result<()> + Send + 'static) -> impl Handler {
    OnError(take)
}

/// Adds each handler at the tail, and gives the result of a set-up.
macro_rules! add {
    ($pipeline:expr $(, $handler:expr)+ $(,)?) => {{
        $($pipeline.add($handler)?;)+
        Ok(())
    }};
}
pub(crate) use add;

/// An open test channel with these handlers.
macro_rules! test_channel {
    ($($handler:expr),+ $(,)?) => {
        ferrule::TestChannel::new(|pipeline| add!(pipeline, $($handler),+)).unwrap()
    };
}
#[allow(unused_imports)]
pub(crate) use test_channel;

pub fn no_handlers(_: &Pipeline) -> Result<()> {
    Ok(())
}

pub fn echo() -> impl Handler {
    on_message(|cx, message| cx.write(message))
}

pub fn line_echo(pipeline: &Pipeline) -> Result<()> {
    add!(pipeline, Lines::default(), echo())
}

/// The bytes of each message that has passed the last handler.
pub fn messages(test: &mut TestChannel) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| test.take_message()).map(|it| it.as_message().bytes().to_vec()).collect()
}

pub fn reason(test: &mut TestChannel) -> &'static str {
    test.close_reason().map_or("still open", |reason| reason.name())
}

/// Waits for the channel to close, and names the reason.
#[track_caller]
pub fn closed(channel: &Channel) -> &'static str {
    channel.closed().unwrap().wait(PATIENCE).unwrap().name()
}

pub fn loops(count: usize) -> EngineOptions {
    EngineOptions { loops: Some(count), ..Default::default() }
}

pub fn on_caller() -> EngineOptions {
    EngineOptions { on_caller_thread: true, ..Default::default() }
}

/// Options under which the kernel takes little, so that a backlog builds up soon. With room for less
/// than two of loopback's 64 KiB segments, each would wait for a delayed acknowledgement.
pub fn small_send_buffer() -> ConnectionOptions {
    ConnectionOptions { send_buffer_size: Some(100 * KIB), ..Default::default() }
}

/// Turns a loop on this thread until `is_so`.
#[track_caller]
pub fn turn_until(engine: &Engine, what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "turned in vain until {what}");
        engine.turn(ms(1)).unwrap();
    }
}

/// Keeps a loop inside a task until the result is dropped.
pub fn hold_up(event_loop: &EventLoop) -> mpsc::Sender<()> {
    let ((release, released), (enter, entered)) = (mpsc::channel::<()>(), mpsc::channel());
    let task = move || {
        enter.send(()).unwrap();
        let _ = released.recv();
    };
    event_loop.execute(task).unwrap();
    entered.recv_timeout(PATIENCE).unwrap();
    release
}

pub fn ip(address: &Address) -> SocketAddr {
    let Address::Ip(address) = address else { panic!("{address} is no IP address") };
    *address
}

pub fn dial(address: &Address) -> TcpStream {
    patient(TcpStream::connect(ip(address)).unwrap())
}

pub fn patient(stream: TcpStream) -> TcpStream {
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

pub fn plain_listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A port that refuses connects for as long as the socket lives.
pub fn refusing_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// The path of a program that Debian's `package` brings. Without it a test is skipped, except in CI.
pub fn installed(program: &str, package: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = places.map(|it| it.join(program)).find(|it| it.exists());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "install Debian's {package}");
        eprintln!("skipped: it needs Debian's {package}");
    }
    found
}

/// One of the certificates and keys that tests share.
pub fn tls_file(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/data/tls", name].iter().collect()
}

pub fn has_ipv6() -> bool {
    TcpListener::bind("[::1]:0").is_ok()
}

pub fn reset(stream: TcpStream) {
    SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
}

#[track_caller]
pub fn read_exactly(stream: &mut impl Read, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

/// Everything up to a clean end of the stream.
#[track_caller]
pub fn read_all(stream: &mut impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

#[track_caller]
pub fn assert_echoes(stream: &mut (impl Read + Write)) {
    stream.write_all(b"ping\n").unwrap();
    assert_eq!(read_exactly(stream, 5), b"ping\n");
}

/// An engine with one listener on 127.0.0.1.
pub struct Server {
    pub engine: Engine,
    pub listener: Listener,
    accepted: mpsc::Receiver<Channel>,
}

impl Server {
    pub fn start(setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::with(loops(1), ConnectionOptions::default(), setup)
    }

    pub fn with(
        options: EngineOptions,
        connection: ConnectionOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (engine, (accept, accepted)) = (Engine::start(options).unwrap(), mpsc::channel());
        let setup = move |pipeline: &Pipeline| {
            setup(pipeline).inspect(|()| drop(accept.send(pipeline.channel().clone())))
        };
        let listener = engine.listen_with("127.0.0.1:0", &Default::default(), &connection, setup).unwrap();
        Self { engine, listener, accepted }
    }

    /// Both ends of a new connection.
    pub fn connect(&self) -> (TcpStream, Channel) {
        (dial(self.listener.address()), self.accept())
    }

    /// The next channel whose set-up has run.
    pub fn accept(&self) -> Channel {
        if !self.engine.options().on_caller_thread {
            return self.accepted.recv_timeout(PATIENCE).unwrap();
        }
        let mut channel = None;
        turn_until(&self.engine, "a client was accepted", || {
            channel = self.accepted.try_recv().ok();
            channel.is_some()
        });
        channel.unwrap()
    }
}

/// Lets the process open at least `count` descriptors.
pub fn allow_descriptors(count: u64) {
    static RAISING: Mutex<()> = Mutex::new(());
    let _alone = RAISING.lock().unwrap();
    set_descriptor_limit(|current| current.max(count));
}

/// Changes the soft limit on descriptors, and returns what it was.
pub fn set_descriptor_limit(change: impl FnOnce(u64) -> u64) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes one `rlimit`.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }, 0);
    let before = limit.rlim_cur;
    limit.rlim_cur = change(before).min(limit.rlim_max);
    // SAFETY: the call reads one `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    before
}

/// The processor time that this thread has used, which other load on the machine does not stretch.
pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How many turns a loop on this thread makes in 200 ms. One that sleeps makes a handful.
pub fn turns_while_idle(engine: &Engine) -> usize {
    let end = Instant::now() + ms(200);
    std::iter::from_fn(|| end.checked_duration_since(Instant::now()))
        .filter(|left| engine.turn(*left).unwrap())
        .count()
}
