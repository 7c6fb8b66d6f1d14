//! A shared library with its own copy of `annotate`.

use annotate::{annotate, scope};

/// Records one range, whose payload is `number`, around a hundred more.
#[unsafe(no_mangle)]
#[annotate(domain = "plugin", payload = number)]
pub extern "C" fn plugin_work(number: u32) {
    for _ in 0..100 {
        scope!("item", domain = "plugin");
    }
}

/// Holds the loader's lock until the pipe that `PLUGIN_WAITS_FOR` names is opened and closed.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn wait() {
        if let Some(pipe) = std::env::var_os("PLUGIN_WAITS_FOR") {
            std::fs::read(pipe).unwrap();
        }
    }
    wait
};
