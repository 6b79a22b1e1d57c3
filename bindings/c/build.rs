//! Gives the shared library the name that programs record, and keeps it loaded.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libferrule.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
    // A name lookup or a stuck callback can outlive its engine, and needs its code after a dlclose().
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
