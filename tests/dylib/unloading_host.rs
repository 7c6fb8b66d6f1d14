//! The scenario `unload` of `tests/watched`, for a plugin that has sites but no copy of the library.

#[expect(dead_code, reason = "only `watched` calls `exec`")]
#[path = "../watched/src/bin/watched/unloading.rs"]
mod unloading;

fn main() {
    // SAFETY: it only lets a sibling attach under Yama.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
    assert!(common::annotate::backends().is_empty());
    unloading::unload();
}
