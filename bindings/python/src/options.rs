//! Keyword arguments as the engine's options, which hold every name, default and range.

use ferrule::options::{Options, Value};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, PyTypeInfo};

use crate::classes::add_member;
use crate::errors::OrRaise;
use crate::message::immutable_bytes;
use crate::thread_exit::guard_thread;

pub fn from_keywords<O: Options>(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<O> {
    guard_thread();
    let mut options = O::default();
    let Some(keywords) = keywords else { return Ok(options) };
    for (name, value) in keywords {
        let name = name.extract()?;
        options.set(name, to_value(name, &value)?).or_raise(keywords.py())?;
    }
    options.validate().or_raise(keywords.py()).map(|()| options)
}

fn to_value(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Value> {
    if value.is_none() {
        Ok(Value::None)
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(Value::Bool(flag.is_true()))
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Ok(Value::Float(number.value()))
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(Value::Text(text.to_str()?.into()))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let items = value.try_iter()?.map(|item| item?.str()?.extract());
        items.collect::<PyResult<_>>().map(Value::List)
    } else if let Ok(number) = value.extract() {
        Ok(Value::Integer(number))
    } else if let Ok(bytes) = immutable_bytes(value) {
        Ok(Value::Bytes(bytes.as_bytes().into()))
    } else {
        Err(PyTypeError::new_err(format!("option {name} cannot be {value:?}")))
    }
}

fn read<'py>(py: Python<'py>, options: &impl Options, name: &str) -> PyResult<Bound<'py, PyAny>> {
    match options.get(name).unwrap_or(Value::None) {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Integer(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::List(items) => items.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
    }
}

/// The options that differ from their defaults, as keyword arguments.
fn describe<O: Options>(py: Python<'_>, options: &O) -> PyResult<String> {
    let defaults = O::default();
    let changed = O::NAMES.iter().filter(|name| options.get(name) != defaults.get(name));
    let keywords = changed.map(|name| Ok(format!("{name}={:?}", read(py, options, name)?)));
    Ok(keywords.collect::<PyResult<Vec<_>>>()?.join(", "))
}

fn add_properties<Class: PyTypeInfo>(py: Python<'_>, names: &[&str]) -> PyResult<()> {
    let (builtins, operator) = (py.import("builtins")?, py.import("operator")?);
    names.iter().try_for_each(|name| {
        let getter = operator.call_method1("methodcaller", ("_read", name))?;
        add_member(&py.get_type::<Class>(), name, builtins.call_method1("property", (getter,))?)
    })
}

macro_rules! option_classes {
    ($($name:ident),*) => {
        $(
            #[pyclass(frozen, immutable_type, eq, module = "ferrule")]
            #[derive(PartialEq)]
            pub struct $name(pub ferrule::$name);

            #[pymethods]
            impl $name {
                #[new]
                #[pyo3(signature = (**options))]
                fn new(options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
                    from_keywords(options).map(Self)
                }

                fn _read<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
                    read(py, &self.0, name)
                }

                fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
                    Ok(format!("{}({})", stringify!($name), describe(py, &self.0)?))
                }
            }
        )*

        /// Gives each class a read-only property for each of its options.
        pub fn install_properties(py: Python<'_>) -> PyResult<()> {
            $(add_properties::<$name>(py, ferrule::$name::NAMES)?;)*
            Ok(())
        }
    };
}
option_classes!(EngineOptions, ListenerOptions, ConnectionOptions, QuotaOptions);

impl ConnectionOptions {
    pub fn or_default(given: Option<&Self>) -> ferrule::ConnectionOptions {
        given.map(|it| it.0.clone()).unwrap_or_default()
    }
}
