//! The parts of the benchmark, in the order in which they run.

mod asking;
mod build;
mod clock;
mod command;
mod example;
mod fields;
mod flight;
mod hosting;
mod instructions;
mod launching;
mod live;
mod memory;
mod noise;
mod recording;
mod sampling;
mod stragglers;
mod tasks;
mod usage;
mod weight;

use crate::report::Report;
use crate::size::Size;

pub struct Section {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&mut Report, Size),
    /// Whether it runs when no section is named.
    pub is_default: bool,
    /// Whether a missed target fails the command. A time also depends on the machine's load.
    pub is_repeatable: bool,
}

impl Section {
    const fn new(name: &'static str, run: fn(&mut Report, Size), about: &'static str) -> Self {
        Self {
            name,
            about,
            run,
            is_default: true,
            is_repeatable: false,
        }
    }
}

pub const SECTIONS: &[Section] = &[
    Section {
        is_repeatable: true,
        ..Section::new(
            "instructions",
            instructions::run,
            "instructions and code added to a function",
        )
    },
    Section {
        is_repeatable: true,
        ..Section::new(
            "fields",
            fields::count_instructions,
            "instructions added by fields and parents",
        )
    },
    Section {
        is_repeatable: true,
        ..Section::new(
            "flight",
            flight::count_instructions,
            "instructions added by the flight recorder",
        )
    },
    Section {
        is_repeatable: true,
        ..Section::new(
            "counting",
            usage::count_instructions,
            "instructions added to an allocation",
        )
    },
    Section {
        is_repeatable: true,
        ..Section::new(
            "weight",
            weight::run,
            "bytes and build time of one function",
        )
    },
    Section::new(
        "cpu-clock",
        usage::time,
        "the time that it takes to know CPU time",
    ),
    Section::new(
        "flight-time",
        flight::time,
        "the time that it takes to write a range to a pool",
    ),
    Section::new(
        "fields-time",
        fields::time,
        "the time that it takes to record fields",
    ),
    Section::new(
        "recording",
        recording::run,
        "the time that it takes to record a range",
    ),
    Section::new(
        "live",
        live::run,
        "what record -p and run keep, at each rate",
    ),
    Section::new(
        "launching",
        launching::run,
        "what annotate run takes from each process",
    ),
    Section::new(
        "hosting",
        hosting::run,
        "a C++ range under annotate run, and under nsys",
    ),
    Section::new("memory", memory::run, "peak memory in long runs"),
    Section::new("tasks", tasks::run, "a million tasks with children"),
    Section::new(
        "command",
        command::run,
        "the time and memory of annotate report",
    ),
    Section::new(
        "sampling",
        sampling::run,
        "what --sample and stacks -p cost",
    ),
    Section::new("asking", asking::run, "filters, groupings and the page"),
    Section::new(
        "stragglers",
        stragglers::run,
        "the time and memory of report --by process",
    ),
    Section::new("noise", noise::run, "false alarms of annotate diff"),
    Section::new("build", build::run, "the time added to a build"),
    Section::new("example", example::run, "the slowdown of word-index"),
    Section {
        is_default: false,
        ..Section::new(
            "clock",
            clock::run,
            "timestamps over ten minutes (runs only when named)",
        )
    },
];
