//! The own stacks of blocked threads, for `stacks -p`.

use std::cmp::Reverse;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::analysis::stacks::Stacks;
use crate::commands::functions::{name_of, source_of};
use crate::present::{Align, DIM, PLAIN, Table, Text, count, some_of};
use crate::source::{BlockedThread, Selection, blocked_threads};

/// People are shown so many of a stack's innermost frames.
const MOST_FRAMES: usize = 8;

#[derive(Default)]
pub(super) struct Blocked {
    /// Threads with one stack, each with the names of its open ranges. The smallest group comes first.
    groups: Vec<Vec<(BlockedThread, Vec<String>)>>,
    pub(super) notes: Vec<String>,
}

impl Blocked {
    pub(super) fn find(pids: &[u32], selection: &Selection, ranges: Option<&Stacks>) -> Self {
        let members = ranges
            .into_iter()
            .flat_map(|it| &it.threads)
            .flat_map(|it| &it.members);
        let members =
            members.filter_map(|it| Some(((it.process.info.pid, it.thread.as_ref()?.tid), it)));
        let (members, (threads, notes)) = (HashMap::from_iter(members), blocked_threads(pids));
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for thread in threads {
            let member = members.get(&(thread.process.1, thread.tid.into()));
            if member.is_some() || selection.keeps_thread_without_ranges(&thread.name, thread.tid) {
                let open = Vec::from_iter(
                    member
                        .into_iter()
                        .flat_map(|it| &it.open)
                        .map(|it| it.row_name()),
                );
                let key = (thread.fingerprint, open.clone());
                groups.entry(key).or_default().push((thread, open));
            }
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|it| (it.len(), Reverse(it[0].1.len())));
        Self { groups, notes }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(super) fn sentence(&self) -> String {
        let threads = count(self.groups.iter().map(Vec::len).sum(), "thread");
        format!(
            "Blocked now: {threads} in {}.",
            count(self.groups.len(), "distinct stack")
        )
    }

    pub(super) fn text(&self) -> Text {
        let mut pids = self.groups.iter().flatten().map(|it| it.0.process.1);
        let first = pids.next();
        let has_many_processes = pids.any(|it| Some(it) != first);
        let groups = self
            .groups
            .iter()
            .map(|it| group_text(it, has_many_processes));
        groups.fold(Text::default(), Text::then)
    }

    pub(super) fn json(&self) -> Value {
        let threads = self.groups.iter().flatten().map(|(thread, open)| {
            let frames = thread
                .frames
                .iter()
                .map(|it| json!({"function": it.function, "file": it.file, "line": it.line}));
            json!({
                "process": format!("{} {}", thread.process.0, thread.process.1),
                "thread": format!("{} {}", thread.name, thread.tid),
                "call": thread.call,
                "object": thread.object,
                "ranges": open,
                "frames": Value::from_iter(frames),
            })
        });
        threads.collect()
    }
}

fn group_text(group: &[(BlockedThread, Vec<String>)], has_many_processes: bool) -> Text {
    let names = group.iter().map(|(it, _)| {
        let name = format!("{} {}", it.name, it.tid);
        let process = if has_many_processes {
            format!(" of {} {}", it.process.0, it.process.1)
        } else {
            String::new()
        };
        let object = it
            .object
            .as_ref()
            .map(|it| format!(" on {it}"))
            .unwrap_or_default();
        name + &process + &object
    });
    let (thread, open) = &group[0];
    let call = thread
        .call
        .as_ref()
        .map_or("outside a system call".to_owned(), |it| format!("in {it}"));
    let mut text = Text::default().heading(
        format_args!(
            "{} {call}: {}",
            count(group.len(), "thread"),
            some_of(&Vec::from_iter(names))
        ),
        "",
    );
    if !open.is_empty() {
        text = text.indented_line(2, PLAIN, format_args!("inside {}", open.join(" > ")));
    }
    if thread.frames.is_empty() {
        return text.indented_line(2, DIM, "Its stack does not unwind to its start.");
    }
    let mut table = Table::new(&[("function", Align::Left), ("source", Align::Left)]).indented(2);
    for frame in thread.frames.iter().rev().take(MOST_FRAMES) {
        table.row(
            if frame.is_library { DIM } else { PLAIN },
            [name_of(&frame.function), source_of(frame)],
        );
    }
    text = text.table(table.without_empty_columns());
    match thread.frames.len().saturating_sub(MOST_FRAMES) {
        0 => text,
        more => text.indented_line(2, DIM, format_args!("and {}", count(more, "caller"))),
    }
}
