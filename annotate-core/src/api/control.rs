//! Choosing what is heard.

use core::fmt::Display;

use crate::implementation;

/// Stops hearing new ranges on every thread, and pauses the attached profilers that can pause.
///
/// Ranges that are already open still end. This is a switch, not a count: one [`resume`] undoes
/// any number of pauses.
#[inline]
pub fn pause() {
    implementation::set_paused(true);
}

/// Undoes [`pause`], and resumes the attached profilers, also those that began paused.
#[inline]
pub fn resume() {
    implementation::set_paused(false);
}

/// Stops hearing new ranges on this thread. No profiler is told.
#[inline]
pub fn pause_thread() {
    implementation::set_thread_paused(true);
}

/// Undoes [`pause_thread`].
#[inline]
pub fn resume_thread() {
    implementation::set_thread_paused(false);
}

/// Resumes until the result is dropped.
///
/// Captures may overlap: the first to open calls [`resume`], and the last to close calls
/// [`pause`]. With `ANNOTATE_PAUSED=1`, only what runs during a capture is heard.
///
/// ```
/// for step in 0..100 {
///     let _capture = (10..20).contains(&step).then(annotate::capture);
///     // Train.
/// }
/// ```
#[inline]
pub fn capture() -> Capture {
    Capture {
        _guard: implementation::capture(),
    }
}

/// An open [`capture`]. It may be dropped on any thread.
#[must_use = "the capture closes when this is dropped: bind it to a name such as `_capture`"]
pub struct Capture {
    _guard: implementation::CaptureGuard,
}

// Lints and borrow checking then treat the type alike with and without the runtime.
impl Drop for Capture {
    #[inline]
    fn drop(&mut self) {}
}

super::opaque_debug!(Capture);

/// Names this thread in profilers and traces. The system's name for it does not change.
///
/// Without this, a thread has the system's name for it. Linux cuts that to 15 bytes, and there the
/// first thread is called `main`.
#[inline]
pub fn name_thread(name: impl Display) {
    implementation::name_thread(&name);
}

/// The names of the attached backends: any of `recorder`, `nvtx`, `roctx`, `roctx-legacy`, `mstx`,
/// `itt` and `pool`. The last stands for the flight recorder, `annotate run` and a watcher.
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
#[inline]
#[must_use]
pub fn backends() -> Vec<&'static str> {
    implementation::backends()
}
