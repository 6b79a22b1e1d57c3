//! Options declared once: each struct gets its defaults, its checks and access by name.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::{Error, ErrorKind, Result};

/// The longest time that any option or timer takes; it keeps sums of times from overflowing.
pub const LONGEST_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
pub(crate) const ANY_TIMEOUT: RangeInclusive<Duration> = Duration::from_millis(1)..=LONGEST_TIME;
pub(crate) const LARGEST_SIZE: usize = 1 << 40;

/// An option's value, as a dynamically typed language gives it. Times are seconds.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value {
    None,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
    Text(String),
    List(Vec<String>),
}

/// A struct of options.
pub trait Options: Default {
    /// The options' names, which are the same in every language.
    const NAMES: &'static [&'static str];

    /// Sets one option. The error for a wrong name lists the right ones.
    fn set(&mut self, name: &str, value: Value) -> Result<()>;

    /// Reads one option.
    fn get(&self, name: &str) -> Option<Value>;

    /// Checks each option against its range, and against the others.
    fn validate(&self) -> Result<()>;
}

/// Converts seconds to a time that timers and waits accept; `name` goes into the error.
pub fn duration_from_seconds(name: &str, seconds: f64) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(seconds).ok().filter(|time| *time <= LONGEST_TIME);
    time.ok_or_else(|| {
        invalid(format!("{name} must be from 0 to {} seconds, not {seconds}", LONGEST_TIME.as_secs()))
    })
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

/// The type of an option.
pub(crate) trait Field: Sized {
    /// What the option's range is made of.
    type Bound: PartialOrd + Debug;
    const EXPECTED: &'static str;

    fn from_value(value: &Value) -> Option<Self>;
    fn to_value(&self) -> Value;
    fn bounded(&self) -> Option<&Self::Bound> {
        None
    }
    /// What is wrong with `value`, if there is more to say than what was expected.
    fn fault_in(_value: &Value) -> Option<Error> {
        None
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            type Bound = Self;
            const EXPECTED: &'static str = "an integer";

            fn from_value(value: &Value) -> Option<Self> {
                if let Value::Integer(number) = value { (*number).try_into().ok() } else { None }
            }
            fn to_value(&self) -> Value {
                Value::Integer(*self as i128)
            }
            fn bounded(&self) -> Option<&Self> {
                Some(self)
            }
        }
    )*};
}
integer_fields!(usize, i64);

impl Field for bool {
    type Bound = ();
    const EXPECTED: &'static str = "true or false";

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Bool(flag) = value { Some(*flag) } else { None }
    }
    fn to_value(&self) -> Value {
        Value::Bool(*self)
    }
}

impl Field for Vec<u8> {
    type Bound = ();
    const EXPECTED: &'static str = "bytes";

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Bytes(bytes) = value { Some(bytes.clone()) } else { None }
    }
    fn to_value(&self) -> Value {
        Value::Bytes(self.clone())
    }
}

impl Field for String {
    type Bound = ();
    const EXPECTED: &'static str = "text";

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text.clone()) } else { None }
    }
    fn to_value(&self) -> Value {
        Value::Text(self.clone())
    }
}

impl Field for Duration {
    type Bound = Self;
    const EXPECTED: &'static str = "a time";

    fn from_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Integer(seconds) => seconds.try_into().ok().map(Self::from_secs),
            Value::Float(seconds) => Self::try_from_secs_f64(seconds).ok(),
            _ => None,
        }
    }
    fn to_value(&self) -> Value {
        Value::Float(self.as_secs_f64())
    }
    fn bounded(&self) -> Option<&Self> {
        Some(self)
    }
}

impl<T: Field> Field for Option<T> {
    type Bound = T::Bound;
    const EXPECTED: &'static str = T::EXPECTED;

    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::None { Some(None) } else { T::from_value(value).map(Some) }
    }
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::None, T::to_value)
    }
    fn bounded(&self) -> Option<&T::Bound> {
        self.as_ref()?.bounded()
    }
    fn fault_in(value: &Value) -> Option<Error> {
        T::fault_in(value)
    }
}

type Range<T> = Option<RangeInclusive<<T as Field>::Bound>>;

pub(crate) fn parse<T: Field>(name: &str, value: &Value, range: Range<T>) -> Result<T> {
    let given: &dyn Debug = match value {
        Value::None => value,
        Value::Bool(flag) => flag,
        Value::Integer(number) => number,
        Value::Float(number) => number,
        Value::Text(text) => text,
        Value::List(items) => items,
        Value::Bytes(_) => &format_args!("bytes"),
    };
    T::from_value(value).ok_or_else(|| match T::fault_in(value) {
        Some(fault) => invalid(format!("option {name}: {}", fault.message())),
        None => refusal::<T>(name, given, &range),
    })
}

pub(crate) fn check<T: Field>(name: &str, field: &T, range: Range<T>) -> Result<()> {
    match (field.bounded(), &range) {
        (Some(value), Some(allowed)) if !allowed.contains(value) => Err(refusal::<T>(name, value, &range)),
        _ => Ok(()),
    }
}

fn refusal<T: Field>(name: &str, given: &dyn Debug, range: &Range<T>) -> Error {
    let range = range.as_ref().map(|range| format!(" from {:?} to {:?}", range.start(), range.end()));
    invalid(format!("option {name} must be {}{}, not {given:?}", T::EXPECTED, range.unwrap_or_default()))
}

/// Declares a struct of options, each as `name: Type = default` with an optional `, in range`.
/// A closing `check: function` adds rules that span several options.
macro_rules! options {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr $(, in $range:expr)?;)*
        }
        $(check: $check:path)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::options::Options for $name {
            const NAMES: &'static [&'static str] = &[$(stringify!($field)),*];

            fn set(&mut self, name: &str, value: $crate::options::Value) -> $crate::Result<()> {
                match name {
                    $(stringify!($field) => {
                        self.$field = $crate::options::parse(name, &value, None$(.or(Some($range)))?)?;
                        Ok(())
                    })*
                    _ => Err($crate::options::invalid(format!(
                        "there is no option {name}; the options are {}", Self::NAMES.join(", ")
                    ))),
                }
            }

            fn get(&self, name: &str) -> Option<$crate::options::Value> {
                match name {
                    $(stringify!($field) => Some($crate::options::Field::to_value(&self.$field)),)*
                    _ => None,
                }
            }

            fn validate(&self) -> $crate::Result<()> {
                $($crate::options::check(stringify!($field), &self.$field, None$(.or(Some($range)))?)?;)*
                $($check(self)?;)?
                Ok(())
            }
        }
    };
}
pub(crate) use options;
