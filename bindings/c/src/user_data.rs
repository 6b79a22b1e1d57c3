//! A `void *` of the user's, with its destructor.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule::{Result, catch_panic};

/// Frees a `void *` of the user's. It runs once, after the last callback that gets the pointer, on
/// whichever thread lets go of it last.
pub type ferrule_destructor = Option<extern "C" fn(user: *mut c_void)>;

pub(crate) struct UserData {
    pointer: *mut c_void,
    destroy: ferrule_destructor,
}

// SAFETY: Ferrule never looks behind the pointer, and the header says on which threads it comes back.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

type Identity = (usize, usize);

thread_local! {
    /// The data that this thread is handing over, until the call drops it.
    static OFFERED: Cell<Option<Identity>> = const { Cell::new(None) };
}

impl UserData {
    /// A pointer that stays its owner's to destroy.
    pub(crate) fn borrowed(pointer: *mut c_void) -> Self {
        Self { pointer, destroy: None }
    }

    /// Gives the data to `call`, and leaves it with the user if that fails.
    ///
    /// The engine drops what it refuses, on the caller's thread, and may drop what it accepts on any
    /// thread at once. So a drop on this thread is put off until the outcome is known.
    pub(crate) fn hand_over<T>(
        pointer: *mut c_void,
        destroy: ferrule_destructor,
        call: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        let data = Self { pointer, destroy };
        let outer = OFFERED.replace(Some(data.identity()));
        let result = catch_panic(|| call(data));
        let was_dropped = OFFERED.replace(outer).is_none();
        if let Some(destroy) = destroy.filter(|_| was_dropped && result.is_ok()) {
            destroy(pointer);
        }
        result
    }

    #[inline(always)]
    pub(crate) fn pointer(&self) -> *mut c_void {
        self.pointer
    }

    fn identity(&self) -> Identity {
        (self.pointer.addr(), self.destroy.map_or(0, |destroy| destroy as usize))
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        let Some(destroy) = self.destroy else { return };
        if OFFERED.get() == Some(self.identity()) {
            OFFERED.set(None);
        } else {
            destroy(self.pointer);
        }
    }
}
