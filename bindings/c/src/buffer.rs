//! Buffers: references, indexes and bytes.

use std::ffi::c_void;

use ferrule::Result;
use ferrule::buffer::{AnyBuffer, BufferHandle, ReadBytes, UNLIMITED};

use crate::boundary::{bytes, bytes_mut, ferrule_bytes, guard, produce};
use crate::growing::fill_struct;
use crate::mirror::saturate;
use crate::status::ferrule_status;

/// The max_capacity of a buffer that has none.
pub const FERRULE_UNLIMITED: u64 = u64::MAX;

/// One reference to pooled bytes, with a read and a write index of its own.
///
/// ```text
/// | already read | readable | spare    | room to grow |
/// 0          read index  write index  capacity   max_capacity
/// ```
///
/// An index counts from 0, and an offset from the read index. Bytes never change under another holder: a
/// write into shared bytes copies them first. A call that fails changes nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_buffer {
    pub id: u64,
}

impl ferrule_buffer {
    pub(crate) fn new(buffer: impl Into<AnyBuffer>) -> Self {
        BufferHandle::new(buffer).into()
    }

    fn handle(self) -> BufferHandle {
        BufferHandle::from_raw(self.id)
    }

    pub(crate) fn with<R>(self, operation: impl FnOnce(&mut AnyBuffer) -> Result<R>) -> Result<R> {
        self.handle().with(operation)
    }

    fn edit(self, operation: impl FnOnce(&mut AnyBuffer)) -> ferrule_status {
        guard(|| {
            self.with(|it| {
                operation(it);
                Ok(())
            })
        })
    }
}

impl From<BufferHandle> for ferrule_buffer {
    fn from(handle: BufferHandle) -> Self {
        Self { id: handle.to_raw() }
    }
}

fn limit(max_capacity: u64) -> usize {
    saturate(max_capacity).min(UNLIMITED)
}

/// A buffer's indexes and sizes at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_buffer_info {
    pub size: usize,
    /// The number of readable bytes.
    pub len: usize,
    pub read_index: usize,
    pub write_index: usize,
    /// How far the write index can go before the buffer grows.
    pub capacity: usize,
    /// How many bytes can be written without growing or copying.
    pub spare_capacity: usize,
    /// How far the write index can ever go, or FERRULE_UNLIMITED.
    pub max_capacity: u64,
    /// How many pieces hold the readable bytes; more than 1 only for a composite.
    pub parts: usize,
}

/// A new, empty buffer with room for `capacity` bytes, which never grows past `max_capacity`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_new(
    capacity: usize,
    max_capacity: u64,
    buffer: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("buffer", buffer, || AnyBuffer::new(capacity, limit(max_capacity)).map(ferrule_buffer::new))
}

/// A new buffer with a copy of the bytes. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_from_bytes(
    data: *const c_void,
    len: usize,
    buffer: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("buffer", buffer, || {
        // SAFETY: C passes `len` bytes that outlive the call.
        AnyBuffer::copy_from(unsafe { bytes("data", data, len) }?).map(ferrule_buffer::new)
    })
}

/// A new handle to a duplicate: the same bytes, with indexes of its own. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_retain(
    buffer: ferrule_buffer,
    retained: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("retained", retained, || buffer.handle().retain().map(Into::into))
}

/// Ends the handle. The memory goes back to the pool with its last reference. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_release(buffer: ferrule_buffer) -> ferrule_status {
    guard(|| buffer.handle().release())
}

/// A new handle that shares `len` readable bytes from `offset` on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_slice(
    buffer: ferrule_buffer,
    offset: usize,
    len: usize,
    slice: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("slice", slice, || buffer.handle().slice(offset..offset.saturating_add(len)).map(Into::into))
}

/// Reads `len` bytes as a new handle that shares them. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_read_slice(
    buffer: ferrule_buffer,
    len: usize,
    slice: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("slice", slice, || buffer.handle().read_slice(len).map(Into::into))
}

