//! Name lookups, on threads that exist only while there are names to look up.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Hooks, spawn_for};
use crate::pipeline::Job;
use crate::pipeline::blocking::ensure_may_block;
use crate::sync::Mutex;
use crate::{Address, Error, ErrorKind, Result, catch_panic, log};

/// Enough that a few slow names do not hold up the others.
const MOST_THREADS: usize = 32;

pub(super) struct Resolver {
    hooks: Arc<dyn Hooks>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lookups: VecDeque<Job>,
    threads: usize,
}

impl Resolver {
    pub(super) fn new(hooks: Arc<dyn Hooks>) -> Arc<Self> {
        Arc::new(Self { hooks, state: Mutex::default() })
    }

    /// Looks a name up on this thread. The list is never empty.
    pub(super) fn resolve(&self, host: &str, port: u16) -> Result<Vec<Address>> {
        let failure = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Resolve, format!("cannot resolve {host}: {why}"))
        };
        let found = catch_panic(|| self.hooks.resolve(host, port).map_err(|error| failure(&error)))?;
        if found.is_empty() {
            return Err(failure(&"it has no address"));
        }
        Ok(found.into_iter().map(Address::Ip).collect())
    }

    /// What a socket may be bound to: `address`, or the addresses of its name.
    pub(super) fn local_candidates(&self, address: &Address) -> Result<Vec<Address>> {
        let Address::Name(host, port) = address else { return Ok(vec![address.clone()]) };
        ensure_may_block("binding to a host name")?;
        self.resolve(host, *port)
    }

    /// Runs `lookup` off the loops. Nobody joins the thread: a lookup cannot be interrupted, and
    /// stopping the engine must not wait for one.
    pub(super) fn run(self: &Arc<Self>, lookup: Job) -> Result<()> {
        let mut state = self.state.lock();
        if state.threads < MOST_THREADS {
            let resolver = self.clone();
            match spawn_for(&*self.hooks, "ferrule-resolve".into(), move || resolver.work()) {
                Ok(_) => state.threads += 1,
                Err(error) if state.threads == 0 => {
                    return Err(Error::io("start a thread for a name lookup", &error));
                }
                Err(_) => {}
            }
        }
        state.lookups.push_back(lookup);
        Ok(())
    }

    fn work(&self) {
        while let Some(lookup) = self.next_lookup() {
            lookup();
        }
        log::run_logged("a hook", || self.hooks.thread_ending());
    }

    fn next_lookup(&self) -> Option<Job> {
        let mut state = self.state.lock();
        let lookup = state.lookups.pop_front();
        state.threads -= usize::from(lookup.is_none());
        lookup
    }
}
