//! Counts calls to the allocator: there are none per message once traffic is steady.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use ferrule::buffer::pool_stats;
use ferrule::codec::{LengthField, Lines, Text};
use ferrule::*;

use crate::alone;
use crate::support::*;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// How often this thread has allocated, and how many bytes in all.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

// SAFETY: every call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (calls, bytes) = ALLOCATED.get();
        ALLOCATED.set((calls + 1, bytes + layout.size()));
        HEAP_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that the process has allocated and not freed.
pub fn heap_bytes() -> isize {
    HEAP_BYTES.load(Ordering::Relaxed)
}

/// Echoes 64 copies of `frame` over and over, in pieces of `piece` bytes that the loop reads one by one.
#[track_caller]
fn assert_allocates_nothing(setup: fn(&Pipeline) -> Result<()>, frame: &[u8], piece: usize) {
    let server = Server::with(on_caller(), Default::default(), setup);
    let (mut client, _) = server.connect();
    client.set_nonblocking(true).unwrap();
    let batch = frame.repeat(64);
    let mut echoed = vec![0; batch.len()];
    let mut round = || {
        let (before, mut count) = ((ALLOCATED.get().0, pool_stats().system_allocations), 0);
        for piece in batch.chunks(piece) {
            client.write_all(piece).unwrap();
            server.engine.turn(Duration::ZERO).unwrap();
            count += client.read(&mut echoed[count..]).unwrap_or(0);
        }
        turn_until(&server.engine, "all had come back", || {
            count += client.read(&mut echoed[count..]).unwrap_or(0);
            count == batch.len()
        });
        assert!(echoed == batch);
        (ALLOCATED.get().0, pool_stats().system_allocations) != before
    };
    (0..3).for_each(|_| _ = round());
    // Once a second the loop trims the pool, which may cost a round an allocation.
    let allocating = (0..50).filter(|_| round()).count();
    assert!(allocating <= 5, "{allocating} of 50 rounds allocated, with pieces of {piece} bytes");
}

#[test]
fn length_field_frames_allocate_nothing() {
    let _alone = alone();
    let setup = |pipeline: &Pipeline| add!(pipeline, LengthField::default(), echo());
    for (size, piece) in [(60, usize::MAX), (60, 97), (0, 7), (20_000, 9000)] {
        assert_allocates_nothing(setup, &framed(&pattern(size)), piece);
    }
}

#[test]
fn lines_allocate_nothing() {
    let _alone = alone();
    let as_text = |pipeline: &Pipeline| add!(pipeline, Lines::default(), Text::default(), echo());
    for piece in [usize::MAX, 97, 13] {
        assert_allocates_nothing(line_echo, b"a line of ordinary length\n", piece);
        assert_allocates_nothing(as_text, b"a line of ordinary length\n", piece);
    }
}

#[test]
fn a_callbacks_writes_to_its_channel_allocate_nothing() {
    let _alone = alone();
    let setup = |it: &Pipeline| add!(it, Lines::default(), on_message(|cx, line| cx.channel().write(line)));
    assert_allocates_nothing(setup, b"a line of ordinary length\n", usize::MAX);
}

#[test]
#[cfg(feature = "http")]
fn http_requests_that_are_answered_at_once_allocate_nothing() {
    use ferrule::protocol::http;

    let _alone = alone();
    let answer = |cx: &mut Context<'_>, message: &Message<'_>| {
        let request = http::Request::of(message).unwrap();
        request.response(201).via(cx).header("A", request.path()).send(request.body())
    };
    let setup = move |pipeline: &Pipeline| add!(pipeline, http::Server::default(), on_message(answer));
    let server = Server::with(on_caller(), Default::default(), setup);
    let (mut client, _) = server.connect();
    client.set_nonblocking(true).unwrap();
    let pair = b"GET / HTTP/1.1\r\nHost: h\r\n\r\nPUT /a?b HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\n!";
    let (batch, mut replies) = (pair.repeat(32), vec![0; 64 * KIB]);
    let mut round = || {
        let (before, mut count) = (ALLOCATED.get().0, 0);
        client.write_all(&batch).unwrap();
        turn_until(&server.engine, "all had been answered", || {
            count += client.read(&mut replies[count..]).unwrap_or(0);
            replies[..count].iter().filter(|byte| **byte == b'!').count() == 32
        });
        ALLOCATED.get().0 != before
    };
    assert!((0..50).filter(|_| round()).count() <= 5);
}

#[test]
fn a_declared_size_earns_no_memory() {
    let _alone = alone();
    for input in [&b"GET / HTTP/1.1\r\n"[..], b"\x00\x0f\x00\x00 and a few bytes"] {
        let mut test = test_channel!(LengthField::default());
        let before = ALLOCATED.get().1;
        test.receive(input);
        assert!(ALLOCATED.get().1 - before + pool_stats().live_bytes < 64 * KIB);
    }
}
