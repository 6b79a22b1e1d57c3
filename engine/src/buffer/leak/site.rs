//! Captures where a reference was made, and later puts that into words.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use crate::sys::memory::module_of;

/// Deep enough to get past Ferrule's own frames in an unoptimised build.
const CAPTURED_FRAMES: usize = 40;
const SHOWN_FRAMES: usize = 8;

// Frames that are not the user's. Debug info with only line tables has no full names, hence the paths.
const LIBRARY_CRATES: [&str; 7] =
    ["ferrule::", "ferrule_c::", "std::", "core::", "alloc::", "backtrace::", "bytes::"];
const LIBRARY_PATHS: [&str; 8] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/src/"),
    "/bindings/c/src/",
    "/rustc/",
    "/library/std/src/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/backtrace-0.",
    "/bytes-1.",
];

type Provider = fn() -> Option<String>;

// Not behind a lock, which a forked child could inherit while it is held.
static PROVIDER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// Lets another language describe the current site, one frame to a line and the innermost first.
/// Where it returns `None`, the native stack is used. It is called with no lock held, on the thread
/// that makes the reference, and must not make a buffer itself.
pub fn set_site_provider(provider: fn() -> Option<String>) {
    PROVIDER.store(provider as *mut (), Ordering::Release);
}

pub(super) fn has_provider() -> bool {
    !PROVIDER.load(Ordering::Acquire).is_null()
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Site {
    /// Return addresses, innermost first. Looking up their names is slow, and waits for a report.
    Native(Vec<usize>),
    Provided(String),
}

impl Site {
    pub(super) fn capture() -> Self {
        // SAFETY: the pointer is null, which is `None`, or was made from a `Provider`.
        let provider =
            unsafe { mem::transmute::<*mut (), Option<Provider>>(PROVIDER.load(Ordering::Acquire)) };
        provider.and_then(|provide| provide()).map_or_else(|| Self::Native(native_stack()), Self::Provided)
    }

    /// The user's frames, innermost first.
    pub(super) fn describe(&self) -> Vec<String> {
        match self {
            Self::Provided(text) => text.lines().map(String::from).collect(),
            Self::Native(stack) => stack.iter().flat_map(|&it| user_frames(it)).take(SHOWN_FRAMES).collect(),
        }
    }
}

fn native_stack() -> Vec<usize> {
    let mut stack = Vec::with_capacity(CAPTURED_FRAMES);
    // SAFETY: the unwinder is thread-safe on Linux. The crate's own lock would not survive a fork.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            stack.push(frame.ip() as usize);
            stack.len() < CAPTURED_FRAMES
        });
    }
    stack.retain(|&address| address != 0);
    stack
}

/// The user's functions at a return address; inlining can put several there.
fn user_frames(address: usize) -> Vec<String> {
    // One byte back lies in the call itself, which is what `addr2line` should be asked about.
    let place = match module_of(address - 1) {
        Some((module, _)) if module.rsplit('/').next().is_some_and(|it| it.starts_with("libferrule.")) => {
            return Vec::new();
        }
        Some((module, offset)) => format!("{module}+{offset:#x}"),
        None => format!("{address:#x}"),
    };
    let (mut frames, mut resolved) = (Vec::new(), false);
    backtrace::resolve(address as *mut c_void, |symbol| {
        resolved = true;
        let name = symbol.name().map_or_else(|| "?".into(), |name| format!("{name:#}"));
        let file = symbol.filename().map(|file| file.to_string_lossy());
        if is_library_function(&name) || file.as_deref().is_some_and(is_library_file) {
            return;
        }
        frames.push(match file.zip(symbol.lineno()) {
            Some((file, line)) => format!("{name} at {file}:{line}"),
            None => format!("{name} in {place}"),
        });
    });
    if resolved { frames } else { vec![place] }
}

fn is_library_file(file: &str) -> bool {
    LIBRARY_PATHS.iter().any(|path| file.contains(path))
}

fn is_library_function(name: &str) -> bool {
    let name = name.trim_start_matches(['<', '&']);
    // In `<T as Trait>::method` the type says whose code it is, unless it is a bare parameter.
    let owner = match name.split_once(" as ") {
        Some((implementor, implemented)) if !implementor.contains("::") => implemented,
        _ => name,
    };
    let is_c_api = name.starts_with("ferrule_") && !name.contains("::");
    is_c_api || LIBRARY_CRATES.iter().any(|prefix| owner.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::is_library_function;

    #[test]
    fn a_users_implementation_of_our_trait_is_the_users() {
        for ours in
            ["ferrule_buffer_retain", "<T as core::convert::Into<U>>::into", "<ferrule::A as b::C>::d"]
        {
            assert!(is_library_function(ours), "{ours}");
        }
        for theirs in ["main", "ferrule_demo::main", "<app::Echo as ferrule::Handler>::on_message"] {
            assert!(!is_library_function(theirs), "{theirs}");
        }
    }
}
