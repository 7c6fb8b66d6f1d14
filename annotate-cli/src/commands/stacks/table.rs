//! The groups of `stacks`, for people.

use annotate_trace::summary::Length;

use crate::analysis::stacks::{Group, Member, Stacks, Variant};
use crate::present::{Align, PLAIN, Table, Text, count, some_of, time};
use crate::source::thread_label;

/// Of the values that a field has in a group, so many get a line each.
const MOST_VARIANTS: usize = 5;

pub(super) fn of(stacks: &Stacks, has_many_processes: bool) -> Text {
    let writer = Writer { has_many_processes };
    let mut parts = Vec::from_iter(stacks.threads.iter().map(|it| writer.threads(it)));
    if !stacks.start_end.is_empty() {
        let mut table = range_table(&[("open", Align::Right)], "name", "open for");
        for group in &stacks.start_end {
            for (size, cells) in writer.lines(group, 0) {
                table.row(PLAIN, [size.to_string()].into_iter().chain(cells));
            }
        }
        parts.push(Text::default().heading("Start/end ranges", "").table(table));
    }
    parts.into_iter().fold(Text::default(), Text::then)
}

fn range_table(first_columns: &[(&str, Align)], name: &str, length: &str) -> Table {
    let columns = [
        (name, Align::Left),
        ("domain", Align::Left),
        (length, Align::Right),
        ("source", Align::Left),
        ("fields", Align::Left),
    ];
    Table::new(&[first_columns, &columns].concat()).indented(2)
}

struct Writer {
    has_many_processes: bool,
}

impl Writer {
    fn threads(&self, group: &Group) -> Text {
        let names = Vec::from_iter(group.members.iter().map(|member| self.name(member)));
        let (size, names) = (names.len(), some_of(&names));
        if group.depth() == 0 {
            let ranks = count(size, "rank");
            return Text::default().heading(format_args!("{ranks} with no range yet: {names}"), "");
        }
        let (state, mut table) = match group.is_silent() {
            true => (" with nothing open", range_table(&[], "last", "silent for")),
            false => ("", range_table(&[], "name", "open for")),
        };
        for depth in (0..group.depth()).rev() {
            for (_, cells) in self.lines(group, depth) {
                table.row(PLAIN, cells);
            }
        }
        let end = match group.members[0].has_ended {
            true => ", whose process had ended",
            false => "",
        };
        let threads = count(size, "thread");
        Text::default()
            .heading(format_args!("{threads}{state}{end}: {names}"), "")
            .table(table)
    }

    /// A line for the range at `depth`, and beneath it those in which its fields differ. Each comes
    /// after the number of its members.
    fn lines(&self, group: &Group, depth: usize) -> Vec<(usize, [String; 5])> {
        let (range, (common, divisions)) =
            (&group.members[0].ranges()[depth], group.compare(depth));
        let source = match &range.site.source {
            source if source.line > 0 => format!("{}:{}", source.file, source.line),
            _ => String::new(),
        };
        let (name, domain) = (range.row_name(), range.site.domain.clone());
        let all = lengths(group.members.iter(), depth);
        let mut lines = vec![(group.members.len(), [name, domain, all, source, common])];
        for mut variants in divisions {
            if variants.len() > MOST_VARIANTS + 1 {
                let rest = variants.split_off(MOST_VARIANTS);
                variants.push(Variant {
                    fields: count(rest.len(), "other value"),
                    members: rest.into_iter().flat_map(|it| it.members).collect(),
                });
            }
            let last = variants.len() - 1;
            for (at, Variant { fields, members }) in variants.into_iter().enumerate() {
                let branch = if at == last { '└' } else { '├' };
                let who = match (self.name(members[0]), members.len()) {
                    (name, 1) => format!("{branch} {name}"),
                    _ if members[0].thread.is_none() => branch.to_string(),
                    (_, size) => format!("{branch} {}", count(size, "thread")),
                };
                let own = lengths(members.iter().copied(), depth);
                let cells = [who, String::new(), own, String::new(), fields];
                lines.push((members.len(), cells));
            }
        }
        lines
    }

    fn name(&self, member: &Member) -> String {
        let thread = member.thread.as_deref().map(thread_label);
        let process = match member.process.rank() {
            Some(rank) => Some(format!("rank {rank}")),
            None => self.has_many_processes.then(|| member.process.label()),
        };
        Vec::from_iter(thread.into_iter().chain(process)).join(" of ")
    }
}

/// For how long they have been open, or silent.
fn lengths<'a>(members: impl Iterator<Item = &'a Member> + Clone, depth: usize) -> String {
    let own = |member: &Member| member.open.get(depth).map(|it| it.length).or(member.silent);
    let all = members.filter_map(own).map(|length| length.nanos);
    let (shortest, longest) = (all.clone().min().unwrap_or(0), all.max().unwrap_or(0));
    let least = Length {
        nanos: shortest,
        is_bound: true,
    };
    match time(shortest) == time(longest) {
        true => least.to_string(),
        false => format!("{least} to {}", time(longest)),
    }
}
