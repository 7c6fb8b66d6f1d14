//! What the table of `stacks` says, and its rows do not.

use serde_json::{Value, json};

use crate::analysis::ranges::Range;
use crate::analysis::stacks::{Group, Member, Stacks};
use crate::present::{Cell, fields_as_json};
use crate::source::thread_label;

pub(super) fn members(stacks: &Stacks) -> Vec<(&'static str, Value)> {
    let silent = stacks.threads.iter().filter(|group| group.is_silent());
    let silent = silent.flat_map(|group| &group.members).map(|member| {
        let mut entry = who(member);
        entry["last"] = member.last.as_ref().map(Range::row_name).into();
        entry["silent_ns"] = member.silent.map(|length| length.nanos).into();
        entry
    });
    let groups = stacks.threads.iter().chain(&stacks.start_end).map(group);
    vec![("silent", silent.collect()), ("groups", groups.collect())]
}

fn who(member: &Member) -> Value {
    json!({
        "process": member.process.label(),
        "rank": member.process.rank(),
        "thread": member.thread.as_deref().map(thread_label),
    })
}

fn group(group: &Group) -> Value {
    let ranges = group.members[0].ranges().iter().map(|range| {
        let source = Some(&range.site.source).filter(|source| source.line > 0);
        json!({
            "domain": range.site.domain,
            "name": range.row_name(),
            "file": source.map(|source| &source.file),
            "line": source.map(|source| source.line),
        })
    });
    let members = group.members.iter().map(|member| {
        let mut entry = who(member);
        // Those of open ranges are in the rows.
        if let Some(last) = &member.last {
            entry["payload"] = json!(last.payload.map(Cell::Number));
            entry["fields"] = fields_as_json(&last.fields);
        }
        entry
    });
    json!({
        "silent": group.is_silent(),
        "ended": group.members[0].has_ended,
        "ranges": Value::from_iter(ranges),
        "members": Value::from_iter(members),
    })
}
