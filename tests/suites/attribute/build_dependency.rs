//! Cargo builds the macro crate once for a program and its build script, whose features may differ.

use std::fs;

use annotate_tests::trace::{Kind, Number, Trace};
use annotate_tests::{Program, Scratch, repository};

use crate::package::{FEATURES, Package, executable};

const BUILD_SCRIPT: &str = r#"
#[annotate::annotate(payload = 1)]
fn main() {
    let recording = annotate::Recording::builder().start().unwrap();
    annotate::scope!("disabled" => ());
    assert!(recording.finish().unwrap().rows().is_empty());
}
"#;

const PROGRAM: &str = r#"
use std::task::{Context, Waker};

#[annotate::annotate(name = format_args!("step {n}"), payload = n)]
fn step(n: u32) {
    annotate::counter!("total", n + 1);
}

#[annotate::annotate(polls)]
async fn polled() {}

fn main() {
    step(3);
    assert!(Box::pin(polled()).as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
}
"#;

#[test]
fn disable_on_a_build_dependency_leaves_the_program_alone() {
    let (name, library) = ("disabled_build_script", repository().join("annotate-core"));
    let rest = format!(
        "[build-dependencies]\nannotate-core = {{ path = {library:?}, features = [\"disable\"] }}\n\
         [[bin]]\nname = {name:?}\npath = \"main.rs\"\n"
    );
    let package = Package::new(name, FEATURES, &rest);
    fs::write(package.join("build.rs"), BUILD_SCRIPT).unwrap();
    fs::write(package.join("main.rs"), PROGRAM).unwrap();
    package.cargo("build").run();

    let scratch = Scratch::new();
    let path = scratch.join("trace.json");
    let program = Program::new(executable("debug", name));
    program.env("ANNOTATE_TRACE", &path).run().quiet();
    let trace = Trace::read(path);
    let slices = trace
        .slices
        .iter()
        .map(|it| (&*it.name, it.kind, it.payload));
    let expected = [
        ("step 3", Kind::PushPop, Some(Number::Integer(3))),
        ("polled", Kind::StartEnd, None),
        ("polled", Kind::PushPop, None),
    ];
    assert_eq!(slices.collect::<Vec<_>>(), expected);
    let samples = trace.samples.iter().map(|it| (&*it.counter, it.value));
    assert_eq!(
        samples.collect::<Vec<_>>(),
        [("total default", Number::Integer(4))]
    );
}
