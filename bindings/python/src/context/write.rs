//! `Context.write`. It is a plain C method because it runs for every message, and the interpreter calls those
//! of one argument directly.

use std::ptr;

use ferrule::{Error, Payload, catch_panic};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::{Context, live};
use crate::classes::add_member;
use crate::errors::{OrRaise, to_python};
use crate::greenlets::{self, Greenlet};
use crate::message::{Outgoing, utf8_of};
use crate::outbox::Marked;
use crate::running::Thread;

pub fn install_write(py: Python<'_>) -> PyResult<()> {
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"write".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunction: write },
        ml_flags: ffi::METH_O,
        ml_doc: c"write($self, message, /)\n--\n\n".as_ptr(),
    }));
    let class = py.get_type::<Context>();
    // SAFETY: the definition lives for ever, and the result is a new reference or null.
    let method =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition)) };
    add_member(&class, "write", method?)
}

unsafe extern "C" fn write(context: *mut PyObject, message: *mut PyObject) -> *mut PyObject {
    // SAFETY: Python calls a method attached, with live objects, and has checked the type of `self`.
    let (context, message) = unsafe {
        let py = Python::assume_attached();
        (Borrowed::from_ptr(py, context).cast_unchecked::<Context>(), Borrowed::from_ptr(py, message))
    };
    let written = match message.cast_exact::<PyBytes>() {
        Ok(bytes) if greenlets::current(context.py()).is_none() => {
            write_payload(None, &context, bytes.as_bytes())
        }
        _ => write_text(&context, &message).unwrap_or_else(|| write_any(&context, &message)),
    };
    if written { context.py().None().into_ptr() } else { ptr::null_mut() }
}

/// Returns false with an exception set.
#[inline(always)]
fn write_payload(
    greenlet: Option<Greenlet>,
    context: &Bound<'_, Context>,
    payload: impl Payload + Copy,
) -> bool {
    let write_live = || Thread::current().borrow_on(greenlet, context.as_any(), |cx| cx.write(payload));
    let result = catch_panic(|| write_live().unwrap_or_else(|| queue(context, payload)));
    result.map_err(|error| raise(context.py(), error)).is_ok()
}

#[inline(never)]
fn queue(context: &Bound<'_, Context>, payload: impl Payload) -> ferrule::Result<()> {
    context.get().0.write(payload)
}

/// `None` unless the message is a plain `str`.
#[inline(never)]
fn write_text(context: &Bound<'_, Context>, message: &Bound<'_, PyAny>) -> Option<bool> {
    let text =
        message.cast_exact::<PyString>().ok().filter(|_| greenlets::current(context.py()).is_none())?;
    Some(utf8_of(text).is_some_and(|text| write_payload(None, context, text)))
}

/// Tells pyo3 that the thread is attached. It would otherwise put off freeing what this makes.
#[inline(never)]
fn write_any(context: &Bound<'_, Context>, message: &Bound<'_, PyAny>) -> bool {
    let write = |py: Python<'_>| {
        if let Some(result) = write_marked(context, message) {
            return result.map_err(|error| error.restore(py)).is_ok();
        }
        let converted = catch_panic(|| Ok(Outgoing::new(message))).or_raise(py).and_then(|it| it);
        converted
            .map_err(|error| error.restore(py))
            .is_ok_and(|message| write_payload(greenlets::current(py), context, &message))
    };
    // SAFETY: Python calls a method attached.
    unsafe { Python::attach_unchecked(write) }
}

/// `None` unless the message is marked, and its handler's callback is running.
fn write_marked(context: &Bound<'_, Context>, message: &Bound<'_, PyAny>) -> Option<PyResult<()>> {
    let (mark, message) = Marked::plain(message)?;
    let message = Outgoing::new(message).ok()?;
    live(context, |cx| catch_panic(|| cx.write_marked(mark.clone(), &message)))
        .map(|it| it.or_raise(context.py()))
}

#[cold]
fn raise(_: Python<'_>, error: Error) {
    // SAFETY: the token proves that the thread is attached.
    unsafe { Python::attach_unchecked(|py| to_python(py, &error).restore(py)) };
}
