//! Keeps the interpreter's exit from unwinding a thread through Rust.
//!
//! Before 3.14, Python ends a thread that wakes during finalization with `pthread_exit`, and unwinding into
//! Rust aborts the process. That can happen under any call that may run Python code, even one that only
//! drops a reference. So the thread sleeps before its first frame unwinds, as it does from 3.14 on.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::{ptr, thread};

use crate::interpreter::is_exiting;

/// Room for the C library's record of a clean-up handler.
type Record = UnsafeCell<[usize; 4]>;

unsafe extern "C" {
    fn _pthread_cleanup_push(record: *const Record, run: extern "C" fn(*mut c_void), argument: *mut c_void);
    fn _pthread_cleanup_pop(record: *const Record, run: c_int);
}

/// glibc runs a handler as soon as its record is not in a frame yet to unwind: for one on the heap, first.
struct CleanUp(Box<Record>);

impl CleanUp {
    fn push() -> Self {
        let pushed = Self(Box::default());
        // SAFETY: the record is large enough, and stays in place until this thread pops it.
        unsafe { _pthread_cleanup_push(&*pushed.0, sleep_if_exiting, ptr::null_mut()) };
        pushed
    }
}

impl Drop for CleanUp {
    fn drop(&mut self) {
        // SAFETY: this thread pushed the record, and is ending, so no later one is in use.
        unsafe { _pthread_cleanup_pop(&*self.0, 0) };
    }
}

extern "C" fn sleep_if_exiting(_: *mut c_void) {
    while is_exiting() {
        thread::park();
    }
}

/// Comes before running Python code, and lasts for the rest of this thread's life.
#[inline]
pub fn guard_thread() {
    thread_local! {
        static CLEAN_UP: CleanUp = CleanUp::push();
    }
    if cfg!(not(Py_3_14)) {
        let _ = CLEAN_UP.try_with(|_| ());
    }
}