/// A new buffer with a copy of the readable bytes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_copy(
    buffer: ferrule_buffer,
    copy: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("copy", copy, || buffer.handle().copy().map(Into::into))
}

/// Appends the readable bytes of `other` by a reference of its own, which makes `buffer` a composite.
/// Writing into a composite, or asking for its bytes, joins it again. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_push(buffer: ferrule_buffer, other: ferrule_buffer) -> ferrule_status {
    guard(|| buffer.handle().push(other.handle()))
}

/// Fills `info`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_get_info(
    buffer: ferrule_buffer,
    info: *mut ferrule_buffer_info,
    size: usize,
) -> ferrule_status {
    let describe = |it: &mut AnyBuffer| {
        Ok(ferrule_buffer_info {
            size,
            len: it.len(),
            read_index: it.read_index(),
            write_index: it.write_index(),
            capacity: it.capacity(),
            spare_capacity: it.spare_capacity(),
            max_capacity: if it.max_capacity() == UNLIMITED {
                FERRULE_UNLIMITED
            } else {
                it.max_capacity() as u64
            },
            parts: it.parts().count(),
        })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("info", info, size, || buffer.with(describe)) }
}

/// The readable bytes, borrowed until this handle is changed or released. They must not be written to, nor
/// given to a call that changes this handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_bytes(
    buffer: ferrule_buffer,
    bytes: Option<&mut ferrule_bytes>,
) -> ferrule_status {
    produce("bytes", bytes, || buffer.with(|it| Ok(it.contiguous()?[..].into())))
}

/// Appends a copy of the bytes. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_write(
    buffer: ferrule_buffer,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    guard(|| buffer.with(|it| it.write_bytes(unsafe { bytes("data", data, len) }?)))
}

/// Overwrites `len` bytes from `index` on, all below the write index, with a copy. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_set(
    buffer: ferrule_buffer,
    index: usize,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    guard(|| buffer.with(|it| it.set_bytes(index, unsafe { bytes("data", data, len) }?)))
}

/// Copies exactly `len` bytes to `target`, and moves the read index past them. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_read(
    buffer: ferrule_buffer,
    target: *mut c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes room for `len` bytes.
    guard(|| buffer.with(|it| it.read_into(unsafe { bytes_mut("target", target, len) }?)))
}

/// Copies exactly `len` bytes from `offset` on to `target`, and leaves the read index alone. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_buffer_peek(
    buffer: ferrule_buffer,
    offset: usize,
    target: *mut c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes room for `len` bytes.
    guard(|| buffer.with(|it| it.peek_into(offset, unsafe { bytes_mut("target", target, len) }?)))
}

/// Moves the read index past `len` readable bytes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_skip(buffer: ferrule_buffer, len: usize) -> ferrule_status {
    guard(|| buffer.with(|it| it.skip(len)))
}

/// Moves the read index, back to 0 or on as far as the write index. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_set_read_index(buffer: ferrule_buffer, index: usize) -> ferrule_status {
    guard(|| buffer.with(|it| it.set_read_index(index)))
}

/// Moves the write index, back as far as the read index or forward over zeroes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_set_write_index(buffer: ferrule_buffer, index: usize) -> ferrule_status {
    guard(|| buffer.with(|it| it.set_write_index(index)))
}

/// Sets the maximum capacity, which must cover the bytes already written. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_set_max_capacity(
    buffer: ferrule_buffer,
    max_capacity: u64,
) -> ferrule_status {
    guard(|| buffer.with(|it| it.set_max_capacity(limit(max_capacity))))
}

/// Makes the spare capacity at least `additional`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_reserve(buffer: ferrule_buffer, additional: usize) -> ferrule_status {
    guard(|| buffer.with(|it| it.reserve(additional)))
}

/// Drops the bytes already read, so that the read index is 0. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_compact(buffer: ferrule_buffer) -> ferrule_status {
    buffer.edit(AnyBuffer::compact)
}

/// Sets both indexes to 0. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_clear(buffer: ferrule_buffer) -> ferrule_status {
    buffer.edit(AnyBuffer::clear)
}
