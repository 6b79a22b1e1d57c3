//! The library's version at run time.

use std::ffi::c_char;

const fn part(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number @ ..1000) => number,
        _ => panic!("each part of the version gets three digits"),
    }
}

/// The library's version, such as "1.2.3". The string is static. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The library's version in the form of FERRULE_VERSION_NUMBER. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_version_number() -> u32 {
    const {
        part(env!("CARGO_PKG_VERSION_MAJOR")) * 1_000_000
            + part(env!("CARGO_PKG_VERSION_MINOR")) * 1000
            + part(env!("CARGO_PKG_VERSION_PATCH"))
    }
}
