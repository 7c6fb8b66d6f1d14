//! Instructions and bytes of code, over those of the plain function.

use std::convert::identity;

use annotate_stand_ins::MODE_VARIABLE;
use annotate_tests::{Program, Scratch, stand_in};

use subjects::{HOT_LOOP_ELEMENTS, HOT_LOOP_PASSES};

use crate::callgrind::{CALLS, Extent, Profile, allocates, formats, per_call};
use crate::output::Output;
use crate::probe::{self, Probe};
use crate::report::Report;
use crate::size::Size;

const TINY: Subject = ("tiny", "the attribute on a tiny function");
const DYNAMIC: Subject = ("dynamic", "a dynamic name and a payload");
const SUBJECTS: [Subject; 5] = [
    TINY,
    ("scope", "a scope in a tiny function"),
    DYNAMIC,
    ("calls", "a body with two calls"),
    ("looping", "a body with a loop"),
];

/// Its name in the probe, and in the report.
type Subject = (&'static str, &'static str);

struct Bench {
    plain: Probe,
    plain_instructions: [i64; SUBJECTS.len()],
    ours: Probe,
    disabled: Probe,
    peers: [Probe; 5],
}

pub fn run(report: &mut Report, _: Size) {
    let plain = Probe::baseline("plain");
    let bench = Bench {
        plain_instructions: SUBJECTS.map(|it| profile(&plain, it, identity).instructions),
        plain,
        ours: Probe::with("annotate"),
        disabled: Probe::with("annotate-disable"),
        peers: ["tracing", "puffin", "fastrace", "tracy-on-demand", "nvtx"].map(Probe::with),
    };
    bench.idle(report);
    bench.hot_loop(report);
    bench.code(report);
    bench.disabled(report);
    bench.unheard(report);
    bench.heard(report);
    bench.after_recording(report);
    counters(report);
    bench.start_up(report);
    bench.recorded(report);
}

impl Bench {
    fn idle(&self, report: &mut Report) {
        for subject in SUBJECTS {
            report.heading(format_args!("Idle, instructions per call: {}", subject.1));
            let added = |probe: &Probe| self.added(subject, &profile(probe, subject, identity));
            let (ours, best_peer) = self.compare(report, added);
            if subject == TINY {
                report.target("at most 7", ours <= 7);
            }
            report.target("fewer than every peer", ours < best_peer);
        }
    }

    fn hot_loop(&self, report: &mut Report) {
        report.heading("Idle, instructions per element: four inlined accessors in a hot loop");
        let tracing = self.peers.iter().filter(|it| it.library == "tracing");
        for probe in [&self.plain, &self.ours].into_iter().chain(tracing) {
            let total = Profile::take(probe, "hot_loop", 1, Extent::Loop, identity).instructions;
            let each = total as f64 / (HOT_LOOP_PASSES * HOT_LOOP_ELEMENTS) as f64;
            report.row(probe.library, format_args!("{each:.1}"));
        }
    }

    fn after_recording(&self, report: &mut Report) {
        report.heading("After a `Recording` has finished, instructions per call");
        let idle = self.added(TINY, &profile(&self.ours, TINY, identity));
        let after = self.added(TINY, &in_state("finished"));
        report.row("annotate, tiny", format_args!("{after:+}"));
        report.target("as when idle", after == idle);
    }

    fn code(&self, report: &mut Report) {
        for subject in [TINY, DYNAMIC] {
            report.heading(format_args!("Bytes of code, with helpers: {}", subject.1));
            let (ours, _) = self.compare(report, |probe| self.added_bytes(probe, subject));
            if subject == TINY {
                report.target("at most 96", ours <= 96);
            }
        }
    }

    fn disabled(&self, report: &mut Report) {
        report.heading("With the feature `disable`");
        let added = SUBJECTS.map(|subject| {
            let instructions = self.added(subject, &profile(&self.disabled, subject, identity));
            let bytes = self.added_bytes(&self.disabled, subject);
            report.row(
                subject.1,
                format_args!("{instructions:+} instructions, {bytes:+} bytes"),
            );
            (instructions, bytes)
        });
        report.target(
            "0 instructions, 0 bytes",
            added.iter().all(|&it| it == (0, 0)),
        );
    }

    fn unheard(&self, report: &mut Report) {
        report.heading("With a tool attached, instructions per call");
        let (mut most, mut work) = (0, 0);
        for (state, variable, value) in [
            ("paused", "ANNOTATE_PAUSED", "1"),
            ("filtered out", "ANNOTATE_DOMAINS", "-bench"),
        ] {
            for subject in [TINY, DYNAMIC] {
                let set_up = |program| under_tool(program).env(variable, value);
                let profile = profile(&self.ours, subject, set_up);
                let added = self.added(subject, &profile);
                report.row(
                    format_args!("{state}, {}", subject.0),
                    format_args!("{added:+}"),
                );
                most = most.max(added);
                work += profile.calls_to(is_in_tool) + profile.calls_to(formats);
            }
        }
        report.target("at most 48", most <= 48);
        report.target("no call to the tool, and no name formatted", work == 0);
    }

