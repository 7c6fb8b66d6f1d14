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

/// Makes every call that a plugin might make while nothing listens.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_use_everything() {
    annotate::name_thread("plugin");
    annotate::Domain::named("plugin").set_enabled(true);
    drop(annotate::capture());
    annotate::resume();
    annotate::flush().unwrap();
    assert!(annotate::backends().is_empty());
    plugin_work(0);
}

/// Holds the loader's lock until the pipe that `PLUGIN_WAITS_FOR` names is opened and closed, and
/// while it raises `SIGUSR1` for `PLUGIN_SIGNALS_HOST`.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn wait() {
        if let Some(pipe) = std::env::var_os("PLUGIN_WAITS_FOR") {
            std::fs::read(pipe).unwrap();
        }
        if std::env::var_os("PLUGIN_SIGNALS_HOST").is_some() {
            // SAFETY: the host has a handler for it.
            unsafe { libc::raise(libc::SIGUSR1) };
        }
    }
    wait
};
