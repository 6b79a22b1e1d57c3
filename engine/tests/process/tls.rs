//! What TLS costs a process while its connections idle, and what a forked child inherits.

use std::sync::atomic::{AtomicBool, Ordering};

use ferrule::protocol::tls::*;
use ferrule::*;

use crate::allocations::heap_bytes;
use crate::alone;
use crate::support::*;

fn both_sides(resumption: bool) -> (TlsServer, TlsClient) {
    let certificates = vec![Certificate::new(tls_file("server.pem"), tls_file("server-key.pem"))];
    let server = TlsServer::new(TlsServerOptions { certificates, ..Default::default() });
    let client = TlsClientOptions { ca: Some(tls_file("ca.pem").into()), resumption, ..Default::default() };
    (server.unwrap(), TlsClient::new(client).unwrap())
}

/// Makes a whole handshake.
fn resumes(server: &TlsServer, client: &TlsClient) -> bool {
    let (mut near, mut far) =
        (test_channel!(client.handler_for("localhost")?), test_channel!(server.handler()));
    for _ in 0..3 {
        far.receive(&near.take_sent());
        near.receive(&far.take_sent());
    }
    TlsInfo::of(far.channel()).unwrap().is_resumed()
}

#[test]
fn a_forked_child_uses_its_parents_certificates_with_sessions_of_its_own() {
    let _alone = alone();
    let ((server, client), is_done) = (both_sides(true), AtomicBool::new(false));
    assert_eq!([(); 2].map(|()| resumes(&server, &client)), [false, true]);
    std::thread::scope(|scope| {
        let _ending = OnDrop(|| is_done.store(true, Ordering::Relaxed));
        // Nearly all of its time is spent in reading the server's settings.
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                drop((server.options(), server.handler()));
            }
        });
        for _ in 0..10 {
            let in_child = || {
                assert!(!resumes(&server, &client));
                server.reload().unwrap();
                assert!(resumes(&server, &client));
            };
            crate::guest::fork(in_child).assert_succeeds();
        }
    });
}

#[test]
fn an_idle_tls_connection_holds_no_buffer() {
    let _alone = alone();
    let (tls, client) = both_sides(false);
    let server = Server::start(move |it| add!(it, tls.handler(), codec::LengthField::default(), echo()));
    let talk = |_| {
        let (done, finish) = Promise::pair();
        let note = on_message(move |_, _| Ok(_ = finish.complete(Ok(()))));
        let setup = |it: &Pipeline| add!(it, client.handler(), codec::LengthField::default(), note);
        let channel =
            server.engine.connect(server.listener.address(), setup).unwrap().wait(PATIENCE).unwrap();
        channel.write(pattern(20 * KIB)).unwrap();
        done.wait(PATIENCE).unwrap();
        drop(hold_up(server.engine.next_loop()));
    };
    (0..4).for_each(talk);
    let before = heap_bytes();
    (0..60).for_each(talk);
    let both_ends = (heap_bytes() - before) / 60;
    // A buffer for one record would take that much at each end.
    assert!(both_ends < 16 << 10, "{both_ends}");
}
