//! Full queues, pauses and fairness.

use std::io::Write;
use std::net::Shutdown;

use ferrule::codec::Lines;

use super::*;

/// Notes each message on the loop, and answers pings there.
fn watcher(log: &Log) -> impl Handler {
    let log = log.clone();
    on_message(move |cx, message| {
        log.push(message.text()?);
        if message.bytes() == b"ping" {
            cx.write("pong")
        } else {
            cx.pass(message);
            Ok(())
        }
    })
}

fn ahead(queue_ahead: usize) -> OffloadOptions {
    OffloadOptions { queue_ahead, ..Default::default() }
}

#[test]
fn one_worker_and_a_queue_of_four_take_a_thousand_lines_in_order() {
    let ((_engine, pool), script, seen) = (start(1, 4), Script::default(), Log::default());
    let theirs = (script.clone(), pool.clone(), seen.clone());
    let server = Server::start(move |pipeline| {
        let (script, pool, seen) = &theirs;
        add!(pipeline, Lines::default(), watcher(seen), script.ordered(pool).with_options(ahead(0))?)
    });
    let (mut client, channel) = server.connect();
    let request = format!("slow\n{}", numbered(1000));
    client.write_all(request.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    script.log.wait_for("slow");
    std::thread::sleep(ms(50));
    assert!(seen.all().len() <= 5 && pool.stats().queued <= 4, "{:?}", seen.all());

    script.gate.open("slow");
    assert_eq!(read_all(&mut client), request.as_bytes());
    assert_eq!(closed(&channel), "peer_closed");
    script.log.wait_for("closed");
    assert_eq!(script.log.all().join("\n"), request + "closed");
    assert_eq!((pool.stats().queued, server.engine.stats().buffered_bytes), (0, 0));
}

#[test]
fn the_users_pause_and_the_pools_add_up() {
    let ((_engine, pool), script, seen) = (start(1, 100), Script::default(), Log::default());
    let options = OffloadOptions { queue_limit: 2, ..Default::default() };
    let mut test =
        test_channel!(Lines::default(), watcher(&seen), script.ordered(&pool).with_options(options)?);
    test.receive(b"slow\n");
    run_until(&mut test, "the first had begun", |_| script.log.count("slow") == 1);
    test.receive(b"a\nb\nc\n");
    let before = seen.all();
    assert!(!before.contains(&"c".into()));

    test.channel().pause().and(test.channel().resume()).and(test.channel().pause()).unwrap();
    test.run();
    script.gate.open("slow");
    assert_sends(&mut test, &(before.join("\n") + "\n"));
    eventually("the worker was idle", || pool.stats().running == 0);
    test.run();
    assert_eq!(seen.all(), before);
    test.channel().resume().unwrap();
    run_until(&mut test, "the rest had come", |_| script.log.count("c") == 1);
}

#[test]
fn heartbeats_are_answered_while_the_pool_is_full() {
    let ((_engine, pool), script, seen) = (start(1, 2), Script::default(), Log::default());
    let mut flooding = lines(script.ordered(&pool));
    flooding.receive(format!("slow\n{}", numbered(100)).as_bytes());
    script.log.wait_for("slow");
    let mut test = test_channel!(Lines::default(), watcher(&seen), script.ordered(&pool));
    test.receive(b"a\nb\nping\n");
    assert_eq!(test.take_sent(), b"pong\n");
    test.receive(numbered(100).as_bytes());
    assert!(seen.all().len() <= 9);
    script.gate.open("slow");
    assert_sends(&mut test, &format!("a\nb\n{}", numbered(100)));
}

#[test]
fn large_messages_pause_by_their_size_and_count_against_the_budget() {
    let ((_engine, pool), gate) = (start(1, 1000), Gate::default());
    let (theirs, ours) = (gate.clone(), pool.clone());
    let server = Server::start(move |pipeline| {
        let gate = theirs.clone();
        let count = on_message(move |cx, frame| {
            gate.pass("*");
            cx.write([(frame.bytes() == pattern(300 * KIB)).into()])
        });
        add!(pipeline, codec::LengthField::default(), Offload::new(&pool, count)?)
    });
    let (mut client, _) = server.connect();
    let mut sender = client.try_clone().unwrap();
    let sending = std::thread::spawn(move || sender.write_all(&framed(&pattern(300 * KIB)).repeat(20)));
    eventually("the queue was charged", || server.engine.stats().buffered_bytes >= 900 * KIB as u64);
    std::thread::sleep(ms(50));
    assert!(ours.stats().queued <= 4);
    gate.open("*");
    assert_eq!(read_exactly(&mut client, 100), framed(&[1]).repeat(20));
    sending.join().unwrap().unwrap();
    eventually("the charge was given back", || server.engine.stats().buffered_bytes == 0);
}

#[test]
fn rejections_keep_their_place_among_the_replies() {
    let ((_engine, pool), script) = (start(1, 2), Script::default());
    let rejecting =
        || script.ordered(&pool).with_options(ahead(0)).unwrap().on_reject(|cx, _| cx.write("busy"));
    let mut test = lines(rejecting());
    let mut idle = lines(
        Offload::new(&pool, echo())
            .unwrap()
            .with_options(ahead(0))
            .unwrap()
            .on_reject(|cx, _| cx.write("busy")),
    );
    test.receive(b"slow\n");
    script.log.wait_for("slow");
    test.receive(b"a\nb\nc\nd\n");
    idle.receive(b"e\n");
    assert_eq!((test.take_sent(), idle.take_sent()), (vec![], b"busy\n".to_vec()));
    assert!(matches!(pool.stats(), WorkerPoolStats { queued: 2, running: 1, rejected: 3, .. }));
    script.gate.open("slow");
    assert_sends(&mut test, "slow\na\nb\nbusy\nbusy\n");
    eventually("the queue was empty", || pool.stats().queued == 0);
    test.receive(b"f\n");
    assert_sends(&mut test, "f\n");
}

#[test]
fn a_peer_that_does_not_read_holds_up_its_queue_and_no_worker() {
    let ((_engine, pool), log) = (start(1, 1000), Log::default());
    let theirs = log.clone();
    let reply = on_message(move |cx, _| {
        theirs.push("request");
        cx.write(vec![b'x'; 512 * KIB - 1])
    });
    let mut test = lines(Offload::new(&pool, reply).unwrap());
    test.set_send_window(Some(0));
    test.receive(numbered(50).as_bytes());
    run_until(&mut test, "the worker had stopped", |_| {
        log.count("request") >= 2 && pool.stats().running == 0
    });
    assert_eq!(pool.submit(|| Ok(7)).unwrap().wait(PATIENCE).unwrap(), 7);
    assert!(log.count("request") <= 4);
    test.set_send_window(None);
    let mut size = 0;
    run_until(&mut test, "all had been sent", |test| {
        size += test.take_sent().len();
        size == 25 * MIB
    });
}

#[test]
fn a_channel_with_a_long_queue_takes_turns_with_the_others() {
    let (_engine, pool) = start(1, 1000);
    for is_parallel in [false, true] {
        let (gate, log) = (Gate::default(), Log::default());
        let (their_gate, their_log) = (gate.clone(), log.clone());
        let make = move || {
            let (gate, log) = (their_gate.clone(), their_log.clone());
            Ok(on_message(move |_, line| {
                log.push(line.text()?);
                gate.pass(line.text()?);
                std::thread::sleep(ms(2));
                Ok(())
            }))
        };
        let stage = || {
            if is_parallel { Offload::parallel(&pool, make.clone()) } else { Offload::new(&pool, make()?) }
        };
        let (mut flooding, mut modest) = (lines(stage().unwrap()), lines(stage().unwrap()));
        flooding.receive(numbered(50).as_bytes());
        log.wait_for("0");
        modest.receive(b"modest\n");
        gate.open("*");
        eventually("all had run", || log.all().len() == 51);
        assert!(log.all().iter().position(|it| it == "modest") < Some(50), "{:?}", log.all());
    }
}

#[test]
fn a_pause_for_a_full_queue_stops_the_idle_clock() {
    let ((_engine, pool), script) = (start(1, 100), Script::default());
    let idle = handlers::Idle::new(handlers::IdleOptions {
        read: Some(ms(1000)),
        close: true,
        ..Default::default()
    });
    let options = OffloadOptions { queue_limit: 8, ..Default::default() };
    let mut test = test_channel!(idle?, Lines::default(), script.ordered(&pool).with_options(options)?);
    test.receive(b"slow\n");
    script.log.wait_for("slow");
    test.receive(numbered(20).as_bytes());
    test.advance(ms(3000));
    script.gate.open("slow");
    assert_sends(&mut test, &format!("slow\n{}", numbered(20)));
    assert_eq!(reason(&mut test), "still open");
}

#[test]
fn many_channels_on_several_loops_lose_and_reorder_nothing() {
    let (_engine, pool) = start(3, 64);
    let (made, theirs) = (std::sync::atomic::AtomicUsize::new(0), pool.clone());
    let server = Server::with(loops(2), Default::default(), move |pipeline| {
        let pass_on = || {
            Ok(on_message(|cx, line| {
                cx.pass(line);
                Ok(())
            }))
        };
        let first = match made.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 3 {
            0 => Offload::new(&theirs, pass_on()?),
            1 => Offload::parallel(&theirs, pass_on),
            _ => Offload::parallel(&theirs, pass_on)?.by_key(|line| Ok(line.bytes().len() as u64)),
        };
        add!(pipeline, Lines::default(), first?, Offload::new(&theirs, echo())?)
    });
    std::thread::scope(|scope| {
        for (mut client, _) in (0..9).map(|_| server.connect()) {
            scope.spawn(move || {
                let request = numbered(2000);
                request.as_bytes().chunks(997).for_each(|chunk| client.write_all(chunk).unwrap());
                client.shutdown(Shutdown::Write).unwrap();
                assert!(read_all(&mut client) == request.as_bytes());
            });
        }
    });
    assert_eq!(pool.stats().queued, 0);
}

#[test]
fn a_tenant_at_its_limit_of_work_waits_and_occupies_no_worker() {
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let mut tenant = [script.ordered(&pool), script.ordered(&pool), script.parallel(&pool)].map(lines);
    tenant.iter().for_each(|test| quota.add(test.channel()).unwrap());
    tenant[0].receive(b"slow\n");
    script.log.wait_for("slow");
    tenant[1].receive(b"a\nb\n");
    tenant[2].receive(b"c\nd\n");
    let log = script.log.clone();
    let task = move || {
        log.push("task");
        Ok(())
    };
    pool.submit_for(tenant[1].channel(), task, drop).unwrap();

    let mut other = lines(script.ordered(&pool));
    other.receive(b"other\n");
    assert_sends(&mut other, "other\n");
    assert_eq!((script.log.all().join(" "), pool.stats().queued), ("slow other".into(), 5));
    script.gate.open("slow");
    eventually("all had run", || {
        tenant.iter_mut().for_each(TestChannel::run);
        script.log.all().len() == 7 && quota.usage().unwrap().work == 0
    });
    assert_sends(&mut tenant[1], "a\nb\n");
    assert_sends(&mut tenant[2], "c\nd\n");
}

#[test]
fn a_tenant_that_reconnects_stays_within_its_limit_of_work() {
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let [mut first, mut gone] = [script.ordered(&pool), script.ordered(&pool)].map(lines);
    [&first, &gone].iter().for_each(|test| quota.add(test.channel()).unwrap());
    first.receive(b"slow\n");
    script.log.wait_for("slow");
    gone.receive(b"silent\n");
    gone.reset();
    assert_eq!((await_close(&mut gone), gone.channel().quotas().unwrap().len()), ("io", 0));

    assert_eq!(pool.submit(|| Ok(7)).unwrap().wait(PATIENCE).unwrap(), 7);
    assert_eq!((script.log.all(), pool.stats().queued), (vec!["slow".to_owned()], 1));
    script.gate.open("slow");
    run_until(&mut gone, "its work had run", |_| script.log.count("closed") == 1);
    assert_eq!(script.log.all(), ["slow", "silent", "closed"]);
}

#[test]
fn messages_that_wait_for_their_own_quota_or_peer_leave_the_pool_to_others() {
    let ((_engine, pool), script) = (start(2, 20), Script::default());
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let mut tenant = [(); 4].map(|()| lines(script.ordered(&pool)));
    tenant.iter().for_each(|test| quota.add(test.channel()).unwrap());
    tenant[0].receive(b"slow\n");
    script.log.wait_for("slow");
    tenant[1..].iter_mut().for_each(|test| test.receive(numbered(30).as_bytes()));

    let mut unread = lines(Offload::new(&pool, on_message(|cx, _| cx.write(vec![b'x'; 2 * MIB]))).unwrap());
    unread.set_send_window(Some(0));
    unread.receive(numbered(19).as_bytes());
    run_until(&mut unread, "it waited for its peer", |test| {
        test.channel().backlog().unwrap() > MIB && pool.stats().running == 1
    });

    let mut other = lines(script.ordered(&pool).on_reject(|cx, _| cx.write("busy")));
    other.receive(numbered(19).as_bytes());
    assert_sends(&mut other, &numbered(19));
    assert_eq!(pool.submit(|| Ok(7)).unwrap().wait(PATIENCE).unwrap(), 7);
    script.gate.open("slow");
    eventually("the tenant's had run", || {
        tenant.iter_mut().for_each(TestChannel::run);
        script.log.count("29") == 3
    });
}

#[test]
fn a_message_that_shares_a_large_read_counts_as_all_that_it_pins() {
    let ((_engine, pool), script) = (start(1, 100), Script::default());
    for stage in script.each_way(&pool) {
        let quota = Quota::new(QuotaOptions::default()).unwrap();
        let mut test = test_channel!(stage);
        quota.add(test.channel()).unwrap();
        test.receive(b"slow");
        // The first is copied. Each of the others has a block of 512 KiB to itself.
        (0..6).for_each(|_| test.receive(&[b'x'; 128 * KIB]));
        let held = quota.usage().unwrap().buffered_bytes as usize;
        assert!((MIB..MIB + 256 * KIB).contains(&held), "{held}");
    }
    script.gate.open("slow");
}

#[test]
fn tasks_that_wait_for_their_quota_pause_their_channel_and_leave_the_pool_to_others() {
    let ((_engine, pool), script) = (start(2, 2), Script::default());
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let mut slow = lines(script.ordered(&pool));
    let mut tenant = [(); 3].map(|()| {
        let pool = pool.clone();
        let submit = on_message(move |cx, line| {
            let (reply, line) = (cx.handle(), line.bytes().to_vec());
            pool.submit_for(cx.channel(), || Ok(line), move |line| reply.write(line.unwrap()).unwrap())
        });
        test_channel!(Lines::default(), submit)
    });
    tenant.iter().chain([&slow]).for_each(|test| quota.add(test.channel()).unwrap());
    slow.receive(b"slow\n");
    script.log.wait_for("slow");
    tenant.iter_mut().for_each(|test| test.receive(numbered(10).as_bytes()));
    assert_eq!(pool.stats().queued, 3);
    assert_eq!(pool.submit(|| Ok(7)).unwrap().wait(PATIENCE).unwrap(), 7);

    script.gate.open("slow");
    let mut sent = [(); 3].map(|()| Vec::new());
    eventually("all were answered", || {
        slow.run();
        for (test, sent) in tenant.iter_mut().zip(&mut sent) {
            test.run();
            sent.extend(test.take_sent());
        }
        sent.iter().all(|it| it.len() == numbered(10).len())
    });
    assert_eq!(pool.stats().queued, 0);
}
