//! The functions that samples show, as several subcommands give them.

use std::cmp::Reverse;

use annotate_trace::summary::shortened;
use serde_json::{Value, json};

use crate::analysis::call_tree::Function;
use crate::present::{Align, Cell, DIM, PLAIN, Table, count, time};
use crate::source::{Frame, State};

pub(super) const FUNCTION_COLUMNS: [&str; 8] = [
    "function",
    "file",
    "line",
    "state",
    "samples",
    "leaf_samples",
    "time_ns",
    "own_ns",
];

/// A function is shown with at least one part in so many of its state's time. A state is, with that of all.
const LEAST_SHARE: u64 = 50;
/// So many that only call others are shown, and so many of the library's beneath one function.
const MOST_CALLERS: usize = 4;
const MOST_BENEATH: usize = 2;

pub(super) fn function_cells(function: &Function) -> [Cell; FUNCTION_COLUMNS.len()] {
    let frame = &function.frame;
    [
        frame.function.as_str().into(),
        frame.file.as_str().into(),
        Some(u64::from(frame.line)).filter(|&it| it > 0).into(),
        function.state.word().into(),
        function.all.samples.into(),
        function.leaf.samples.into(),
        function.all.nanos.into(),
        function.itself.nanos.into(),
    ]
}

pub(super) fn function_as_json(function: &Function) -> Value {
    let members = FUNCTION_COLUMNS.into_iter().zip(function_cells(function));
    members.map(|(name, cell)| (name, json!(cell))).collect()
}

/// For people, as the next is. A template's name can fill a screen.
pub(super) fn name_of(function: &str) -> String {
    shortened(function, 100)
}

pub(super) fn source_of(frame: &Frame) -> String {
    const MOST_FOLDERS: usize = 4;
    let start = frame.file.rmatch_indices('/').nth(MOST_FOLDERS);
    let file = &frame.file[start.map_or(0, |it| it.0 + 1)..];
    match frame.line {
        0 => file.to_owned(),
        line => format!("{file}:{line}"),
    }
}

/// For each state, at most `most` of the functions that have time of their own, their callers, and the time of the rest.
/// `functions` has the most time of its own first.
pub(super) fn function_table(functions: &[Function], most: usize) -> Table {
    let mut table = Table::new(&[
        ("state", Align::Left),
        ("itself", Align::Right),
        ("with callees", Align::Right),
        ("function", Align::Left),
        ("source", Align::Left),
    ]);
    let time_in = |state| {
        (functions.iter().filter(|it| it.state == state))
            .fold(0_u64, |sum, it| sum.saturating_add(it.itself.nanos))
    };
    let running = time_in(State::Running);
    for state in State::ALL
        .into_iter()
        .filter(|&it| time_in(it) >= running / LEAST_SHARE)
    {
        let share = (time_in(state) / LEAST_SHARE).max(1);
        let (shown, smaller) = choose(
            functions.iter().filter(|it| it.state == state).collect(),
            most,
            time_in(state),
        );
        for function in shown {
            let (itself, all) = (function.itself.nanos, function.all.nanos);
            // The rest of a library function's time is in the rows of its callers.
            let has_callees = all > itself && !function.frame.is_library;
            let [itself_text, all_text] = [(itself, itself > 0), (all, has_callees)]
                .map(|(nanos, is_shown)| if is_shown { time(nanos) } else { String::new() });
            table.row(
                PLAIN,
                [
                    state.word().to_owned(),
                    itself_text,
                    all_text,
                    name_of(&function.frame.function),
                    source_of(&function.frame),
                ],
            );
            let beneath = function
                .beneath
                .iter()
                .filter(|it| *it.1 >= share.max(itself / 5));
            for (name, &nanos) in beneath.take(MOST_BENEATH) {
                table.row(
                    DIM,
                    [
                        String::new(),
                        time(nanos),
                        String::new(),
                        format!("└ {}", name_of(name)),
                        String::new(),
                    ],
                );
            }
        }
        let rest = smaller
            .iter()
            .fold(0_u64, |sum, it| sum.saturating_add(it.itself.nanos));
        if rest >= share {
            let name = format!("({})", count(smaller.len(), "smaller function"));
            table.row(
                DIM,
                [
                    state.word().to_owned(),
                    time(rest),
                    String::new(),
                    name,
                    String::new(),
                ],
            );
        }
    }
    table.without_empty_columns()
}

/// Of one state's `functions`, which have `all` its time: those to show, and the others that have time of their own.
fn choose(
    mut functions: Vec<&Function>,
    most: usize,
    all: u64,
) -> (Vec<&Function>, Vec<&Function>) {
    let share = (all / LEAST_SHARE).max(1);
    // In a flat profile none has that share.
    let largest = functions.iter().find(|it| !it.frame.is_remark());
    let least = largest.map_or(share, |it| (it.itself.nanos / 4).clamp(1, share));
    let busy = functions
        .partition_point(|it| it.itself.nanos >= least)
        .min(most);
    // A caller of everything tells nothing.
    let is_caller = |it: &Function| {
        !it.frame.is_library && (5 * share..all.saturating_sub(share)).contains(&it.all.nanos)
    };
    functions[busy..].sort_by_key(|it| (!is_caller(it), Reverse(it.all.nanos)));
    let callers = functions[busy..].partition_point(|it| is_caller(it));
    let mut others = functions.split_off(busy + callers.min(MOST_CALLERS));
    others.retain(|it| it.itself.nanos > 0);
    (functions, others)
}
