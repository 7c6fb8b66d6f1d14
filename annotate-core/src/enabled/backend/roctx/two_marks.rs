//! A start/end range as a mark at either end, for a tool that pairs a stop by thread and order.
//!
//! Both marks bear the range's fields, by which a reader can tell which two belong together.

use std::sync::Mutex;

use super::api::Api;
use crate::enabled::backend::BackendEvent;
use crate::enabled::backend::support::field_text::name_and_fields;
use crate::enabled::backend::support::plain_text::qualified;
use crate::enabled::backend::support::text_buffer::TextBuffer;
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork::PerProcess;

/// The id of a range whose label says all that its second mark needs.
const NOTHING_KEPT: u64 = 0;

/// The text of each other open range, at its id less one. Places are used again, with their memory.
#[derive(Default)]
struct Kept {
    texts: Vec<String>,
    vacant: Vec<usize>,
}

static KEPT: PerProcess<Mutex<Kept>> = PerProcess::new();

impl Kept {
    fn insert(&mut self, text: &str) -> u64 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.texts.push(String::new());
            self.texts.len() - 1
        });
        self.texts[index].push_str(text);
        index as u64 + 1
    }

    fn move_out(&mut self, range_id: u64, target: &mut String) {
        let index = range_id as usize - 1;
        if let Some(text) = self.texts.get_mut(index) {
            target.push_str(text);
            text.clear();
            self.vacant.push(index);
        }
    }
}

/// Returns the id for [`end`].
pub(super) fn start(api: &Api, range: &BackendEvent<'_>) -> u64 {
    let (domain, fields) = (range.label.domain, &range.details.fields);
    if range.label.name.is_some() && fields.is_empty() {
        api.mark_with_suffix(domain, range.name, " (start)");
        return NOTHING_KEPT;
    }
    let mut text = name_and_fields(&qualified(domain, range.name), fields);
    let range_id = KEPT.lock().insert(&text);
    text.push_str(" (start)");
    api.mark_text(text.as_c_text());
    range_id
}

pub(super) fn end(api: &Api, label: &Label, range_id: u64) {
    if range_id == NOTHING_KEPT {
        return api.mark_with_suffix(label.domain, label.name.unwrap_or_default(), " (end)");
    }
    let mut text = TextBuffer::borrow();
    KEPT.lock().move_out(range_id, &mut text);
    text.push_str(" (end)");
    api.mark_text(text.as_c_text());
}
