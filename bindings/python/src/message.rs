//! Python objects as messages, events and data, and back.

use ferrule::buffer::AnyBuffer;
use ferrule::{Foreign, Message, MessageKind, Object, Payload};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView, PyString};

use crate::buffer::Buffer;
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::attached;
use crate::natives;
use crate::outbox::Marked;
use crate::thread_exit::guard_thread;

impl Foreign for Held {
    fn type_name(&self) -> String {
        let name = attached(|py| Ok(self.bind(py).get_type().name().map(|name| name.to_string()).ok()));
        name.ok().flatten().unwrap_or_else(|| "object".into())
    }
}

pub fn to_object(value: &Bound<'_, PyAny>) -> Object {
    natives::from_python(value).unwrap_or_else(|| Object::foreign(Held::from(value.clone())))
}

pub fn from_object<'py>(py: Python<'py>, object: &Object) -> PyResult<Bound<'py, PyAny>> {
    match object.get::<Held>() {
        Some(held) => Ok(held.bind(py).clone()),
        None => natives::to_python(py, object)
            .unwrap_or_else(|| Err(PyTypeError::new_err(format!("{object:?} has no Python form")))),
    }
}

/// A message as `bytes`, `str` or the object that it carries.
pub fn incoming<'py>(py: Python<'py>, message: &Message<'_>) -> PyResult<Bound<'py, PyAny>> {
    match (message.object(), message.kind()) {
        (Some(object), _) => from_object(py, object),
        (None, MessageKind::Text) => PyString::from_bytes(py, message.bytes()).map(Bound::into_any),
        (None, _) => Ok(PyBytes::new(py, message.bytes()).into_any()),
    }
}

// These two serve the paths on which pyo3 does not know that the thread is attached, and so could not
// free a `PyErr`. `None` means that an exception is set.

#[inline(always)]
pub fn new_str<'py>(py: Python<'py>, utf8: &[u8]) -> Option<Bound<'py, PyAny>> {
    let (start, len) = (utf8.as_ptr().cast(), utf8.len() as ffi::Py_ssize_t);
    // SAFETY: the call reads that many bytes, and returns a new reference or null.
    unsafe { Bound::from_owned_ptr_or_opt(py, ffi::PyUnicode_FromStringAndSize(start, len)) }
}

#[inline(always)]
pub fn utf8_of<'a>(text: &'a Bound<'_, PyString>) -> Option<&'a str> {
    let mut len = 0;
    // SAFETY: the result is null, or `len` bytes of UTF-8 that last as long as the string.
    unsafe {
        let start = ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut len).cast::<u8>();
        (!start.is_null()).then(|| str::from_utf8_unchecked(std::slice::from_raw_parts(start, len as usize)))
    }
}

/// What Python code writes or passes on.
pub enum Outgoing<'a> {
    Borrowed(Message<'a>),
    Copied(PyBackedBytes),
    Buffer(AnyBuffer),
    Object(Object),
}

impl<'a> Outgoing<'a> {
    pub fn new(value: &'a Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(bytes) = value.cast::<PyBytes>() {
            Self::Borrowed(bytes.as_bytes().into())
        } else if let Ok(text) = value.cast::<PyString>() {
            Self::Borrowed(text.to_str()?.into())
        } else if let Ok(buffer) = value.cast_exact::<Buffer>() {
            Self::Buffer(buffer.get().0.snapshot().or_raise(value.py())?)
        } else if is_bytes_like(value) {
            Self::Copied(immutable_bytes(value)?.into())
        } else if let Ok(marked) = value.cast_exact::<Marked>() {
            Self::Object(marked.get().to_object(value.py())?)
        } else {
            Self::Object(to_object(value))
        })
    }

    /// For the next handler, to which an array or a subclass of `str` is more than its bytes.
    pub fn passed(value: &'a Bound<'_, PyAny>) -> PyResult<Self> {
        let is_plain = value.is_exact_instance_of::<PyBytes>()
            || value.is_exact_instance_of::<PyString>()
            || value.is_exact_instance_of::<Buffer>()
            || value.is_exact_instance_of::<PyByteArray>()
            || value.is_exact_instance_of::<PyMemoryView>();
        if is_plain { Self::new(value) } else { Ok(Self::Object(to_object(value))) }
    }
}

impl Payload for Outgoing<'_> {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        match self {
            Self::Borrowed(message) => message.with_parts(take),
            Self::Copied(bytes) => bytes[..].with_parts(take),
            Self::Buffer(buffer) => buffer.with_parts(take),
            Self::Object(object) => object.with_parts(take),
        }
    }
}

fn is_bytes_like(value: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is live and the thread is attached.
    unsafe { ffi::PyObject_CheckBuffer(value.as_ptr()) == 1 }
}

/// The bytes of anything with the buffer protocol. All but `bytes` are copied, since an encoder or
/// another thread could change them while the engine reads.
pub fn immutable_bytes<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    guard_thread();
    if !is_bytes_like(value) {
        return Err(PyTypeError::new_err(format!(
            "expected a bytes-like object, not {}",
            value.get_type().name()?
        )));
    }
    // SAFETY: the call returns a new reference to a `bytes`, or null with an exception set.
    unsafe {
        Ok(Bound::from_owned_ptr_or_err(value.py(), ffi::PyBytes_FromObject(value.as_ptr()))?
            .cast_into_unchecked())
    }
}
