//! The functions of a ROCTx library.

use std::ffi::{CStr, c_char, c_int};

use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::field_text::with_name_and_fields;
use crate::enabled::backend::support::library::Library;
use crate::enabled::backend::support::plain_text::qualified;
use crate::enabled::backend::support::single_stack::OneStackTool;
use crate::enabled::backend::{BackendEvent, Fields};
use crate::enabled::catalog::{DomainInfo, Label};

/// A function that copies the C string which it is given.
type TakesText<R> = unsafe extern "C" fn(*const c_char) -> R;

/// The thread id that means the whole process.
const EVERY_THREAD: u64 = 0;

pub(super) struct Api {
    mark: TakesText<()>,
    push: TakesText<c_int>,
    pop: extern "C" fn() -> c_int,
    start: TakesText<u64>,
    stop: extern "C" fn(u64),
    sdk: Option<SdkApi>,
}

/// What the legacy library lacks.
struct SdkApi {
    name_thread: TakesText<c_int>,
    thread_id: extern "C" fn(&mut u64) -> c_int,
    pause: extern "C" fn(u64) -> c_int,
    resume: extern "C" fn(u64) -> c_int,
}

macro_rules! function {
    ($library:ident, $name:literal) => {
        // SAFETY: each field has the type that AMD's `roctx.h` gives its function.
        unsafe { $library.function($name) }?
    };
}

impl Api {
    /// Calls nothing: the first call starts the tool, which must not happen under the loader's lock.
    pub(super) fn of_legacy(library: &Library) -> Result<Self, String> {
        Ok(Self {
            mark: function!(library, c"roctxMarkA"),
            push: function!(library, c"roctxRangePushA"),
            pop: function!(library, c"roctxRangePop"),
            start: function!(library, c"roctxRangeStartA"),
            stop: function!(library, c"roctxRangeStop"),
            sdk: None,
        })
    }

    pub(super) fn of_sdk(library: &Library) -> Result<Self, String> {
        let mut api = Self::of_legacy(library)?;
        api.sdk = Some(SdkApi {
            name_thread: function!(library, c"roctxNameOsThread"),
            thread_id: function!(library, c"roctxGetThreadId"),
            pause: function!(library, c"roctxProfilerPause"),
            resume: function!(library, c"roctxProfilerResume"),
        });
        Ok(api)
    }

    pub(super) fn mark(&self, mark: &BackendEvent<'_>) {
        send(self.mark, mark.label, mark.name, &mark.details.fields);
    }

    pub(super) fn mark_text(&self, text: &CStr) {
        // SAFETY: the text is a C string.
        unsafe { (self.mark)(text.as_ptr()) };
    }

    pub(super) fn mark_with_suffix(&self, domain: &DomainInfo, name: &str, suffix: &str) {
        let [domain, colon, name] = qualified(domain, name);
        call(self.mark, &[domain, colon, name, suffix]);
    }

    pub(super) fn start(&self, range: &BackendEvent<'_>) -> u64 {
        send(self.start, range.label, range.name, &range.details.fields)
    }

    pub(super) fn stop(&self, id: u64) {
        (self.stop)(id);
    }

    pub(super) fn name_thread(&self, name: &str) {
        if let Some(sdk) = &self.sdk {
            call(sdk.name_thread, &[name]);
        }
    }

    /// The first of all calls loads the tool. This is a harmless one.
    pub(super) fn load_tool(&self) {
        if let Some(sdk) = &self.sdk {
            (sdk.thread_id)(&mut 0);
        }
    }

    pub(super) fn set_paused(&self, paused: bool) {
        if let Some(sdk) = &self.sdk {
            let switch = if paused { sdk.pause } else { sdk.resume };
            switch(EVERY_THREAD);
        }
    }
}

impl OneStackTool for Api {
    fn open(&self, label: &'static Label, name: &str, fields: &Fields) {
        send(self.push, label, name, fields);
    }

    fn close_top(&self, _label: &'static Label) {
        (self.pop)();
    }
}

#[inline(never)]
fn call<R>(function: TakesText<R>, parts: &[&str]) -> R {
    // SAFETY: the text is a C string until the function returns.
    with_c_text(parts, |text| unsafe { function(text) })
}

/// Calls the function with `domain:name` and the fields.
fn send<R>(function: TakesText<R>, label: &Label, name: &str, fields: &Fields) -> R {
    let name = qualified(label.domain, name);
    // SAFETY: the text is a C string until the function returns.
    with_name_and_fields(&name, fields, |text| unsafe { function(text) })
}