    fn heard(&self, report: &mut Report) {
        report.heading("Into an NVTX tool that does nothing, instructions per call");
        let nvtx = self.peers.iter().find(|it| it.library == "nvtx").unwrap();
        let [[ours, theirs], [our_dynamic, their_dynamic]] = [TINY, DYNAMIC].map(|subject| {
            [&self.ours, nvtx].map(|probe| {
                let profile = profile(probe, subject, under_tool);
                let case = format!("{}, {}", probe.library, subject.0);
                assert_eq!(
                    profile.calls_to(is_in_tool) / CALLS,
                    2,
                    "{case}: calls to the tool"
                );
                report.row(case, format_args!("{:+}", self.added(subject, &profile)));
                profile
            })
        });
        // What the targets rule out does show in a profile, when it is there.
        assert!(our_dynamic.calls_to(formats) > 0 && their_dynamic.calls_to(allocates) > 0);
        report.target("at most 170", self.added(TINY, &ours) <= 170);
        let dynamic = self.added(DYNAMIC, &our_dynamic);
        report.aim("at most 500 with a dynamic name", dynamic <= 500);
        report.target(
            "fewer than nvtx with a registered name",
            ours.instructions < theirs.instructions,
        );
        report.target(
            "fewer than nvtx with a dynamic name",
            our_dynamic.instructions < their_dynamic.instructions,
        );
        report.target(
            "no allocation or lock",
            ours.calls_to(allocates) + ours.atomics == 0,
        );
    }

    fn start_up(&self, report: &mut Report) {
        report.heading("Start-up with nothing attached, instructions");
        // Each search for a variable takes longer the more there are.
        let with_path_alone = |program| {
            let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            names
                .filter(|name| name != "PATH")
                .fold(program, |program: Program, name| program.env_remove(&name))
        };
        let [ours, disabled] = [&self.ours, &self.disabled].map(|probe| {
            Profile::take(probe, TINY.0, 0, Extent::Process, with_path_alone).instructions
        });
        report.row("annotate", format_args!("{:+}", ours - disabled));
        report.target("under 100,000", ours - disabled < 100_000);
    }

    fn recorded(&self, report: &mut Report) {
        report.heading("Recording, instructions per range: caller + writer");
        let mut most = 0;
        for output in Output::UNCOMPRESSED {
            let take = |calls, extent| {
                let scratch = Scratch::new();
                let set_up = |program| output.request(program, &scratch.join(output.file_name()));
                Profile::take(&self.ours, TINY.0, calls, extent, set_up).instructions
            };
            // The difference of two runs leaves out whatever is done once.
            let [caller, all] = [Extent::Loop, Extent::Process]
                .map(|extent| (take(11 * CALLS, extent) - take(CALLS, extent)) / 10);
            let writer = per_call(all - caller);
            let caller = per_call(caller - self.plain_instructions(TINY));
            report.row(output.label(), format_args!("{caller} + {writer}"));
            most = most.max(caller);
        }
        report.target("at most 148 for the caller", most <= 148);
    }

    /// Prints a figure for each library. Returns ours, and the lowest of the others.
    fn compare(&self, report: &Report, measure: impl Fn(&Probe) -> i64) -> (i64, i64) {
        let row = |probe: &Probe| {
            let figure = measure(probe);
            report.row(probe.library, format_args!("{figure:+}"));
            figure
        };
        (row(&self.ours), self.peers.iter().map(row).min().unwrap())
    }

    fn added(&self, subject: Subject, profile: &Profile) -> i64 {
        per_call(profile.instructions - self.plain_instructions(subject))
    }

    fn plain_instructions(&self, subject: Subject) -> i64 {
        self.plain_instructions[SUBJECTS.iter().position(|&it| it == subject).unwrap()]
    }

    fn added_bytes(&self, probe: &Probe, subject: Subject) -> i64 {
        probe.code_bytes(subject.0) - self.plain.code_bytes(subject.0)
    }
}

fn counters(report: &mut Report) {
    report.heading("Recording a counter, instructions per sample");
    for form in ["macro", "call"] {
        let [within, beyond] = ["within", "beyond"].map(|side| {
            let instructions = per_call(in_state(&format!("{form} {side}")).instructions);
            report.row(format_args!("{form}, {side} the limit"), instructions);
            instructions
        });
        report.target("no dearer beyond the limit", beyond <= within);
    }
}

fn in_state(state: &str) -> Profile {
    let states = probe::build("annotate").bin("states");
    Profile::of(Extent::Loop, |valgrind| {
        let program = Program::tool(valgrind[0]).args(&valgrind[1..]).arg(&states);
        program.args([state, &CALLS.to_string()]).run();
    })
}

fn profile(probe: &Probe, subject: Subject, set_up: impl FnOnce(Program) -> Program) -> Profile {
    Profile::take(probe, subject.0, CALLS, Extent::Loop, set_up)
}

fn under_tool(program: Program) -> Program {
    program
        .env("NVTX_INJECTION64_PATH", stand_in("nvtx"))
        .env(MODE_VARIABLE, "nvtx-idle")
}

/// In this mode, one function of the tool stands for every kind of event.
fn is_in_tool(function: &str) -> bool {
    function == "nvtx::nothing"
}
