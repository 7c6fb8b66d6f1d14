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
