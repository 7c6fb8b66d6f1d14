//! A plugin that has sites and names, but no copy of the library.

use common::annotate;

static PLUGIN: annotate::Domain = annotate::Domain::new("plugin");

#[unsafe(no_mangle)]
#[annotate::annotate(crate = annotate, domain = "plugin", category = "loading")]
pub extern "C" fn work() {
    PLUGIN.mark(annotate::Event::new("by hand").category("manual"));
    PLUGIN.counter("loads", 1);
    // SAFETY: no range is given it. It links the timer, which the host's `finish` then asks for spans.
    let _ = unsafe { annotate::Stream::cuda(std::ptr::null_mut()) };
}
