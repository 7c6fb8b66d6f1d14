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

/// Its name, its feature, the most bytes that it may add, and its share of the release's build.
const BUDGETS: [(&str, &str, u64, f64); 2] = [
    ("default", "enable", 1_000_000, 0.75),
    ("`runtime` alone", "runtime", 450_000, 0.5),
];

#[derive(Clone, Copy)]
struct Weight {
    bytes: u64,
    seconds: f64,
}

pub fn run(report: &mut Report, _: Size) {
    let scratch = Scratch::new();
    let archive = scratch.join("release.tar");
    let git = Program::tool("git").current_dir(repository());
    git.args(["archive", RELEASE, "-o"]).arg(&archive).run();
    let tar = Program::tool("tar").arg("-xf").arg(&archive);
    tar.current_dir(archive.parent().unwrap()).run();

    let (release, checkout) = (archive.parent().unwrap(), repository());
    let libraries = [
        (release, "enable"),
        (checkout, BUDGETS[0].1),
        (checkout, BUDGETS[1].1),
    ];
    let plain = build(None);
    // They run at once, so that a change in the machine's speed reaches all of them.
    let [released, ours @ ..] = thread::scope(|scope| {
        let builds = libraries.map(|library| scope.spawn(move || build(Some(library))));
        builds.map(|build| build.join().unwrap())
    });
    report.heading("One function, release, stripped: bytes added, processor time of a clean build");
    let print = |report: &Report, case: &str, Weight { bytes, seconds }| {
        let (added, share) = (bytes - plain.bytes, seconds / released.seconds);
        report.row(case, format_args!("{added:9} {seconds:5.1} s {share:5.2}x"));
        (added, share)
    };
    print(report, RELEASE, released);
    for ((case, _, most_bytes, most_share), weight) in BUDGETS.into_iter().zip(ours) {
        let (added, share) = print(report, case, weight);
        report.target(format!("at most {most_bytes} bytes"), added <= most_bytes);
        report.target(format!("at most {most_share}x"), share <= most_share);
    }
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
