//! Looks headers up in a head that has been checked.

use std::fmt;

use memchr::{memchr, memchr_iter};

use super::Fault;
use super::syntax::elements;

/// A look-up reads the headers one by one, so copying them all by name takes the square of their number.
const MOST_HEADERS: usize = 1000;

/// The headers of a request or a response, in the order in which they came. Names match in any case.
#[derive(Clone, Copy)]
pub struct Headers<'a>(pub(super) &'a [u8]);

impl<'a> Headers<'a> {
    /// Each name as it was sent, with its value.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.lines().filter_map(|line| {
            let (name, value) = line.split_at(memchr(b':', line)?);
            Some((str::from_utf8(name).ok()?, value[1..].trim_ascii()))
        })
    }

    /// The value of the first header with this name.
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        self.get_all(name).next()
    }

    /// The value of each header with this name.
    pub fn get_all(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.lines().filter_map(move |line| match line.split_at_checked(name.len())? {
            (found, [b':', value @ ..]) if found.eq_ignore_ascii_case(name.as_bytes()) => {
                Some(value.trim_ascii())
            }
            _ => None,
        })
    }

    /// The elements of a header that is a list with commas, on one line or on several.
    pub fn elements(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.get_all(name).flat_map(elements)
    }

    /// Whether `token`, in any case, is among the [`elements`](Self::elements) of a header.
    pub fn has_token(self, name: &str, token: &str) -> bool {
        self.elements(name).any(|element| element.eq_ignore_ascii_case(token.as_bytes()))
    }

    #[inline(always)]
    pub(super) fn check_count(self) -> Result<(), Fault> {
        // The empty line counts too.
        match self.0.len() > MOST_HEADERS && memchr_iter(b'\n', self.0).count() > MOST_HEADERS + 1 {
            true => Err(Fault::new(431, "the head has more than 1,000 headers")),
            false => Ok(()),
        }
    }

    fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.0;
        std::iter::from_fn(move || rest.split_off(..memchr(b'\n', rest)? + 1))
    }
}

/// Shows only the names, since a value may be a token.
impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
