//! The public types and calls. Each is documented here, once, and forwards to the runtime or to
//! its empty twin, so both builds have the same API and the same auto traits.

#[doc(hidden)]
pub mod __private;
pub(crate) mod control;
pub(crate) mod counting;
pub(crate) mod domain;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) mod flight;
mod formatted;
pub(crate) mod macros;
pub(crate) mod range;
pub(crate) mod range_id;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) mod recording;
mod return_type;
mod stream;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) mod summary;
#[cfg(feature = "tracing")]
pub mod tracing;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) mod track;
pub(crate) mod wrapped;

/// A `Debug` that shows the type's name alone.
macro_rules! opaque_debug {
    ($($name:ident),*) => {$(
        impl core::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

use opaque_debug;
