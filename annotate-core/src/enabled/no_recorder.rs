//! The recorder's empty twin, for a build with `runtime` alone. The first thing that needs it says so.

use std::io;
use std::path::Path;

use crate::enabled::backend::BackendSet;
use crate::enabled::backend::copies::interface::{FollowerId, SharedRecorder};
use crate::enabled::catalog::Label;
use crate::enabled::config::{self, switch, unwrapped};
use crate::enabled::runtime::{GateState, GuardToken, Keys};
use crate::enabled::sys::report;
use crate::types::recording::RecordingSettings;

pub(crate) use crate::types::no_recording::{Measure, Recording, SummaryRow, table};

fn warn_of(what: &str) -> io::Result<()> {
    static MISSING: report::Once = report::Once::new();
    let advice = match config::get().launcher {
        Some(_) => "`annotate run` has the ranges, and its -o saves them",
        None => "turn it on, or start the program with `annotate run -o FILE`",
    };
    MISSING.warn(format_args!(
        "{what} writes nothing, since this build lacks the feature `recorder`: {advice}"
    ));
    Ok(())
}

pub(super) fn start_from_environment() -> BackendSet {
    for name in ["ANNOTATE_TRACE", "ANNOTATE_SUMMARY"] {
        let value = config::variable(name).map(|it| unwrapped(&it));
        if value.is_some_and(|it| !it.is_empty() && switch(&it.to_string_lossy()) != Some(false)) {
            let _ = warn_of(name);
        }
    }
    BackendSet::EMPTY
}

pub(super) fn start(_: RecordingSettings, _: fn()) -> io::Result<Recording> {
    warn_of("a `Recording`").map(|()| Recording)
}

pub(super) fn flush() -> io::Result<()> {
    warn_of("`flush`")
}

pub(super) fn dump(_: &Path) -> io::Result<()> {
    warn_of("`dump`")
}

pub(super) fn try_enter(_: &Label, _: GateState) -> Option<GuardToken> {
    None
}

pub(super) fn try_enter_with_keys(
    _: &Label,
    _: GateState,
    _: &mut dyn FnMut(&mut Keys),
) -> Option<GuardToken> {
    None
}

pub(super) fn try_exit(_: GuardToken) -> bool {
    false
}

pub(super) fn save_before_exit() {}

pub(super) fn finish_at_exit() {}

pub(super) extern "C" fn for_followers() -> Option<&'static SharedRecorder> {
    None
}

pub(super) fn forward_to(_: &'static SharedRecorder, _: FollowerId) {}
