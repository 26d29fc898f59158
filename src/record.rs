//! Serialization through records, so that loading runs the constructors' checks.
//!
//! A saved value is a map with one entry, from the name of its kind to a record of what defines it. The records
//! and their names are the file format, which `docs/files.md` specifies: they never change with private fields.

use crate::error::{finite, require, same_length};
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// More steps than any run takes, and few enough that sums of counts cannot overflow.
const MOST_STEPS: u64 = 1 << 46;

/// Refuses a count of steps that no run can have reached.
pub(crate) fn plausible_steps(steps: u64) -> crate::error::Result<u64> {
    require(steps <= MOST_STEPS, "a count of steps", steps as f64, "at most 2⁴⁶").map(|_| steps)
}

/// Refuses a list unless it has `length` numbers, all finite.
pub(crate) fn finite_list(what: &'static str, length: usize, list: &[f64]) -> crate::error::Result<()> {
    same_length(what, length, list.len())?;
    list.iter().try_for_each(|&number| finite(what, number).map(drop))
}

/// As [`finite_list`], for values that are +∞ where there is none.
pub(crate) fn value_list(what: &'static str, length: usize, list: &[f64]) -> crate::error::Result<()> {
    same_length(what, length, list.len())?;
    list.iter().try_for_each(|&value| require(value > f64::NEG_INFINITY, what, value, "above −∞").map(drop))
}

/// Implements `Serialize` and `Deserialize` from an expression that makes the record, and one that rebuilds the
/// value from it. Both may fail with the crate's error.
macro_rules! recorded {
    (
        $kind:literal: $type:ident $(<$($parameter:ident),*>)?,
        save $([$($save_bounds:tt)*])? |$value:pat_param| $save:expr,
        load $([$($load_bounds:tt)*])? |$record:tt: $record_type:ty| $load:expr $(,)?
    ) => {
        impl<$($($parameter),*)?> serde::Serialize for $type<$($($parameter),*)?> where $($($save_bounds)*)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                let make = || -> $crate::error::Result<_> { Ok($save) };
                serializer.collect_map([($kind, make().map_err(serde::ser::Error::custom)?)])
            }
        }

        impl<'de, $($($parameter),*)?> serde::Deserialize<'de> for $type<$($($parameter),*)?>
        where $($($load_bounds)*)?
        {
            fn deserialize<R: serde::Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
                let rebuild = |$record: $record_type| -> $crate::error::Result<Self> { $load };
                rebuild($crate::record::read(deserializer, $kind)?).map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use recorded;

/// Reads the record of a value that must be of this kind.
pub(crate) fn read<'de, R: Deserializer<'de>, T: Deserialize<'de>>(
    reader: R,
    kind: &str,
) -> Result<T, R::Error> {
    reader.deserialize_map(KindVisitor(kind, PhantomData))
}

struct KindVisitor<'a, T>(&'a str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for KindVisitor<'_, T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a saved `{}`", self.0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let found: String = map.next_key()?.unwrap_or_default();
        if found != self.0 {
            return Err(de::Error::custom(format_args!("expected `{}`, but found `{found:.60}`", self.0)));
        }
        let record = map.next_value()?;
        match map.next_key::<de::IgnoredAny>()? {
            None => Ok(record),
            Some(_) => Err(de::Error::invalid_length(2, &self)),
        }
    }
}
