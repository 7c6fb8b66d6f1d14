//! `report --samples`: the functions in each range's self time.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::analysis::call_tree::{CallTree, Function, NO_RANGE, read_all};
use crate::analysis::ranges::Site;
use crate::commands::FormatArgument;
use crate::commands::functions::{FUNCTION_COLUMNS, function_cells, function_table, name_of};
use crate::present::{Answer, DIM, Records, Text, count, time};
use crate::source::{Sources, Stacks, State};

/// People are shown so many ranges, and so many functions of each.
const MOST_RANGES: usize = 8;
const MOST_FUNCTIONS: usize = 8;

/// One range, or the time outside all.
pub(in crate::commands) struct Section {
    site: Arc<Site>,
    /// By state.
    nanos: [u64; 3],
    functions: Vec<Function>,
}

impl Section {
    fn is_range(&self) -> bool {
        *self.site != Site::default()
    }

    fn name(&self) -> &str {
        if self.is_range() {
            &self.site.name
        } else {
            NO_RANGE
        }
    }

    /// Outside every range, most waiting is that of threads with nothing to do.
    fn weight(&self) -> u64 {
        match self.is_range() {
            true => self.nanos.into_iter().fold(0, u64::saturating_add),
            false => self.nanos[State::Running as usize],
        }
    }
}

/// The largest first.
pub(in crate::commands) fn sections(tree: &CallTree, stacks: &Stacks) -> Vec<Section> {
    let sections = tree
        .profiles(stacks, |_| Some(()))
        .into_iter()
        .map(|(((), site), profile)| Section {
            site,
            nanos: profile.nanos,
            functions: profile.into_functions(),
        });
    let mut sections = Vec::from_iter(sections);
    sections.sort_by_key(|it| Reverse(it.weight()));
    sections
}

pub(in crate::commands) fn print(sources: &Sources, format: &FormatArgument) -> Result<()> {
    let (tree, notes) = (read_all(sources)?, sources.notes());
    let stacks = sources.stacks();
    if stacks.is_empty() {
        bail!(
            "there are no samples; record with `annotate run --sample` or `annotate record --sample`"
        );
    }
    let sections = sections(&tree, &stacks);
    let records = || {
        let rows = sections.iter().flat_map(|section| {
            section.functions.iter().map(|function| {
                let range = [section.site.domain.as_str().into(), section.name().into()];
                range.into_iter().chain(function_cells(function)).collect()
            })
        });
        Records {
            columns: [&["domain", "name"][..], &FUNCTION_COLUMNS].concat(),
            rows: rows.collect(),
        }
    };
    format.print(Answer {
        headline: Some(headline(&sections)),
        text: &|| text(&sections),
        records: &records,
        members: Vec::new(),
        notes: &Vec::from_iter(notes.into_iter().chain(tree.note())),
    })
}

pub(in crate::commands) fn headline(sections: &[Section]) -> String {
    let running = sections.iter().flat_map(|section| {
        let functions = section
            .functions
            .iter()
            .filter(|it| it.state == State::Running);
        functions.map(move |it| (section, it))
    });
    let all: f64 = sections
        .iter()
        .map(|it| it.nanos[State::Running as usize] as f64)
        .sum();
    let percent = |nanos: u64| format!("{:.0}%", 100.0 * nanos as f64 / all.max(1.0));
    let (remarks, functions): (Vec<_>, Vec<_>) = running.partition(|it| it.1.frame.is_remark());
    let unseen = remarks
        .iter()
        .fold(0_u64, |sum, it| sum.saturating_add(it.1.itself.nanos));
    let Some((section, function)) = functions.into_iter().max_by_key(|it| it.1.itself.nanos) else {
        return match (sections, unseen) {
            ([], _) => "The filters keep no sample.".to_owned(),
            (_, 0) => "No function was seen running.".to_owned(),
            _ => format!(
                "No function was seen in the {} that threads ran.",
                time(unseen)
            ),
        };
    };
    let place = match section.is_range() {
        true => format!("inside {}", section.name()),
        false => "outside every range".to_owned(),
    };
    let (nanos, name) = (function.itself.nanos, name_of(&function.frame.function));
    let hottest = format!("{} is {name}, {place}.", percent(nanos));
    let largest = remarks.iter().max_by_key(|it| it.1.itself.nanos);
    let why = largest.map_or("", |it| &it.1.frame.function);
    let stackless = format!("{} has no stack {why}.", percent(unseen));
    let shares = match unseen {
        _ if unseen as f64 > all / 2.0 => format!("{stackless} {hottest}"),
        _ if unseen > nanos => format!("{hottest} {stackless}"),
        _ => hottest,
    };
    format!("Of {} that threads ran, {shares}", time(all as u64))
}

pub(in crate::commands) fn text(sections: &[Section]) -> Text {
    let shown = sections.iter().take(MOST_RANGES).map(|section| {
        let states = State::ALL
            .into_iter()
            .zip(section.nanos)
            .filter(|it| it.1 > 0);
        let states = Vec::from_iter(
            states.map(|(state, nanos)| format!("{} {}", time(nanos), state.word())),
        );
        let heading = Text::default().heading(section.name(), &format!(": {}", states.join(", ")));
        heading.table(function_table(&section.functions, MOST_FUNCTIONS).indented(2))
    });
    let text = shown.fold(Text::default(), Text::then);
    match sections.len().saturating_sub(MOST_RANGES) {
        0 => text,
        more => text.then(Text::default().line(
            DIM,
            format_args!(
                "And {}, which --inside or --format csv shows.",
                count(more, "smaller range")
            ),
        )),
    }
}
