//! Integers in buffers.

use ferrule::Result;
use ferrule::buffer::{ByteOrder, IntFormat, ReadBytes};

use crate::boundary::{guard, produce, unknown};
use crate::buffer::ferrule_buffer;
use crate::status::ferrule_status;

/// FERRULE_BIG_ENDIAN or FERRULE_LITTLE_ENDIAN.
pub type ferrule_byte_order = i32;

/// The most significant byte first, as in most network protocols.
pub const FERRULE_BIG_ENDIAN: ferrule_byte_order = 0;
/// The least significant byte first.
pub const FERRULE_LITTLE_ENDIAN: ferrule_byte_order = 1;

fn byte_order(order: ferrule_byte_order) -> Result<ByteOrder> {
    match order {
        FERRULE_BIG_ENDIAN => Ok(ByteOrder::Big),
        FERRULE_LITTLE_ENDIAN => Ok(ByteOrder::Little),
        other => Err(unknown("ferrule_byte_order", other)),
    }
}

fn unsigned(width: usize, order: ferrule_byte_order) -> Result<IntFormat> {
    IntFormat::unsigned(width, byte_order(order)?)
}

fn signed(width: usize, order: ferrule_byte_order) -> Result<IntFormat> {
    IntFormat::signed(width, byte_order(order)?)
}

/// Appends an unsigned integer of `width` bytes, from 1 to 8, if it fits. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_write_uint(
    buffer: ferrule_buffer,
    width: usize,
    order: ferrule_byte_order,
    value: u64,
) -> ferrule_status {
    guard(|| buffer.with(|it| it.write_int(unsigned(width, order)?, value.into())))
}

/// Overwrites an unsigned integer at `index`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_set_uint(
    buffer: ferrule_buffer,
    index: usize,
    width: usize,
    order: ferrule_byte_order,
    value: u64,
) -> ferrule_status {
    guard(|| buffer.with(|it| it.set_int(index, unsigned(width, order)?, value.into())))
}

/// Reads an unsigned integer, and moves the read index past it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_read_uint(
    buffer: ferrule_buffer,
    width: usize,
    order: ferrule_byte_order,
    value: Option<&mut u64>,
) -> ferrule_status {
    produce("value", value, || buffer.with(|it| Ok(it.read_int(unsigned(width, order)?)? as u64)))
}

/// Reads an unsigned integer at `offset`, and leaves the read index alone. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_peek_uint(
    buffer: ferrule_buffer,
    offset: usize,
    width: usize,
    order: ferrule_byte_order,
    value: Option<&mut u64>,
) -> ferrule_status {
    produce("value", value, || buffer.with(|it| Ok(it.peek_int(offset, unsigned(width, order)?)? as u64)))
}

/// Appends a two's complement integer of `width` bytes, from 1 to 8, if it fits. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_write_int(
    buffer: ferrule_buffer,
    width: usize,
    order: ferrule_byte_order,
    value: i64,
) -> ferrule_status {
    guard(|| buffer.with(|it| it.write_int(signed(width, order)?, value.into())))
}

/// Overwrites a two's complement integer at `index`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_set_int(
    buffer: ferrule_buffer,
    index: usize,
    width: usize,
    order: ferrule_byte_order,
    value: i64,
) -> ferrule_status {
    guard(|| buffer.with(|it| it.set_int(index, signed(width, order)?, value.into())))
}

/// Reads a two's complement integer, and moves the read index past it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_read_int(
    buffer: ferrule_buffer,
    width: usize,
    order: ferrule_byte_order,
    value: Option<&mut i64>,
) -> ferrule_status {
    produce("value", value, || buffer.with(|it| Ok(it.read_int(signed(width, order)?)? as i64)))
}

/// Reads a two's complement integer at `offset`, and leaves the read index alone. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_buffer_peek_int(
    buffer: ferrule_buffer,
    offset: usize,
    width: usize,
    order: ferrule_byte_order,
    value: Option<&mut i64>,
) -> ferrule_status {
    produce("value", value, || buffer.with(|it| Ok(it.peek_int(offset, signed(width, order)?)? as i64)))
}
