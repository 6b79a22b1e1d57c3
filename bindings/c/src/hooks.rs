//! Where the host takes part in an engine's work: names, turns and signals.

use std::ffi::{c_char, c_void};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use ferrule::{Engine, Error, ErrorKind, Hooks};

use crate::boundary::{CText, c_string, guard, produce, required};
use crate::engine::{ferrule_engine, ferrule_engine_options};
use crate::error::call_fallible;
use crate::growing::{read_struct, zero_by_default};
use crate::mirror::read_options;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

/// The addresses that a `resolve` hook has found so far.
pub struct ferrule_resolved(Vec<SocketAddr>);

/// Calls that an engine makes to its host, on several threads at once. Every default is zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_engine_hooks {
    /// sizeof(ferrule_engine_hooks).
    pub size: usize,
    /// Whether the threads that run callbacks keep the signal mask of the one that starts them, and so do the
    /// processes that they start. By default they block all signals.
    pub keep_signal_mask: bool,
    /// Looks a name up in place of the system's resolver, and gives each address to ferrule_resolved_add().
    /// It never runs on a loop's thread, so it may block. Any status but FERRULE_OK fails the lookup.
    pub resolve: Option<
        extern "C" fn(
            host: *const c_char,
            port: u16,
            found: &mut ferrule_resolved,
            user: *mut c_void,
        ) -> ferrule_status,
    >,
    /// A loop or a worker has run its callbacks, and is about to wait. A language runtime releases its lock
    /// here.
    pub turn_ended: Option<extern "C" fn(user: *mut c_void)>,
    /// One of the engine's threads is about to end.
    pub thread_ending: Option<extern "C" fn(user: *mut c_void)>,
    /// Runs once the engine has been freed, the handles that came from it released, and its lookups have
    /// ended.
    pub destroy: ferrule_destructor,
}

zero_by_default!(ferrule_engine_hooks);

struct CHooks {
    table: ferrule_engine_hooks,
    /// Set once the engine has started. The threads of one that failed to may outlive the call, after which
    /// the data is the caller's to free.
    user: OnceLock<UserData>,
}

impl CHooks {
    fn call(&self, hook: Option<extern "C" fn(*mut c_void)>) {
        hook.zip(self.user.get()).inspect(|(hook, user)| hook(user.pointer()));
    }
}

impl Hooks for CHooks {
    fn turn_ended(&self) {
        self.call(self.table.turn_ended);
    }

    fn thread_ending(&self) {
        self.call(self.table.thread_ending);
    }

    fn blocks_signals(&self) -> bool {
        !self.table.keep_signal_mask
    }

    fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let Some((resolve, user)) = self.table.resolve.zip(self.user.get()) else {
            return ().resolve(host, port);
        };
        let (host, mut found) = (c_string(host), ferrule_resolved(Vec::new()));
        call_fallible("the resolver", || resolve(host.as_ptr(), port, &mut found, user.pointer()))
            .map_or_else(|error| Err(io::Error::other(error)), |()| Ok(found.0))
    }
}

/// Like ferrule_engine_start(), with a copy of `hooks`. `user` goes to each, and last to their `destroy`.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_start_with_hooks(
    options: *const ferrule_engine_options,
    hooks: *const ferrule_engine_hooks,
    user: *mut c_void,
    engine: Option<&mut ferrule_engine>,
) -> ferrule_status {
    produce("engine", engine, || {
        // SAFETY: C passes structs that start with their size.
        let (options, table) = unsafe { (read_options(options)?, read_struct("hooks", hooks)?) };
        let hooks = Arc::new(CHooks { table: required("hooks", table)?, user: OnceLock::new() });
        let started = Engine::start_with_hooks(options, hooks.clone())?;
        UserData::hand_over(user, hooks.table.destroy, |user| {
            hooks.user.get_or_init(|| user);
            Ok(started.into())
        })
    })
}

/// Adds an address to try, after those added before. `host` is an IP address, or a name that the system's
/// resolver then looks up: a hook passes on its own arguments for a name that it does not know.
/// Only in the hook.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_resolved_add(
    found: Option<&mut ferrule_resolved>,
    host: CText,
    port: u16,
) -> ferrule_status {
    guard(|| {
        let (found, addresses) = (required("found", found)?, ().resolve(host.get("host")?, port));
        found.0.extend(addresses.map_err(|error| Error::new(ErrorKind::Resolve, error.to_string()))?);
        Ok(())
    })
}
