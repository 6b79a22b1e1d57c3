//! Handlers for long connections and for load. They use only the API that users have.

mod join;
mod link;
mod requests;
