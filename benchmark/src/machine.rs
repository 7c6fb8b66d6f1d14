//! The hardware and software that the figures belong to.

use std::{env, fs, thread};

use annotate_tests::Program;

pub fn description() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split(": ").nth(1));
    let clock = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let file_system = Program::tool("findmnt").args(["--noheadings", "-o", "FSTYPE", "--target"]);
    format!(
        "{}, {} cores, clock source {}\n{}, files on {}\n{}",
        model.unwrap_or(env::consts::ARCH),
        thread::available_parallelism().map_or(1, usize::from),
        fs::read_to_string(clock).unwrap_or_default().trim(),
        answer(Program::tool("uname").arg("-srm")),
        answer(file_system.arg(env::temp_dir())),
        answer(Program::tool("rustc").arg("--version")),
    )
}

fn answer(program: Program) -> String {
    program.run().stdout.trim().to_owned()
}
