//! The answer of `slowest`, for people.

use annotate_trace::summary::{Length, readable_bytes};

use crate::analysis::call_tree::ITSELF;
use crate::analysis::slow_calls::{Excess, Meanwhile, Part, Question, Size, SlowCall, SlowCalls};
use crate::commands::functions::function_table;
use crate::present::{
    Align, DIM, PLAIN, Table, Text, amount, branches, count, fields_as_text, time,
};
use crate::source::Sources;

const INDENT: usize = 3;
const MOST_FUNCTIONS: usize = 3;

pub(in crate::commands) fn headline(question: Question<'_>, found: &SlowCalls) -> String {
    let failures = [(found.panicked, "panicked"), (found.cancelled, "cancelled")];
    let failures = failures.iter().filter(|it| it.0 > 0);
    format!(
        "{}: {}, of which the median took {}.{}",
        question.pattern,
        count(found.count as usize, "call"),
        size(found.median, question.per),
        String::from_iter(failures.map(|(calls, how)| format!(" {calls} {how}."))),
    )
}

pub(in crate::commands) fn calls(
    question: Question<'_>,
    found: &SlowCalls,
    sources: &Sources,
) -> Text {
    let calls = (1..).zip(&found.calls).map(|(number, call)| {
        let lead = format!("{number}. {}", size(call.size, question.per));
        let whole = question
            .per
            .map(|_| format!("{} in all, ", call.range.length))
            .unwrap_or_default();
        let rest = format!(
            ", {whole}{}{}",
            comparison(call),
            circumstances(question.pattern, call, sources)
        );
        Text::default().heading(lead, &rest).and(explanation(call))
    });
    calls.fold(Text::default(), Text::then)
}

fn size(size: Size, per: Option<&str>) -> String {
    let (each, is_bound) = (size.each(), size.length.is_bound);
    match per {
        None => size.length.to_string(),
        Some(field) if each < 100.0 && !is_bound => {
            format!("{} ns for each of its {field}", amount(each))
        }
        Some(field) => format!(
            "{} for each of its {field}",
            Length {
                nanos: each.round() as u64,
                is_bound
            }
        ),
    }
}

/// The path of a part inside its call.
pub(in crate::commands) fn name_of(part: &Part) -> String {
    let names = part.path.iter().map(String::as_str);
    Vec::from_iter(names.chain(part.is_own_time.then_some(ITSELF))).join(" > ")
}

fn comparison(
    SlowCall {
        range,
        expected: median,
        ..
    }: &SlowCall,
) -> String {
    let ratio = range.length.nanos as f64 / median.nanos.max(1) as f64;
    match (range.length.is_bound, median.is_bound) {
        _ if range.is_unbounded => "of unknown length, since it may have hung, ".to_owned(),
        (_, true) => String::new(),
        (true, _) => format!("at least {ratio:.1} times the median, "),
        (false, _) => format!("{ratio:.1} times the median, "),
    }
}

/// When and where the call was, and how it ended.
fn circumstances(
    name: &str,
    SlowCall { process, range, .. }: &SlowCall,
    sources: &Sources,
) -> String {
    let outcome = range.usage.outcome;
    let clauses = [
        Some(format!(
            "at {}",
            time(range.start.saturating_sub(sources.start()))
        )),
        range.runs_on().map(|lane| format!("on {lane}")),
        sources
            .processes()
            .nth(1)
            .map(|_| format!("in {}", process.label())),
        (range.row_name() != name).then(|| format!("as {}", range.row_name())),
        (range.length.is_bound).then(|| format!("and open {}", sources.last_moment())),
        outcome
            .is_failure()
            .then(|| format!("and {}", outcome.word())),
    ];
    Vec::from_iter(clauses.into_iter().flatten()).join(" ")
}

fn explanation(call: &SlowCall) -> Text {
    let own =
        Some(fields_as_text(call.range.payload, &call.range.fields)).filter(|it| !it.is_empty());
    let above = (call.ancestors.iter()).map(|it| {
        format!(
            "in {}: {}",
            it.site.name,
            fields_as_text(it.payload, &it.fields)
        )
    });
    let mut lines = Vec::from_iter(own.into_iter().chain(above));
    if let (Some([own, usual]), Some(all)) = (call.allocations, call.range.usage.allocations)
        && own > usual
    {
        let (own, bytes) = (count(own as usize, "allocation"), readable_bytes(all.bytes));
        lines.push(format!(
            "{own} of {bytes} in all, where the median call made {usual}."
        ));
    }
    let known = shares(call.excess)
        .into_iter()
        .zip(["computing", "waiting"]);
    let known = known.filter(|it| !it.0.is_empty());
    let known = Vec::from_iter(known.map(|(time, what)| format!("{time} {what}"))).join(" and ");
    let is_told = |it: &Part| it.excess.computing.or(it.excess.waiting).is_some();
    if !known.is_empty() && !call.parts.iter().any(is_told) {
        lines.push(format!("Over the median, it has {known}."));
    }
    let text = lines.iter().fold(Text::default(), |text, line| {
        text.indented_line(INDENT, PLAIN, line)
    });
    if !call.parts.is_empty() {
        (call
            .parts
            .iter()
            .flat_map(|it| [functions(it), meanwhile(it)])
            .flatten())
        .fold(text.table(parts_table(&call.parts)), Text::and)
    } else if call.range.length.nanos > call.expected.nanos {
        text.and(dim_line("No one part explains a tenth of the difference."))
    } else {
        text
    }
}

