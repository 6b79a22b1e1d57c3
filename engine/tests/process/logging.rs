//! What reaches the host's logger.

use std::io::Write;

use ferrule::codec::Lines;
use ferrule::*;

use crate::alone;
use crate::support::*;

#[test]
fn an_error_that_nobody_takes_is_logged_once_with_its_channel_and_on_one_line() {
    let alone = alone();
    let server = Server::start(|it| add!(it, on_message(|_, message| Err(Error::handler(message.text()?)))));
    let (mut client, channel) = server.connect();
    client.write_all(b"one\nforged").unwrap();
    closed(&channel);
    assert_eq!(alone.log.all(), [format!("Error: {channel}: one\\nforged")]);
}

#[test]
fn messages_that_nobody_takes_are_logged_once() {
    let alone = alone();
    let server = Server::start(|pipeline| add!(pipeline, Lines::default()));
    let (mut client, channel) = server.connect();
    client.write_all(b"a\nb\nc\n").unwrap();
    drop(client);
    closed(&channel);
    assert!(matches!(&alone.log.all()[..], [line] if line.contains("head > lines > tail")));
}

#[test]
fn stopping_logs_what_stayed_unsent_and_nothing_about_the_rest() {
    let alone = alone();
    let server = Server::with(loops(1), small_send_buffer(), line_echo);
    let ((mut client, idle), (_idler, stuck)) = (server.connect(), server.connect());
    assert_echoes(&mut client);
    stuck.write(vec![b'x'; 8 * MIB]).unwrap();
    server.engine.request_stop(HOUR).unwrap();
    closed(&idle);
    server.engine.request_stop(ms(0)).unwrap();
    assert!(server.engine.wait(PATIENCE).unwrap());
    let expected = format!("Warning: {stuck}: closed as engine_stopped with");
    assert!(
        matches!(&alone.log.all()[..], [line] if line.starts_with(&expected) && line.ends_with("bytes unsent"))
    );
}

#[test]
fn failing_setups_and_tasks_are_logged() {
    let alone = alone();
    let server = Server::start(|_| Err(Error::handler("no key")));
    let _client = std::net::TcpStream::connect(ip(server.listener.address()));
    alone.log.wait_for("Error: channel");
    server.engine.next_loop().execute(|| panic!("oops")).unwrap();
    alone.log.wait_for("Error: a task failed: panicked: oops");
    assert!(alone.log.all()[0].ends_with("the set-up failed: no key"));
}
