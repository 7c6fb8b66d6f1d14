//! The tour as a shared library, for Python to load.

#[path = "../../src/bin/nvtx/tour.rs"]
mod tour;

#[unsafe(no_mangle)]
extern "C" fn take_tour() {
    tour::tour();
}
