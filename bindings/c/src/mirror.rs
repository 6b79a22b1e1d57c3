//! Converts between the engine's options and the C structs that mirror them.

use std::time::Duration;

use ferrule::Result;
use ferrule::options::{Options, Value};

use crate::boundary::{ferrule_bytes, invalid, millis};
use crate::growing::{Growing, fill_struct, read_struct};
use crate::status::ferrule_status;

/// The value of an option that is not set: it is off, or left to Ferrule or to the kernel.
pub const FERRULE_AUTO: u64 = u64::MAX;

/// The C form of the option type `R`.
pub(crate) trait Field<R>: Sized {
    fn from_rust(value: &R) -> Self;
    fn to_rust(self) -> Result<R>;
}

macro_rules! fields {
    ($($c:ty as $rust:ty: $from:expr, $to:expr;)*) => {$(
        impl Field<$rust> for $c {
            fn from_rust(value: &$rust) -> Self {
                $from(*value)
            }
            fn to_rust(self) -> Result<$rust> {
                Ok($to(self))
            }
        }
    )*};
}
fields! {
    bool as bool: bool::from, bool::from;
    i64 as i64: i64::from, i64::from;
    u64 as usize: |size| size as u64, saturate;
    u64 as Option<usize>: |size: Option<usize>| size.map_or(FERRULE_AUTO, |it| it as u64),
        |size| (size != FERRULE_AUTO).then(|| saturate(size));
    u64 as Option<Duration>: |time: Option<Duration>| time.map_or(FERRULE_AUTO, millis),
        |time| (time != FERRULE_AUTO).then(|| Duration::from_millis(time));
    u64 as Duration: millis, Duration::from_millis;
}

pub(crate) fn saturate(size: u64) -> usize {
    size.try_into().unwrap_or(usize::MAX)
}

impl Field<Vec<u8>> for ferrule_bytes {
    /// Only defaults come this way, and those are empty.
    fn from_rust(_: &Vec<u8>) -> Self {
        Self::ABSENT
    }

    fn to_rust(self) -> Result<Vec<u8>> {
        self.field("an option's data").map(Vec::from)
    }
}

/// A C struct of options.
pub(crate) trait Mirror: Growing {
    type Options: Options;

    fn from_options(options: &Self::Options) -> Self;
    fn to_options(self) -> Result<Self::Options>;
}

/// Pairs the fields by name. It does not compile while either side has one that the other lacks.
macro_rules! mirror {
    ($c:ident = $rust:ident { $($field:ident),* $(,)? }) => {
        // SAFETY: the struct is `repr(C)`, and its first field is `size`.
        unsafe impl $crate::growing::Growing for $c {
            fn defaults() -> Self {
                const { assert!(std::mem::offset_of!($c, size) == 0) };
                $crate::mirror::Mirror::from_options(&$rust::default())
            }
        }

        impl $crate::mirror::Mirror for $c {
            type Options = $rust;

            fn from_options(options: &$rust) -> Self {
                let size = size_of::<Self>();
                Self { size, $($field: $crate::mirror::Field::from_rust(&options.$field)),* }
            }

            fn to_options(self) -> ferrule::Result<$rust> {
                Ok($rust { $($field: $crate::mirror::Field::to_rust(self.$field)?),* })
            }
        }
    };
}
pub(crate) use mirror;

/// The caller's options; NULL means the defaults.
///
/// # Safety
/// As for [`read_struct`].
pub(crate) unsafe fn read_options<T: Mirror>(given: *const T) -> Result<T::Options> {
    // SAFETY: the caller's promise.
    let Some(given) = unsafe { read_struct("options", given) }? else { return Ok(Default::default()) };
    let options = given.to_options()?;
    match options.validate() {
        Err(error) if began_as_zeroes(&options) => {
            Err(invalid(format_args!("{error}; {START_FROM_DEFAULTS}")))
        }
        _ => Ok(options),
    }
}

/// For options that began as `{.size = sizeof options}`, which is how a handler's table does begin.
pub(crate) const START_FROM_DEFAULTS: &str = "fill the struct with its ferrule_*_defaults() first";

fn began_as_zeroes<T: Options>(options: &T) -> bool {
    let defaults = T::default();
    let is_zero = |name: &str| {
        matches!(options.get(name), Some(Value::Bool(false) | Value::Integer(0) | Value::Float(0.0)))
    };
    T::NAMES.iter().filter(|name| is_zero(name) && options.get(name) != defaults.get(name)).count() > 1
}

/// # Safety
/// As for [`fill_struct`].
pub(crate) unsafe fn fill_options<T: Mirror>(
    out: *mut T,
    size: usize,
    options: impl FnOnce() -> Result<T::Options>,
) -> ferrule_status {
    // SAFETY: the caller's promise.
    unsafe { fill_struct("options", out, size, || options().map(|it| T::from_options(&it))) }
}

/// # Safety
/// As for [`fill_struct`].
pub(crate) unsafe fn fill_defaults<T: Mirror>(out: *mut T, size: usize) -> ferrule_status {
    // SAFETY: the caller's promise.
    unsafe { fill_struct("options", out, size, || Ok(T::defaults())) }
}
