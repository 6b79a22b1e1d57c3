//! Lets a forked worker use the servers and clients that its parent has loaded.

use std::sync::Arc;

use crate::sys::fork::{Heritable, Process};

/// A configuration of rustls's. Its sessions are behind locks, which a thread of the parent's may have held at
/// the fork, so a child gets sessions of its own.
pub(super) struct Forkable<C> {
    current: Heritable<(Process, Arc<C>)>,
    renew_sessions: fn(&mut C),
}

impl<C: Clone> Forkable<C> {
    pub(super) fn new(config: C, renew_sessions: fn(&mut C)) -> Self {
        Self { current: (Process::current(), Arc::new(config)).into(), renew_sessions }
    }

    pub(super) fn get(&self) -> Arc<C> {
        let (process, mut config) = self.current.get().expect("it is never emptied");
        if !process.is_current() {
            (self.renew_sessions)(Arc::make_mut(&mut config));
            self.current.replace(Some((Process::current(), config.clone())));
        }
        config
    }
}
