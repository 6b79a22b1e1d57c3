//! WebSocket (RFC 6455) with permessage-deflate (RFC 7692), server and client.
//!
//! The handlers after a [`Server`] or a [`Client`] hear `open` once the handshake is done. They get whole
//! messages, text as [text](crate::MessageKind::Text), and each of their writes is one message.
//!
//! ```
//! use std::time::Duration;
//! use ferrule::protocol::websocket::{Client, Server, WebSocketOptions};
//! use ferrule::{Engine, EngineOptions, Promise, on_message};
//!
//! let engine = Engine::start(EngineOptions::default())?;
//! let server = Server::new(WebSocketOptions::default())?.path("/echo")?;
//! let listener = engine.listen("127.0.0.1:0", move |pipeline| {
//!     pipeline.add(server.clone())?;
//!     pipeline.add(on_message(|cx, message| cx.write(message))).map(drop)
//! })?;
//!
//! let client = Client::new(&format!("ws://{}/echo", listener.address()), WebSocketOptions::default())?;
//! let (reply, got) = Promise::pair();
//! let connecting = engine.connect(client.address(), |pipeline| {
//!     pipeline.add(client.clone())?;
//!     pipeline.add(on_message(move |_, message| Ok(_ = got.complete(message.text().map(String::from)))))?;
//!     Ok(())
//! })?;
//! connecting.channel().write("hello")?;
//! assert_eq!(reply.wait(Duration::from_secs(60))?, "hello");
//! # Ok::<(), ferrule::Error>(())
//! ```

mod client;
mod close;
mod deflate;
mod extension;
mod frame;
mod gathering;
mod handshake;
mod headers;
mod inflate;
mod mask;
mod options;
mod origin;
mod placing;
mod server;
mod session;
mod subprotocol;
mod url;

pub use client::Client;
pub use close::{Close, close, peer_close};
pub use handshake::Handshake;
pub use options::WebSocketOptions;
pub use server::{Server, Upgrade};
pub use subprotocol::subprotocol;
