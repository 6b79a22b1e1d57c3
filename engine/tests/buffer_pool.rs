//! The pool's figures, which are process-wide, so these tests take turns.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};
use std::{fs, thread};

use ferrule::ErrorKind;
use ferrule::buffer::{Buffer, BufferHandle, pool_stats, trim_pool};

const MIB: usize = 1 << 20;

/// Runs `test` on a thread that has exited, cache and all, before the next test starts.
fn alone(test: fn()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    trim_pool();
    thread::spawn(test).join().unwrap();
    trim_pool();
    assert_eq!(figures(), (0, 0, 0));
}

/// Live buffers, live bytes and cached bytes.
fn figures() -> (usize, usize, usize) {
    let stats = pool_stats();
    (stats.live_buffers, stats.live_bytes, stats.cached_bytes)
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[test]
fn shared_bytes_count_once_and_move_to_the_cache_with_their_last_holder() {
    alone(|| {
        let buffer = Buffer::copy_from(&[1; 1024]);
        let slice = buffer.slice(..1).unwrap();
        assert_eq!(figures(), (1, 1024, 0));
        drop(buffer);
        assert_eq!(figures(), (1, 1024, 0));
        drop(slice);
        assert_eq!(figures(), (0, 0, 1024));
    });
}

#[test]
fn a_steady_stream_reuses_its_memory_even_after_a_burst_of_another_size() {
    alone(|| {
        drop((0..10_000).map(|_| Buffer::with_capacity(4096)).collect::<Vec<_>>());
        let round = || drop([100, 5000, MIB / 4, MIB / 2, MIB, MIB].map(Buffer::with_capacity));
        (0..3).for_each(|_| round());
        let warm = pool_stats().system_allocations;
        (0..1000).for_each(|_| round());
        assert_eq!(pool_stats().system_allocations, warm);
    });
}

#[test]
fn memory_goes_back_to_the_system_after_a_burst() {
    alone(|| {
        for size in [MIB, 4096] {
            let (payload, before) = (vec![1; size], resident_bytes());
            let burst: Vec<_> = (0..128 * MIB / size).map(|_| Buffer::copy_from(&payload)).collect();
            assert!(resident_bytes() > before + 100 * MIB);
            drop(burst);
            assert!(pool_stats().cached_bytes <= 33 * MIB);
            trim_pool();
            assert!(resident_bytes() < before + 16 * MIB);
        }
    });
}

#[test]
fn a_thousand_short_threads_strand_nothing() {
    alone(|| {
        let make = || {
            drop(Buffer::with_capacity(2000));
            Buffer::copy_from(&[9; 256])
        };
        let buffers: Vec<_> = (0..1000).map(|_| thread::spawn(make).join().unwrap()).collect();
        assert_eq!(figures(), (1000, 256_000, 2048));
        assert!(buffers.iter().all(|buffer| buffer[..] == [9; 256]));
        drop(buffers);
        assert_eq!(figures(), (0, 0, 258_048));
    });
}

#[test]
fn buffers_can_be_made_and_released_while_a_thread_exits() {
    struct Last(Buffer);
    impl Drop for Last {
        fn drop(&mut self) {
            self.0.write_bytes(&[0; 1024 - 64]).unwrap();
        }
    }
    thread_local! {
        static BEFORE_CACHE: RefCell<Option<Last>> = const { RefCell::new(None) };
        static AFTER_CACHE: RefCell<Option<Last>> = const { RefCell::new(None) };
    }
    alone(|| {
        let exiting = thread::spawn(|| {
            for slot in [&BEFORE_CACHE, &AFTER_CACHE] {
                slot.with_borrow_mut(|slot| *slot = Some(Last(Buffer::copy_from(&[0; 64]))));
            }
        });
        exiting.join().unwrap();
        assert_eq!(pool_stats().live_buffers, 0);
    });
}

#[test]
fn a_forked_child_releases_what_it_inherited_and_starts_afresh() {
    alone(|| {
        let inherited = Buffer::copy_from(b"parent");
        let handle = BufferHandle::new(inherited.copy().unwrap());
        drop(Buffer::with_capacity(1024));

        // SAFETY: the child uses only the pool and malloc, which both survive a fork, and then exits.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let intact = &inherited[..] == b"parent";
            drop(inherited);
            let _own = Buffer::with_capacity(1024);
            let refused = handle.release().is_err_and(|error| error.kind() == ErrorKind::Forked);
            // SAFETY: ends the child without running the test harness's exit code.
            unsafe { libc::_exit(i32::from(!(intact && refused && figures() == (1, 1024, 0)))) };
        }
        let mut status = -1;
        // SAFETY: `status` outlives the call.
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        handle.release().unwrap();
    });
}
