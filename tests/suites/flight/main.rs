//! The pools: the flight recorder, its files, and the host's side of attaching and of `annotate run`.
//!
//! The tests play the tool and the launcher themselves, with `annotate-trace`'s reader.
#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod attach;
mod damage;
mod dump;
mod events;
mod files;
mod kills;
mod launch;
mod launcher;
mod recent;
mod tool;

use annotate_tests::{Program, Running};

const FLIGHT: &str = env!("CARGO_BIN_EXE_flight");

/// A scenario of the program `flight` and its arguments, with no variable set.
fn scenario(words: &str) -> Program {
    Program::new(FLIGHT).args(words.split(' '))
}

/// Starts the program, and waits until it says that it is ready.
#[track_caller]
fn start(program: Program) -> Running {
    let mut running = program.spawn();
    assert_eq!(running.read_line(), "ready");
    running
}

/// Lets a program that is ready go on.
fn go_on(running: &mut Running) {
    use std::io::Write;
    writeln!(running.stdin()).unwrap();
}
