//! The engine as a guest in a process: signals, fork, and running out of descriptors.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use ferrule::*;
use socket2::{Domain, Socket, Type};

use crate::alone;
use crate::support::*;

pub struct Child(libc::pid_t);

/// Runs `run` in a forked child, which exits with whether it panicked.
pub fn fork(run: impl FnOnce()) -> Child {
    // SAFETY: the other tests wait for their turn, and the child never returns into the harness.
    match unsafe { libc::fork() } {
        -1 => panic!("cannot fork"),
        0 => {
            let status = catch_unwind(AssertUnwindSafe(run)).is_err().into();
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(status) }
        }
        child => Child(child),
    }
}

impl Child {
    #[track_caller]
    pub fn assert_succeeds(self) {
        let mut status = -1;
        // SAFETY: the call writes one int.
        eventually(
            "the child had exited",
            || unsafe { libc::waitpid(self.0, &mut status, libc::WNOHANG) } != 0,
        );
        assert_eq!(status, 0, "the child failed");
    }
}

#[test]
fn a_child_gets_errors_from_inherited_handles_and_harms_nothing() {
    let _alone = alone();
    for options in [loops(2), on_caller()] {
        let mut server = Some(Server::with(options, Default::default(), line_echo));
        let path = std::env::temp_dir().join(format!("ferrule-{}-fork.sock", std::process::id()));
        server.as_ref().unwrap().engine.listen(Address::unix(&path).unwrap(), line_echo).unwrap();
        let (mut client, channel) = server.as_ref().unwrap().connect();
        let (ending, timer) = (channel.closed().unwrap(), channel.schedule(HOUR, |_| Ok(())).unwrap());
        let in_child = || {
            let Server { engine, listener, .. } = server.take().unwrap();
            let kinds = [
                kind(channel.write("from the child")),
                kind(channel.close()),
                kind(channel.pipeline().remove("lines")),
                kind(Channel::from_id(channel.id())),
                kind(ending.wait(HOUR)),
                kind(listener.close()),
                kind(engine.next_loop().execute(|| ())),
                kind(engine.listen("127.0.0.1:0", no_handlers)),
                kind(engine.connect(listener.address(), no_handlers)),
                kind(engine.stop()),
            ];
            assert_eq!(kinds, [ErrorKind::Forked; 10]);
            assert!(!timer.cancel());
            drop((engine, listener));
            assert_echoes(&mut Server::start(line_echo).connect().0);
        };
        fork(in_child).assert_succeeds();

        let server = server.unwrap();
        assert!(path.exists() && timer.cancel());
        client.write_all(b"ping\n").unwrap();
        let _second = server.connect();
        assert_eq!(read_exactly(&mut client, 5), b"ping\n");
    }
}

#[test]
fn a_child_can_use_no_inherited_group_or_registry() {
    let _alone = alone();
    let server = Server::start(no_handlers);
    let (mut client, channel) = server.connect();
    let mut both = Some((server.engine.group("room").unwrap(), Registry::new()));
    both.iter().for_each(|(group, registry)| {
        group.add(&channel).and(registry.register("key", &channel)).unwrap();
    });
    let in_child = || {
        let (group, registry) = both.take().unwrap();
        let kinds = [
            kind(group.broadcast("from the child")),
            kind(group.send("from the child", HOUR)),
            kind(group.remove(&channel)),
            kind(group.close_members()),
            kind(Group::new().add(&channel)),
            kind(server.engine.group("room")),
            kind(registry.get("key")),
            kind(Registry::new().register("key", &channel)),
        ];
        assert_eq!(kinds, [ErrorKind::Forked; 8]);
    };
    fork(in_child).assert_succeeds();
    both.unwrap().0.broadcast("parent").unwrap();
    assert_eq!(read_exactly(&mut client, 6), b"parent");
}

/// Forks inside a callback. The child returns into the engine; the parent waits until it has exited.
fn fork_and_return() -> bool {
    // SAFETY: the other tests wait for their turn, and the child ends with its loop.
    match unsafe { libc::fork() } {
        -1 => panic!("cannot fork"),
        0 => return true,
        child => Child(child).assert_succeeds(),
    }
    false
}

