//! Tasks, each worker's state, and stopping.

use std::io::Write;
use std::sync::mpsc;
use std::time::Instant;

use ferrule::codec::Lines;

use super::*;

fn block(pool: &WorkerPool, gate: &Gate) -> Promise<()> {
    let (gate, before) = (gate.clone(), pool.stats().running);
    let blocked = pool
        .submit(move || {
            gate.pass("*");
            Ok(())
        })
        .unwrap();
    eventually("the task had begun", || pool.stats().running > before && pool.stats().queued == 0);
    blocked
}

#[test]
fn a_task_gives_its_value_its_error_or_its_panic() {
    let (_engine, pool) = start(2, 10);
    assert!(pool.submit(|| Ok(is_worker_thread())).unwrap().wait(PATIENCE).unwrap() && !is_worker_thread());
    let failed = pool.submit::<()>(|| Err(Error::handler("no"))).unwrap();
    assert_fails(failed.wait(PATIENCE), ErrorKind::Handler, &["no"]);
    assert_fails(pool.submit::<()>(|| panic!("oh")).unwrap().wait(PATIENCE), ErrorKind::Handler, &["oh"]);
}

#[test]
fn a_full_pool_refuses_tasks_and_a_cancelled_one_never_runs() {
    let ((_engine, pool), gate, log) = (start(1, 1), Gate::default(), Log::default());
    let running = block(&pool, &gate);
    let theirs = log.clone();
    let waiting = pool
        .submit(move || {
            theirs.push("ran");
            Ok(())
        })
        .unwrap();
    assert_fails(pool.submit(|| Ok(())), ErrorKind::Overloaded, &["queue_limit of 1"]);
    assert!(waiting.cancel() && !running.cancel());
    gate.open("*");
    eventually("the pool was idle", || matches!(pool.stats(), WorkerPoolStats { queued: 0, running: 0, .. }));
    assert_eq!((log.count("ran"), pool.stats().rejected), (0, 1));
}

#[test]
fn done_runs_on_the_loop_under_a_hold_and_a_full_pool_pauses_the_channel() {
    let ((_engine, pool), gate, seen) = (start(1, 1), Gate::default(), Log::default());
    block(&pool, &gate);
    let (theirs, log) = (pool.clone(), seen.clone());
    let submit = on_message(move |cx, line| {
        let (line, place) = (line.text()?.to_owned(), cx.handle());
        log.push(&line);
        let done = move |upper: Result<String>| {
            place.write(format!("{} {}", upper.unwrap(), is_loop_thread())).unwrap()
        };
        theirs.submit_for(cx.channel(), move || Ok(line.to_uppercase()), done)
    });
    let mut test = test_channel!(Lines::default(), submit);
    test.receive(b"a\nb\nc\n");
    test.end_input();
    assert_eq!(seen.all(), ["a", "b"]);
    assert_eq!(kind(pool.submit_for(test.channel(), || Ok(()), |_| panic!())), ErrorKind::Overloaded);
    gate.open("*");
    assert_sends(&mut test, "A true\nB true\nC true\n");
    assert_eq!(await_close(&mut test), "peer_closed");
}

#[test]
fn a_late_result_reaches_no_newer_connection() {
    let ((_engine, pool), gate, (report, reported)) = (start(1, 10), Gate::default(), mpsc::channel());
    let server = Server::start(line_echo);
    let (client, channel) = server.connect();
    let (theirs, old) = (gate.clone(), channel.clone());
    let done = move |_| report.send(kind(old.write("late"))).unwrap();
    pool.submit_for(
        &channel,
        move || {
            theirs.pass("*");
            Ok(())
        },
        done,
    )
    .unwrap();
    reset(client);
    closed(&channel);
    let (mut newer, _) = server.connect();
    gate.open("*");
    assert_eq!(reported.recv_timeout(PATIENCE), Ok(ErrorKind::Closed));
    assert_echoes(&mut newer);
}

#[test]
fn each_worker_has_its_state_from_start_to_stop() {
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let (options, theirs) = (WorkerPoolOptions { workers: 3, ..Default::default() }, log.clone());
    let open = move |index| {
        theirs.push(format_args!("start {index}"));
        let log = theirs.clone();
        Ok(Box::new(OnDrop(move || log.push(format_args!("stop {}", is_worker_thread())))) as Box<dyn Send>)
    };
    let pool = engine.worker_pool_with(options, open).unwrap();
    assert_eq!([0, 1, 2].map(|index| log.count(&format!("start {index}"))), [1; 3]);
    let lend =
        || with_worker_state(|_: &mut Box<dyn Send>| kind(with_worker_state(|_: &mut Box<dyn Send>| ())));
    assert_eq!(pool.submit(lend).unwrap().wait(PATIENCE).unwrap(), ErrorKind::NotFound);
    assert_eq!(kind(lend()), ErrorKind::NotFound);
    engine.stop().unwrap();
    assert_eq!(log.count("stop true"), 3);
    assert_eq!(kind(pool.submit(|| Ok(()))), ErrorKind::Closed);
    assert_eq!(kind(engine.worker_pool(Default::default())), ErrorKind::Closed);
}

