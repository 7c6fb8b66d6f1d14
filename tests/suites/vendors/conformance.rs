//! The same programs under every backend, each judged on the exact sequence of its calls.

use std::collections::BTreeMap;
use std::path::Path;

use annotate_stand_ins::{Call, Kind, Kind::*};
use annotate_tests::trace::{self, Trace};
use annotate_tests::{Lab, Profiler};

use crate::dialect::{heard_by, ideal, misses_pops_in_a_pause, name_and_fields, spell, translate};
use crate::{PROGRAM, PROGRAM_WITH_ITT, real_tool};

/// The profilers that a default build serves.
const WITHOUT_A_FEATURE: [Profiler; 8] = {
    use Profiler::*;
    [
        Nsys,
        Rocprofv3,
        Rocprofv3Rocm6,
        RocprofSys,
        Rocprof,
        Msprof,
        Mspti,
        MsprofOp,
    ]
};

/// A thread's number, a call, its `domain/name|field=value|…`, and its stream or value.
type Step = (u32, Kind, &'static str, &'static str);

/// Each program, and what it does.
#[rustfmt::skip]
const CASES: &[(&str, &[Step])] = &[
    ("nesting", &[
        (0, Push, "/nesting", ""),
        (0, Push, "io/load", ""),
        (0, Push, "io/part 1", ""),
        (0, Mark, "io/miss", ""),
        (0, Pop, "io/part 1", ""),
        (0, Counter, "net/queue", "3"),
        (0, Mark, "/done", ""),
        (0, Pop, "io/load", ""),
        (0, Pop, "/nesting", ""),
    ]),
    ("interleaving", &[
        (0, Push, "io/read", ""),
        (0, Push, "net/send 1", ""),
        (0, Push, "io/parse", ""),
        (0, Push, "/outer", ""),
        (0, Pop, "net/send 1", ""),
        (0, Pop, "io/parse", ""),
        (0, Pop, "/outer", ""),
        (0, Pop, "io/read", ""),
    ]),
    ("crossing", &[
        (0, Start, "net/first", ""),
        (0, Start, "net/request 2", ""),
        (0, Start, "/third", ""),
        (0, End, "net/first", ""),
        (1, End, "net/request 2", ""),
        (1, End, "/third", ""),
        (0, Push, "/after", ""),
        (0, Pop, "/after", ""),
    ]),
    ("thread-exit", &[
        (0, Push, "io/main", ""),
        (1, Push, "io/left", ""),
        (1, Push, "io/open", ""),
        (1, Pop, "io/open", ""),
        (1, Pop, "io/left", ""),
        (0, Pop, "io/main", ""),
    ]),
    ("fork", &[
        (0, Push, "io/parent", ""),
        (0, Start, "net/request", ""),
        (0, Push, "io/warm", ""),
        (0, Pop, "io/warm", ""),
        (1, Push, "io/child", ""),
        (1, Pop, "io/child", ""),
        (1, Start, "net/own", ""),
        (1, End, "net/own", ""),
        (0, End, "net/request", ""),
        (0, Pop, "io/parent", ""),
    ]),
    ("unwinding", &[
        (0, Push, "io/fail", ""),
        (0, Start, "net/request", ""),
        (0, Push, "io/forgotten", ""),
        (0, End, "net/request", ""),
        (0, Pop, "io/forgotten", ""),
        (0, Pop, "io/fail", ""),
    ]),
    ("pausing", &[
        (0, Push, "io/outer", ""),
        (0, Push, "io/heard", ""),
        (0, Pause, "/", ""),
        (0, Pop, "io/heard", ""),
        (0, Resume, "/", ""),
        (0, Pop, "io/outer", ""),
        (0, Pause, "/", ""),
        (0, Pause, "/", ""),
        (0, Resume, "/", ""),
        (0, Push, "/captured", ""),
        (0, Pop, "/captured", ""),
        (0, Pause, "/", ""),
    ]),
    ("streams", &[
        (0, Push, "io/copy", "stream 0x10"),
        (0, Push, "io/host", ""),
        (0, Push, "/kernel", "stream 0x20"),
        (0, Pop, "/kernel", ""),
        (0, Mark, "io/launched", "stream 0x10"),
        (0, Pop, "io/host", ""),
        (0, Pop, "io/copy", ""),
        (0, Start, "net/transfer", "stream 0x20"),
        (0, End, "net/transfer", ""),
    ]),
    ("fields", &[
        (0, Start, r#"net/request|id=18446744073709551615|user="ann""#, ""),
        (0, Push, "io/read", ""),
        (0, Push, "net/send|offset=-1|hit=true", ""),
        (0, Push, "/plain", ""),
        (0, Push, "/part 1|rate=0.5", ""),
        (0, Pop, "io/read", ""),
        (0, Mark, r#"io/miss|key="a b""#, ""),
        (0, Pop, "/part 1|rate=0.5", ""),
        (0, Pop, "/plain", ""),
        (0, Pop, "net/send|offset=-1|hit=true", ""),
        (0, End, r#"net/request|id=18446744073709551615|user="ann""#, ""),
    ]),
];

fn cases() -> impl Iterator<Item = (&'static str, Vec<Call>)> {
    let call = |&(thread, kind, name, detail): &Step| {
        let (domain, text) = name.split_once('/').unwrap();
        ideal(thread, kind, domain, text, detail)
    };
    CASES
        .iter()
        .map(move |(name, steps)| (*name, steps.iter().map(call).collect()))
}

/// A lab with the CUDA driver loaded if the profiler is one that listens to it.
pub(crate) fn lab_under(profilers: &[Profiler]) -> Lab {
    let lab = profilers.iter().copied().fold(Lab::new(), Lab::under);
    match profilers.contains(&Profiler::Nsys) {
        true => lab.preload("cuda", "lib/libcuda.so.1"),
        false => lab,
    }
}

/// Runs each case in a new lab, where the profilers must hear just what it did.
fn conform(program: &Path, profilers: &[Profiler], backends: &str, new_lab: impl Fn() -> Lab) {
    for (case, did) in cases() {
        // qemu-user 7 dies when the child of a process with threads starts one, as the recorder does.
        if case == "fork" && backends.contains("recorder") && option_env!("CROSS_TRIPLE").is_some()
        {
            continue;
        }
        let lab = new_lab();
        let outcome = lab
            .program(program)
            .arg(case)
            .current_dir(lab.scratch.path())
            .run()
            .quiet();
        assert_eq!(outcome.stdout.trim(), backends);
        for &profiler in profilers {
            let expected = translate(&did, profiler);
            let heard = heard_by(profiler, &lab.calls());
            assert_eq!(spell(&heard), spell(&expected), "{case} under {profiler:?}");
        }
        if backends.contains("recorder") {
            assert_recorded(&lab, case, &did);
        }
    }
}

/// A trace has no calls, so it is judged on each range's kind, name and depth, in order of beginning.
fn assert_recorded(lab: &Lab, case: &str, did: &[Call]) {
    let mut depths = BTreeMap::<_, usize>::new();
    let mut expected = Vec::new();
    for call in did {
        let depth = depths.entry((call.thread, &call.domain)).or_default();
        let domain = if call.domain.is_empty() {
            "default"
        } else {
            &call.domain
        };
        let name = format!("{domain}:{}", name_and_fields(call).0);
        match call.kind {
            Push => expected.push((
                trace::Kind::PushPop,
                name,
                std::mem::replace(depth, *depth + 1),
            )),
            Pop => *depth -= 1,
            Start => expected.push((trace::Kind::StartEnd, name, 0)),
            Mark => expected.push((trace::Kind::Mark, name, 0)),
            _ => {}
        }
    }
    // A forked child has a file of its own, and its ranges are the last to begin.
    let files = lab
        .scratch
        .names()
        .into_iter()
        .rev()
        .filter(|name| name.starts_with("trace."));
    let slices = files.flat_map(|name| Trace::read(lab.scratch.join(name)).slices);
    let recorded = slices.map(|slice| {
        assert!(!slice.unfinished, "{slice:?}");
        let depth = if slice.kind == trace::Kind::PushPop {
            slice.depth
        } else {
            0
        };
        (
            slice.kind,
            format!("{}:{}", slice.domain, slice.name),
            depth,
        )
    });
    assert_eq!(
        recorded.collect::<Vec<_>>(),
        expected,
        "{case} in the trace"
    );
}

fn conform_alone(profiler: Profiler, backend: &str) {
    conform(PROGRAM.as_ref(), &[profiler], backend, || {
        lab_under(&[profiler])
    });
}

#[test]
fn nvtx() {
    conform_alone(Profiler::Nsys, "nvtx");
}

#[test]
fn rocprofv3() {
    conform_alone(Profiler::Rocprofv3, "roctx");
}

#[test]
fn rocprofv3_of_rocm_6() {
    conform_alone(Profiler::Rocprofv3Rocm6, "roctx");
}

#[test]
fn rocprof_sys() {
    conform_alone(Profiler::RocprofSys, "roctx");
}

#[test]
fn rocprof() {
    conform_alone(Profiler::Rocprof, "roctx-legacy");
}

#[test]
fn msprof() {
    conform_alone(Profiler::Msprof, "mstx");
}

#[test]
fn mspti() {
    conform_alone(Profiler::Mspti, "mstx");
}

#[test]
fn msprof_op() {
    conform_alone(Profiler::MsprofOp, "mstx");
}

#[test]
fn recorder() {
    for file in ["trace.json", "trace.pftrace"] {
        conform(PROGRAM.as_ref(), &[], "recorder", || {
            Lab::new().env("ANNOTATE_TRACE", file)
        });
    }
}

#[test]
fn all_together() {
    let profilers = [Profiler::Nsys, Profiler::Rocprofv3, Profiler::Msprof];
    let lab = || lab_under(&profilers).env("ANNOTATE_TRACE", "trace.json");
    conform(
        PROGRAM.as_ref(),
        &profilers,
        "recorder nvtx roctx mstx",
        lab,
    );
}

#[test]
fn both_roctx_libraries_together() {
    let profilers = [Profiler::Rocprofv3, Profiler::Rocprof];
    let lab = || lab_under(&profilers).env("ANNOTATE_BACKEND", "roctx,roctx-legacy");
    conform(PROGRAM.as_ref(), &profilers, "roctx roctx-legacy", lab);
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn vtune() {
    let profilers = [Profiler::Vtune];
    conform(&PROGRAM_WITH_ITT, &profilers, "itt", || {
        lab_under(&profilers)
    });
}

#[test]
#[ignore = "needs libroctx64: run scripts/real-tools"]
fn real_legacy_roctx() {
    let library = real_tool("roctx/libroctx64.so.4");
    let lab = || {
        let lab = Lab::new().preload("roctracer", "lib/libroctracer64.so.4");
        lab.env("ROCTRACER_DOMAIN", "roctx")
            .env("LD_LIBRARY_PATH", library.parent().unwrap())
    };
    conform(PROGRAM.as_ref(), &[Profiler::Rocprof], "roctx-legacy", lab);
}

#[test]
fn racing_threads_and_pauses_pair_every_range() {
    for profiler in WITHOUT_A_FEATURE {
        let lab = lab_under(&[profiler]);
        crate::run(&lab, &["crowd"]).quiet();
        let calls = lab.calls();
        let firsts = calls.only(|call| call.text.ends_with("first"));
        assert_eq!(firsts.0.len(), 6, "three ranges under {profiler:?}");
        if !misses_pops_in_a_pause(profiler) {
            calls.assert_all_closed();
        }
    }
}

#[track_caller]
fn lines_of_a_field(program: &Path, profiler: Profiler, text: &str) -> Vec<String> {
    let lab = lab_under(&[profiler]);
    lab.program(program)
        .args(["long-field", "read", text])
        .run()
        .quiet();
    lab.calls().lines()
}

#[test]
fn a_text_cannot_pass_for_other_fields() {
    for profiler in [Profiler::Rocprofv3, Profiler::Rocprof, Profiler::Msprof] {
        let lines = lines_of_a_field(PROGRAM.as_ref(), profiler, "前\" id=1\\0\n");
        let (_, text) = lines[0].split_once(' ').unwrap();
        assert_eq!(text, r#"read text="前\" id=1\0\n" id=12345"#);
    }
}

#[test]
fn roctx_gets_the_longest_text_whole() {
    let text = "é".repeat(2048);
    let lines = lines_of_a_field(PROGRAM.as_ref(), Profiler::Rocprofv3, &text);
    assert_eq!(lines[0], format!("push read text=\"{text}\" id=12345"));
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn itt_gets_the_longest_text_whole() {
    let text = "é".repeat(2046);
    let lines = lines_of_a_field(&PROGRAM_WITH_ITT, Profiler::Vtune, &format!("\"\\0{text}"));
    assert_eq!(lines[1], format!("field default/text (\"\"␀{text}\")"));
}

#[test]
fn ranges_in_destructors_are_heard_and_closed() {
    for profiler in [Profiler::Nsys, Profiler::Rocprof, Profiler::Msprof] {
        let lab = lab_under(&[profiler]);
        let opened = crate::opened(&lab, &["destructors"])
            .join(" ")
            .replace('/', ":");
        assert_eq!(opened, "net:open io:early io:late", "{profiler:?}");
        lab.calls().assert_all_closed();
    }
}

#[track_caller]
fn assert_steady(program: &Path, profiler: Profiler) {
    let lab = lab_under(&[profiler]);
    let outcome = lab.program(program).arg("steady").run().quiet();
    assert!(outcome.stdout.starts_with("0 allocations"), "{outcome}");
    assert!(lab.calls().lines().len() > 300, "{profiler:?}");
}

#[test]
fn a_range_allocates_nothing() {
    for profiler in WITHOUT_A_FEATURE {
        assert_steady(PROGRAM.as_ref(), profiler);
    }
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn a_task_allocates_nothing() {
    assert_steady(&PROGRAM_WITH_ITT, Profiler::Vtune);
}
