//! Requests that wait for room in the window.

use ferrule::buffer::Buffer;
use ferrule::handlers::{Request, Requests, RequestsOptions};

use super::*;

fn asking(budget: usize) -> Server {
    let options = RequestsOptions { id_length: 1, window: 1, ..Default::default() };
    Server::with(with_budget(budget), Default::default(), move |it| {
        add!(it, Requests::new(it, options.clone())?)
    })
}

fn with_a_full_window(server: &Server) -> (std::net::TcpStream, Channel) {
    let (mut peer, channel) = server.connect();
    let _ = channel.request("0", HOUR).unwrap();
    read_exactly(&mut peer, 1);
    (peer, channel)
}

fn ask(channel: &Channel, id: u8) -> Request {
    channel.request(vec![id; MIB], HOUR).unwrap()
}

#[test]
fn they_count_until_they_leave_and_close_the_largest_holder() {
    let server = asking(4 * MIB);
    let ((_small_peer, small), (_large_peer, large)) =
        (with_a_full_window(&server), with_a_full_window(&server));
    let kept = ask(&small, 1);
    await_buffered(&server.engine, MIB..);
    let lost = [1, 2, 3].map(|id| ask(&large, id));
    assert_eq!(closed(&large), "memory_budget");
    lost.iter().for_each(|it| assert_eq!(kind(it.wait()), ErrorKind::NotSent));
    assert!(small.is_open() && kept.cancel());
    await_buffered(&server.engine, ..=0);
}

#[test]
fn a_quota_sees_them_without_further_traffic() {
    let server = asking(64 * MIB);
    let (mut peer, channel) = server.connect();
    channel.set_limits(QuotaOptions { buffered_bytes: Some(MIB / 2), ..Default::default() }).unwrap();
    let _ = channel.request("0", HOUR).unwrap();
    read_exactly(&mut peer, 1);
    let _ = ask(&channel, 1);
    assert_eq!(closed(&channel), "over_quota");
}

#[test]
fn a_shared_payload_counts_once() {
    let (server, payload) = (asking(4 * MIB), Buffer::from(&vec![1; MIB][..]));
    let ends: Vec<_> = (0..8).map(|_| with_a_full_window(&server)).collect();
    ends.iter().for_each(|(_, channel)| _ = channel.request(&payload, HOUR).unwrap());
    await_buffered(&server.engine, MIB..2 * MIB);
    assert!(ends.iter().all(|(_, channel)| channel.is_open()));
}
