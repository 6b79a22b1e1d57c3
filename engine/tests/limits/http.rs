//! What waits in HTTP servers and clients, and the admin endpoint's connections.

use std::io::{Read, Write};

use ferrule::buffer::Buffer;
use ferrule::protocol::http::{Client, ClientRequest, Request, Server as Http};

use super::*;

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: h\r\n\r\n";

fn request(message: &OwnedMessage) -> &Request {
    Request::of(&message.as_message()).unwrap()
}

#[test]
fn responses_before_their_turn_count_against_the_budget() {
    let (keep, kept) = std::sync::mpsc::channel();
    let server = Server::with(with_budget(4 * MIB), Default::default(), move |pipeline| {
        let keep = keep.clone();
        add!(
            pipeline,
            Http::default(),
            on_message(move |_, it| keep.send(it.retain()).map_err(Error::handler))
        )
    });
    let (mut peer, channel) = server.connect();
    peer.write_all(&GET.repeat(3)).unwrap();
    let requests = [(); 3].map(|()| kept.recv_timeout(PATIENCE).unwrap());
    request(&requests[1]).response(200).send(vec![0; 3 * MIB]).unwrap();
    await_buffered(&server.engine, 3 * MIB..);
    request(&requests[2]).response(200).send(vec![0; 3 * MIB]).unwrap();
    assert_eq!(closed(&channel), "memory_budget");
    await_buffered(&server.engine, ..=0);
}

#[test]
fn tiny_pieces_before_their_turn_are_bounded_by_their_number() {
    let mut test = test_channel!(Http::default());
    test.receive(&GET.repeat(2));
    let requests = [(); 2].map(|()| test.take_message().unwrap());
    let second = request(&requests[1]);
    second.response(200).start().unwrap();
    assert_fails((0..70_000).try_for_each(|_| second.write("x")), ErrorKind::Overloaded, &["16 MiB"]);
}

#[test]
fn a_request_that_waits_for_a_worker_counts_with_its_body() {
    for is_parallel in [false, true] {
        let engine = Engine::start(with_budget(64 * MIB)).unwrap();
        let pool = engine.worker_pool(WorkerPoolOptions { workers: 1, ..Default::default() }).unwrap();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let _stuck = pool.submit(move || Ok(_ = released.recv())).unwrap();
        let setup = move |pipeline: &Pipeline| {
            let answer = || Ok(on_message(|_, it| Request::of(it).unwrap().response(200).send("")));
            let stage =
                if is_parallel { Offload::parallel(&pool, answer) } else { Offload::new(&pool, answer()?) };
            add!(pipeline, Http::default(), stage?)
        };
        let mut peer = dial(engine.listen("127.0.0.1:0", setup).unwrap().address());
        let head = format!("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: {MIB}\r\n\r\n");
        peer.write_all(&[head.as_bytes(), &vec![0; MIB]].concat()).unwrap();
        let queued = || engine.snapshot().unwrap().value("ferrule_pending_bytes", &[("place", "queues")]);
        eventually("the queue had the body's size", || queued().unwrap() >= MIB as f64);
        drop(release);
        assert_eq!(read_exactly(&mut peer, 12), b"HTTP/1.1 200");
        await_buffered(&engine, ..=0);
    }
}

#[test]
fn a_client_lets_go_of_a_request_that_it_has_sent() {
    let mut test = test_channel!(Client::new("h", Default::default()).unwrap());
    let mut body = Buffer::from(&vec![0; MIB][..]);
    let (response, place) =
        (ClientRequest::new("POST", "/").send(test.channel(), &body).unwrap(), body.as_ptr());
    assert!(test.take_sent().len() > MIB && response.result().is_none());
    // A write into bytes that are still shared would copy them.
    body.set_bytes(0, b"x").unwrap();
    assert_eq!(body.as_ptr(), place);
}

#[test]
fn idle_connections_make_room_at_the_admin_endpoint() {
    let engine = Engine::start(loops(1)).unwrap();
    let admin = engine.serve_admin(0).unwrap();
    let mut idle: Vec<_> = (0..64).map(|_| dial(admin.address())).collect();
    let is_answered = |peer: &mut std::net::TcpStream| {
        let mut head = Vec::new();
        let _ = peer.write_all(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
        while !head.ends_with(b"\r\n\r\n") && (&*peer).take(1).read_to_end(&mut head).is_ok_and(|it| it > 0) {
        }
        head.starts_with(b"HTTP/1.1 200")
    };
    assert!(is_answered(&mut idle[63]) && is_answered(&mut idle[0]));
    let mut newcomer = dial(admin.address());
    assert!(is_answered(&mut newcomer));
    assert!(is_answered(&mut idle[0]) && !is_answered(&mut idle[1]));
}
