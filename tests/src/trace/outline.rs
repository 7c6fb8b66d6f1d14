//! A trace without its times, for comparing with what is expected or with another tool's.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Kind, Number, Slice, Trace};

impl Trace {
    /// Each thread's slices in order, by the thread's name. Start/end ranges are under `"async"`.
    ///
    /// A line is `domain:name [category] = payload`, after two spaces for each level of its depth
    /// and `!` for a mark.
    pub fn outline(&self) -> BTreeMap<&str, Vec<String>> {
        let mut threads = BTreeMap::<_, Vec<_>>::new();
        for slice in &self.slices {
            let thread = slice.tid.map_or("async", |_| self.thread_of(slice));
            threads.entry(thread).or_default().push(line(slice));
        }
        threads
    }
}

fn line(slice: &Slice) -> String {
    let lead = match slice.kind {
        Kind::PushPop => "  ".repeat(slice.depth),
        Kind::Mark => "  ".repeat(slice.depth) + "!",
        Kind::StartEnd => String::new(),
    };
    let mut line = format!("{lead}{}:{}", slice.domain, slice.name);
    if let Some(category) = &slice.category {
        write!(line, " [{category}]").unwrap();
    }
    match slice.payload {
        Some(Number::Integer(value)) => write!(line, " = {value}").unwrap(),
        Some(Number::Float(value)) => write!(line, " = {value}").unwrap(),
        Some(Number::Bool(value)) => write!(line, " = {value}").unwrap(),
        None => {}
    }
    line
}
