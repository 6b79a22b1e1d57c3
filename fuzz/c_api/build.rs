//! Compiles the harness that calls the C interface.

fn main() {
    println!("cargo::rerun-if-changed=.");
    println!("cargo::rerun-if-changed=../../include/ferrule.h");
    println!("cargo::rerun-if-changed=../../bindings/c/tests/check.h");
    cc::Build::new().file("calls.c").include("../../include").compile("calls");
}
