//! MQTT 3.1.1 and 5: a [`Client`] that keeps a session with a broker, and a [`Codec`] for a server that
//! takes devices directly.
//!
//! ```no_run
//! use ferrule::Engine;
//! use ferrule::protocol::mqtt::{Client, Publish, QoS, Subscription};
//! use std::time::Duration;
//!
//! let engine = Engine::start(Default::default())?;
//! let client = Client::builder("mqtt://localhost")?
//!     .on_message(|_, message, _| Ok(println!("{}: {} bytes", message.topic, message.payload.len())))
//!     .start(engine.next_loop())?;
//! client.subscribe(Subscription::new("meters/+", QoS::AtLeastOnce))?;
//! client.publish(&Publish::new("meters/7", b"12.5", QoS::AtLeastOnce))?.wait(Duration::from_secs(10))?;
//! # Ok::<(), ferrule::Error>(())
//! ```

mod client;
mod codec;
mod packet;
mod parsing;
mod properties;
mod reason;
mod topic;
mod wire;
mod writing;

pub use client::{Client, ClientBuilder, ClientOptions, ClientStats, Receipt, Received};
pub use codec::{Codec, CodecOptions};
pub use packet::{Ack, Connect, Packet, Publish, QoS, Subscription, Version};
pub use properties::{Properties, PropertyId, PropertyKind, PropertyValue};
pub use topic::{escape_level, matches, unescape_level};
