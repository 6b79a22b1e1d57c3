//! Gives the shared library the name that programs record.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libferrule.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
}
