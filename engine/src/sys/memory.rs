//! The process's address space: pages straight from the kernel, and which module holds an address.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

/// Maps `len` zeroed bytes, aligned to a page.
pub(crate) fn map(len: usize) -> Option<NonNull<u8>> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: an anonymous mapping at an address of the kernel's choice touches no existing memory.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { None } else { NonNull::new(start.cast()) }
}

/// Gives a mapping back.
///
/// # Safety
/// `start` came from [`map`] with this `len`, and is not used again.
pub(crate) unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller gives up the whole range.
    unsafe {
        // Splitting a merged mapping fails at the kernel's limit on mappings; the pages can still go.
        if libc::munmap(start.as_ptr().cast(), len) != 0 {
            libc::madvise(start.as_ptr().cast(), len, libc::MADV_DONTNEED);
        }
    }
}

/// Has AddressSanitizer report any use of `len` bytes, or allows that again.
#[cfg(feature = "asan")]
pub(crate) fn set_poisoned(start: NonNull<u8>, len: usize, is_poisoned: bool) {
    // SAFETY: these change only the sanitizer's own records.
    unsafe extern "C" {
        safe fn __asan_poison_memory_region(start: NonNull<u8>, len: usize);
        safe fn __asan_unpoison_memory_region(start: NonNull<u8>, len: usize);
    }
    let mark = if is_poisoned { __asan_poison_memory_region } else { __asan_unpoison_memory_region };
    mark(start, len);
}

#[cfg(not(feature = "asan"))]
#[inline(always)]
pub(crate) fn set_poisoned(_: NonNull<u8>, _: usize, _: bool) {}

/// Asks glibc to return the free pages in the middle of its heaps, which it otherwise keeps.
pub(crate) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call has no preconditions and affects only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The path of the program or library that holds `address`, and the offset into it.
pub(crate) fn module_of(address: usize) -> Option<(String, usize)> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only compares the address, and all zeroes is a valid `Dl_info`.
    let (found, info) =
        unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()), info.assume_init()) };
    if found == 0 || info.dli_fname.is_null() {
        return None;
    }
    // SAFETY: the loader keeps this terminated string for as long as the module is loaded.
    let path = unsafe { CStr::from_ptr(info.dli_fname) };
    Some((path.to_string_lossy().into_owned(), address - info.dli_fbase as usize))
}
