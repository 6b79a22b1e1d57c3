//! Listeners on each kind of address, and options as the kernel applied them.

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, process};

use ferrule::options::{Options, Value};
use ferrule::*;

use crate::support::*;

fn socket_path(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("ferrule-{}-{name}.sock", process::id()))
}

#[test]
fn both_ends_talk_and_know_their_addresses_on_every_kind_of_socket() {
    let (path, name) = (socket_path("kinds"), format!("unix:@ferrule-{}-kinds", process::id()));
    let file = format!("unix:{}", path.display());
    for address in ["127.0.0.1:0", &file, &name].into_iter().chain(has_ipv6().then_some("[::1]:0")) {
        let (engine, log) = (Engine::start(loops(2)).unwrap(), Log::default());
        let listener = engine.listen(address, |pipeline| {
            let channel = pipeline.channel();
            channel.write(format!("{} {}", channel.local_address()?.unwrap(), channel.peer_address()?))?;
            channel.close()
        });
        let bound = listener.unwrap().address().clone();
        let channel = engine.connect(&bound, |it| add!(it, log.recorder())).unwrap().wait(PATIENCE).unwrap();
        assert_eq!(closed(&channel), "peer_closed");
        assert_eq!(channel.peer_address().unwrap(), bound);
        assert_eq!(log.all()[2], format!("message {bound} {}", channel.local_address().unwrap().unwrap()));
    }
    assert!(!path.exists());
}

#[test]
fn an_abstract_name_is_the_one_that_other_programs_use() {
    let (engine, name) = (Engine::start(loops(1)).unwrap(), format!("ferrule-{}-abstract", process::id()));
    engine.listen(Address::unix(format!("@{name}")).unwrap(), line_echo).unwrap();
    assert_echoes(&mut UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap());
}

#[test]
fn a_dead_socket_file_is_replaced_but_not_a_live_one_or_another_file() {
    let (engine, path) = (Engine::start(loops(1)).unwrap(), socket_path("stale"));
    let listen = || engine.listen(Address::unix(&path).unwrap(), line_echo);
    fs::write(&path, "precious").unwrap();
    assert_eq!(listen().unwrap_err().errno(), Some(libc::EADDRINUSE));
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    fs::remove_file(&path).unwrap();
    drop(UnixListener::bind(&path).unwrap());
    let listener = listen().unwrap();
    assert_eq!(listen().unwrap_err().errno(), Some(libc::EADDRINUSE));
    assert_echoes(&mut UnixStream::connect(&path).unwrap());
    listener.close().unwrap().wait(PATIENCE).unwrap();
    assert!(!path.exists());
}

#[test]
fn a_busy_port_names_the_address_and_the_errno() {
    let ((_taken, address), engine) = (plain_listener(), Engine::start(loops(1)).unwrap());
    let error =
        assert_fails(engine.listen(address, no_handlers), ErrorKind::Io, &[&address.to_string(), "98"]);
    assert_eq!(error.errno(), Some(libc::EADDRINUSE));
}

#[test]
fn closing_a_listener_frees_its_address_and_its_setup_and_spares_its_channels() {
    for own_loop in [false, true] {
        let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
        let (guard, address) = (log.on_drop("dropped"), format!("unix:@ferrule-{}-close", process::id()));
        let setup = move |pipeline: &Pipeline| line_echo(pipeline).inspect(|()| _ = &guard);
        let options = ListenerOptions { own_loop, ..Default::default() };
        let listener = engine.listen_with(&*address, &options, &Default::default(), setup).unwrap();
        let mut client =
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(&address[6..]).unwrap()).unwrap();
        assert_echoes(&mut client);
        listener.close().unwrap().wait(PATIENCE).unwrap();
        log.wait_for("dropped");
        engine.listen(&*address, no_handlers).unwrap();
        assert_echoes(&mut client);
    }
}