#[test]
fn a_child_that_returns_from_a_callback_leaves_the_parents_loop_alone() {
    let _alone = alone();
    let parent = std::process::id();
    for options in [loops(1), on_caller()] {
        for (place, child_fails) in
            ["set-up", "message", "task"].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let (forked, forks) = mpsc::channel();
            let fork_in = move |here| {
                if here == place && fork_and_return() && child_fails {
                    return Err(Error::handler("in the child"));
                }
                forked.send(here).map_err(Error::handler)
            };
            let server = Server::with(options.clone(), Default::default(), move |pipeline| {
                fork_in("set-up")?;
                let fork_in = fork_in.clone();
                let reply = move |cx: &mut Context<'_>, _: &Message<'_>| {
                    cx.write("once")?;
                    fork_in("message")?;
                    let (fork_in, channel) = (fork_in.clone(), cx.channel().clone());
                    let last = move || drop(fork_in("task").and_then(|()| channel.close()));
                    cx.channel().event_loop().unwrap().execute(last)
                };
                add!(pipeline, on_message(reply))
            });
            let mut client = dial(server.listener.address());
            client.write_all(b"x").unwrap();
            eventually("the channel had closed", || {
                let waited = server.engine.wait(ms(1));
                if std::process::id() != parent {
                    let is_refused = waited.is_err_and(|error| error.kind() == ErrorKind::Forked);
                    // SAFETY: it only ends the process.
                    unsafe { libc::_exit((!is_refused).into()) }
                }
                server.engine.stats().closed_channels == 1
            });
            assert_eq!(read_all(&mut client), b"once", "forked in the {place}");
            assert!(forks.iter().take(3).eq(["set-up", "message", "task"]));
        }
    }
}

#[test]
fn a_child_keeps_the_log_sink_and_can_replace_it_whoever_was_logging() {
    let alone = alone();
    let is_done = Arc::new(AtomicBool::new(false));
    let _stop = OnDrop(|| is_done.store(true, Ordering::Relaxed));
    let is_done = is_done.clone();
    std::thread::spawn(move || {
        while !is_done.load(Ordering::Relaxed) {
            log::write(log::Level::Debug, None, format_args!("busy"));
        }
    });
    for _ in 0..50 {
        let in_child = || {
            log::write(log::Level::Warning, None, format_args!("kept"));
            log::set_sink(None);
            assert_eq!(alone.log.all(), ["Warning: kept"]);
        };
        fork(in_child).assert_succeeds();
    }
}

/// Runs `meanwhile` while a forked child holds a copy of every descriptor.
fn with_idle_child(meanwhile: impl FnOnce()) {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    theirs.set_read_timeout(Some(2 * PATIENCE)).unwrap();
    let child = fork(|| assert_eq!(theirs.read(&mut [0]).unwrap(), 0));
    let release = OnDrop(|| ours.shutdown(std::net::Shutdown::Write).unwrap());
    meanwhile();
    drop(release);
    child.assert_succeeds();
}

