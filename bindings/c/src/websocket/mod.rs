//! WebSocket: servers, clients and the calls on an open one.

mod options;

mod handshake;

mod server;

mod client;

mod session;
