//! Limits, lists, the accept rate and the goodbye.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr as UnixAddr, UnixStream};
use std::time::Instant;

use ferrule::options::{Options, Value};

use super::*;

#[test]
fn max_connections_holds_across_loops_and_no_set_up_runs_for_the_rest() {
    let server = Guarded::echo(ListenerOptions { max_connections: Some(10), ..polite() });
    let greet = || {
        let mut client = server.dial();
        client.write_all(b"hello there\n").unwrap();
        (read_exactly(&mut client, BUSY.len()) != BUSY).then_some(client)
    };
    for round in 1..=3 {
        let served: Vec<_> = (0..40).filter_map(|_| greet()).collect();
        let channels: Vec<_> = (0..10).map(|_| server.accept()).collect();
        assert_eq!(served.len(), 10);
        assert!(server.accepted.try_recv().is_err());
        assert_eq!(
            server.listener.refusals(),
            Refusals { max_connections: 30 * round, ..Default::default() }
        );
        drop(served);
        channels.iter().for_each(|channel| _ = closed(channel));
    }
}

#[test]
fn a_burst_that_no_loop_has_opened_yet_counts_too() {
    let options = ListenerOptions { max_connections: Some(5), own_loop: true, ..polite() };
    let server = Guarded::echo(options);
    let held: Vec<_> = server.engine.loops().iter().map(hold_up).collect();
    let _clients: Vec<_> = (0..50).map(|_| server.dial()).collect();
    eventually("the rest were refused", || server.listener.refusals().max_connections == 45);
    drop(held);
    eventually("five were open", || server.engine.stats().open_channels == 5);
}

#[test]
fn a_failed_set_up_gives_its_place_back() {
    let options = ListenerOptions { max_connections: Some(1), max_per_address: Some(1), ..polite() };
    let server = Guarded::start("127.0.0.1:0", loops(1), options, |_| Err(Error::handler("no")));
    for _ in 0..3 {
        server.try_dial_from("127.0.0.1").iter_mut().for_each(assert_reset);
    }
    assert_eq!(server.listener.refusals(), Refusals::default());
}

#[test]
fn each_address_has_its_own_limit_on_a_dual_stack_listener_too() {
    for address in ["127.0.0.1:0", "[::ffff:127.0.0.1]:0"].into_iter().take(1 + usize::from(has_ipv6())) {
        let options = ListenerOptions { max_per_address: Some(2), deny: networks("127.0.0.9"), ..polite() };
        let server = Guarded::start(address, loops(2), options, line_echo);
        let (first, _second) = (server.served_from("127.0.0.2"), server.served_from("127.0.0.2"));
        server.assert_busy_from("127.0.0.2");
        let _other = server.served_from("127.0.0.3");
        server.assert_busy_from("127.0.0.9");
        leave(first);
        server.served_from("127.0.0.2");
        assert_eq!(
            server.listener.refusals(),
            Refusals { max_per_address: 1, denied: 1, ..Default::default() }
        );
    }
}

#[test]
fn deny_wins_and_allow_shuts_out_the_rest() {
    let (allow, deny) = (networks("127.1.0.0/16 127.2.0.7"), networks("127.1.2.0/24,127.2.0.7"));
    let server = Guarded::echo(ListenerOptions { allow, deny, ..Default::default() });
    server.served_from("127.1.3.1");
    for source in ["127.1.2.1", "127.2.0.7", "127.0.0.1"] {
        server.try_dial_from(source).iter_mut().for_each(assert_reset);
    }
    assert_eq!(server.listener.refusals().denied, 3);
    Guarded::echo(ListenerOptions { allow: networks(""), ..polite() }).assert_busy_from("127.0.0.1");
}

#[test]
fn networks_as_people_write_them() {
    let list: Networks =
        " 10.1.2.3/8,10.9.0.0/16\n192.0.2.7, ::ffff:172.16.0.0/108 2001:DB8::/32,".parse().unwrap();
    assert_eq!(list.to_string(), "10.0.0.0/8, 172.16.0.0/12, 192.0.2.7/32, 2001:db8::/32");
    let has = |list: &Networks, host| list.contains(&Address::tcp(host, 1).unwrap());
    for host in ["10.0.0.0", "10.255.255.255", "::ffff:10.10.0.1", "172.31.0.1", "192.0.2.7", "2001:db8:1::1"]
    {
        assert!(has(&list, host), "{host}");
    }
    for host in ["9.255.255.255", "11.0.0.0", "192.0.2.8", "::a00:1", "2001:db9::", "::"] {
        assert!(!has(&list, host), "{host}");
    }
    assert!(!has(&"::/0".parse().unwrap(), "::ffff:1.2.3.4") && !has(&"0.0.0.0/0".parse().unwrap(), "::1"));
    for bad in ["10.0.0.0/33", "10.0.0", "10.0.0.0/", "example.org", "::/129", "010.0.0.1"] {
        let value = Value::List(vec!["::1".into(), bad.into()]);
        assert_fails(
            ListenerOptions::default().set("deny", value),
            ErrorKind::InvalidArgument,
            &["deny", bad],
        );
    }
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let check = |options: ListenerOptions, word| {
        _ = assert_fails(options.validate(), ErrorKind::InvalidArgument, &[word])
    };
    check(ListenerOptions { goodbye: vec![0; 2049], ..Default::default() }, "goodbye");
    check(ListenerOptions { refuse_over_rate: true, ..Default::default() }, "accept_rate");
    check(ListenerOptions { max_connections: Some(0), ..Default::default() }, "max_connections");
}

