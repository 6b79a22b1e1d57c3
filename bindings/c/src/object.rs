//! The user's own values, as messages, events and channel data.

use std::ffi::{CString, c_void};

use ferrule::handles::HandleTable;
use ferrule::{Foreign, Object, Result};

use crate::boundary::{CText, c_string, guard, invalid, produce};
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static OBJECTS: HandleTable<Object> = HandleTable::new("object");

/// One reference to a value of the user's. It can travel as a message or a user event, or be kept on a
/// channel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_object {
    pub id: u64,
}

impl ferrule_object {
    pub(crate) fn get(self) -> Result<Object> {
        OBJECTS.get(self.id)
    }
}

impl From<Object> for ferrule_object {
    fn from(object: Object) -> Self {
        Self { id: OBJECTS.insert(object) }
    }
}

pub(crate) struct CObject {
    pub(crate) type_name: CString,
    pub(crate) value: UserData,
}

impl CObject {
    pub(crate) fn value_of(object: &Object, type_name: CText) -> Option<*mut c_void> {
        let ours = object.get::<Self>().filter(|it| Some(&*it.type_name) == type_name.raw());
        ours.map(|it| it.value.pointer())
    }
}

impl Foreign for CObject {
    fn type_name(&self) -> String {
        self.type_name.to_string_lossy().into_owned()
    }
}

/// A new object. `type_name` is copied; readers ask for it, and errors show it. `value` is destroyed when
/// the last reference has gone. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_object_new(
    type_name: CText,
    value: *mut c_void,
    destroy: ferrule_destructor,
    object: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("object", object, || {
        let type_name = c_string(type_name.get("type_name")?);
        UserData::hand_over(value, destroy, |value| Ok(Object::foreign(CObject { type_name, value }).into()))
    })
}

/// The object's value, borrowed until the handle is released. It fails for another type name. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_object_value(
    object: ferrule_object,
    type_name: CText,
    value: Option<&mut *mut c_void>,
) -> ferrule_status {
    produce("value", value, || {
        let (object, wanted) = (object.get()?, type_name.get("type_name")?);
        let mismatch = || invalid(format_args!("the object's type is {}, not {wanted}", object.type_name()));
        CObject::value_of(&object, type_name).ok_or_else(mismatch)
    })
}

/// A new handle to the same object. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_object_retain(
    object: ferrule_object,
    retained: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("retained", retained, || object.get().map(Into::into))
}

/// Ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_object_release(object: ferrule_object) -> ferrule_status {
    guard(|| OBJECTS.remove(object.id).map(drop))
}
