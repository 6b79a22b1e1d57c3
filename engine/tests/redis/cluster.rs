//! A Redis server, and nodes whose members note what is written to them.

use std::io::Write;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::support::*;

/// Starts a server with these arguments, or skips the test.
macro_rules! redis {
    ($($argument:expr),*) => {
        match Redis::start(&[$($argument),*]) {
            Some(redis) => redis,
            None => return,
        }
    };
}

pub struct Redis {
    pub port: u16,
    arguments: Vec<String>,
    process: Option<Child>,
    directory: tempfile::TempDir,
    /// Keeps other tests off the port while the server is down.
    _reservation: socket2::Socket,
}

impl Redis {
    pub fn start(arguments: &[&str]) -> Option<Self> {
        installed("redis-server", "redis-server")?;
        let (reservation, address) = refusing_port();
        reservation.set_reuse_address(true).unwrap();
        let port = address.port();
        let arguments = arguments.iter().map(|it| it.replace("PORT", &port.to_string())).collect();
        let directory = tempfile::tempdir().unwrap();
        let mut redis = Self { port, arguments, process: None, directory, _reservation: reservation };
        redis.run();
        Some(redis)
    }

    pub fn run(&mut self) {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        command.args(&self.arguments).current_dir(&self.directory).stdout(Stdio::null());
        self.process = Some(command.spawn().unwrap());
        eventually("Redis listened", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn kill(&mut self) {
        self.process.take().into_iter().for_each(|mut it| _ = (it.kill(), it.wait()));
    }

    /// Stops the process in its tracks, or lets it go on.
    pub fn freeze(&self, is_frozen: bool) {
        let id = self.process.as_ref().unwrap().id();
        // SAFETY: the call takes two numbers, and the process is this test's child.
        unsafe { libc::kill(id as i32, if is_frozen { libc::SIGSTOP } else { libc::SIGCONT }) };
        let state = || std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        eventually("the signal took effect", || state().contains(") T ") == is_frozen);
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn client(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new("redis-cli");
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    pub fn cli(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut client = self.client(arguments);
        client.stdin.take().unwrap().write_all(input).unwrap();
        String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap().trim().into()
    }

    /// Returns how many subscribers got it.
    pub fn publish(&self, channel: &str, payload: &[u8]) -> usize {
        self.cli(&["-x", "PUBLISH", channel], payload).parse().unwrap()
    }

    pub fn channels(&self) -> usize {
        self.cli(&["PUBSUB", "CHANNELS"], b"").lines().count()
    }

    pub fn calls_of(&self, command: &str) -> usize {
        let (all, start) = (self.cli(&["INFO", "commandstats"], b""), format!("cmdstat_{command}:calls="));
        all.lines().find_map(|it| it.strip_prefix(&start)?.split(',').next()?.parse().ok()).unwrap_or(0)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Quick to connect again, and too patient to fail on a busy machine.
pub fn patient_options() -> BridgeOptions {
    BridgeOptions { timeout: PATIENCE, min_delay: ms(5), max_delay: ms(20), ..Default::default() }
}

pub struct Node {
    pub server: Server,
    pub bridge: Bridge,
    gaps: Arc<Mutex<Vec<Gap>>>,
}

impl Node {
    pub fn ready(redis: &Redis) -> Self {
        Self::ready_with(redis, patient_options())
    }

    pub fn ready_with(redis: &Redis, options: BridgeOptions) -> Self {
        let node = Self::start(Bridge::builder(&redis.url()).unwrap().options(options));
        node.wait().unwrap();
        node
    }

    pub fn start(builder: BridgeBuilder) -> Self {
        let (server, gaps) = (Server::with(loops(2), Default::default(), no_handlers), Arc::default());
        let noted = Arc::<Mutex<Vec<_>>>::clone(&gaps);
        let builder = builder.on_gap(move |gap| noted.lock().unwrap().push(gap.clone()));
        Self { bridge: builder.start(&server.engine.loops()[0]).unwrap(), server, gaps }
    }

    pub fn wait(&self) -> Result<()> {
        self.bridge.ready()?.wait(PATIENCE)
    }

    pub fn group(&self, name: &str) -> Group {
        self.server.engine.group(name).unwrap()
    }

    /// A channel that is in no group yet.
    pub fn member(&self) -> Member {
        let ((peer, channel), log) = (self.server.connect(), Log::default());
        channel.pipeline().add(Noter(log.clone())).unwrap();
        Member { peer, channel, log }
    }

    pub fn join(&self, name: &str) -> Member {
        let (member, group) = (self.member(), self.group(name));
        group.add(&member.channel).unwrap();
        group.subscribed().unwrap().wait(PATIENCE).unwrap();
        member
    }

    pub fn stats(&self) -> BridgeStats {
        self.bridge.stats().unwrap()
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.gaps.lock().unwrap().clone()
    }

    /// Waits for this call of `on_gap`, counted from 0.
    #[track_caller]
    pub fn gap(&self, index: usize) -> Gap {
        eventually("a gap was reported", || self.gaps().len() > index);
        self.gaps().remove(index)
    }
}

pub struct Member {
    pub peer: TcpStream,
    pub channel: Channel,
    log: Log,
}

impl Member {
    /// Waits for `count` messages, and takes all that have come.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<String> {
        eventually("a member had its messages", || self.log.count("") >= count);
        self.log.take()
    }

    #[track_caller]
    pub fn gets(&self, expected: &[&str]) {
        assert_eq!(self.take(expected.len()), expected);
    }
}

/// Notes text as it is, bytes as a literal, and a large message by its size and whether it is the pattern.
struct Noter(Log);

impl Handler for Noter {
    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let (bytes, mark) =
            (message.bytes(), cx.take_mark().map(|it| format!("{it:?} ")).unwrap_or_default());
        self.0.push(match message.kind() {
            _ if bytes.len() > KIB => format!("{} {}", bytes.len(), bytes == pattern(bytes.len())),
            MessageKind::Text => format!("{mark}{}", message.text()?),
            MessageKind::Binary => format!("{mark}b'{}'", bytes.escape_ascii()),
            MessageKind::Object => "an object".into(),
        });
        Ok(())
    }
}
