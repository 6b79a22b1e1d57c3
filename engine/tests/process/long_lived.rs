//! Groups, registries and idle timers leave nothing behind.

use std::os::unix::net::UnixStream;

use ferrule::handlers::{Idle, IdleOptions};
use ferrule::*;

use crate::allocations::heap_bytes;
use crate::alone;
use crate::support::*;

#[test]
fn fifty_thousand_channels_with_idle_timers_names_and_keys_come_and_go() {
    let _alone = alone();
    let (engine, registry) = (Engine::start(on_caller()).unwrap(), Registry::new());
    let idle = Idle::new(IdleOptions { read: Some(HOUR), ..Default::default() }).unwrap();
    let round = |round: usize| {
        let arrive = |index| {
            let (name, (ours, theirs)) = (format!("{round} {index}"), UnixStream::pair().unwrap());
            let connecting = engine.adopt(&ours, Default::default(), |it| add!(it, idle.clone())).unwrap();
            registry.register(&name, connecting.channel()).unwrap();
            engine.group(&name).unwrap().add(connecting.channel()).unwrap();
            (name, theirs)
        };
        let peers: Vec<_> = (0..100).map(arrive).collect();
        turn_until(&engine, "all were open", || engine.stats().open_channels == 100);
        for (name, _peer) in peers {
            engine.group(&name).unwrap().broadcast(name).unwrap();
        }
        turn_until(&engine, "all had closed", || engine.stats().open_channels == 0);
    };
    (0..10).for_each(round);
    let before = heap_bytes();
    (10..510).for_each(round);
    assert!(heap_bytes() - before < 64 * KIB as isize, "{} bytes were left", heap_bytes() - before);
    assert!(registry.is_empty().unwrap() && engine.stats().buffered_bytes == 0);
    assert!(engine.next_timeout().unwrap().is_none_or(|next| next < HOUR / 2));
}
