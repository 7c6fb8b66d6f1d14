//! NVIDIA's NVTX 3, which Nsight Systems and Nsight Compute listen to.

mod attributes;
mod color;
mod counters;
mod driver;
mod extension;
mod fields;
mod injection;
mod schemas;
mod tool;

use std::ffi::c_char;

use annotate_trace::nvtx_tool::{SWITCHED_OFF, VARIABLE};

use super::{Backend, BackendEvent};
use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::field_text::name_and_fields;
use crate::enabled::backend::support::library::Library;
use crate::enabled::backend::support::text_buffer;
use crate::enabled::catalog::{CacheKey, Category, DomainInfo, Label};
use crate::enabled::config;
use crate::enabled::sys::{os, report};
use crate::types::intern::leak;
use annotate_trace::model::Number;
use attributes::{Attributes, EventText};
use counters::Series;
use tool::DomainHandle;

pub(super) fn attach(is_listed: bool) -> Option<&'static dyn Backend> {
    let Some(path) = config::variable(VARIABLE) else {
        report::log(format_args!(
            "nvtx: {VARIABLE} was not set when the library was loaded; nsys sets it when -t includes nvtx"
        ));
        return None;
    };
    if path == SWITCHED_OFF {
        report::log(format_args!(
            "nvtx: {VARIABLE}={SWITCHED_OFF} switches it off"
        ));
        return None;
    }
    if config::get().names_own_nvtx_tool {
        report::log(format_args!(
            "nvtx: {VARIABLE} names annotate's own tool, which is for other languages' ranges"
        ));
        return None;
    }
    let library = Library::open(&path);
    // The tool may have been given another name.
    #[cfg(target_os = "linux")]
    if library.as_ref().is_ok_and(injection::is_inside) {
        report::log(format_args!(
            "nvtx: this copy of the library is the tool that {VARIABLE} names"
        ));
        return None;
    }
    // Before the handshake, so that a tool which cannot be served is never started.
    let nvtx = Nvtx {
        domains: CacheKey::claim()?,
        named_categories: CacheKey::claim()?,
        labels: CacheKey::claim()?,
    };
    let library = library.and_then(|library| {
        injection::handshake(&library).map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(library)
    });
    let library = library
        .inspect_err(|cause| report::warn(format_args!("nvtx: cannot use {VARIABLE}: {cause}")))
        .ok()?;
    if !tool::takes_events() {
        // The slots are read at each call, so a tool that fills them later is served if listed.
        let state = if is_listed { "is attached" } else { "is off" };
        report::warn(format_args!(
            "nvtx {state}: {} accepted the handshake but takes no ranges, as CUPTI does with no NVIDIA driver",
            path.display()
        ));
        if !is_listed {
            return None;
        }
    }
    if !tool::has_domains() {
        report::log(format_args!(
            "nvtx: the tool has no domains, so it gets only the default one"
        ));
    }
    if !counters::handshake(&library) {
        report::log(format_args!(
            "nvtx: the tool has no counters, so it gets each sample as a mark"
        ));
    }
    if !schemas::handshake(&library) {
        report::log(format_args!(
            "nvtx: the tool has no extended payloads, so it gets fields after the name"
        ));
    }
    Some(leak(nvtx))
}

struct Nvtx {
    domains: CacheKey<DomainHandle>,
    /// A category has this once the tool knows its name.
    named_categories: CacheKey<()>,
    labels: CacheKey<&'static Prepared>,
}

/// All that the tool needs for the events of one label that has a name. They differ only in
/// their payloads.
struct Prepared {
    domain: DomainHandle,
    attributes: Attributes,
    /// Used if the label is a counter's.
    series: Series,
}

impl Nvtx {
    /// `None` if the tool has no domains. Its one stack cannot stand for several.
    #[inline]
    fn domain(&self, domain: &DomainInfo) -> Option<DomainHandle> {
        domain.cache.at(self.domains).get_or_ask_tool(|| {
            if domain.is_default() {
                Some(DomainHandle::DEFAULT)
            } else {
                tool::create_domain(domain.name)
            }
        })
    }

    /// The category's number, which the tool then knows by name. 0 is no category.
    fn category(&self, domain: DomainHandle, category: Option<&Category>) -> Option<u32> {
        let Some(category) = category else {
            return Some(0);
        };
        category
            .cache
            .at(self.named_categories)
            .get_or_ask_tool(|| {
                tool::name_category(domain, category.number, category.name);
                Some(())
            })?;
        Some(category.number)
    }

