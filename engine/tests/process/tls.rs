//! What TLS costs a process while its connections idle.

use ferrule::protocol::tls::*;
use ferrule::*;

use crate::allocations::heap_bytes;
use crate::alone;
use crate::support::*;

#[test]
fn an_idle_tls_connection_holds_no_buffer() {
    let _alone = alone();
    let file = |name| format!("{}/tests/data/tls/{name}.pem", env!("CARGO_MANIFEST_DIR"));
    let certificates = vec![Certificate::new(file("server"), file("server-key"))];
    let tls = TlsServer::new(TlsServerOptions { certificates, ..Default::default() }).unwrap();
    let client = TlsClientOptions { ca: Some(file("ca").into()), resumption: false, ..Default::default() };
    let client = TlsClient::new(client).unwrap();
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
