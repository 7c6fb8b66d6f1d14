//! AMD's ROCTx, in the SDK's library and in the legacy one.

mod api;
mod detect;
mod sdk_tool;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Backend, BackendEvent};
use crate::enabled::backend::support::plain_text::with_sample;
use crate::enabled::backend::support::single_stack::SingleStack;
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::local::Local;
use crate::enabled::sys::report;
use annotate_trace::model::Number;
use api::Api;
use sdk_tool::SdkTool;

/// One of AMD's two libraries. Both can be attached at once, and each has its own stack.
#[derive(Clone, Copy)]
enum Flavor {
    Sdk,
    Legacy,
}

static ATTACHED: [OnceLock<Roctx>; 2] = [const { OnceLock::new() }; 2];

thread_local! {
    static STACKS: [Local<SingleStack>; 2] = const { [const { Local::new(SingleStack::new()) }; 2] };
}

pub(super) fn attach(is_listed: bool) -> Option<&'static dyn Backend> {
    let roctx = Roctx::install("roctx", Flavor::Sdk, detect::sdk(is_listed)?)?;
    let is_rocprof_sys = detect::under_rocprof_sys();
    if is_rocprof_sys {
        report::log(format_args!(
            "roctx: under rocprof-sys, a start/end range is two marks"
        ));
    }
    // Of a tool that attaches later, there is no telling when it makes a thread's stack.
    if is_rocprof_sys || detect::sdk_tool_is_present() {
        return Some(SdkTool::over(roctx, is_rocprof_sys));
    }
    Some(roctx)
}

pub(super) fn attach_legacy(is_listed: bool) -> Option<&'static dyn Backend> {
    let beside_sdk = ATTACHED[Flavor::Sdk as usize].get().is_some();
    let api = detect::legacy(is_listed, beside_sdk)?;
    Some(Roctx::install("roctx-legacy", Flavor::Legacy, api)?)
}

struct Roctx {
    api: Api,
    flavor: Flavor,
    /// `rocprofv3 --selected-regions` begins paused, and misbehaves if told to pause then.
    awaits_first_resume: AtomicBool,
}

impl Roctx {
    fn install(name: &str, flavor: Flavor, api: Result<Api, String>) -> Option<&'static Self> {
        let api = api
            .inspect_err(|cause| report::warn(format_args!("{name} is off: {cause}")))
            .ok()?;
        Some(ATTACHED[flavor as usize].get_or_init(|| Self {
            api,
            flavor,
            awaits_first_resume: AtomicBool::new(detect::selects_regions()),
        }))
    }

    fn with_stack(&self, work: impl FnOnce(&mut SingleStack)) {
        STACKS.with(|stacks| stacks[self.flavor as usize].with(work));
    }
}

impl Backend for Roctx {
    fn name_thread(&self, name: &str) {
        self.api.name_thread(name);
    }

    fn thread_ended(&self) {
        self.with_stack(|stack| *stack = SingleStack::new());
    }

    fn forked(&self) {
        self.with_stack(SingleStack::forget);
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        self.with_stack(|stack| stack.push(range, &self.api));
        true
    }

    fn pop(&self, domain: &'static DomainInfo) {
        self.with_stack(|stack| {
            stack.end_newest(domain);
            stack.settle(&self.api);
        });
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        Some(self.api.start(range.label.domain, range.name))
    }

    fn end(&self, _label: &'static Label, range_id: u64) {
        self.api.stop(range_id);
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.api.mark(mark.label.domain, mark.name, "");
    }

    fn counter(&self, label: &'static Label, value: Number) {
        with_sample(label, value, |name, value| {
            self.api.mark(label.domain, name, value)
        });
    }

    fn set_paused(&self, paused: bool) {
        // The runtime makes these calls one at a time.
        if !paused {
            self.awaits_first_resume.store(false, Ordering::Relaxed);
        }
        if !self.awaits_first_resume.load(Ordering::Relaxed) {
            self.api.set_paused(paused);
        }
    }
}
