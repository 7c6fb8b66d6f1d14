//! `libroctx64.so.4`, with a tool that hears every call.

#![cfg(target_os = "linux")]

annotate_stand_ins::stand_in!("roctx-legacy");
annotate_stand_ins::roctx_ranges!(|_| true, |id, text| TOOL.start(id, "", text, ""), |id| TOOL
    .end(id, ""));

#[unsafe(no_mangle)]
extern "C" fn roctx_version_major() -> u32 {
    4
}
