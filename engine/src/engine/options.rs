//! The options of an engine.

use std::time::Duration;

use crate::channel::TurnLimits;
use crate::options::{LARGEST_SIZE, LONGEST_TIME, invalid, options};
use crate::{Result, sys};

options! {
    /// The options of an engine.
    pub struct EngineOptions {
        /// How many loops to run, each on a thread. By default one for each CPU that the process may use.
        loops: Option<usize> = None, in 1..=1024;
        /// Run one loop on the thread that makes the engine, inside `wait` or `turn`, and start no thread.
        on_caller_thread: bool = false;
        /// The memory that all channels together may hold, in and out. Past it the largest holders
        /// are closed. Default 1 GiB.
        memory_budget: usize = 1 << 30, in 1..=LARGEST_SIZE;
        /// How long stopping waits for work to end, and for channels to send what they have. Default 10 s.
        stop_timeout: Duration = Duration::from_secs(10), in Duration::ZERO..=LONGEST_TIME;
        /// How long a stopping engine goes on serving while it reports that it is not ready, so that a load
        /// balancer can notice. It takes half of the stop's time at most. Default 0.
        unready_period: Duration = Duration::ZERO, in Duration::ZERO..=LONGEST_TIME;
        /// How long a loop may stay in one turn before the watchdog reports it. 0 turns the watchdog off. By
        /// default 1 s, but 0 with `on_caller_thread`, since the watchdog is a thread.
        watchdog_threshold: Option<Duration> = None, in Duration::ZERO..=LONGEST_TIME;
        /// The lowest number for the engine's sockets, which leaves those below it to a host that uses
        /// `select`. Each loop's own two descriptors stay low, so that the host can watch them. Default 0.
        descriptor_floor: usize = 0, in 0..=i32::MAX as usize;
        /// How many messages one channel gets in a turn, and how many queued calls. Default 4096.
        messages_per_turn: usize = TurnLimits::DEFAULT.messages, in 1..=LARGEST_SIZE;
        /// How many bytes one channel reads in a turn. Default 1 MiB.
        read_bytes_per_turn: usize = TurnLimits::DEFAULT.read_bytes, in 1..=LARGEST_SIZE;
        /// How many connections one listener accepts in a turn. Default 64.
        accepts_per_turn: usize = 64, in 1..=LARGEST_SIZE;
        /// How many tasks a loop runs in a turn, and how many timers. Default 1024.
        tasks_per_turn: usize = 1024, in 1..=LARGEST_SIZE;
    }
    check: can_run
}

impl EngineOptions {
    /// Fills in the threshold's default, and returns it.
    pub(super) fn settle_watchdog_threshold(&mut self) -> Duration {
        let default = if self.on_caller_thread { Duration::ZERO } else { Duration::from_secs(1) };
        *self.watchdog_threshold.get_or_insert(default)
    }
}

fn can_run(options: &EngineOptions) -> Result<()> {
    let (floor, limit) = (options.descriptor_floor, sys::descriptor::limit());
    if floor as u64 >= limit {
        return Err(invalid(format!(
            "option descriptor_floor must be below RLIMIT_NOFILE, which is {limit}, not {floor}"
        )));
    }
    match options.loops {
        Some(loops @ 2..) if options.on_caller_thread => {
            Err(invalid(format!("option loops must be 1 with on_caller_thread, not {loops}")))
        }
        _ => Ok(()),
    }
}
