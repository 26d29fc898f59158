//! Sizes are checked before anything is allocated.

use crate::error::{Error, Result};

/// The most that one job may allocate, in bytes, unless the user sets another limit.
pub(crate) const DEFAULT_LIMIT: u64 = 8 << 30;

/// Refuses a job whose size in bytes, the product of `factors`, passes `limit`.
pub(crate) fn check(what: &'static str, factors: &[usize], limit: u64) -> Result<()> {
    check_bytes(what, factors.iter().map(|&factor| factor as f64).product(), limit)
}

/// Refuses a job of `needed` bytes that passes `limit`. Sizes are floats so that they cannot overflow.
pub(crate) fn check_bytes(what: &'static str, needed: f64, limit: u64) -> Result<()> {
    let limit = (limit as f64).min(isize::MAX as f64);
    if needed <= limit {
        return Ok(());
    }
    Err(Error::TooLarge {
        what,
        needed,
        limit,
        unit: "bytes",
        remedy: "shrink it, or raise the memory limit if this job has such a setting",
    })
}

/// The product of `counts`, if it fits the 32-bit indices that states and actions are stored in.
pub(crate) fn indexable(what: &'static str, counts: impl IntoIterator<Item = usize>) -> Result<usize> {
    let needed: f64 = counts.into_iter().map(|count| count as f64).product();
    let limit = f64::from(u32::MAX - 1);
    if needed <= limit {
        return Ok(needed as usize);
    }
    Err(Error::TooLarge { what, needed, limit, unit: "entries", remedy: "use fewer" })
}
