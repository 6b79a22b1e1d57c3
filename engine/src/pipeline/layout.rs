//! The names and order of a pipeline's handlers.

use std::borrow::Cow;
use std::fmt;

use super::HandlerId;
use crate::{Error, ErrorKind, Result};

/// The order as it will be once every queued edit has run. Edits are checked against it at the call.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout(pub(crate) Vec<(HandlerId, Cow<'static, str>)>);

impl Layout {
    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.0.iter().position(|(_, it)| it == name).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("no handler is named {name:?}; the pipeline is {self}"))
        })
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.0.iter().any(|(_, it)| it == name)
    }

    pub(crate) fn name_of(&self, id: HandlerId) -> Option<&str> {
        self.0.iter().find(|(it, _)| *it == id).map(|(_, name)| &**name)
    }

    /// `wanted`, with a number after it if that name is taken.
    pub(crate) fn free_name(&self, wanted: Cow<'static, str>) -> Cow<'static, str> {
        let (mut name, mut number) = (wanted.clone(), 1);
        while self.has_name(&name) {
            number += 1;
            name = format!("{wanted}#{number}").into();
        }
        name
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("head")?;
        self.0.iter().try_for_each(|(_, name)| write!(f, " > {name}"))?;
        f.write_str(" > tail")
    }
}
