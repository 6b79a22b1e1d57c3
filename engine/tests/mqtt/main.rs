//! MQTT through its public API. The peers are Mosquitto and its clients, and a broker that follows a script
//! where a test needs one that misbehaves.

#![cfg(feature = "mqtt")]

#[allow(unused_imports, unused_macros)]
#[path = "../engine/support.rs"]
mod support;

mod peers;

mod codec;
mod mosquitto;
mod packets;
mod publishing;
mod receiving;
mod sessions;
mod suspects;
