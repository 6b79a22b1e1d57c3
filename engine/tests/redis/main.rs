//! Groups across nodes, against a `redis-server` of each test's own, with `redis-cli` as the foreign client.
#![cfg(feature = "redis")]

#[allow(unused_imports, unused_macros)]
#[path = "../engine/support.rs"]
mod support;
#[macro_use]
mod cluster;

mod crossing;
mod limits;
mod logins;
mod outages;
mod subscribing;
