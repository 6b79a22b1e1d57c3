//! The engine through its public API: on loopback sockets where the kernel matters, and on a test
//! channel where only logic or time does. Tests that need a process to themselves are in `process`.

mod support;

mod adopting;
mod backlog;
mod closing;
mod codecs;
mod connecting;
mod draining;
mod editing;
mod errors;
mod fairness;
mod files;
mod groups;
mod groups_model;
mod handshakes;
mod idleness;
mod in_flight;
mod joining;
mod links;
mod listening;
mod loops;
mod model;
mod pipeline;
mod promises;
mod queueing;
mod quotas;
mod reading;
mod requests;
mod stopping;
mod timers;
mod udp;
mod vectors;
