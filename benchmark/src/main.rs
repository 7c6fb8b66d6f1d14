//! Measures `annotate` beside other profiling libraries, and holds it to its targets.
//!
//! It needs Linux, valgrind, binutils, `unshare`, GNU `time`, `uftrace`, a C++ compiler, libclang, and
//! Perfetto's engine from `scripts/perfetto/install .tools/perfetto`.

mod callgrind;
mod launcher;
mod machine;
mod output;
mod probe;
mod report;
mod sections;
mod size;

use std::process::ExitCode;

use report::Report;
use sections::SECTIONS;
use size::Size;

fn main() -> ExitCode {
    let (quick, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it == "--quick");
    let is_section = |name: &String| SECTIONS.iter().any(|section| section.name == name);
    if let Some(unknown) = names.iter().find(|name| !is_section(name)) {
        eprintln!("benchmark: no section is called {unknown:?}\n");
        print_usage();
        return ExitCode::from(2);
    }
    let size = match quick.is_empty() {
        true => Size::Full,
        false => Size::Quick,
    };

    println!("{}", machine::description());
    let mut status = ExitCode::SUCCESS;
    for section in SECTIONS {
        let is_named = names.iter().any(|name| name == section.name);
        if is_named || (names.is_empty() && section.is_default) {
            let mut report = Report::titled(section.name, section.about);
            (section.run)(&mut report, size);
            if section.is_repeatable && !report.all_met() {
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}

fn print_usage() {
    eprintln!("Usage: benchmark [--quick] [SECTION...]\n");
    for section in SECTIONS {
        eprintln!("  {:14}{}", section.name, section.about);
    }
    eprintln!("\n--quick runs at a hundredth of the size, to try the benchmark itself.");
}
