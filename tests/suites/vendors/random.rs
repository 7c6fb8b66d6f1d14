//! Random programs of ranges, streams, pauses, captures and filters, against the model.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use annotate_stand_ins::{Call, Kind};
use annotate_tests::model::{self, Notice, Plan};
use annotate_tests::{Calls, Profiler};

use crate::conformance::lab_under;
use crate::dialect::{heard_by, ideal, misses_pops_in_a_pause, spell, translate};

fn to_ideal(call: &model::Call, thread_ids: &[u32]) -> Call {
    let thread = thread_ids[call.thread];
    let (kind, heard) = match &call.notice {
        Notice::Push(heard) => (Kind::Push, heard),
        Notice::Pop(heard) => (Kind::Pop, heard),
        Notice::Start(heard) => (Kind::Start, heard),
        Notice::End(heard) => (Kind::End, heard),
        Notice::Mark(heard) => (Kind::Mark, heard),
        Notice::Pause => return ideal(thread, Kind::Pause, "", "", ""),
        Notice::Resume => return ideal(thread, Kind::Resume, "", "", ""),
    };
    let domain = if heard.domain == "default" {
        ""
    } else {
        heard.domain
    };
    let stream = heard
        .stream
        .filter(|_| !matches!(kind, Kind::Pop | Kind::End));
    let stream = stream.map(|address| format!("stream {address:#x}"));
    ideal(
        thread,
        kind,
        domain,
        &heard.name,
        &stream.unwrap_or_default(),
    )
}

/// A thread's last pops may come from its exit, where the order between domains is free.
fn without_last_pops(mut calls: Vec<Call>) -> Vec<Call> {
    let mut goes_on = BTreeMap::new();
    calls.reverse();
    calls.retain(|call| {
        let goes_on = goes_on.entry(call.thread).or_insert(false);
        *goes_on |= call.kind != Kind::Pop;
        *goes_on
    });
    calls.reverse();
    calls
}

fn check(program: &Path, profilers: &[Profiler], seeds: Range<u64>) {
    for seed in seeds {
        let plan = Plan::new(seed);
        let lab = plan
            .variables()
            .into_iter()
            .fold(lab_under(profilers), |lab, (name, value)| {
                lab.env(name, value)
            });
        let outcome = lab.program(program).arg(seed.to_string()).run();
        let thread_ids: Vec<u32> = outcome
            .stdout
            .lines()
            .map(|id| id.parse().unwrap())
            .collect();
        let did = without_last_pops(
            plan.expected()
                .iter()
                .map(|call| to_ideal(call, &thread_ids))
                .collect(),
        );

        let calls = lab.calls();
        for &profiler in profilers {
            let context = format!("seed {seed} under {profiler:?}");
            let expected = translate(&did, profiler);
            let heard = heard_by(profiler, &calls);
            if !misses_pops_in_a_pause(profiler) {
                Calls(heard.clone()).assert_all_closed();
            }

            let mut awaited = BTreeMap::<u32, usize>::new();
            for call in &expected {
                *awaited.entry(call.thread).or_default() += 1;
            }
            let (heard, last): (Vec<_>, Vec<_>) = heard.into_iter().partition(|call| {
                let awaited = awaited.entry(call.thread).or_default();
                std::mem::replace(awaited, awaited.saturating_sub(1)) > 0
            });
            assert_eq!(spell(&heard), spell(&expected), "{context}");
            let only_closes = |call: &Call| matches!(call.kind, Kind::Pop | Kind::End | Kind::Push);
            assert!(last.iter().all(only_closes), "{context}: {last:#?}");
        }
    }
}

const MODEL: &str = env!("CARGO_BIN_EXE_model");

#[test]
fn nvtx_rocprofv3_and_msprof_follow_the_model() {
    let profilers = [Profiler::Nsys, Profiler::Rocprofv3, Profiler::Msprof];
    check(MODEL.as_ref(), &profilers, 0..24);
}

#[test]
fn rocprofv3_of_rocm_6_follows_the_model() {
    check(MODEL.as_ref(), &[Profiler::Rocprofv3Rocm6], 76..92);
}

#[test]
fn rocprof_sys_and_mspti_follow_the_model() {
    check(
        MODEL.as_ref(),
        &[Profiler::RocprofSys, Profiler::Mspti],
        24..40,
    );
}

#[test]
fn rocprof_and_msprof_op_follow_the_model() {
    check(
        MODEL.as_ref(),
        &[Profiler::Rocprof, Profiler::MsprofOp],
        40..52,
    );
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn vtune_follows_the_model() {
    check(&crate::with_itt("model"), &[Profiler::Vtune], 52..76);
}
