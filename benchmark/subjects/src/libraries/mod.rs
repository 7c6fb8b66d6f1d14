//! Each library, used as its documentation advises.

#[cfg(feature = "annotate")]
mod annotate;
#[cfg(feature = "annotate")]
mod annotate_fields;
#[cfg(feature = "fastrace")]
mod fastrace;
mod limit;
#[cfg(feature = "nvtx")]
mod nvtx;
mod plain;
#[cfg(feature = "puffin")]
mod puffin;
#[cfg(feature = "tracing")]
mod tracing;
#[cfg(feature = "tracy")]
mod tracy;

/// The libraries in this build.
pub const LIBRARIES: &[crate::Library] = &[
    #[cfg(feature = "annotate")]
    annotate::LIBRARY,
    #[cfg(feature = "annotate")]
    annotate_fields::LIBRARY,
    #[cfg(feature = "fastrace")]
    fastrace::LIBRARY,
    limit::LIBRARY,
    #[cfg(feature = "nvtx")]
    nvtx::LIBRARY,
    plain::LIBRARY,
    #[cfg(feature = "puffin")]
    puffin::LIBRARY,
    #[cfg(feature = "tracing")]
    tracing::LIBRARY,
    #[cfg(feature = "tracing")]
    tracing::WITH_FIELDS,
    #[cfg(feature = "tracy")]
    tracy::LIBRARY,
];
