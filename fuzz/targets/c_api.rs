#![no_main]

extern crate ferrule_c;

unsafe extern "C" {
    fn run_calls(data: *const u8, len: usize);
}

// SAFETY: it reads `len` bytes, and keeps no pointer to them.
libfuzzer_sys::fuzz_target!(|data: &[u8]| unsafe { run_calls(data.as_ptr(), data.len()) });
