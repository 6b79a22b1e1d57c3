//! The floor under the engine's descriptors.

use std::os::unix::net::UnixStream;

use ferrule::*;

use crate::support::*;
use crate::{alone, count_in};

const FLOOR: usize = 512;

fn sockets_above_the_floor() -> usize {
    count_in("/proc/self/fd", |entry| {
        let number = entry.file_name().and_then(|name| name.to_str()?.parse().ok());
        Ok(number >= Some(FLOOR) && entry.read_link()?.to_string_lossy().starts_with("socket:"))
    })
}

#[test]
fn every_kind_of_socket_lies_above_the_floor() {
    let _alone = alone();
    let engine = Engine::start(EngineOptions { descriptor_floor: FLOOR, ..loops(1) }).unwrap();
    let listener = engine.listen("127.0.0.1:0", line_echo).unwrap();
    assert_eq!(sockets_above_the_floor(), 1);

    engine.connect(listener.address(), no_handlers).unwrap().wait(PATIENCE).unwrap();
    eventually("both ends were open", || engine.stats().open_channels == 2);
    assert_eq!(sockets_above_the_floor(), 3);

    let ((ours, mut peer), (own, _)) = (UnixStream::pair().unwrap(), plain_listener());
    engine.adopt(&ours, Default::default(), line_echo).unwrap().wait(PATIENCE).unwrap();
    engine.adopt_listener(&own, &Default::default(), &Default::default(), line_echo).unwrap();
    assert_echoes(&mut peer);
    assert_eq!(sockets_above_the_floor(), 5);
}

#[test]
fn a_connect_with_no_room_above_the_floor_fails_and_takes_no_low_descriptor() {
    let _alone = alone();
    let engine = Engine::start(EngineOptions { descriptor_floor: FLOOR, ..loops(1) }).unwrap();
    let listener = engine.listen("127.0.0.1:0", no_handlers).unwrap();
    let limit = set_descriptor_limit(|_| FLOOR as u64 + 1);
    let refused = engine.connect(listener.address(), no_handlers).unwrap().wait(PATIENCE);
    set_descriptor_limit(|_| limit);
    assert_eq!(refused.unwrap_err().errno(), Some(libc::EMFILE));
}
