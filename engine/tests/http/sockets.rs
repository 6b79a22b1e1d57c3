//! Where threads or the kernel matter.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use ferrule::protocol::http::{self, ClientRequest, Request};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

#[test]
fn answers_from_many_threads_and_the_loop_keep_their_order() {
    let spawn_worker = |_| {
        let (sender, requests) = mpsc::channel::<Kept>();
        thread::spawn(move || {
            for request in requests {
                if fastrand::bool() {
                    request.answer();
                } else {
                    request
                        .response(200)
                        .start()
                        .and(request.write(request.path()))
                        .and(request.finish())
                        .unwrap();
                }
            }
        });
        sender
    };
    let workers = [0, 1, 2].map(spawn_worker);
    let server = Server::start(move |pipeline| {
        let workers = workers.clone();
        let scatter = on_message(move |cx, message| match workers.get(fastrand::usize(..8)) {
            Some(worker) => worker.send(Kept::of(message)).map_err(Error::handler),
            None => Request::of(message).map_or(Ok(()), |it| it.response(200).via(cx).send(it.path())),
        });
        add!(pipeline, http::Server::default(), scatter)
    });
    let (mut client, _) = server.connect();
    let mut writer = client.try_clone().unwrap();
    thread::spawn(move || {
        (0..10_000).for_each(|number| writer.write_all(&get(&format!("/{number}"))).unwrap());
        writer.shutdown(Shutdown::Write).unwrap();
    });
    assert!(
        summarize(&read_all(&mut client)).into_iter().eq((0..10_000).map(|number| format!("200 /{number}")))
    );
}

#[test]
fn a_producer_goes_at_the_readers_pace() {
    let (sender, requests) = mpsc::channel();
    let server = Server::with(loops(1), small_send_buffer(), move |pipeline| {
        let sender = sender.clone();
        let keep = on_message(move |_, message| sender.send(Kept::of(message)).map_err(Error::handler));
        add!(pipeline, http::Server::default(), keep)
    });
    let (mut client, channel) = server.connect();
    client.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let (request, largest) = (requests.recv_timeout(PATIENCE).unwrap(), Arc::new(AtomicUsize::new(0)));
    let noted = largest.clone();
    thread::spawn(move || {
        request.response(200).start().unwrap();
        for piece in pattern(32 * MIB).chunks(64 * KIB) {
            request.send(piece, PATIENCE).unwrap();
            noted.fetch_max(request.channel().backlog().unwrap(), Ordering::Relaxed);
        }
        request.finish().unwrap();
    });
    eventually("the producer had to wait", || !channel.is_writable());
    assert!(read_all(&mut client).ends_with(&pattern(32 * MIB)));
    assert!(largest.load(Ordering::Relaxed) < MIB);
}

#[test]
fn a_client_that_goes_on_sending_can_read_its_413() {
    let server = Server::start(|pipeline| add!(pipeline, http::Server::default(), describe()));
    let (mut client, _) = server.connect();
    client.write_all(&post("Content-Length: 20000000", &"x".repeat(4 * MIB))).unwrap();
    let mut response = Vec::new();
    client.read_to_end(&mut response).unwrap();
    assert_eq!(summarize(&response), ["413"]);
}

#[test]
fn the_client_and_the_server_exchange_large_bodies_and_files() {
    let echo = || on_request(|cx, request| request.response(200).via(cx).send(request.body()));
    let server = Server::start(move |pipeline| add!(pipeline, http::Server::default(), echo()));
    let setup = |pipeline: &Pipeline| add!(pipeline, http::Client::new("h", Default::default())?);
    let connecting = server.engine.connect(server.listener.address().clone(), setup).unwrap();
    let (channel, body) = (connecting.channel(), pattern(3 * MIB));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&body).unwrap();
    let region = FileRegion::open(file.path()).unwrap();

    let post = || ClientRequest::new("POST", "/");
    let replies = [post().send(channel, &body), post().send(channel, &region), post().start(channel)];
    channel
        .send(&body[..MIB], PATIENCE)
        .and(channel.send(region.slice(MIB as u64..).unwrap(), PATIENCE))
        .unwrap();
    channel.write(http::BodyEnd::object()).unwrap();
    for reply in replies {
        assert!(reply.unwrap().wait(PATIENCE).unwrap().body()[..] == body);
    }
}
