//! The calls that only the engine can reach.

use super::Buffer;
use crate::buffer::leak::Tracking;
use crate::buffer::{has_cached, trim_idle};

#[test]
fn committed_bytes_become_readable() {
    let mut buffer = Buffer::internal(100);
    buffer.spare_mut()[..3].copy_from_slice(b"abc");
    buffer.commit(3);
    buffer.consume(1);
    assert_eq!(&buffer[..], b"bc");

    let _holder = buffer.clone();
    assert!(buffer.spare_mut().is_empty());
}

#[test]
fn only_readable_bytes_can_be_shared() {
    let mut buffer = Buffer::copy_from(b"abcdef");
    let whole = buffer.clone();
    buffer.consume(2);

    let view = buffer.share(&whole[3..5]).unwrap();
    assert_eq!((&view[..], view.block_id()), (&b"de"[..], buffer.block_id()));
    assert!(matches!(view.clone().tracking, Tracking::Internal));
    assert_eq!(buffer.share(&whole[1..4]), None);
    assert_eq!(view.share(&whole[4..6]), None);
    assert_eq!(buffer.share(b"de"), None);
}

#[test]
fn a_queue_that_is_drained_as_it_fills_stays_small() {
    let mut queue = Buffer::internal(0);
    queue.extend(&[0; 100]);
    for round in 1..=255 {
        queue.extend(&[round; 100]);
        queue.consume(100);
        assert_eq!(&queue[..], [round; 100]);
    }
    assert!(queue.block_size() <= 256);
}

#[test]
fn making_room_leaves_read_bytes_behind_and_rounds_up_little() {
    let mut buffer = Buffer::copy_from(&[7; 1000]);
    let holder = buffer.clone();
    buffer.consume(990);
    buffer.make_room(1 << 20);
    assert_eq!((buffer.read_index(), &buffer[..], holder.len()), (0, &[7; 10][..], 1000));
    assert!(buffer.spare_capacity() >= 1 << 20 && buffer.block_size() <= 5 << 18);
}

#[test]
fn memory_in_steady_use_survives_idle_trims() {
    let block = Buffer::internal(3000).block_id();
    for _ in 0..5 {
        assert!(has_cached() && trim_idle());
        assert_eq!(Buffer::internal(3000).block_id(), block);
    }
}
