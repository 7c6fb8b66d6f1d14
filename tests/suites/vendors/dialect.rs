//! How each profiler must be told what a program did.
//!
//! What it did is a list of calls to an ideal tool: one that has a stack per domain, streams,
//! counters and a pause. In its texts, a `|` comes before each field.

use std::collections::BTreeMap;

use annotate_stand_ins::{Call, Kind};
use annotate_tests::{Calls, Profiler};

/// The calls that a profiler's stand-ins must get.
pub(crate) fn translate(ideal: &[Call], profiler: Profiler) -> Vec<Call> {
    use Profiler::*;
    let is_switch = |call: &Call| matches!(call.kind, Kind::Pause | Kind::Resume);
    let mut calls = ideal.to_vec();
    if is_on_rocm_sdk(profiler) || matches!(profiler, Rocprof | Vtune) {
        calls = on_one_stack(&calls, profiler);
    }
    if is_on_rocm_sdk(profiler) {
        let mut latest = None;
        calls.retain(|call| !is_switch(call) || latest.replace(call.kind) != Some(call.kind));
    }
    calls.retain(|call| match profiler {
        Nsys | Rocprofv3 | Rocprofv3Rocm6 | RocprofSys | Vtune => true,
        Rocprof | Msprof | Mspti => !is_switch(call),
        MsprofOp => matches!(call.kind, Kind::Push | Kind::Pop),
    });
    calls = calls
        .iter()
        .flat_map(|call| with_fields(call, profiler))
        .collect();
    for call in calls.iter_mut().filter(|call| !is_switch(call)) {
        if call.kind == Kind::Counter && !matches!(profiler, Nsys | Vtune) {
            call.text += &format!(" = {}", std::mem::take(&mut call.detail));
            call.kind = Kind::Mark;
        }
        match profiler {
            Msprof | Mspti | MsprofOp => {
                call.kind = match call.kind {
                    Kind::Push => Kind::Start,
                    Kind::Pop => Kind::End,
                    other => other,
                }
            }
            _ if !matches!(call.kind, Kind::Counter | Kind::Field) => call.detail.clear(),
            _ => {}
        }
        if (is_on_rocm_sdk(profiler) || matches!(profiler, Rocprof | MsprofOp))
            && !call.domain.is_empty()
        {
            call.text = format!("{}:{}", std::mem::take(&mut call.domain), call.text);
        }
        match (profiler, call.kind) {
            (Rocprofv3 | RocprofSys, Kind::Start) => {
                (call.kind, call.text) = (Kind::Mark, format!("{} (start)", call.text))
            }
            (Rocprofv3 | RocprofSys, Kind::End) => {
                (call.kind, call.text) = (Kind::Mark, format!("{} (end)", call.text))
            }
            (MsprofOp, _) => {
                call.text = call.text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
            (Vtune, _) if call.domain.is_empty() => call.domain = "default".to_owned(),
            _ => {}
        }
    }
    calls
}

pub(crate) fn name_and_fields(ideal: &Call) -> (&str, impl Iterator<Item = (&str, &str)>) {
    let mut parts = ideal.text.split('|');
    let name = parts.next().unwrap();
    (name, parts.map(|field| field.split_once('=').unwrap()))
}

/// The call with its fields after the name, or followed by a call for each, or without them.
fn with_fields(ideal: &Call, profiler: Profiler) -> Vec<Call> {
    let like_ideal = |kind, text: &str, detail: &str| Call {
        kind,
        text: text.to_owned(),
        detail: detail.to_owned(),
        ..ideal.clone()
    };
    let (name, fields) = name_and_fields(ideal);
    let mut calls = vec![like_ideal(ideal.kind, name, &ideal.detail)];
    match profiler {
        Profiler::MsprofOp => {}
        Profiler::Nsys | Profiler::Vtune if matches!(ideal.kind, Kind::Pop | Kind::End) => {}
        Profiler::Nsys | Profiler::Vtune => calls.extend(fields.map(|(name, value)| {
            let is_bool_as_text = profiler == Profiler::Vtune && value.parse::<bool>().is_ok();
            let quote = if is_bool_as_text { "\"" } else { "" };
            like_ideal(Kind::Field, name, &format!("{quote}{value}{quote}"))
        })),
        _ => calls[0].text = ideal.text.replace('|', " "),
    }
    calls
}

fn is_on_rocm_sdk(profiler: Profiler) -> bool {
    profiler == Profiler::Rocprofv3 || misses_pops_in_a_pause(profiler)
}

/// Such a tool cannot be told of an end on a thread that exits during a pause.
pub(crate) fn misses_pops_in_a_pause(profiler: Profiler) -> bool {
    matches!(profiler, Profiler::Rocprofv3Rocm6 | Profiler::RocprofSys)
}

/// A range that ends below others takes them down with it, and they are pushed again.
///
/// While AMD's newer tools are paused that waits for the thread's next chance. rocprofv3 of ROCm 7
/// still gets the pops that need no push, and the others get nothing.
fn on_one_stack(ideal: &[Call], profiler: Profiler) -> Vec<Call> {
    // Each thread's pushes, and whether each has ended.
    let mut stacks = BTreeMap::<u32, Vec<(Call, bool)>>::new();
    let mut calls = Vec::new();
    let (mut paused, deaf_in_pauses) = (false, misses_pops_in_a_pause(profiler));
    let pop = |(open, _): &(Call, bool)| Call {
        kind: Kind::Pop,
        ..open.clone()
    };
    for call in ideal {
        let stack = stacks.entry(call.thread).or_default();
        match call.kind {
            Kind::Pause | Kind::Resume => {
                paused = call.kind == Kind::Pause && is_on_rocm_sdk(profiler);
                calls.push(call.clone());
            }
            Kind::Pop => {
                let newest = stack
                    .iter_mut()
                    .rfind(|(open, ended)| !ended && open.domain == call.domain);
                newest.unwrap().1 = true;
            }
            Kind::Push => {}
            _ => calls.extend((!paused).then(|| call.clone())),
        }
        while let Some(top) = stack.pop_if(|(_, ended)| *ended && paused && !deaf_in_pauses) {
            calls.push(pop(&top));
        }
        if !paused
            && matches!(call.kind, Kind::Push | Kind::Pop | Kind::Resume)
            && let Some(lowest) = stack.iter().position(|(_, ended)| *ended)
        {
            calls.extend(stack[lowest..].iter().rev().map(pop));
            stack.retain(|(_, ended)| !ended);
            calls.extend(stack[lowest..].iter().map(|(open, _)| open.clone()));
        }
        if call.kind == Kind::Push {
            stack.push((call.clone(), false));
            calls.push(call.clone());
        }
    }
    calls
}

/// The ranges, marks, samples and switches that a profiler's stand-ins got.
pub(crate) fn heard_by(profiler: Profiler, calls: &Calls) -> Vec<Call> {
    let tools: &[&str] = match profiler {
        Profiler::Nsys => &["nvtx", "cuda"],
        Profiler::Rocprofv3 | Profiler::Rocprofv3Rocm6 | Profiler::RocprofSys => &["roctx"],
        Profiler::Rocprof => &["roctx-legacy"],
        Profiler::Msprof | Profiler::Mspti | Profiler::MsprofOp => &["mstx"],
        Profiler::Vtune => &["itt"],
    };
    let is_event = |call: &Call| !matches!(call.kind, Kind::Load | Kind::Name);
    calls
        .only(|call| tools.contains(&&*call.tool) && is_event(call))
        .0
}

/// Each call as a line, after the number of its thread in order of appearance.
pub(crate) fn spell(calls: &[Call]) -> Vec<String> {
    let mut threads = BTreeMap::new();
    let line = |call: &Call| {
        let next = threads.len();
        format!("{} {call}", threads.entry(call.thread).or_insert(next))
    };
    calls.iter().map(line).collect()
}

/// A call to the ideal tool.
pub(crate) fn ideal(thread: u32, kind: Kind, domain: &str, text: &str, detail: &str) -> Call {
    Call {
        tool: String::new(),
        process: 0,
        thread,
        kind,
        domain: domain.to_owned(),
        text: text.to_owned(),
        detail: detail.to_owned(),
    }
}
