//! A socket that fills up. UDP on loopback never does, so a Unix datagram socket stands in for it.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use super::UdpOptions;
use crate::{Address, Engine, EngineOptions, ErrorKind};

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn what_the_kernel_refuses_waits_in_a_bounded_backlog_and_keeps_its_boundaries() {
    let engine = Engine::start(EngineOptions { loops: Some(1), ..Default::default() }).unwrap();
    let (own, peer) = UnixDatagram::pair().unwrap();
    own.set_nonblocking(true).unwrap();
    peer.set_read_timeout(Some(PATIENCE)).unwrap();
    let (home, options) = (engine.next_loop(), UdpOptions { hard_limit: 2 << 20, ..Default::default() });
    let channel = home.new_channel(Address::unix("pair").unwrap(), options.for_channel(), false, true);
    let channel = home.start(channel, Some(own.into()), Some(options), |_| Ok(())).wait(PATIENCE).unwrap();

    let datagram = |number: usize| vec![number as u8; [0, 1, 700, 5000, 40_000][number % 5]];
    let mut promises = Vec::new();
    let refusal = loop {
        match channel.write_with_promise(datagram(promises.len())) {
            Ok(promise) => promises.push(promise),
            Err(error) => break error,
        }
    };
    assert_eq!(refusal.kind(), ErrorKind::Overloaded);
    assert!(!channel.is_writable() && channel.backlog().unwrap() < 3 << 20);

    channel.close().unwrap();
    let mut bytes = vec![0; 1 << 16];
    for (number, promise) in promises.iter().enumerate() {
        let len = peer.recv(&mut bytes).unwrap();
        assert!(bytes[..len] == datagram(number), "datagram {number} has changed");
        promise.wait(PATIENCE).unwrap();
    }
    assert_eq!(channel.closed().unwrap().wait(PATIENCE).unwrap().name(), "local");
}
