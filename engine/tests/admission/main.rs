//! What a listener does before and until a login, on loopback sockets.

#[path = "../engine/support.rs"]
mod support;

mod limits;
mod login;
mod proxy;

use std::io::{ErrorKind as IoErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;

use ferrule::*;
use socket2::{Domain, Socket, Type};

use self::support::*;

const BUSY: &[u8] = b"SERVER_BUSY\n";

struct Guarded {
    engine: Engine,
    listener: Listener,
    /// Each channel whose set-up has run.
    accepted: mpsc::Receiver<Channel>,
}

impl Guarded {
    /// A line echo on two loops.
    fn echo(options: ListenerOptions) -> Self {
        Self::start("127.0.0.1:0", loops(2), options, line_echo)
    }

    fn start(
        address: &str,
        engine: EngineOptions,
        options: ListenerOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (engine, (accept, accepted)) = (Engine::start(engine).unwrap(), mpsc::channel());
        let setup = move |it: &Pipeline| setup(it).inspect(|()| drop(accept.send(it.channel().clone())));
        let listener = engine.listen_with(address, &options, &Default::default(), setup).unwrap();
        Self { engine, listener, accepted }
    }

    fn dial(&self) -> TcpStream {
        self.dial_from("127.0.0.1")
    }

    /// From another of loopback's addresses.
    fn dial_from(&self, source: &str) -> TcpStream {
        self.try_dial_from(source).unwrap()
    }

    fn try_dial_from(&self, source: &str) -> std::io::Result<TcpStream> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::new(source.parse().unwrap(), 0).into())?;
        socket
            .connect(&SocketAddr::from(([127, 0, 0, 1], self.listener.address().port().unwrap())).into())?;
        Ok(patient(socket.into()))
    }

    fn accept(&self) -> Channel {
        self.accepted.recv_timeout(PATIENCE).unwrap()
    }

    /// A client that is served, with its channel.
    fn served_from(&self, source: &str) -> (TcpStream, Channel) {
        let mut client = self.dial_from(source);
        assert_echoes(&mut client);
        (client, self.accept())
    }

    #[track_caller]
    fn assert_busy_from(&self, source: &str) {
        assert_eq!(read_all(&mut self.dial_from(source)), BUSY);
    }

    /// Lets a loop on this thread do all that it can.
    fn settle(&self) {
        (0..4).for_each(|_| _ = self.engine.turn(ms(0)).unwrap());
    }
}

fn networks(text: &str) -> Option<Networks> {
    Some(text.parse().unwrap())
}

fn polite() -> ListenerOptions {
    ListenerOptions { goodbye: BUSY.into(), ..Default::default() }
}

#[track_caller]
fn assert_reset(stream: &mut TcpStream) {
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), IoErrorKind::ConnectionReset);
}

/// Ends a connection, and waits until the listener counts it as gone.
fn leave((client, channel): (TcpStream, Channel)) {
    drop(client);
    closed(&channel);
}
