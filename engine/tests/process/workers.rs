//! What a worker pool leaves in its process: after a stop, and after a fork.

use std::io::Write;
use std::net::Shutdown;
use std::sync::mpsc;

use ferrule::codec::Lines;
use ferrule::*;

use crate::guest::fork;
use crate::support::*;
use crate::{alone, engine_threads};

#[test]
fn a_stop_leaves_no_thread_and_no_buffer() {
    let process = alone();
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(WorkerPoolOptions { workers: 1, queue_limit: 4 }).unwrap();
    let setup =
        move |pipeline: &Pipeline| add!(pipeline, Lines::default(), Offload::parallel(&pool, || Ok(echo()))?);
    let mut client = dial(engine.listen("127.0.0.1:0", setup).unwrap().address());
    client.write_all(&b"line\n".repeat(1000)).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(&mut client), b"line\n".repeat(1000));
    engine.stop().unwrap();
    eventually("the threads had gone", || engine_threads() == 0);
    assert_eq!(process.log.all(), [""; 0]);
}

#[test]
fn a_stuck_worker_and_unrun_work_are_logged() {
    let process = alone();
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(WorkerPoolOptions { workers: 1, queue_limit: 4 }).unwrap();
    let (_release, released) = mpsc::channel::<()>();
    pool.submit(move || Ok(released.recv().is_ok())).unwrap();
    eventually("the worker was stuck", || pool.stats().queued == 0);
    pool.submit(|| Ok(())).unwrap();
    engine.request_stop(ms(10)).unwrap();
    assert!(engine.wait(PATIENCE).unwrap());
    let log = process.log.all().join("\n");
    assert!(log.contains("1 messages and tasks not run") && log.contains("1 workers left behind"), "{log}");
}

#[test]
fn a_child_cannot_use_its_parents_pool_and_starts_its_own() {
    let _alone = alone();
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(Default::default()).unwrap();
    let theirs = pool.clone();
    let in_child = move || {
        assert_eq!(
            [kind(theirs.submit(|| Ok(()))), kind(Offload::new(&theirs, echo()))],
            [ErrorKind::Forked; 2]
        );
        assert!(!is_worker_thread());
        let engine = Engine::start(loops(1)).unwrap();
        let own = engine.worker_pool(Default::default()).unwrap();
        assert_eq!(own.submit(|| Ok(7)).unwrap().wait(PATIENCE).unwrap(), 7);
    };
    pool.submit(move || {
        fork(in_child).assert_succeeds();
        Ok(())
    })
    .unwrap()
    .wait(PATIENCE)
    .unwrap();
}
