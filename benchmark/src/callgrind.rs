//! Counts what a subject executes. Unlike a time, that is the same in every run.

use annotate_tests::{Program, Scratch};

use crate::probe::Probe;

/// How often a subject is called.
pub const CALLS: i64 = 10_000;

/// Where to count.
#[derive(Clone, Copy)]
pub enum Extent {
    /// In the loop that calls the subject.
    Loop,
    /// On every thread, from the loader to the exit.
    Process,
}

pub struct Profile {
    pub instructions: i64,
    /// Atomic read-modify-write instructions, of which any lock needs one.
    pub atomics: i64,
    /// How often a function was called from one place inside the extent, the warm-up included.
    calls: Vec<(String, i64)>,
}

impl Profile {
    pub fn take(
        probe: &Probe,
        subject: &str,
        calls: i64,
        extent: Extent,
        set_up: impl FnOnce(Program) -> Program,
    ) -> Self {
        let profile = Self::of(extent, |valgrind| {
            let program = probe
                .program_under(valgrind, subject)
                .args(["call", &calls.to_string()])
                // The processor that valgrind pretends to be does not advertise a steady counter.
                .env("TRACY_NO_INVARIANT_CHECK", "1")
                // It is read by the time that has passed, which under valgrind is a hundred times as much.
                .without_cpu_clock();
            set_up(program).run().quiet();
        });
        assert!(profile.instructions > calls, "callgrind missed the loop");
        profile
    }

    /// `run` is given the command line to put before its program's.
    pub fn of(extent: Extent, run: impl FnOnce(&[&str])) -> Self {
        let scratch = Scratch::new();
        let file = format!("--callgrind-out-file={}", scratch.join("out").display());
        run(&[
            "valgrind",
            "--quiet",
            "--tool=callgrind",
            "--collect-bus=yes",
            "--compress-strings=no",
            match extent {
                Extent::Loop => "--toggle-collect=subjects::call",
                Extent::Process => "--collect-atstart=yes",
            },
            &file,
        ]);
        Self::parse(&scratch.read("out"))
    }

    fn parse(text: &str) -> Self {
        let number = |fields: &str, at| fields.split(' ').nth(at).map_or(0, |n| n.parse().unwrap());
        let (mut totals, mut callee, mut calls) = ("0", "", Vec::new());
        for line in text.lines() {
            if let Some(name) = line.strip_prefix("cfn=") {
                callee = name;
            } else if let Some(fields) = line.strip_prefix("calls=") {
                calls.push((callee.to_owned(), number(fields, 0)));
            } else if let Some(fields) = line.strip_prefix("totals: ") {
                totals = fields;
            }
        }
        Self {
            instructions: number(totals, 0),
            atomics: number(totals, 1),
            calls,
        }
    }

    pub fn calls_to(&self, is_wanted: impl Fn(&str) -> bool) -> i64 {
        let wanted = self.calls.iter().filter(|(callee, _)| is_wanted(callee));
        wanted.map(|(_, count)| count).sum()
    }
}

pub fn per_call(instructions: i64) -> i64 {
    (instructions as f64 / CALLS as f64).round() as i64
}

pub fn formats(function: &str) -> bool {
    function.contains("core::fmt")
}

pub fn allocates(function: &str) -> bool {
    function.ends_with("alloc") || function.ends_with("memalign")
}
