//! The panic guard, and everything that turns a C pointer or number into a Rust value.

use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Display;
use std::time::Duration;
use std::{ptr, slice};

use ferrule::{Error, ErrorKind, Result, catch_panic};

use crate::error::remember;
use crate::status::{FERRULE_OK, ferrule_status};

/// A time in milliseconds, which is the only unit in this interface.
pub type ferrule_millis = u64;

/// A timeout that never runs out.
pub const FERRULE_FOREVER: ferrule_millis = u64::MAX;

/// Borrowed bytes, with no NUL after them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_bytes {
    pub data: *const u8,
    pub len: usize,
}

impl From<&[u8]> for ferrule_bytes {
    #[inline(always)]
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len() }
    }
}

impl ferrule_bytes {
    /// # Safety
    /// As for [`bytes`].
    pub(crate) unsafe fn get<'a>(self, name: &str) -> Result<&'a [u8]> {
        // SAFETY: the caller's promise.
        unsafe { bytes(name, self.data.cast(), self.len) }
    }
}

/// Receives one name, which is borrowed until it returns.
pub type ferrule_name_fn = Option<extern "C" fn(name: *const c_char, user: *mut c_void)>;

/// Runs the body of an export: an error or a panic becomes a status and the thread's last error.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> ferrule_status {
    match catch_panic(body) {
        Ok(()) => FERRULE_OK,
        Err(error) => remember(error),
    }
}

/// Guards an export that makes one value. Nothing is made unless there is somewhere to put it.
#[inline(always)]
pub(crate) fn produce<T>(
    name: &str,
    out: Option<&mut T>,
    make: impl FnOnce() -> Result<T>,
) -> ferrule_status {
    guard(|| {
        let out = required(name, out)?;
        make().map(|value| *out = value)
    })
}

/// Makes a value only if the caller has asked for it.
pub(crate) fn offer<T>(out: Option<&mut T>, make: impl FnOnce() -> T) {
    if let Some(out) = out {
        *out = make();
    }
}

#[inline(always)]
pub(crate) fn required<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

#[cold]
#[inline(never)]
fn null(name: &str) -> Error {
    invalid(format_args!("{name} must not be NULL"))
}

#[cold]
pub(crate) fn invalid(message: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, message.to_string())
}

#[cold]
pub(crate) fn unknown(kind: &str, number: i32) -> Error {
    invalid(format_args!("{number} is not a {kind}"))
}

pub(crate) fn millis(time: Duration) -> ferrule_millis {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(FERRULE_FOREVER)
}

/// A `const char *` argument. Only C makes one, and so vouches that it is NULL or a string.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq)]
pub struct CText(*const c_char);

impl CText {
    pub(crate) const NULL: Self = Self(ptr::null());

    pub(crate) fn raw(&self) -> Option<&CStr> {
        // SAFETY: C passed a string that ends in NUL and outlives the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    pub(crate) fn optional(&self, name: &str) -> Result<Option<&str>> {
        self.raw().map(|text| utf8(name, text.to_bytes())).transpose()
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str> {
        required(name, self.optional(name)?)
    }
}

pub(crate) fn utf8<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes)
        .map_err(|error| invalid(format_args!("{name} is not UTF-8 at byte {}", error.valid_up_to())))
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub(crate) fn visit_names(names: Vec<String>, visit: ferrule_name_fn, user: *mut c_void) -> Result<()> {
    let visit = required("visit", visit)?;
    names.iter().for_each(|name| visit(c_string(name).as_ptr(), user));
    Ok(())
}

/// # Safety
/// `start` is NULL, or `count` items there stay valid and unchanged for `'a`.
#[inline(always)]
pub(crate) unsafe fn items<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    check_span(name, start, count)?;
    // SAFETY: the caller's promise, and the check.
    Ok(unsafe { slice::from_raw_parts(start, count) })
}

/// # Safety
/// As for [`items`].
#[inline(always)]
pub(crate) unsafe fn bytes<'a>(name: &str, data: *const c_void, len: usize) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { items(name, data.cast(), len) }
}

/// # Safety
/// `data` is NULL, or `len` bytes there may be written and are otherwise unused for `'a`.
pub(crate) unsafe fn bytes_mut<'a>(name: &str, data: *mut c_void, len: usize) -> Result<&'a mut [u8]> {
    check_span(name, data.cast::<u8>(), len)?;
    // SAFETY: the caller's promise, and the check.
    Ok(unsafe { slice::from_raw_parts_mut(data.cast(), len) })
}

#[inline(always)]
fn check_span<T>(name: &str, start: *const T, count: usize) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn too_long(name: &str, count: usize) -> Error {
        invalid(format_args!("{name} cannot have a length of {count}"))
    }
    if start.is_null() {
        return Err(null(name));
    }
    if count > isize::MAX as usize / size_of::<T>() { Err(too_long(name, count)) } else { Ok(()) }
}

/// Copies as many whole characters as fit, and a NUL. Returns whether that was all of them.
pub(crate) fn copy_text(text: &str, target: &mut [u8]) -> bool {
    let Some(room) = target.len().checked_sub(1) else { return false };
    let length = text.floor_char_boundary(room);
    target[..length].copy_from_slice(&text.as_bytes()[..length]);
    target[length] = 0;
    length == text.len()
}

/// Fills a caller's `char` array, and tells it how long that has to be.
///
/// # Safety
/// As for [`bytes_mut`].
pub(crate) unsafe fn put_text(
    value: &str,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let target = unsafe { bytes_mut("text", text.cast(), capacity) }?;
    let size = value.len() + 1;
    offer(needed, || size);
    if copy_text(value, target) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Capacity, format!("the text needs {size} bytes, and was cut to {capacity}")))
}

/// A C struct that starts with its size and only ever grows at its end.
///
/// # Safety
/// The type is `repr(C)` and starts with a `usize`. A field that is added later starts at the old size,
/// never in padding, and its zero means the old behaviour.
pub(crate) unsafe trait Growing: Copy {
    /// The values of the fields that an older caller does not know.
    fn defaults() -> Self;
}

/// Past this a size is more likely uninitialised than from the future.
const LARGEST_STRUCT: usize = 4096;

fn check_size<T>(name: &str, size: usize) -> Result<()> {
    if (size_of::<usize>()..=LARGEST_STRUCT).contains(&size) && size.is_multiple_of(align_of::<T>()) {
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
