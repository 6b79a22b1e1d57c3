//! What waits in HTTP servers and clients, and the admin endpoint's connections.

use std::io::{Read, Write};

use super::*;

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
