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
    pub(crate) const ABSENT: Self = Self { data: ptr::null(), len: 0 };

    /// For a field of an argument, where empty bytes may have NULL as their data.
    #[inline]
    pub(crate) fn field(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: this is part of an argument from C, which outlives the call.
        if self.len == 0 { Ok(&[]) } else { unsafe { self.get(name) } }
    }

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
pub(crate) fn not_found(message: impl Display) -> Error {
    Error::new(ErrorKind::NotFound, message.to_string())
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

    /// The names in a list with commas between them. NULL is an empty list.
    #[cfg(any(feature = "tls", feature = "websocket"))]
    pub(crate) fn list(&self, name: &str) -> Result<impl Iterator<Item = &str> + use<'_>> {
        Ok(self.optional(name)?.unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty()))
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
pub(crate) fn check_span<T>(name: &str, start: *const T, count: usize) -> Result<()> {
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
fn copy_text(text: &str, target: &mut [u8]) -> bool {
    let Some(room) = target.len().checked_sub(1) else { return false };
    let length = text.floor_char_boundary(room);
    target[..length].copy_from_slice(&text.as_bytes()[..length]);
    target[length] = 0;
    length == text.len()
}

/// A `char` array in a struct, with as much of the text as fits.
pub(crate) fn char_array<const N: usize>(text: &str) -> [c_char; N] {
    let mut bytes = [0; N];
    copy_text(text, &mut bytes);
    bytes.map(|byte| byte as c_char)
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
