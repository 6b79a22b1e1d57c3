//! What users see of buffers and their handles.

use std::thread;

use bytes::{Buf, BufMut, Bytes};
use ferrule::ErrorKind::{self, Capacity, InvalidArgument, InvalidHandle, OutOfBounds};
use ferrule::buffer::ByteOrder::{Big, Little};
use ferrule::buffer::{AnyBuffer, Buffer, BufferHandle, Composite, IntFormat, ReadBytes, UNLIMITED};

fn kind<T: std::fmt::Debug>(result: ferrule::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

fn composite(parts: &[&[u8]]) -> Composite {
    let mut composite = Composite::new();
    parts.iter().for_each(|part| composite.push(Buffer::copy_from(part)).unwrap());
    composite
}

fn contents(handle: BufferHandle) -> Vec<u8> {
    handle.with(|buffer| Ok(buffer.contiguous()?.to_vec())).unwrap()
}

#[test]
fn views_share_bytes_until_one_of_them_writes() {
    let mut original = Buffer::copy_from(b"hello");
    let mut slice = original.slice(1..3).unwrap();
    let duplicate = original.clone();
    assert_eq!((slice.as_ptr(), duplicate.as_ptr()), (original[1..].as_ptr(), original.as_ptr()));
    assert_eq!(original.spare_capacity(), 0);

    slice.write_bytes(b"!").unwrap();
    original.set_bytes(0, b"j").unwrap();
    assert_eq!([&original[..], &slice[..], &duplicate[..]], [&b"jello"[..], b"el!", b"hello"]);
}

#[test]
fn the_maximum_capacity_holds_and_compaction_makes_room_under_it() {
    let mut buffer = Buffer::with_limits(2, 4).unwrap();
    buffer.write_bytes(b"abc").unwrap();
    assert_eq!(kind(buffer.write_bytes(b"de")), Capacity);
    assert_eq!((&buffer[..], buffer.capacity()), (&b"abc"[..], 4));

    buffer.skip(1).unwrap();
    buffer.compact();
    buffer.write_bytes(b"de").unwrap();
    assert_eq!(&buffer[..], b"bcde");
}

#[test]
fn absurd_sizes_are_errors() {
    let mut buffer = Buffer::copy_from(b"abc");
    for size in [1 << 60, UNLIMITED, usize::MAX] {
        assert_eq!(kind(Buffer::try_with_capacity(size)), Capacity);
        assert_eq!(kind(buffer.reserve(size)), Capacity);
        assert_eq!(kind(buffer.set_write_index(size)), Capacity);
        assert_eq!(kind(buffer.skip(size)), OutOfBounds);
        assert_eq!(kind(buffer.slice(..=size)), OutOfBounds);
        assert_eq!(kind(buffer.peek_into(size, &mut [0])), OutOfBounds);
        assert_eq!(kind(buffer.set_bytes(size, b"x")), OutOfBounds);
    }
    assert_eq!(kind(Buffer::with_limits(5, 4)), Capacity);
    assert_eq!(&buffer[..], b"abc");
}

#[test]
fn recycled_bytes_never_show() {
    let secret = Buffer::copy_from(&[0xff; 500]).as_ptr();
    let mut buffer = Buffer::with_capacity(500);
    buffer.set_write_index(500).unwrap();
    assert_eq!((buffer.as_ptr(), &buffer[..]), (secret, &[0; 500][..]));
}

#[test]
fn small_writes_and_compactions_seldom_move_the_bytes() {
    let mut buffer = Buffer::new();
    let mut moved = 0;
    for round in 0..400_000 {
        let (end, len) = (buffer.as_ptr_range().end, buffer.len());
        if round >= 100_000 {
            buffer.skip(1).unwrap();
            buffer.compact();
        }
        buffer.write_bytes(b"x").unwrap();
        moved += if buffer[buffer.len() - 1..].as_ptr() == end { 0 } else { len };
    }
    assert!(moved < 4 * 400_000, "{moved} bytes moved");
}

#[test]
fn integers_have_the_usual_layout() {
    let mut buffer = Buffer::new();
    buffer.write_int(IntFormat::unsigned(3, Big).unwrap(), 0x010203).unwrap();
    buffer.write_int(IntFormat::signed(3, Little).unwrap(), -2).unwrap();
    assert_eq!(&buffer[..], [1, 2, 3, 0xfe, 0xff, 0xff]);
    buffer.set_int(1, IntFormat::unsigned(2, Little).unwrap(), 0x0a0b).unwrap();
    assert_eq!(buffer.peek_int(1, IntFormat::unsigned(2, Big).unwrap()).unwrap(), 0x0b0a);
    assert_eq!([0, 9].map(|width| kind(IntFormat::signed(width, Big))), [InvalidArgument; 2]);
}

#[test]
fn every_integer_format_holds_exactly_its_range() {
    for width in 1..=8 {
        for (signed, order) in [(false, Big), (false, Little), (true, Big), (true, Little)] {
            let format = IntFormat::new(width, signed, order).unwrap();
            let least = if signed { -(1 << (8 * width - 1)) } else { 0 };
            let most = least + (1i128 << (8 * width)) - 1;
            let mut buffer = Buffer::new();
            for value in [least, 1, most] {
                buffer.write_int(format, value).unwrap();
                assert_eq!(buffer.read_int(format).unwrap(), value);
            }
            for value in [least - 1, most + 1, i128::MIN, i128::MAX] {
                assert_eq!(kind(buffer.write_int(format, value)), InvalidArgument);
            }
            assert_eq!(kind(buffer.read_int(format)), OutOfBounds);
        }
    }
}

#[test]
fn a_composite_reads_across_its_parts_without_copying() {
    let mut whole = composite(&[b"\x01", b"", b"\x02\x03a", b"bc"]);
    assert_eq!(whole.read_int(IntFormat::unsigned(3, Big).unwrap()).unwrap(), 0x010203);
    assert_eq!(whole.parts().map(|part| &part[..]).collect::<Vec<_>>(), [&b"a"[..], b"bc"]);
    assert_eq!(&whole.join().unwrap()[..], b"abc");

    let last = whole.parts().last().unwrap().as_ptr();
    assert_eq!(whole.slice(1..).unwrap().join().unwrap().as_ptr(), last);
    assert_eq!(whole.get_u16(), u16::from_be_bytes(*b"ab"));
}

#[test]
fn bytes_convert_both_ways_without_copying() {
    let mut buffer = Buffer::new();
    buffer.put_u16(7);
    buffer.put_bytes(1, 1000);
    assert_eq!(buffer.get_u16(), 7);

    let start = buffer.as_ptr();
    let bytes = Bytes::from(buffer);
    let mut back = Buffer::from(bytes.clone());
    assert_eq!((bytes.as_ptr(), back.as_ptr()), (start, start));
    back.set_bytes(0, &[2]).unwrap();
    assert_eq!((bytes[0], back[0], back.len()), (1, 2, 1000));
}

#[test]
fn a_second_release_cannot_end_another_holders_reference() {
    let first = BufferHandle::new(Buffer::copy_from(b"abc"));
    let second = first.retain().unwrap();
    first.release().unwrap();
    let newer = BufferHandle::new(Buffer::copy_from(b"new"));

    assert_eq!([kind(first.release()), kind(first.retain()), kind(second.push(first))], [InvalidHandle; 3]);
    assert_eq!(kind(BufferHandle::from_raw(0).release()), InvalidHandle);
    assert_eq!([contents(second), contents(newer)], [b"abc", b"new"]);
    [second, newer].into_iter().for_each(|handle| handle.release().unwrap());
}

#[test]
fn a_handle_can_be_pushed_onto_itself() {
    let handle = BufferHandle::new(AnyBuffer::copy_from(b"ab").unwrap());
    handle.push(handle).unwrap();
    let derived = [handle.read_slice(3), handle.copy(), handle.slice(..0)].map(Result::unwrap);
    handle.release().unwrap();
    assert_eq!(derived.map(contents), [&b"aba"[..], b"b", b""]);
    derived.into_iter().for_each(|handle| handle.release().unwrap());
}

#[test]
fn one_of_several_racing_releases_wins() {
    let handles: Vec<_> = (0..500).map(|_| BufferHandle::new(Buffer::copy_from(b"x"))).collect();
    let release_all = || handles.iter().filter(|handle| handle.release().is_ok()).count();
    let released = thread::scope(|scope| {
        let other = scope.spawn(release_all);
        release_all() + other.join().unwrap()
    });
    assert_eq!(released, handles.len());
}

#[test]
fn bytes_can_be_computed_in_place() {
    let mut buffer = Buffer::copy_from(b"ab");
    let duplicate = buffer.clone();
    let fill = |room: &mut [u8]| {
        room.copy_from_slice(b"cdef");
        3
    };
    assert_eq!(buffer.write_with(4, fill).unwrap(), 3);
    assert_eq!(buffer.write_with(4, |_| 5).unwrap_err().kind(), ErrorKind::OutOfBounds);
    assert_eq!((&buffer[..], &duplicate[..]), (&b"abcde"[..], &b"ab"[..]));
}
