//! Runtime selection of the SIMD level, and dispatch on it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::Level;

use crate::{Error, Result};

/// The SIMD levels that this CPU supports, fastest first.
pub(super) static LEVELS: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let best = Level::new();
    let candidates = [
        #[cfg(target_arch = "x86_64")]
        best.as_avx512().map(|token| ("avx512", Level::Avx512(token))),
        #[cfg(target_arch = "x86_64")]
        best.as_avx2().map(|token| ("avx2", Level::Avx2(token))),
        #[cfg(target_arch = "aarch64")]
        best.as_neon().map(|token| ("neon", Level::Neon(token))),
        Some(("baseline", Level::baseline())),
    ];
    candidates.into_iter().flatten().collect()
});
static ACTIVE_LEVEL_INDEX: AtomicUsize = AtomicUsize::new(0);

pub fn list_level_names() -> Vec<&'static str> {
    LEVELS.iter().map(|(name, _)| *name).collect()
}

/// Returns the name and token of the active level, on which kernels dispatch.
pub fn get_level() -> (&'static str, Level) {
    LEVELS[ACTIVE_LEVEL_INDEX.load(Ordering::Relaxed)]
}

/// Sets the active level for the whole process. Returns an error if this CPU does not support `name`.
pub fn set_level(name: &str) -> Result<()> {
    let names = list_level_names();
    let index = names.iter().position(|candidate| *candidate == name).ok_or_else(|| {
        Error::Input(format!("this CPU has no SIMD level '{name}'; choose from {}", names.join(", ")))
    })?;
    ACTIVE_LEVEL_INDEX.store(index, Ordering::Relaxed);
    Ok(())
}

/// Evaluates `$body`, compiled for the active level, with the level's token bound to `$simd`.
/// Every function that receives the token must be `#[inline(always)]`.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level::get_level().1, $simd => $body)
    };
}
pub(crate) use vectorized;

/// Like [`vectorized`], but also specialized for each row width from 2 to 6 vectors, with `$width` as a
/// constant. The compiler can then unroll the innermost loops and remove their index arithmetic.
macro_rules! unrolled {
    ($simd:pat, $width:ident = $count:expr => $body:expr) => {
        $crate::simd::level::unrolled!($simd, $width, $count, $body, [2 3 4 5 6])
    };
    ($simd:pat, $width:ident, $count:expr, $body:expr, [$($common:literal)*]) => {
        match $count {
            $($common => $crate::simd::level::vectorized!($simd => { let $width: usize = $common; $body }),)*
            $width => $crate::simd::level::vectorized!($simd => $body),
        }
    };
}
pub(crate) use unrolled;
