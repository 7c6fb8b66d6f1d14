//! What the table of `slowest` says of a call, and its row does not.

use serde_json::{Value, json};

use super::text::name_of;
use crate::analysis::slow_calls::{Ancestor, Excess, Meanwhile, Part, SlowCall};
use crate::commands::functions::function_as_json;
use crate::present::{Cell, fields_as_json};

pub(super) const MEMBERS: [&str; 6] = [
    "median_ns",
    "parts",
    "may_have_hung",
    "excess",
    "median_allocations",
    "ancestors",
];

pub(super) fn members(call: &SlowCall, start: u64) -> [Cell; MEMBERS.len()] {
    [
        call.expected.nanos.into(),
        Cell::Json(call.parts.iter().map(|it| part(it, start)).collect()),
        Cell::Json(call.range.is_unbounded.into()),
        Cell::Json(excess(call.excess)),
        call.allocations.map(|it| it[1]).into(),
        Cell::Json(call.ancestors.iter().map(ancestor).collect()),
    ]
}

fn ancestor(ancestor: &Ancestor) -> Value {
    json!({
        "domain": ancestor.site.domain,
        "name": ancestor.site.name,
        "payload": ancestor.payload.map(Cell::Number),
        "fields": fields_as_json(&ancestor.fields),
    })
}

fn excess(Excess { computing, waiting }: Excess) -> Value {
    json!({
        "computing_ns": computing.map(|it| it.nanos),
        "waiting_ns": waiting.map(|it| it.nanos),
        "is_bound": computing.or(waiting).map(|it| it.is_bound),
    })
}

fn part(part: &Part, start: u64) -> Value {
    json!({
        "path": name_of(part),
        "duration_ns": part.time[0],
        "median_ns": part.time[1],
        "calls": part.calls[0],
        "median_calls": part.calls[1],
        "unfinished": part.is_bound,
        "excess": excess(part.excess),
        "allocations": part.allocations.map(|it| it[0]),
        "median_allocations": part.allocations.map(|it| it[1]),
        "longest_wait_ns": part.wait.map(|it| it.nanos),
        "functions": Value::from_iter(part.functions.iter().map(function_as_json)),
        "meanwhile": Value::from_iter(part.meanwhile.iter().map(|it| meanwhile(it, start))),
    })
}

fn meanwhile(found: &Meanwhile, start: u64) -> Value {
    let (range, path) = (found.range(), found.path.iter());
    let ranges = path.map(|it| {
        json!({
            "domain": it.site.domain,
            "name": it.row_name(),
            "payload": it.payload.map(Cell::Number),
            "fields": fields_as_json(&it.fields),
        })
    });
    json!({
        "path": found.name(),
        "thread": range.runs_on(),
        "start_ns": range.start.saturating_sub(start),
        "duration_ns": range.length.nanos,
        "cpu_ns": range.cpu(),
        "ended_before_ns": found.ended_before,
        "calls": found.calls,
        "is_alike": found.is_alike,
        "ranges": Value::from_iter(ranges),
    })
}