#[test]
fn a_listener_with_its_own_loop_accepts_while_another_loop_is_stuck() {
    let engine = Engine::start(loops(2)).unwrap();
    let _held = hold_up(&engine.loops()[0]);
    let options = ListenerOptions { own_loop: true, ..Default::default() };
    let listener = engine.listen_with("127.0.0.1:0", &options, &Default::default(), line_echo).unwrap();
    let [_stuck, mut served] = [(); 2].map(|()| dial(listener.address()));
    assert_echoes(&mut served);
}

#[test]
fn a_setup_whose_destructor_panics_does_not_take_a_loop_with_it() {
    let engine = Engine::start(loops(2)).unwrap();
    let guard = OnDrop(|| panic!("in a destructor"));
    let listener = engine.listen("127.0.0.1:0", move |it| line_echo(it).inspect(|()| _ = &guard)).unwrap();
    assert_echoes(&mut dial(listener.address()));
    // The connection that waits for the second loop then holds the last reference to the set-up.
    let held = hold_up(&engine.loops()[1]);
    let [mut last, mut witness] = [(); 2].map(|()| dial(listener.address()));
    assert_echoes(&mut witness);
    listener.close().unwrap().wait(PATIENCE).unwrap();
    drop(held);
    assert_echoes(&mut last);
}

