//! What a program of one annotated function pays: bytes, and the processor time of a clean build.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use annotate_tests::{Program, Scratch, repository};

use crate::report::Report;
use crate::size::Size;

/// The release that the budgets for a build are fractions of.
const RELEASE: &str = "2d9108a";
const ATTRIBUTE: &str = r#"#[annotate::annotate(domain = "app")]"#;

#[derive(Clone, Copy)]
struct Weight {
    bytes: u64,
    seconds: f64,
}

pub fn run(report: &mut Report, _: Size) {
    let (scratch, plain) = (Scratch::new(), build(None));
    let release = unpack_release(&scratch).then(|| scratch.path());
    // They run at once, so that a change in the machine's speed reaches all of them.
    let (released, [default, light]) = thread::scope(|scope| {
        let start = |checkout, feature| scope.spawn(move || build(Some((checkout, feature))));
        let released = release.map(|checkout| start(checkout, "enable"));
        let ours = ["enable", "runtime"].map(|feature| start(repository(), feature));
        let join = |build: thread::ScopedJoinHandle<'_, Weight>| build.join().unwrap();
        (released.map(join), ours.map(join))
    });

    report.heading("One function, release, stripped: bytes added, processor time of a clean build");
    let cases = [("default", default), ("`runtime` alone", light)];
    for (case, weight) in cases.into_iter().chain(released.map(|it| (RELEASE, it))) {
        let (added, seconds) = (weight.bytes - plain.bytes, weight.seconds);
        report.row(case, format_args!("{added:9} {seconds:5.1} s"));
    }
    let adds_at_most = |weight: Weight, bytes: u64| weight.bytes - plain.bytes <= bytes;
    report.target("at most 1,000,000 bytes", adds_at_most(default, 1_000_000));
    report.target("450,000 with `runtime` alone", adds_at_most(light, 450_000));
    let Some(released) = released else {
        return report.row("no time is compared", format_args!("git lacks {RELEASE}"));
    };
    let [default, light] = [default, light].map(|it| it.seconds / released.seconds);
    let share = format!("0.75 of the time of {RELEASE} ({default:.2})");
    // Load moves this ratio by more than its margin.
    report.aim(share, default <= 0.75);
    report.target(
        format!("0.5 with `runtime` alone ({light:.2})"),
        light <= 0.5,
    );
}

/// Returns `false` in a shallow clone.
fn unpack_release(into: &Scratch) -> bool {
    let archive = into.join("release.tar");
    let git = Program::tool("git").args(["archive", RELEASE, "-o"]);
    let outcome = git.arg(&archive).current_dir(repository()).run_unchecked();
    if outcome.status.success() {
        let tar = Program::tool("tar").arg("-xf").arg(&archive);
        tar.current_dir(into.path()).run();
    }
    outcome.status.success()
}

/// `library` is a checkout and one of its features.
fn build(library: Option<(&Path, &str)>) -> Weight {
    let (package, benchmark) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let checkout = library.map_or(benchmark, |it| it.0);
    let dependency = library.map_or(String::new(), |(_, feature)| {
        let path = checkout.join("annotate-core");
        format!("annotate-core = {{ path = {path:?}, default-features = false, features = [{feature:?}] }}")
    });
    let manifest = format!(
        "[workspace]\n[package]\nname = 'one'\nedition = '2024'\n\
         [[bin]]\nname = 'one'\npath = 'main.rs'\n\
         [profile.release]\nstrip = true\n[dependencies]\n{dependency}\n"
    );
    let source = format!(
        "{} fn work(n: usize) -> usize {{ n + 1 }}\n\
         fn main() {{ println!(\"{{}}\", work(std::env::args().count())); }}\n",
        library.map_or("", |_| ATTRIBUTE)
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::write(package.join("main.rs"), source).unwrap();
    fs::copy(checkout.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    // Panics name their files, so the size would depend on where the checkout is.
    let flags = format!("--remap-path-prefix={}=", checkout.display());
    Program::tool("time")
        .args(["-f", "%U %S", "-o", "seconds", env!("CARGO")])
        .args(["build", "--release", "--target-dir", "target"])
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .current_dir(package.join(""))
        .timeout(Duration::from_secs(1800))
        .run();
    let times = fs::read_to_string(package.join("seconds")).unwrap();
    let seconds = times
        .split_whitespace()
        .map(|it| it.parse::<f64>().unwrap());
    Weight {
        bytes: package.join("target/release/one").metadata().unwrap().len(),
        seconds: seconds.sum(),
    }
}