#[test]
fn a_failed_start_stops_the_other_workers() {
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let theirs = log.clone();
    let open = move |index| {
        if index == 2 {
            Err(Error::handler("no database"))
        } else {
            Ok(Box::new(theirs.on_drop("stop")) as Box<dyn Send>)
        }
    };
    assert_fails(engine.worker_pool_with(Default::default(), open), ErrorKind::Handler, &["no database"]);
    assert_eq!(log.count("stop"), 7);
    let none = WorkerPoolOptions { workers: 0, ..Default::default() };
    assert_fails(engine.worker_pool(none), ErrorKind::InvalidArgument, &["workers"]);
}

#[test]
fn stopping_finishes_queued_work_and_sends_its_replies() {
    let ((engine, pool), script) = (start(1, 100), Script::default());
    let (theirs, their_pool) = (script.clone(), pool.clone());
    let listener =
        engine.listen("127.0.0.1:0", move |it| add!(it, Lines::default(), theirs.ordered(&their_pool)));
    let mut client = dial(listener.unwrap().address());
    client.write_all(b"slow\na\nb\n").unwrap();
    script.log.wait_for("slow");
    let task = pool.submit(|| Ok(1)).unwrap();
    engine.request_stop(PATIENCE).unwrap();
    assert!(!engine.wait(ms(50)).unwrap());
    script.gate.open("slow");
    assert_eq!(read_all(&mut client), b"slow\na\nb\n");
    drop(client);
    assert!(engine.wait(PATIENCE).unwrap());
    assert_eq!((script.log.count("closed"), task.result().unwrap().unwrap()), (1, 1));
}

#[test]
fn a_drain_tells_the_handler_after_its_messages_and_reports_what_it_cuts() {
    struct Polite(Script);
    impl Handler for Polite {
        fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            self.0.on_message(cx, message)
        }
        fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.write("goodbye")
        }
    }
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let [mut finishing, mut stuck] =
        [(); 2].map(|()| lines(Offload::new(&pool, Polite(script.clone())).unwrap()));
    finishing.receive(b"slow1\na\n");
    stuck.receive(b"slow2\n");
    let reports = [&finishing, &stuck].map(|test| test.channel().drain(ms(1000)).unwrap());
    finishing.run();
    script.gate.open("slow1");
    assert_sends(&mut finishing, "slow1\na\ngoodbye\n");
    assert_eq!(await_close(&mut finishing), "drained");
    stuck.advance(ms(1000));
    await_close(&mut stuck);
    let cuts = reports.map(|report| report.result().unwrap().unwrap().cuts);
    assert_eq!((cuts[0].len(), &*cuts[1][0].what), (0, "offloaded work"));
    script.gate.open("*");
}

#[test]
fn the_deadline_cancels_queued_work_and_leaves_a_stuck_worker_behind() {
    let ((engine, pool), gate) = (start(1, 100), Gate::default());
    let (stuck, queued) = (block(&pool, &gate), pool.submit(|| Ok(())).unwrap());
    let started = Instant::now();
    engine.request_stop(ms(50)).unwrap();
    assert!(engine.wait(PATIENCE).unwrap() && started.elapsed() >= ms(50));
    assert_fails(queued.result().unwrap(), ErrorKind::Cancelled, &["stopped"]);
    assert!(stuck.result().is_none());
    assert_eq!(engine.stop_report().unwrap().to_string(), "work not run (1)\nstuck workers (1)");
    gate.open("*");
    stuck.wait(PATIENCE).unwrap();
}

#[test]
fn a_worker_cannot_wait_for_its_own_engine() {
    let (engine, pool) = start(1, 10);
    let engine = Arc::new(engine);
    let theirs = engine.clone();
    assert_eq!(
        pool.submit(move || Ok(kind(theirs.wait(HOUR)))).unwrap().wait(PATIENCE).unwrap(),
        ErrorKind::WouldDeadlock
    );
}

#[test]
fn a_channel_that_outlives_its_pool_closes() {
    let ((engine, pool), script) = (start(1, 10), Script::default());
    let mut test = lines(script.ordered(&pool));
    engine.stop().unwrap();
    test.receive(b"a\n");
    assert_eq!((await_close(&mut test), test.take_error().unwrap().kind()), ("error", ErrorKind::Closed));
}
