//! Shows a Python decoder its input as `bytes`, in linear time.
//!
//! Copying all the input for each frame would be quadratic. So the decoder sees a window at the start,
//! as if TCP had split the stream there, and the window doubles for as long as it finds no frame.

mod growing_frame;

use std::cell::RefCell;

use ferrule::{Context, Error, ErrorKind, HandlerId, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;

use self::growing_frame::GrowingFrame;
use crate::errors::{from_python, invalid};

/// Copying less than this saves nothing beside the cost of a call.
const SMALLEST_WINDOW: usize = 512;

/// What the running `decode` may ask of its context, and what it has told it.
#[derive(Clone, Copy)]
pub struct Window {
    /// The decoder's channel and place.
    owner: (u64, HandlerId),
    pub seen: usize,
    pub is_last: bool,
    pub need: usize,
    pub has_passed: bool,
}

thread_local! {
    /// One for each `decode` in progress. Under greenlets they end in any order.
    static WINDOWS: RefCell<Vec<Window>> = const { RefCell::new(Vec::new()) };
}

/// Gives `code` the window of the given handler's `decode`, if that is running on this thread.
pub fn with_window<R>(handle: &ferrule::ContextHandle, code: impl FnOnce(&mut Window) -> R) -> Option<R> {
    let is_its = |window: &&mut Window| window.owner == (handle.channel().id(), handle.id());
    WINDOWS.with_borrow_mut(|windows| windows.iter_mut().rfind(is_its).map(code))
}

fn take_window(owner: (u64, HandlerId)) -> Option<Window> {
    WINDOWS.with_borrow_mut(|windows| {
        windows.iter().rposition(|it| it.owner == owner).map(|at| windows.remove(at))
    })
}

pub struct Framing {
    max_frame: usize,
    /// The window that the next call most likely needs.
    expected: usize,
    unfinished: Option<Box<GrowingFrame>>,
}

impl Framing {
    pub fn of(decoder: &Bound<'_, PyAny>) -> PyResult<Self> {
        let limit = decoder.getattr(intern!(decoder.py(), "max_frame"))?;
        match limit.extract() {
            Ok(max_frame @ 1..) => Ok(Self { max_frame, expected: 0, unfinished: None }),
            _ => Err(invalid(decoder.py(), format!("max_frame must be a positive integer, not {limit:?}"))),
        }
    }

    /// Checks what `decode` returned.
    fn bytes_used(returned: &Bound<'_, PyAny>, given: usize) -> PyResult<usize> {
        returned.extract().ok().filter(|used| *used <= given).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "decode must return how many bytes it took, 0 to {given}, not {returned:?}"
            ))
        })
    }

    pub fn decode<'py>(
        &mut self,
        py: Python<'py>,
        cx: &mut Context<'_>,
        input: &[u8],
        mut decode: impl FnMut(&mut Context<'_>, &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<usize> {
        let (owner, mut seen) = ((cx.channel().id(), cx.id()), cx.seen());
        let mut wanted = SMALLEST_WINDOW.max(self.expected).max(2 * seen);
        loop {
            let size = wanted.min(input.len()).min(self.max_frame);
            let is_last = size == input.len() && cx.is_last_input();
            let window = Window { owner, seen, is_last, need: 0, has_passed: false };
            WINDOWS.with_borrow_mut(|windows| windows.push(window));
            let used = GrowingFrame::show(py, &mut self.unfinished, cx.channel(), &input[..size], seen)
                .and_then(|data| Self::bytes_used(&decode(cx, &data)?, size));
            let Window { need, has_passed, .. } = take_window(owner).unwrap_or(window);
            let used = used.map_err(|error| from_python(py, error))?;
            if used > 0 || has_passed {
                (self.expected, self.unfinished) = (2 * used, None);
                return Ok(used);
            }
            let need = need.max(size + 1);
            if need > self.max_frame {
                let text =
                    format!("a frame needs at least {need} bytes, and max_frame is {}", self.max_frame);
                return Err(Error::new(ErrorKind::FrameTooLong, text));
            }
            // The engine counts all of the input as seen, so the decoder must have been shown it.
            if size == input.len() {
                self.expected = need;
                cx.need(need);
                return Ok(0);
            }
            (seen, wanted) = (size, need.max(2 * size));
        }
    }
}