#[test]
fn a_failing_setup_costs_only_its_own_connection() {
    struct FailsToStart;
    impl Handler for FailsToStart {
        fn on_added(&mut self, _: &mut Context<'_>) -> Result<()> {
            Err(Error::handler("cannot start"))
        }
    }
    let (log, count) = (Log::default(), AtomicUsize::new(0));
    let theirs = log.clone();
    let server = Server::start(move |pipeline| match count.fetch_add(1, Ordering::Relaxed) {
        0 => pipeline.add(theirs.recorder()).and(Err(Error::handler("no"))),
        1 => panic!("in a set-up"),
        2 => add!(pipeline, theirs.recorder(), FailsToStart),
        _ => line_echo(pipeline),
    });
    for _ in 0..3 {
        let ending =
            std::net::TcpStream::connect(ip(server.listener.address())).and_then(|mut it| it.read(&mut [0]));
        assert_eq!(ending.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
    }
    assert_echoes(&mut dial(server.listener.address()));
    assert_eq!(log.all(), ["added", "removed"]);
}

#[test]
fn hundreds_of_connects_at_once_all_fit_the_accept_queue() {
    allow_descriptors(4096);
    let server = Server::start(line_echo);
    let most: usize = fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap().trim().parse().unwrap();
    assert_eq!(server.listener.options().backlog, Some(most));
    // Nobody accepts meanwhile, so a connect that did not fit would never end.
    let held = hold_up(&server.engine.loops()[0]);
    let connect = |_| std::net::TcpStream::connect_timeout(&ip(server.listener.address()), PATIENCE).unwrap();
    let mut clients: Vec<_> = (0..most.min(500)).map(connect).map(patient).collect();
    clients.iter_mut().for_each(|client| client.write_all(b"hi\n").unwrap());
    drop(held);
    clients.iter_mut().for_each(|client| assert_eq!(read_exactly(client, 3), b"hi\n"));
}

#[test]
fn options_read_back_as_the_kernel_applied_them() {
    let asked = ConnectionOptions {
        no_delay: false,
        keepalive_idle: ms(7900),
        keepalive_interval: ms(3000),
        keepalive_probes: 2,
        send_buffer_size: Some(20_000),
        receive_buffer_size: Some(30_000),
        ..Default::default()
    };
    let (send_buffer_size, receive_buffer_size) = (Some(40_000), Some(60_000));
    let applied =
        ConnectionOptions { keepalive_idle: ms(7000), send_buffer_size, receive_buffer_size, ..asked };
    let server = Server::with(loops(1), asked.clone(), no_handlers);
    let made = server.engine.connect_with(server.listener.address(), asked.clone(), no_handlers).unwrap();
    assert_eq!(made.wait(PATIENCE).unwrap().options().unwrap(), applied);
    assert_eq!(server.accept().options().unwrap(), applied);
    assert_eq!(*server.listener.connection_options(), applied);

    let options = ListenerOptions { backlog: Some(9), reuse_port: true, ..Default::default() };
    let first = server.engine.listen_with("127.0.0.1:0", &options, &asked, no_handlers).unwrap();
    let second = server.engine.listen_with(first.address(), &options, &asked, no_handlers).unwrap();
    assert_eq!(*second.options(), options);
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let server = Server::start(no_handlers);
    let (_client, channel) = server.connect();
    let it = channel.options().unwrap();
    assert!(it.no_delay && it.keepalive && !it.allow_half_open);
    assert_eq!(
        [it.low_water_mark, it.high_water_mark, it.pause_mark, it.hard_limit],
        [32 * KIB, 64 * KIB, MIB, 16 * MIB]
    );
    assert_eq!([it.stall_timeout, it.close_timeout, it.connect_timeout].map(|it| it.as_secs()), [60, 30, 30]);
    let it = server.engine.options();
    assert_eq!((it.memory_budget, it.stop_timeout.as_secs()), (1024 * MIB, 10));
}

#[test]
fn a_wrong_option_is_named_with_its_range() {
    let invalid = ErrorKind::InvalidArgument;
    assert_fails(Engine::start(loops(0)), invalid, &["loops", "1 to 1024", "not 0"]);
    assert_fails(
        Engine::start(EngineOptions { loops: Some(2), ..on_caller() }),
        invalid,
        &["on_caller_thread"],
    );
    let engine = Engine::start(on_caller()).unwrap();
    let listen =
        |listener, connection| engine.listen_with("127.0.0.1:0", &listener, &connection, no_handlers);
    let no_backlog = ListenerOptions { backlog: Some(0), ..Default::default() };
    assert_fails(listen(no_backlog, Default::default()), invalid, &["backlog", "from 1"]);
    let crossed = ConnectionOptions { low_water_mark: 70_000, ..Default::default() };
    assert_fails(
        listen(Default::default(), crossed),
        invalid,
        &["low_water_mark", "high_water_mark", "70000"],
    );
    let probes = ConnectionOptions { keepalive_probes: 128, ..Default::default() };
    assert_fails(
        engine.connect_with(refusing_port().1, probes, no_handlers),
        invalid,
        &["keepalive_probes", "1 to 127"],
    );
}

#[test]
fn options_are_set_and_read_by_name() {
    let mut options = ConnectionOptions::default();
    options.set("close_timeout", Value::Float(1.5)).unwrap();
    assert_eq!((options.close_timeout, options.get("close_timeout")), (ms(1500), Some(Value::Float(1.5))));
    let invalid = ErrorKind::InvalidArgument;
    assert_fails(options.set("close_timeout", Value::Float(f64::NAN)), invalid, &["close_timeout", "1ms"]);
    assert_fails(options.set("hard_limit", Value::Integer(-1)), invalid, &["hard_limit", "-1"]);
    assert_fails(options.set("nodelay", Value::Bool(true)), invalid, &["nodelay", "no_delay"]);
}

#[test]
fn addresses_print_as_they_parse_and_bad_ones_are_refused() {
    for text in
        ["127.0.0.1:80", "[::1]:0", "[fe80::1%lo]:1", "localhost:65535", "unix:/run/a.sock", "unix:@name"]
    {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
    }
    for text in
        ["", "localhost", ":80", "::1:80", "localhost:65536", "a b:1", "[::g]:1", "unix:", "unix:a\0b"]
    {
        assert_eq!(kind(text.parse::<Address>()), ErrorKind::InvalidArgument, "{text:?}");
    }
    assert_fails(Address::unix("x".repeat(108)), ErrorKind::InvalidArgument, &["107"]);
}
