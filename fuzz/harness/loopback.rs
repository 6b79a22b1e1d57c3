//! Sockets for what no test channel can reach. Their addresses never come from a case.

use std::io::{ErrorKind, Read};
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use ferrule::{Engine, EngineOptions};
use socket2::{Domain, Socket, Type};

/// No case comes near this; it only turns a hang into a message.
const PATIENCE: Duration = Duration::from_secs(30);

/// An engine that runs only while the harness turns it.
pub(super) fn engine() -> Engine {
    let options =
        EngineOptions { on_caller_thread: true, stop_timeout: Duration::ZERO, ..Default::default() };
    Engine::start(options).unwrap()
}

#[track_caller]
pub(super) fn turn_until(engine: &Engine, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    for turns in 0.. {
        if is_done() {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "the engine is stuck");
        engine.turn(Duration::from_millis(u64::from(turns > 4))).unwrap();
    }
}

pub(super) struct Server(TcpListener);

impl Server {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub(super) fn accept(&self, engine: &Engine) -> Peer {
        let mut accepted = None;
        turn_until(engine, || {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let socket = Socket::from(accepted.unwrap().0);
        socket.set_tcp_nodelay(true).unwrap();
        // It ends with a reset, or TIME_WAIT would use up the machine's ports.
        socket.set_linger(Some(Duration::ZERO)).unwrap();
        Peer::new(socket)
    }
}

/// The harness's end of a connection.
pub(super) struct Peer {
    socket: Socket,
    pub(super) received: Vec<u8>,
    pub(super) has_ended: bool,
}

impl Peer {
    pub(super) fn new(socket: impl Into<Socket>) -> Self {
        let socket = socket.into();
        socket.set_nonblocking(true).unwrap();
        Self { socket, received: Vec::new(), has_ended: false }
    }

    /// Gives the engine a turn with the bytes, unless it has closed the connection.
    pub(super) fn send(&mut self, engine: &Engine, mut bytes: &[u8]) {
        turn_until(engine, || match self.socket.send_with_flags(bytes, libc::MSG_NOSIGNAL) {
            Ok(count) => bytes.split_off(..count).is_some() && bytes.is_empty(),
            Err(error) => error.kind() != ErrorKind::WouldBlock,
        });
        engine.turn(Duration::ZERO).unwrap();
    }

    /// Takes what has arrived.
    pub(super) fn read(&mut self) -> &mut Self {
        let result = self.socket.read_to_end(&mut self.received);
        self.has_ended = !result.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self
    }

    /// Closes the socket, and leaves one in its place that was never connected.
    pub(super) fn reset(&mut self) {
        self.socket = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
    }

    /// Ends this side, and waits until the engine has ended its own.
    pub(super) fn finish(&mut self, engine: &Engine) {
        let _ = self.socket.shutdown(std::net::Shutdown::Write);
        turn_until(engine, || self.read().has_ended);
    }
}
