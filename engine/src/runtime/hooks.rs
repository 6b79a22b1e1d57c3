//! Where a host takes part in an engine's work.

use std::any::Any;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::JoinHandle;

use crate::sys::thread;

/// Calls that an engine makes around its loops' turns, and for names. Every method has a default.
pub trait Hooks: Any + Send + Sync {
    /// A loop has run its callbacks and is about to poll, or to return to its caller. A language
    /// runtime releases its lock here, having taken it at the turn's first callback.
    fn turn_ended(&self) {}

    /// A call on a channel, on this thread, has made work for a sleeping loop. A host that turns the loop
    /// itself may return true, and must then call [`run_pending`](crate::Engine::run_pending) before it
    /// next sleeps. That spares the system calls of a wake-up.
    fn will_run_pending(&self) -> bool {
        false
    }

    /// One of the engine's threads is about to end.
    fn thread_ending(&self) {}

    /// Whether the threads of loops, workers and lookups block signals, as they do by default. If not, each
    /// keeps the mask of the thread that starts it, and so do the threads and processes that it starts.
    fn blocks_signals(&self) -> bool {
        true
    }

    /// For the watchdog: the frames, innermost first, that the thread with this `pthread_t` is running in the
    /// host's language. Never called on a loop's thread, so it may block.
    fn stack_of(&self, _thread: usize) -> Vec<String> {
        Vec::new()
    }

    /// Buffers are about to be logged as leaks. A language runtime frees those that are only garbage.
    fn collect_garbage(&self) {}

    /// Finds the addresses of `host`, in the order in which to try them. Never called on a loop's
    /// thread, so it may block. The default is the system's resolver.
    fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        (host, port).to_socket_addrs().map(Vec::from_iter)
    }
}

/// The defaults.
impl Hooks for () {}

/// Starts a thread that runs the host's code, with the signal mask that the host asks for.
pub(crate) fn spawn_for(
    hooks: &dyn Hooks,
    name: String,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    if hooks.blocks_signals() { thread::spawn(name, run) } else { thread::spawn_unmasked(name, run) }
}
