//! The last resort for a warning.

/// One write, and no lock: a child forked while another thread held std's would wait for ever.
pub(crate) fn write_to_stderr(line: &str) {
    // SAFETY: the pointer and the length describe `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
