//! Ascend's MSTX, which has ranges with ids and no stack.

mod detect;
mod domain;
mod exit;
mod protocol;
mod quota;
mod release;
mod text;

use std::ffi::CStr;

use super::{Backend, BackendEvent};
use crate::enabled::backend::support::plain_text::{qualified, with_sample};
use crate::enabled::backend::support::text_buffer;
use crate::enabled::catalog::{CacheKey, DomainInfo, Label};
use crate::enabled::sys::local::Local;
use crate::types::intern::leak;
use crate::types::name::OTHER;
use annotate_trace::list::remove_newest;
use annotate_trace::model::{DomainId, Number};
use detect::{Finder, Tool};
use protocol::DomainHandle;
use quota::Quotas;
use text::LEFT_OUT;

thread_local! {
    /// The domain and the tool's id of each open push, oldest first.
    static PUSHED: Local<Vec<(DomainId, u64)>> = const { Local::new(Vec::new()) };
}

pub(super) fn attach(is_listed: bool) -> Option<&'static dyn Backend> {
    let finder = Finder::detect(is_listed)?;
    Some(leak(Mstx {
        domains: CacheKey::claim()?,
        finder,
    }))
}

struct Mstx {
    domains: CacheKey<DomainHandle>,
    finder: Finder,
}

/// Where one domain's events go.
struct Route {
    tool: &'static Tool,
    /// `None` for the core functions.
    handle: Option<DomainHandle>,
    domain: &'static DomainInfo,
}

impl Route {
    /// The name, after its domain's if the tool has no domains.
    fn parts<'a>(&self, name: &'a str) -> [&'a str; 3] {
        self.handle
            .map_or_else(|| qualified(self.domain, name), |_| ["", "", name])
    }

    /// Calls `send` once, with as much of the event's text as `quotas` allow. It returns whether
    /// the tool kept the text.
    fn send(&self, event: &BackendEvent<'_>, quotas: &Quotas, send: &mut dyn FnMut(&CStr) -> bool) {
        let (limits, fields) = (self.tool.limits, &event.details.fields);
        let [domain, colon, name] = self.parts(event.name);
        let mut shortened = [domain, colon, name, ""];
        if !fields.is_empty() {
            let mut text = limits.fit_with_fields(&shortened, fields);
            if quotas.details.offer(text.as_c_text(), send) {
                return;
            }
            shortened[3] = LEFT_OUT;
        }
        let text = limits.fit(&shortened);
        if event.label.name.is_some() {
            send(text.as_c_text());
        } else if !quotas.names.offer(text.as_c_text(), send) {
            send(limits.fit(&self.parts(OTHER)).as_c_text());
        }
    }

    fn start(&self, range: &BackendEvent<'_>) -> u64 {
        let mut id = 0;
        self.send(range, &self.tool.range_quotas, &mut |text| {
            id = self.tool.api.start(self.handle, text, range.stream);
            id != 0
        });
        id
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.send(mark, &self.tool.mark_quotas, &mut |text| {
            self.tool.api.mark(self.handle, text, mark.stream);
            true
        });
    }

    fn sample(&self, name: &str, value: &str) {
        let (limits, quota) = (self.tool.limits, &self.tool.mark_quotas.details);
        let [domain, colon, name] = self.parts(name);
        let send = &mut |text: &CStr| {
            self.tool.api.mark(self.handle, text, None);
            true
        };
        let text = limits.fit(&[domain, colon, name, value]);
        if !quota.offer(text.as_c_text(), send) {
            send(limits.fit(&[domain, colon, name, LEFT_OUT]).as_c_text());
        }
    }
}

impl Mstx {
    /// `None` until the tool is found and gives the domain a handle.
    fn route(&self, domain: &'static DomainInfo) -> Option<Route> {
        let tool = self.finder.tool()?;
        let mut handle = None;
        if tool.api.has_domains() && !domain.is_default() {
            handle = Some(domain::handle(&tool.api, domain, self.domains)?);
        }
        Some(Route {
            tool,
            handle,
            domain,
        })
    }

    /// Even id 0 is ended: most tools mean failure by it, but it is the first id of `msprof op`.
    fn finish(&self, domain: &'static DomainInfo, id: u64) {
        if let Some(route) = self.route(domain) {
            route.tool.api.end(route.handle, id);
        }
    }
}

impl Backend for Mstx {
    fn thread_ended(&self) {
        PUSHED.with(Local::take);
        text_buffer::free();
    }

    fn forked(&self) {
        PUSHED.with(|pushed| pushed.with(Vec::clear));
        exit::forked();
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        let domain = range.label.domain;
        let Some(route) = self.route(domain) else {
            return false;
        };
        let id = route.start(range);
        PUSHED.with(|pushed| pushed.with(|pushed| pushed.push((domain.id, id))));
        true
    }

    fn pop(&self, domain: &'static DomainInfo) {
        let take_newest = |pushed: &mut Vec<_>| remove_newest(pushed, |&(of, _)| of == domain.id);
        if let Some((_, id)) = PUSHED.with(|pushed| pushed.with(take_newest)) {
            self.finish(domain, id);
        }
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        let route = self.route(range.label.domain)?;
        (!route.tool.counts_per_thread).then(|| route.start(range))
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        self.finish(label.domain, range_id);
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        if let Some(route) = self.route(mark.label.domain) {
            route.mark(mark);
        }
    }

    fn counter(&self, label: &'static Label, value: Number) {
        if let Some(route) = self.route(label.domain) {
            with_sample(label, value, &|name, value| route.sample(name, value));
        }
    }
}
