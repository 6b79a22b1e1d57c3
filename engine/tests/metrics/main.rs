//! Snapshots, the state of single channels, and the admin endpoint.

#[path = "../engine/support.rs"]
mod support;

#[cfg(feature = "http")]
mod admin;
mod counters;
#[cfg(feature = "http")]
mod prometheus;
mod states;

use ferrule::*;

/// The value of `ferrule_NAME`, written as `NAME label=value ...`.
#[track_caller]
fn value(engine: &Engine, query: &str) -> f64 {
    let mut words = query.split(' ');
    let name = format!("ferrule_{}", words.next().unwrap());
    let labels: Vec<_> = words.map(|it| it.split_once('=').unwrap()).collect();
    engine.snapshot().unwrap().value(&name, &labels).unwrap()
}

/// Waits until the value is `expected`.
#[track_caller]
fn reaches(engine: &Engine, query: &str, expected: usize) {
    let deadline = std::time::Instant::now() + support::PATIENCE;
    while value(engine, query) != expected as f64 && std::time::Instant::now() < deadline {
        std::thread::sleep(support::ms(1));
    }
    assert_eq!(value(engine, query), expected as f64, "{query}");
}

/// The status and the body of the answer to a request with this head.
#[cfg(feature = "http")]
fn ask(address: &Address, head: &str) -> (u16, String) {
    use std::io::Write;
    let mut stream = support::dial(address);
    stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
    let answer = String::from_utf8(support::read_all(&mut stream)).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

#[cfg(feature = "http")]
fn get(address: &Address, target: &str) -> (u16, String) {
    ask(address, &format!("GET {target} HTTP/1.0\r\nHost: {address}"))
}
