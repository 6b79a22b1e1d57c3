//! TLS: servers, clients and what a handshake has agreed.

mod settings;

mod server;

mod client;

mod info;

#[allow(unused_imports, reason = "only some protocols take a client")]
pub(crate) use client::ferrule_tls_client;
