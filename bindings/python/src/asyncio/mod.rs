//! The parts of `ferrule.aio` and of the clients that run for each turn or message.

mod awaiting;
mod coroutines;
mod driver;
mod host;
mod inbox;
mod waiter;

pub use awaiting::{await_promise, send};
pub use coroutines::{CoroutineQueue, Coroutines};
pub use driver::Driver;
pub use host::Host;
pub use inbox::{Inbox, InboxStage};
pub use waiter::Waiter;