#[test]
fn a_childs_copy_of_a_socket_delays_no_close_and_keeps_no_loop_busy() {
    let _alone = alone();
    let server = Server::with(on_caller(), Default::default(), no_handlers);
    let ((mut first, closing), (mut second, aborting)) = (server.connect(), server.connect());
    with_idle_child(|| {
        closing.close().and(aborting.abort()).unwrap();
        turn_until(&server.engine, "both had closed", || server.engine.stats().closed_channels == 2);
        assert_eq!(read_all(&mut first), b"");
        assert_eq!(second.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
        first.write_all(b"to the child's copy").unwrap();
        assert!(turns_while_idle(&server.engine) < 20);
    });
}

#[test]
fn a_childs_copy_of_a_listener_does_not_keep_its_port() {
    let _alone = alone();
    let server = Server::start(no_handlers);
    with_idle_child(|| {
        server.listener.close().unwrap().wait(PATIENCE).unwrap();
        let again = server.engine.listen(server.listener.address(), line_echo).unwrap();
        assert_echoes(&mut dial(again.address()));
    });
}

#[test]
fn writing_to_a_peer_that_has_closed_raises_no_signal() {
    let _alone = alone();
    let in_child = || {
        // SAFETY: it only restores the default, as a C host has it.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        // On the caller's thread, since the engine's own have signals blocked.
        let options = ConnectionOptions { allow_half_open: true, ..Default::default() };
        let server = Server::with(on_caller(), options, |it| add!(it, codec::LengthField::default()));
        for size in [10, 100 * KIB] {
            let (client, channel) = server.connect();
            drop(client);
            (0..3).for_each(|_| channel.write(pattern(size)).and(channel.flush()).unwrap());
            turn_until(&server.engine, "the channel had failed", || channel.close_reason().is_some());
            assert_eq!(closed(&channel), "io");
        }
    };
    fork(in_child).assert_succeeds();
}

#[test]
fn without_a_logger_warnings_go_to_stderr_and_nothing_to_stdout() {
    let _alone = alone();
    let [(mut out, their_out), (mut err, their_err)] = [(); 2].map(|()| UnixStream::pair().unwrap());
    let in_child = move || {
        // SAFETY: the standard descriptors stay open, and only lead elsewhere.
        unsafe { (libc::dup2(their_out.as_raw_fd(), 1), libc::dup2(their_err.as_raw_fd(), 2)) };
        log::set_sink(None);
        let server = Server::with(on_caller(), Default::default(), line_echo);
        let (_client, channel) = server.connect();
        channel.raise(Error::handler("oops")).unwrap();
        server.engine.stop().unwrap();
    };
    fork(in_child).assert_succeeds();
    let warnings = String::from_utf8(read_all(&mut err)).unwrap();
    assert!(warnings.starts_with("ferrule: loop 0: channel") && warnings.ends_with(": oops\n"), "{warnings}");
    assert_eq!(read_all(&mut out), b"");
}

#[test]
fn an_engine_installs_no_signal_handler() {
    let _alone = alone();
    // The signals from 32 on are the C library's own.
    let handled = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let masks = status.lines().filter_map(|it| it.strip_prefix("SigCgt:").or(it.strip_prefix("SigIgn:")));
        masks.map(|mask| u64::from_str_radix(mask.trim(), 16).unwrap() & 0x7fff_ffff).collect::<Vec<_>>()
    };
    let (before, server) = (handled(), Server::start(line_echo));
    assert_echoes(&mut server.connect().0);
    assert_eq!(handled(), before);
}

#[test]
fn without_descriptors_a_listener_rests_and_serves_the_waiting_once_some_are_free() {
    let alone = alone();
    allow_descriptors(1024);
    // The limit bounds the numbers of new descriptors, so clients with high ones are outside it.
    let high = |_| {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        // SAFETY: the duplicate is new, and so has no other owner.
        unsafe { Socket::from_raw_fd(libc::fcntl(socket.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200)) }
    };
    let sockets: Vec<_> = (0..100).map(high).collect();
    let server = Server::with(on_caller(), Default::default(), |pipeline| pipeline.channel().write("hello"));
    let before = set_descriptor_limit(|_| 64);
    let _restore = OnDrop(move || _ = set_descriptor_limit(|_| before));

    let connect = |socket: Socket| {
        socket.connect(&ip(server.listener.address()).into()).unwrap();
        patient(TcpStream::from(socket))
    };
    let mut clients: Vec<_> = sockets.into_iter().map(connect).collect();
    turn_until(&server.engine, "descriptors had run out", || alone.log.count("Warning: cannot accept") > 0);
    assert!(turns_while_idle(&server.engine) < 20);
    assert!(server.engine.stats().open_channels < 64);

    clients.drain(..60);
    let served = || server.engine.stats().open_channels + server.engine.stats().closed_channels;
    turn_until(&server.engine, "all had been served", || served() == 100);
    clients.iter_mut().for_each(|client| assert_eq!(read_exactly(client, 5), b"hello"));
    assert!(alone.log.all().len() <= 3, "{:?}", alone.log.all());
}
