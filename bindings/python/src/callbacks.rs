//! What a handler's class overrides, looked up once for each class.

use ferrule::Interests;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::call::Method;
use crate::values::from_package;

macro_rules! events {
    ($($event:ident: $name:literal, $interest:ident;)*) => {
        #[derive(Clone, Copy)]
        pub enum Event { $($event),* }

        const EVENTS: &[(&str, Interests)] = &[$(($name, Interests::$interest)),*];
    };
}

events! {
    Added: "on_added", LIFECYCLE;
    Open: "on_open", LIFECYCLE;
    Decode: "decode", DECODE;
    Message: "on_message", MESSAGE;
    ReadComplete: "on_read_complete", READ_COMPLETE;
    Writability: "on_writability", LIFECYCLE;
    User: "on_event", EVENT;
    Error: "on_error", ERROR;
    InputClosed: "on_input_closed", LIFECYCLE;
    Write: "on_write", WRITE;
    Flush: "on_flush", LIFECYCLE;
    Draining: "on_draining", LIFECYCLE;
    Closing: "on_closing", LIFECYCLE;
    Closed: "on_closed", LIFECYCLE;
    Removed: "on_removed", LIFECYCLE;
}

/// Kept on the class that it describes, as `_callbacks`.
#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Callbacks {
    class: Py<PyType>,
    methods: [Option<Method>; EVENTS.len()],
    /// A bit for each event whose callback is an `async def`.
    coroutines: u32,
    pub name: String,
    pub interests: Interests,
    pub is_shareable: bool,
    pub wants_buffer: bool,
}

impl Callbacks {
    pub fn of<'py>(handler: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let (class, key) = (handler.get_type(), intern!(handler.py(), "_callbacks"));
        let known = class.getattr_opt(key)?.and_then(|it| it.cast_into::<Self>().ok());
        if let Some(known) = known.filter(|it| it.get().class.is(&class)) {
            return Ok(known);
        }
        let callbacks = Bound::new(handler.py(), Self::look_up(handler)?)?;
        class.setattr(key, &callbacks)?;
        Ok(callbacks)
    }

    fn look_up(handler: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, class) = (handler.py(), handler.get_type());
        let find_override = from_package(py, "_handlers", "find_override")?;
        let mut methods = [const { None }; EVENTS.len()];
        let mut interests = Interests::empty();
        let (is_coroutine, mut coroutines) = (from_package(py, "_handlers", "is_coroutine")?, 0);
        for (index, ((name, interest), method)) in EVENTS.iter().zip(&mut methods).enumerate() {
            let attribute = find_override.call1((handler, name))?;
            if !attribute.is_none() {
                coroutines |= u32::from(is_coroutine.call1((&attribute,))?.is_truthy()?) << index;
                *method = Some(Method::new(PyString::intern(py, name), attribute));
                interests |= *interest;
            }
        }
        if interests.contains(Interests::WRITE) && class.getattr("wants_files")?.is_truthy()? {
            interests |= Interests::FILES;
        }
        Ok(Self {
            methods,
            coroutines,
            interests,
            name: class.name()?.to_string(),
            is_shareable: class.getattr("shareable")?.is_truthy()?,
            wants_buffer: class.getattr("wants_buffer")?.is_truthy()?,
            class: class.unbind(),
        })
    }

    pub fn has_coroutines(&self) -> bool {
        self.coroutines != 0
    }

    #[inline(always)]
    pub fn is_coroutine(&self, event: Event) -> bool {
        self.coroutines & 1 << event as u32 != 0
    }

    #[inline(always)]
    pub fn method(&self, event: Event) -> Option<&Method> {
        self.methods[event as usize].as_ref()
    }
}

#[pymethods]
impl Callbacks {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.class)?;
        self.methods.iter().flatten().try_for_each(|method| visit.call(&method.target))
    }
}
