//! AMD's ROCTx, in the SDK's library and in the legacy one.

mod api;
mod detect;
mod sdk_tool;
mod switch;
mod two_marks;

use std::sync::OnceLock;

use super::{Backend, BackendEvent, copies};
use crate::enabled::backend::support::late_start::LateStart;
use crate::enabled::backend::support::plain_text::with_sample;
use crate::enabled::backend::support::single_stack::SingleStack;
use crate::enabled::backend::support::text_buffer;
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::local::Local;
use crate::enabled::sys::report;
use annotate_trace::model::Number;
use api::Api;
use sdk_tool::SdkTool;
use switch::Switch;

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
    // Of a tool that attaches later, there is no telling when it makes a thread's stack.
    if detect::under_rocprof_sys() || detect::sdk_tool_is_present() {
        let tool = SdkTool::over(roctx, sdk_tool_hears_pops_in_a_pause());
        return Some(LateStart::around(tool));
    }
    Some(LateStart::around(roctx))
}

pub(super) fn attach_legacy(is_listed: bool) -> Option<&'static dyn Backend> {
    let api = detect::legacy(is_listed, is_beside_sdk())?;
    Some(Roctx::install("roctx-legacy", Flavor::Legacy, api)?)
}

fn is_beside_sdk() -> bool {
    ATTACHED[Flavor::Sdk as usize].get().is_some()
}

/// Only rocprofv3 of ROCm 7 or later is known to.
fn sdk_tool_hears_pops_in_a_pause() -> bool {
    !detect::under_rocprof_sys() && detect::sdk_major_version().is_some_and(|major| major >= 1)
}

/// Whether a start/stop range may end on any thread, and in any order.
///
/// rocprof-sys pairs a stop with the thread's latest start. From ROCm 7 the SDK keeps starts on the
/// thread's stack too, and prints an error for each that ends out of turn.
fn pairs_stops_by_id(flavor: Flavor) -> bool {
    let reaches_sdk = match flavor {
        Flavor::Sdk => true,
        Flavor::Legacy => !is_beside_sdk() && detect::sdk_roctx_is_global(),
    };
    !reaches_sdk || !detect::under_rocprof_sys() && detect::sdk_major_version() == Some(0)
}

struct Roctx {
    api: Api,
    flavor: Flavor,
    pairs_stops_by_id: bool,
    switch: Switch,
}

impl Roctx {
    fn install(name: &str, flavor: Flavor, api: Result<Api, String>) -> Option<&'static Self> {
        let api = api
            .inspect_err(|cause| report::warn(format_args!("{name} is off: {cause}")))
            .ok()?;
        let pairs_stops_by_id = pairs_stops_by_id(flavor);
        if !pairs_stops_by_id {
            report::log(format_args!(
                "{name}: a start/end range is two marks, since the tool may need it to nest on one thread"
            ));
        }
        Some(ATTACHED[flavor as usize].get_or_init(|| Self {
            api,
            flavor,
            pairs_stops_by_id,
            switch: Switch::new(),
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
        text_buffer::free();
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
        if self.pairs_stops_by_id {
            Some(self.api.start(range))
        } else {
            Some(two_marks::start(&self.api, range))
        }
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        if self.pairs_stops_by_id {
            self.api.stop(range_id);
        } else {
            two_marks::end(&self.api, label, range_id);
        }
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.api.mark(mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        with_sample(label, value, &|name, value| {
            self.api.mark_with_suffix(label.domain, name, value)
        });
    }

    fn prepare_to_pause(&self) {
        self.api.load_tool();
    }

    fn set_paused(&self, paused: bool) {
        // The tool must hear each change once, so of several copies only the leader tells it.
        if self.switch.set_paused(paused) && copies::leader().is_none() {
            self.api.set_paused(paused);
        }
    }
}
