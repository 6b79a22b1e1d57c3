//! TLS records between Ferrule and rustls, and the reading of certificates and keys.

mod certificates;
mod records;

use super::Input;

const CERTIFICATE: &str = include_str!("../../../engine/tests/data/tls/server.pem");
const KEY: &str = include_str!("../../../engine/tests/data/tls/server-key.pem");
const CA: &str = include_str!("../../../engine/tests/data/tls/ca.pem");

pub fn run(mut input: Input<'_>) {
    if input.flag() { certificates::run(input) } else { records::run(input) }
}
