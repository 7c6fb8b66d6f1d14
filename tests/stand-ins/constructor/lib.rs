//! Any library whose constructor runs annotated code, while the loader's lock is held.

#![cfg(target_os = "linux")]

use annotate_stand_ins::{Place, call_program};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        call_program(Place::Constructor);
    }
    on_load
};