fn dim_line(text: &str) -> Text {
    Text::default().indented_line(INDENT, DIM, text)
}

/// What is not known, or under a hundredth of the other, is left empty.
fn shares(Excess { computing, waiting }: Excess) -> [String; 2] {
    [(computing, waiting), (waiting, computing)].map(|(own, other)| {
        let own = own.filter(|it| it.nanos > other.map_or(0, |it| it.nanos / 100));
        own.map(|it| it.to_string()).unwrap_or_default()
    })
}

fn parts_table(parts: &[Part]) -> Table {
    let numbers = [
        "took",
        "median",
        "longer",
        "computing",
        "waiting",
        "calls",
        "allocs",
    ];
    let columns = [
        &[("part", Align::Left)],
        &numbers.map(|name| (name, Align::Right))[..],
    ]
    .concat();
    let mut table = Table::new(&columns).indented(INDENT);
    let depths = parts
        .iter()
        .map(|part| part.path.len() + usize::from(part.is_own_time) - 1);
    for (part, branch) in parts.iter().zip(branches(&Vec::from_iter(depths))) {
        let name = part.path.last().filter(|_| !part.is_own_time);
        let ([took, usual], [calls, usual_calls]) = (part.time, part.calls);
        let [computing, waiting] = shares(part.excess);
        let length = Length {
            nanos: took,
            is_bound: part.is_bound,
        };
        let cells = [
            branch + name.map_or(ITSELF, String::as_str),
            length.to_string(),
            if usual_calls == 0 {
                "none".to_owned()
            } else {
                time(usual)
            },
            format!("+{}", time(took - usual)),
            computing,
            waiting,
            match calls {
                _ if part.is_own_time => String::new(),
                _ if calls == usual_calls || usual_calls == 0 => calls.to_string(),
                _ => format!("{calls}, not {usual_calls}"),
            },
            match part.allocations {
                Some([own, usual]) if own > usual => format!("{own}, not {usual}"),
                _ => String::new(),
            },
        ];
        table.row(PLAIN, cells);
    }
    table.without_empty_columns()
}

fn functions(part: &Part) -> Option<Text> {
    (!part.functions.is_empty()).then(|| {
        let heading = dim_line(&format!("The samples in {}:", name_of(part)));
        heading.table(function_table(&part.functions, MOST_FUNCTIONS).indented(INDENT))
    })
}

fn meanwhile(part: &Part) -> Option<Text> {
    let name = if part.path.is_empty() {
        "the call".to_owned()
    } else {
        name_of(part)
    };
    let wait = time(part.wait?.nanos);
    if part.meanwhile.is_empty() {
        let line = format!("No other range ended just before the {wait} wait of {name} did.");
        return part.excess.waiting.map(|_| dim_line(&line));
    }
    let mut table = Table::new(&[
        ("meanwhile", Align::Left),
        ("took", Align::Right),
        ("cpu", Align::Right),
        ("ended", Align::Right),
        ("on", Align::Left),
        ("fields", Align::Left),
    ])
    .indented(INDENT);
    for found in &part.meanwhile {
        table.row(
            if found.is_alike { DIM } else { PLAIN },
            meanwhile_cells(found),
        );
    }
    let heading = dim_line(&format!(
        "What ended as the {wait} wait of {name} did, and may be its cause:"
    ));
    Some(heading.table(table.without_empty_columns()))
}

fn meanwhile_cells(found: &Meanwhile) -> [String; 6] {
    let range = found.range();
    let fields = found
        .path
        .iter()
        .map(|it| fields_as_text(it.payload, &it.fields));
    let side = if found.ended_before < 0 {
        "after"
    } else {
        "before"
    };
    [
        match found.calls {
            1 => found.name(),
            calls => format!("{} (first of {calls})", found.name()),
        },
        range.length.to_string(),
        range.cpu().map(time).unwrap_or_default(),
        format!("{} {side}", time(found.ended_before.unsigned_abs())),
        range.runs_on().unwrap_or_default(),
        Vec::from_iter(fields.filter(|it| !it.is_empty())).join(" "),
    ]
}
