//! What lasts until it is released or dropped, or its `with` block is left.

use std::sync::{Arc, Mutex, PoisonError};

use ferrule::Object;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::interpreter::in_python;
use crate::message::to_object;
use crate::promise::Promise;

macro_rules! guards {
    ($($name:ident),*) => {$(
        #[pyclass(frozen, immutable_type, module = "ferrule")]
        pub struct $name(Mutex<Option<ferrule::$name>>);

        impl From<ferrule::$name> for $name {
            fn from(guard: ferrule::$name) -> Self {
                Self(Mutex::new(Some(guard)))
            }
        }

        #[pymethods]
        impl $name {
            fn release(&self) {
                let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
                drop(guard);
            }

            fn __enter__(slf: Py<Self>) -> Py<Self> {
                slf
            }

            #[pyo3(signature = (*_exception))]
            fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
                self.release();
            }
        }
    )*};
}

guards!(Hold, PauseGuard, WorkPermit);

/// A promise of a permit. If it has been cancelled or dropped by then, the permit ends at once.
pub fn start_work(channel: &ferrule::Channel) -> Promise {
    let (promise, completer) = ferrule::Promise::<Object>::pair();
    let completer = Arc::new(completer);
    let grant = move |permit: ferrule::WorkPermit| {
        completer.complete(in_python(|py| Ok(to_object(Bound::new(py, WorkPermit::from(permit))?.as_any()))));
    };
    channel.start_work(grant.clone()).into_iter().for_each(grant);
    Promise::new(promise)
}
