//! The vendors' streams, on which a range can be timed too.

use core::ffi::c_void;

use crate::implementation;
use crate::types::event::{RawStream, Stream};

impl Stream {
    /// An Ascend stream, from its `aclrtStream`. Null means the host alone.
    ///
    /// # Safety
    ///
    /// `raw` must be null, or a stream that stays valid until every range and mark that is given
    /// this value has ended. The profiler dereferences it.
    #[inline]
    #[must_use]
    pub unsafe fn ascend(raw: *mut c_void) -> Self {
        Self(RawStream::Ascend(raw.expose_provenance()))
    }

    /// A CUDA stream, from its `CUstream` or `cudaStream_t`. Null is the legacy default stream.
    ///
    /// A push/pop range that is recorded also gets a span on the stream's lane, and a summary row
    /// `NAME (device)`. The host never waits for it, and ranges in a graph's capture are left alone.
    /// It has been tested only against a stand-in for the driver.
    ///
    /// # Safety
    ///
    /// `raw` must be a default stream, or a stream that stays valid until every range that is given
    /// this value has ended. The driver dereferences it.
    #[inline]
    #[must_use]
    pub unsafe fn cuda(raw: *mut c_void) -> Self {
        implementation::link_stream_timer();
        Self(RawStream::Cuda(raw.expose_provenance()))
    }
}
