//! The options of a channel's requests.

use std::time::Duration;

use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, options};

const MOST_REQUESTS: usize = 1 << 24;

options! {
    /// Where ids are, and the limits on a channel's requests.
    pub struct RequestsOptions {
        /// How many bytes of a request come before its id. Default 0.
        id_offset: usize = 0, in 0..=LARGEST_SIZE;
        /// The size of an id. Default 4.
        id_length: usize = 4, in 1..=1024;
        /// How many bytes of a reply come before its id. By default as many as in a request.
        reply_id_offset: Option<usize> = None, in 0..=LARGEST_SIZE;
        /// How many requests may be sent and unanswered. Default 1,024.
        window: usize = 1024, in 1..=MOST_REQUESTS;
        /// How many more may wait for their turn. Default 4,096.
        max_waiting: usize = 4096, in 0..=MOST_REQUESTS;
        /// No more may wait once those that do have this size. Default 16 MiB.
        max_waiting_bytes: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// While a reply is awaited, the channel's message queues pause reading only at this size.
        /// Default 16 MiB.
        read_ahead: usize = 16 << 20, in 0..=LARGEST_SIZE;
        /// How long the id of a request with an unknown outcome is kept for its late reply. Default 60 s.
        late_timeout: Duration = Duration::from_secs(60), in ANY_TIMEOUT;
        /// How many such ids are kept; the oldest goes first. Default 4,096.
        max_late: usize = 4096, in 0..=MOST_REQUESTS;
        /// Whether a request may use such an id, and take whichever reply comes first. This is for
        /// protocols in which one id always means the same question. Default off.
        allow_retries: bool = false;
    }
}
