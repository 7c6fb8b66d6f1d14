//! The public types and calls. Each is documented here, once, and forwards to the runtime or to
//! its empty twin, so both builds have the same API and the same auto traits.

#[doc(hidden)]
pub mod __private;
pub(crate) mod control;
pub(crate) mod domain;
mod formatted;
pub(crate) mod macros;
pub(crate) mod range;
pub(crate) mod recording;
mod return_type;
pub(crate) mod summary;
#[cfg(feature = "tracing")]
pub mod tracing;

/// A `Debug` that shows the type's name alone.
macro_rules! opaque_debug {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

use opaque_debug;
