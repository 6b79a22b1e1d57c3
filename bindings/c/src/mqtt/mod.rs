//! MQTT 3.1.1 and 5.

mod message;

mod options;

mod starting;

mod client;

mod codec;