    fn prepared(&self, label: &Label) -> Option<&'static Prepared> {
        label
            .cache
            .at(self.labels)
            .get_or_ask_tool(|| self.prepare(label).map(leak))
    }

    fn prepare(&self, label: &Label) -> Option<Prepared> {
        let name = label.name?;
        let domain = self.domain(label.domain)?;
        let message = tool::register_string(domain, name);
        let color = label.color.unwrap_or_else(|| color::of(name));
        Some(Prepared {
            domain,
            attributes: Attributes::new(message, color, self.category(domain, label.category)?),
            series: Series::new(),
        })
    }

    /// Makes the call with the event in the tool's terms. `None` if the tool cannot take its domain.
    fn send(&self, event: &BackendEvent<'_>, call: ToolCall) -> Option<u64> {
        let (name, fields) = (event.name, &event.details.fields);
        if !fields.is_empty() && !schemas::are_taken() {
            let mut text = name_and_fields(&[name], fields);
            return self.send_as_text(event, text.as_c_text().as_ptr(), call);
        }
        if event.label.name.is_none() {
            // A dynamic name goes as plain text, of which the tool need keep nothing.
            return with_c_text(&[name], |text| self.send_as_text(event, text, call));
        }
        let prepared = self.prepared(event.label)?;
        let attributes = prepared.attributes.with_payload(event.payload);
        send_with_fields(event, prepared.domain, &attributes, call)
    }

    #[inline(always)]
    fn send_as_text(
        &self,
        event: &BackendEvent<'_>,
        text: *const c_char,
        call: ToolCall,
    ) -> Option<u64> {
        let domain = self.domain(event.label.domain)?;
        let category = self.category(domain, event.label.category)?;
        let color = event.color.unwrap_or_else(|| color::of(event.name));
        let attributes = Attributes::new(EventText::Text(text), color, category);
        send_with_fields(event, domain, &attributes.with_payload(event.payload), call)
    }
}

/// One of the tool's functions that begin an event. It returns the id of a start/end range.
type ToolCall = fn(DomainHandle, &Attributes) -> Option<u64>;

/// Adds the event's fields to `attributes`, if the tool takes them apart from the name.
#[inline(always)]
fn send_with_fields(
    event: &BackendEvent<'_>,
    domain: DomainHandle,
    attributes: &Attributes,
    call: ToolCall,
) -> Option<u64> {
    if event.details.fields.is_empty() || !schemas::are_taken() {
        return call(domain, attributes);
    }
    fields::with_payloads(domain, event, &|payloads| {
        call(domain, &attributes.with_extended_payloads(payloads))
    })
}

impl Backend for Nvtx {
    fn name_thread(&self, name: &str) {
        tool::name_thread(os::thread_id() as u32, name);
    }

    fn thread_ended(&self) {
        text_buffer::free();
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        self.send(range, tool::push).is_some()
    }

    fn push_without_keys(&self, label: &'static Label) -> bool {
        #[cold]
        #[inline(never)]
        fn push_first(nvtx: &Nvtx, label: &'static Label) -> bool {
            nvtx.push(&BackendEvent::without_keys(label))
        }

        match label.cache.at(self.labels).get() {
            Some(prepared) => tool::push(prepared.domain, &prepared.attributes).is_some(),
            None => push_first(self, label),
        }
    }

    fn pop(&self, domain: &'static DomainInfo) {
        // The push has made the handle.
        if let Some(domain) = domain.cache.at(self.domains).get() {
            tool::pop(domain);
        }
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        self.send(range, tool::start)
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        if let Some(domain) = self.domain(label.domain) {
            tool::end(domain, range_id);
        }
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.send(mark, tool::mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        let (Some(prepared), Some(name)) = (self.prepared(label), label.name) else {
            return;
        };
        let domain = prepared.domain;
        if prepared.series.sample(domain, name, value).is_none() {
            tool::mark(domain, &prepared.attributes.with_payload(Some(value)));
        }
    }

    fn prepare_to_pause(&self) {
        driver::find();
    }

    fn set_paused(&self, paused: bool) {
        driver::set_paused(paused);
    }
}