#[test]
fn unix_peers_have_no_address_to_limit() {
    let name = format!("ferrule-admission-{}", std::process::id());
    let options = ListenerOptions {
        max_connections: Some(2),
        max_per_address: Some(1),
        allow: networks("unix"),
        ..polite()
    };
    let _server = Guarded::start(&format!("unix:@{name}"), loops(1), options, line_echo);
    let connect = || UnixStream::connect_addr(&UnixAddr::from_abstract_name(&name).unwrap()).unwrap();
    let mut served = [connect(), connect()];
    served.iter_mut().for_each(assert_echoes);
    assert_eq!(read_all(&mut connect()), BUSY);
}

#[test]
fn the_goodbye_reaches_a_client_that_sends_much_and_reads_late() {
    let server =
        Guarded::echo(ListenerOptions { deny: networks("127.0.0.1"), goodbye_timeout: HOUR, ..polite() });
    let mut client = server.dial();
    client.write_all(&vec![b'x'; 16 * MIB]).unwrap();
    assert_eq!(read_all(&mut client), BUSY);
    assert!(client.take_error().unwrap().is_none());
}

fn is_cut_off(client: &mut TcpStream) -> bool {
    client.write_all(b"x").is_err()
}

#[test]
fn refused_clients_linger_only_so_long_and_so_many() {
    let denying = || ListenerOptions { deny: networks("127.0.0.1"), ..polite() };
    let server = Guarded::echo(ListenerOptions { goodbye_timeout: ms(50), ..denying() });
    let mut client = server.dial();
    assert_eq!(read_all(&mut client), BUSY);
    eventually("its time was up", || is_cut_off(&mut client));

    let server = Guarded::echo(ListenerOptions { goodbye_timeout: HOUR, max_goodbyes: 100, ..denying() });
    let mut clients: Vec<_> = (0..110).map(|_| server.dial()).collect();
    clients.iter_mut().for_each(|client| assert_eq!(read_all(client), BUSY));
    let (oldest, newest) = clients.split_at_mut(10);
    eventually("the oldest were closed", || oldest.iter_mut().all(is_cut_off));
    assert!(!(0..3).any(|_| newest.iter_mut().any(is_cut_off)));
    server.listener.close().unwrap().wait(PATIENCE).unwrap();
    eventually("the rest went with the listener", || newest.iter_mut().all(is_cut_off));
}

#[test]
fn the_accept_rate_delays_and_loses_nobody() {
    let server = Guarded::echo(ListenerOptions { accept_rate: Some(200), accept_burst: Some(5), ..polite() });
    let started = Instant::now();
    let mut clients: Vec<_> = (0..45).map(|_| server.dial()).collect();
    clients.iter_mut().for_each(assert_echoes);
    assert!(started.elapsed() >= ms(195));
    assert_eq!(server.listener.refusals(), Refusals::default());
}

#[test]
fn a_loop_sleeps_while_clients_wait_or_linger() {
    let options =
        ListenerOptions { accept_rate: Some(1), accept_burst: Some(2), max_connections: Some(2), ..polite() };
    let options = ListenerOptions { deny: networks("127.0.0.2"), ..options };
    let server = Guarded::start("127.0.0.1:0", on_caller(), options, line_echo);
    let _clients = (server.dial_from("127.0.0.2"), [(); 5].map(|()| server.dial()));
    turn_until(&server.engine, "the burst was in", || server.engine.stats().open_channels == 2);
    assert!(turns_while_idle(&server.engine) < 20);
}

#[test]
fn the_accept_rate_can_refuse_and_the_denied_use_none_of_it() {
    let options =
        ListenerOptions { accept_rate: Some(1), accept_burst: Some(3), refuse_over_rate: true, ..polite() };
    let options = ListenerOptions { deny: networks("127.0.0.2"), ..options };
    let server = Guarded::start("127.0.0.1:0", on_caller(), options, line_echo);
    let _clients = ([(); 4].map(|()| server.dial_from("127.0.0.2")), [(); 8].map(|()| server.dial()));
    let decided = || server.engine.stats().open_channels as u64 + server.listener.refusals().accept_rate;
    turn_until(&server.engine, "all were decided", || decided() == 8);
    assert_eq!(server.listener.refusals(), Refusals { denied: 4, accept_rate: 5, ..Default::default() });
}
