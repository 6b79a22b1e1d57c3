//! TLS 1.2 and 1.3, on rustls.
//!
//! A [`TlsServer`] or a [`TlsClient`] holds the configuration, and makes a [`Tls`] handler for each
//! channel. Put that first in the pipeline. The handlers after it hear `open` once the handshake is
//! done, and can then read the [`TlsInfo`].
//!
//! ```no_run
//! use ferrule::protocol::tls::{Certificate, TlsServer, TlsServerOptions};
//! use ferrule::{Engine, codec, on_message};
//!
//! # fn main() -> ferrule::Result<()> {
//! let certificates = vec![Certificate::new("chain.pem", "key.pem")];
//! let tls = TlsServer::new(TlsServerOptions { certificates, ..Default::default() })?;
//! let engine = Engine::start(Default::default())?;
//! engine.listen("127.0.0.1:9000", move |pipeline| {
//!     pipeline.add(tls.handler())?;
//!     pipeline.add(codec::Lines::new(Default::default())?)?;
//!     pipeline.add(on_message(|cx, line| cx.write(line))).map(drop)
//! })?;
//! # Ok(())
//! # }
//! ```

mod certificate;
mod client;
mod errors;
mod forking;
mod gate;
mod gathering;
mod handler;
mod handshake;
mod info;
mod pem;
mod selection;
mod server;
mod session;
mod settings;
mod trust;
mod x509;

pub use certificate::Certificate;
pub use client::{TlsClient, TlsClientOptions};
pub use handler::Tls;
pub use info::TlsInfo;
pub use pem::Pem;
pub use server::{TlsServer, TlsServerOptions};
pub use settings::TlsVersion;
