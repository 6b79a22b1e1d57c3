//! Puts it together: starts the loops, deals out work, and stops them again.

mod driving;
mod observing;
mod offloading;
mod options;
mod quotas;
mod stopping;

use std::num::NonZero;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{self, Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::{fmt, mem};

use self::observing::Admins;
use self::offloading::Pools;
pub use self::options::EngineOptions;
use self::stopping::Running;
use crate::buffer::LeakWatch;
use crate::channel::TurnLimits;
use crate::observe::{Observer, Watchdog};
use crate::options::Options;
use crate::runtime::{Bound, Common, Limits, Reactor, spawn_for, stopped};
use crate::sync::Mutex;
use crate::{Connecting, ConnectionOptions, Error, EventLoop, Hooks, IntoAddress, Listener, ListenerOptions};
use crate::{Group, Pipeline, Promise, Result, UdpOptions, log};

/// A group of event loops. Dropping it [stops](Self::stop) it.
///
/// ```
/// use ferrule::{Engine, codec::Lines};
///
/// let engine = Engine::start(Default::default())?;
/// let listener = engine.listen("127.0.0.1:0", |pipeline| {
///     pipeline.add(Lines::default())?;
///     pipeline.add(ferrule::on_message(|cx, line| cx.write(line)))?;
///     Ok(())
/// })?;
/// println!("listening on {}", listener.address());
/// engine.stop()?;
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct Engine {
    options: EngineOptions,
    common: Arc<Common>,
    loops: Vec<EventLoop>,
    next_loop: AtomicUsize,
    stopped: Promise<()>,
    observer: Observer,
    /// Boxed, so that a forked child can leave it alone in one step.
    owned: Option<Box<Owned>>,
}

struct Owned {
    threads: Mutex<Threads>,
    pools: Arc<Pools>,
    admins: Admins,
    /// The loop on the caller's thread, until it has ended. Locked for the length of a turn.
    driven: sync::Mutex<Option<(Reactor, Arc<Running>)>>,
    watchdog: OnceLock<Watchdog>,
    /// Last, so that all else has let go of its buffers.
    _leaks: Arc<LeakWatch>,
}

struct Threads {
    /// Given up when the engine is told to stop; no loop starts after that.
    running: Option<Arc<Running>>,
    started: Vec<(EventLoop, JoinHandle<()>)>,
}

impl Engine {
    /// Starts the loops.
    pub fn start(options: EngineOptions) -> Result<Self> {
        Self::start_with_hooks(options, Arc::new(()))
    }

    /// Starts the loops, with hooks of the host's.
    pub fn start_with_hooks(mut options: EngineOptions, hooks: Arc<dyn Hooks>) -> Result<Self> {
        options.validate()?;
        let cpus = || thread::available_parallelism().map_or(1, NonZero::get);
        let count = if options.on_caller_thread { 1 } else { options.loops.unwrap_or_else(cpus) };
        options.loops = Some(count);
        let channel =
            TurnLimits { messages: options.messages_per_turn, read_bytes: options.read_bytes_per_turn };
        let limits = Limits { channel, accepts: options.accepts_per_turn, tasks: options.tasks_per_turn };
        let common = Common::new(options.memory_budget, options.descriptor_floor as RawFd, limits, hooks);

        let (loops_ended, running) = Running::new();
        let (stopped, pools) = Pools::new(&loops_ended)?;
        let threads = Mutex::new(Threads { running: Some(running.clone()), started: Vec::new() });
        let driven = options.on_caller_thread.then(|| Reactor::new(0, &common, false)).transpose()?;
        let loops: Vec<_> = driven.iter().map(|reactor| reactor.handle().clone()).collect();
        loops.iter().for_each(EventLoop::drive_from_this_thread);
        let owned = Some(Box::new(Owned {
            threads,
            pools,
            admins: Admins::default(),
            driven: driven.map(|reactor| (reactor, running)).into(),
            watchdog: OnceLock::new(),
            _leaks: log_at_end(&common, &stopped)?,
        }));

        let observer = Observer {
            common: common.clone(),
            loops: Vec::new(),
            worker_pools: Arc::default(),
            stopped: stopped.clone(),
        };
        let mut engine =
            Self { options, common, loops, next_loop: AtomicUsize::new(0), stopped, observer, owned };
        for index in engine.loops.len()..count {
            let started = engine.start_loop(index, false)?;
            engine.loops.push(started);
        }
        engine.observer.loops.clone_from(&engine.loops);
        let threshold = engine.options.settle_watchdog_threshold();
        if !threshold.is_zero() {
            let _ = engine.owned()?.watchdog.set(Watchdog::start(&engine.observer, threshold)?);
        }
        Ok(engine)
    }

    fn start_loop(&self, index: usize, only_accepts: bool) -> Result<EventLoop> {
        let mut threads = self.owned()?.threads.lock();
        if threads.running.is_none() {
            return Err(stopped());
        }
        let reactor = Reactor::new(index, &self.common, only_accepts)?;
        let (handle, running, hooks) =
            (reactor.handle().clone(), threads.running.clone(), self.common.hooks.clone());
        let name = if only_accepts { "ferrule-accept".into() } else { format!("ferrule-{index}") };
        let run = move || {
            reactor.run_to_end();
            log::run_logged("a hook", || hooks.thread_ending());
            drop(running);
        };
        let thread = spawn_for(&*self.common.hooks, name, run)
            .map_err(|error| Error::io("start a loop's thread", &error))?;
        threads.started.retain(|(_, thread)| !thread.is_finished());
        threads.started.push((handle.clone(), thread));
        Ok(handle)
    }

    fn owned(&self) -> Result<&Owned> {
        self.common.process.check()?;
        Ok(self.owned.as_deref().expect("only dropping takes it"))
    }

    /// The options in force, with the number of loops and the watchdog's threshold filled in.
    pub fn options(&self) -> &EngineOptions {
        &self.options
    }

    /// The loops that serve channels.
    pub fn loops(&self) -> &[EventLoop] {
        &self.loops
    }

    /// Each loop in turn.
    pub fn next_loop(&self) -> &EventLoop {
        &self.loops[self.next_loop.fetch_add(1, Ordering::Relaxed) % self.loops.len()]
    }

    /// The group with this name. It exists for as long as it has a member or a handle.
    pub fn group(&self, name: &str) -> Result<Group> {
        self.common.process.check().map(|()| self.common.groups.get(name))
    }

    /// Listens with default options; see [`listen_with`](Self::listen_with).
    pub fn listen(
        &self,
        address: impl IntoAddress,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Listener> {
        self.listen_with(address, &ListenerOptions::default(), &ConnectionOptions::default(), setup)
    }

    /// Binds `address` and deals its connections out across the loops. `setup` runs once for each, on
    /// that connection's loop; if it fails, only that connection closes.
    pub fn listen_with(
        &self,
        address: impl IntoAddress,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Listener> {
        let address = address.into_address()?;
        self.serve(options, connection, setup, || Bound::new(&address, options, connection, &self.common))
    }

    /// Like [`listen_with`](Self::listen_with), on a socket that is listening already: one from systemd,
    /// or from a parent that forks its workers. The socket's own options and backlog stay as they are.
    ///
    /// The engine takes a copy of the descriptor, and makes the socket non-blocking for all who share it.
    /// Closing the listener closes only that copy, so others go on accepting.
    pub fn adopt_listener(
        &self,
        socket: &impl AsRawFd,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Listener> {
        self.serve(options, connection, setup, || {
            Bound::adopt(socket.as_raw_fd(), options, connection, &self.common)
        })
    }

    fn serve(
        &self,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
        bind: impl FnOnce() -> Result<Bound>,
    ) -> Result<Listener> {
        options.validate()?;
        connection.validate()?;
        self.common.check_running()?;
        let bound = bind()?;
        let home =
            if options.own_loop { &self.start_loop(self.loops.len(), true)? } else { self.next_loop() };
        bound.serve(home, &self.loops, connection, setup)
    }

    /// Serves a socket that is connected already, on the next loop; see [`EventLoop::adopt`].
    pub fn adopt(
        &self,
        socket: &impl AsRawFd,
        options: ConnectionOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        self.next_loop().adopt(socket, options, setup)
    }

    /// Binds a UDP socket on the next loop; see [`EventLoop::bind_udp`].
    pub fn bind_udp(
        &self,
        address: impl IntoAddress,
        options: UdpOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        self.next_loop().bind_udp(address, options, setup)
    }

    /// Connects a UDP socket on the next loop; see [`EventLoop::connect_udp`].
    pub fn connect_udp(
        &self,
        address: impl IntoAddress,
        options: UdpOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        self.next_loop().connect_udp(address, options, setup)
    }

    /// Connects with default options, from the next loop; see [`EventLoop::connect`].
    pub fn connect(
        &self,
        address: impl IntoAddress,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        self.connect_with(address, ConnectionOptions::default(), setup)
    }

    /// Connects from the next loop; see [`EventLoop::connect`].
    pub fn connect_with(
        &self,
        address: impl IntoAddress,
        options: ConnectionOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        self.next_loop().connect(address, options, setup)
    }
}

/// The stop ends with the log's summaries. Leaks follow once the result has been dropped too.
fn log_at_end(common: &Common, stopped: &Promise<()>) -> Result<Arc<LeakWatch>> {
    let hooks = common.hooks.clone();
    let leaks = Arc::new(LeakWatch::new(move || hooks.collect_garbage()));
    let until_stopped = leaks.clone();
    stopped.on_done(move |_| {
        log::summarize_all();
        drop(until_stopped);
    })?;
    Ok(leaks)
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.common.process.is_current() {
            self.stop_for_good();
        } else {
            // The threads, sockets and socket files are the parent's.
            mem::forget((self.owned.take(), self.observer.clone()));
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("loops", &self.loops.len()).field("stats", &self.stats()).finish()
    }
}
