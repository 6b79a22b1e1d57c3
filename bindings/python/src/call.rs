//! Calls into the user's Python code.

use std::ptr;

use ferrule::log::{self, Level};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject, vectorcallfunc};
use pyo3::prelude::*;
use pyo3::types::{PyFunction, PyString, PyTuple};

use crate::held::Held;
use crate::interpreter::in_python;
use crate::thread_exit::guard_thread;
use crate::values::from_package;

/// # Safety
/// `entry` must accept `target`, and `arguments` must be live objects.
#[inline(always)]
unsafe fn invoke<'py>(
    py: Python<'py>,
    entry: vectorcallfunc,
    target: *mut PyObject,
    arguments: &[*mut PyObject],
) -> Option<Bound<'py, PyAny>> {
    // SAFETY: by the caller's promise. The result is a new reference, or null with an exception set.
    unsafe {
        let result = entry(target, arguments.as_ptr(), arguments.len(), ptr::null_mut());
        Bound::from_owned_ptr_or_opt(py, result)
    }
}

/// Calls anything callable.
pub fn call<'py>(
    callable: &Bound<'py, PyAny>,
    arguments: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    guard_thread();
    let (py, arguments): (_, Vec<_>) = (callable.py(), arguments.iter().map(Bound::as_ptr).collect());
    // SAFETY: this entry takes any object, and the arguments are borrowed for the length of the call.
    unsafe { invoke(py, ffi::PyObject_VectorcallDict, callable.as_ptr(), &arguments) }
        .ok_or_else(|| PyErr::fetch(py))
}

/// Calls a function for its effect, which one that returns a coroutine has not had.
pub fn call_back<'py>(function: &Bound<'py, PyAny>, arguments: &[Bound<'py, PyAny>]) -> PyResult<()> {
    let returned = call(function, arguments)?;
    // SAFETY: the object is live.
    if unsafe { ffi::PyCoro_CheckExact(returned.as_ptr()) } == 0 {
        return Ok(());
    }
    returned.call_method0("close")?;
    Err(PyTypeError::new_err("a callback returned a coroutine, which nothing awaits; start a task with it"))
}

/// A method of a class, callable without making a bound method.
pub struct Method {
    /// A plain function, or else the method's name.
    pub target: Py<PyAny>,
    entry: vectorcallfunc,
}

impl Method {
    /// `attribute` is what the class holds under `name`.
    pub fn new(name: Bound<'_, PyString>, attribute: Bound<'_, PyAny>) -> Self {
        let is_function = attribute.is_exact_instance_of::<PyFunction>();
        // SAFETY: the attribute is a live object.
        match unsafe { ffi::PyVectorcall_Function(attribute.as_ptr()) }.filter(|_| is_function) {
            Some(entry) => Self { target: attribute.unbind(), entry },
            None => Self { target: name.into_any().unbind(), entry: ffi::PyObject_VectorcallMethod },
        }
    }

    /// The first argument is `self`. `None` means that an exception is set.
    #[inline(always)]
    pub fn call<'py, const N: usize>(&self, arguments: [&Bound<'py, PyAny>; N]) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the entry was chosen for this target, and the arguments are borrowed for the call.
        unsafe { invoke(arguments[0].py(), self.entry, self.target.as_ptr(), &arguments.map(Bound::as_ptr)) }
    }
}

/// A function of the user's with its arguments, to be called later on any thread.
pub struct Callback {
    function: Held,
    arguments: Held<PyTuple>,
}

impl Callback {
    pub fn new(function: Bound<'_, PyAny>, arguments: Bound<'_, PyTuple>) -> PyResult<Self> {
        Ok(Self { function: callable(function)?, arguments: arguments.into() })
    }

    pub fn run(&self) -> ferrule::Result<()> {
        in_python(|py| call_back(self.function.bind(py), self.arguments.bind(py).as_slice()))
    }

    pub fn run_logged(&self, what: &str) {
        log_failure(what, self.run());
    }
}

/// Checks a callback when it is given, since a failure on a loop would be far from its cause.
pub fn callable(function: Bound<'_, PyAny>) -> PyResult<Held> {
    if function.is_callable() {
        return Ok(function.into());
    }
    Err(PyTypeError::new_err(format!("expected a callable, not {}", function.get_type().name()?)))
}

/// Like [`callable`], for a function whose coroutine nothing would await.
pub fn plain_callback(name: &str, function: Bound<'_, PyAny>) -> PyResult<Held> {
    if from_package(function.py(), "_handlers", "is_coroutine")?.call1((&function,))?.is_truthy()? {
        return Err(PyTypeError::new_err(format!(
            "{name} cannot be async def; start a task from a plain function"
        )));
    }
    callable(function)
}

/// For a callback that has no pipeline to fail into.
pub fn log_failure(what: &str, result: ferrule::Result<()>) {
    if let Err(error) = result {
        log::write_as(what, Level::Error, Some(&error), format_args!("{what} failed: {error}"));
    }
}
