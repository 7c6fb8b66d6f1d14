//! The tour as a shared library, for Python to load.

mod tour;

#[unsafe(no_mangle)]
extern "C" fn take_tour() {
    tour::tour();
}
