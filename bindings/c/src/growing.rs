//! Structs that start with their size, so that a program runs with an older or a newer library.

use std::ptr;

use ferrule::Result;

use crate::boundary::{bytes, check_span, guard, invalid};
use crate::status::ferrule_status;

/// A C struct that starts with its size and only ever grows at its end.
///
/// # Safety
/// The type is `repr(C)` and starts with a `usize`. A field that is added later starts at the old size,
/// never in padding, and its zero means the old behaviour.
pub(crate) unsafe trait Growing: Copy {
    /// The values of the fields that an older caller does not know.
    fn defaults() -> Self;
}

/// For a struct in which every default is zero.
macro_rules! zero_by_default {
    ($c:ident) => {
        // SAFETY: the struct is `repr(C)`, starts with its size, and has no padding at its end.
        unsafe impl $crate::growing::Growing for $c {
            fn defaults() -> Self {
                const { assert!(std::mem::offset_of!($c, size) == 0) };
                // SAFETY: every field is a number, a flag or a pointer that may be null.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}
pub(crate) use zero_by_default;

/// Past this a size is more likely uninitialised than from the future.
const LARGEST_STRUCT: usize = 4096;

fn check_size<T>(name: &str, size: usize) -> Result<()> {
    // No version has only its size. That is the sizeof of a pointer, with which every field would be ignored.
    if size > size_of::<usize>() && size <= LARGEST_STRUCT && size.is_multiple_of(align_of::<T>()) {
        return Ok(());
    }
    Err(invalid(format_args!("the size of {name} is {size}; it must be the struct's sizeof")))
}

/// The caller's version of a struct as ours, or `None` for NULL.
///
/// # Safety
/// `given` is NULL, or points to as many bytes as its first field says.
pub(crate) unsafe fn read_struct<T: Growing>(name: &str, given: *const T) -> Result<Option<T>> {
    // SAFETY: every version starts with its size.
    let Some(&size) = (unsafe { given.cast::<usize>().as_ref() }) else { return Ok(None) };
    check_size::<T>(name, size)?;
    let (mut ours, known) = (T::defaults(), size.min(size_of::<T>()));
    // SAFETY: both have `known` bytes, which end between two fields, and `given` has the rest of `size`.
    let unknown = unsafe {
        ptr::copy_nonoverlapping(given.cast::<u8>(), (&raw mut ours).cast(), known);
        bytes(name, given.byte_add(known).cast(), size - known)?
    };
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(invalid(format_args!("{name} sets a field that this version of Ferrule does not have")));
    }
    Ok(Some(ours))
}

/// Guards an export that fills the caller's version of a struct. What we do not know becomes zero.
///
/// # Safety
/// `out` is NULL, or `size` bytes there may be written. `T` starts with its size.
pub(crate) unsafe fn fill_struct<T: Copy>(
    name: &str,
    out: *mut T,
    size: usize,
    make: impl FnOnce() -> Result<T>,
) -> ferrule_status {
    guard(|| {
        check_span(name, out, 1)?;
        check_size::<T>(name, size)?;
        let value = make()?;
        // SAFETY: the caller's promise covers `size` bytes, which is at least a `usize`.
        unsafe {
            out.cast::<u8>().write_bytes(0, size);
            ptr::copy_nonoverlapping((&raw const value).cast::<u8>(), out.cast(), size.min(size_of::<T>()));
            out.cast::<usize>().write(size);
        }
        Ok(())
    })
}
