//! TLS through its public API. The peers are rustls's own connections, and OpenSSL.

#![cfg(feature = "tls")]

#[path = "../engine/support.rs"]
mod support;

mod peers;

mod certificates;
mod handshakes;
mod openssl;
mod records;
mod sockets;
