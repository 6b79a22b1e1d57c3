//! Pooled, refcounted buffers.
//!
//! ```text
//! | already read | readable | spare    | room to grow |
//! 0          read index  write index  capacity   maximum capacity
//! ```
//!
//! An *index* counts from 0 in this picture. An *offset*, and a slice's range, count from the read
//! index. Slices and duplicates share bytes and have indexes of their own. A write into shared bytes
//! copies them first, so bytes never change under another holder. A call that fails changes nothing.
//!
//! ```
//! use ferrule::buffer::{Buffer, ByteOrder, IntFormat, ReadBytes};
//!
//! let length = IntFormat::unsigned(3, ByteOrder::Big)?;
//! let mut frame = Buffer::new();
//! frame.write_int(length, 5)?;
//! frame.write_bytes(b"hello")?;
//!
//! assert_eq!(frame.read_int(length)?, 5);
//! assert_eq!(&frame.slice(..4)?[..], b"hell");
//! # Ok::<(), ferrule::Error>(())
//! ```

mod any;
mod block;
mod bounds;
mod composite;
mod convert;
mod flat;
mod handle;
mod integer;
mod leak;
mod pool;
mod read;

pub use any::AnyBuffer;
pub use composite::Composite;
pub use flat::Buffer;
pub use handle::BufferHandle;
pub use integer::{ByteOrder, IntFormat};
pub(crate) use leak::LeakWatch;
pub use leak::{
    LeakReport, LeakSite, LeakTracking, leak_report, leak_tracking, log_leaks, set_leak_tracking,
    set_site_provider,
};
pub use pool::{PoolStats, pool_stats, trim_pool};
pub(crate) use pool::{has_cached, trim_idle};
pub use read::ReadBytes;

/// The maximum capacity of a buffer that was given none.
pub const UNLIMITED: usize = isize::MAX as usize;
