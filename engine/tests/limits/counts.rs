//! Handlers, events, tasks and memberships.

use super::*;

#[test]
fn a_pipeline_takes_128_handlers_and_still_carries_a_message() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    let pipeline = test.channel().pipeline();
    let relay = || {
        on_message(|cx, message| {
            cx.pass(message);
            Ok(())
        })
    };
    (1..128).for_each(|_| _ = pipeline.add(relay()).unwrap());
    pipeline.add_named("last", relay()).unwrap();
    assert_fails(pipeline.add(relay()), ErrorKind::Capacity, &["128 handlers"]);
    pipeline.replace("last", echo()).unwrap();
    test.receive(b"deep");
    assert_eq!(test.take_sent(), b"deep");
}

#[test]
fn events_for_a_blocked_loop_are_refused_past_the_budget() {
    let server = Server::with(with_budget(2 * MIB), Default::default(), no_handlers);
    let ((_peer, channel), event) = (server.connect(), Object::new(()));
    let release = hold_up(&server.engine.loops()[0]);
    let refusal = (0..MIB).try_for_each(|_| channel.fire(&event));
    assert_fails(refusal, ErrorKind::Overloaded, &["memory_budget"]);
    drop(release);
    await_buffered(&server.engine, ..=0);
}

#[test]
fn tasks_for_a_blocked_loop_are_refused_past_the_budget() {
    let engine = Engine::start(with_budget(100 * MIB)).unwrap();
    let event_loop = &engine.loops()[0];
    let release = hold_up(event_loop);
    (0..100 * KIB).for_each(|_| event_loop.execute(|| ()).unwrap());
    assert_fails(event_loop.execute(|| ()), ErrorKind::Overloaded, &["102400 tasks", "memory_budget"]);
    engine.set_memory_budget(MIB).unwrap();
    drop(release);
    eventually("there was room again", || event_loop.execute(|| ()).is_ok());
}

#[test]
fn a_channel_with_many_memberships_leaves_each_by_call_or_at_its_close() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    let (channel, registry) = (test.channel().clone(), Registry::new());
    let groups: Vec<_> = (0..100).map(|_| Group::new()).collect();
    channel.set_limits(QuotaOptions::default()).unwrap();
    for (number, group) in groups.iter().enumerate() {
        assert!(group.add(&channel).unwrap() && !group.add(&channel).unwrap());
        registry.register(number.to_string(), &channel).unwrap();
    }
    for (number, group) in groups.iter().enumerate().skip(3) {
        assert!(group.remove(&channel).unwrap() && !group.contains(&channel).unwrap());
        assert!(registry.remove(number.to_string()).unwrap().is_some());
    }
    assert_eq!((channel.groups().unwrap().len(), channel.quotas().unwrap().len()), (3, 1));
    groups.iter().for_each(|group| group.broadcast("x").unwrap());
    assert_eq!(test.take_sent(), b"xxx");
    test.reset();
    assert!(registry.is_empty().unwrap() && groups.iter().all(|group| group.is_empty().unwrap()));
}
