//! Tests of the checker itself, on tiny crates.

use std::fs;

use annotate_tests::Scratch;

use crate::rules::{cycles, impurities, layer_violations};
use crate::source::Crate;

/// A later file replaces an earlier one of the same name.
fn read(files: &[(&str, &str)]) -> Crate {
    let src = Scratch::new();
    for (name, text) in files {
        fs::create_dir_all(src.join(name).parent().unwrap()).unwrap();
        fs::write(src.join(name), text).unwrap();
    }
    Crate::read(src.path())
}

/// A crate that keeps the rules, with some files added or replaced.
fn layered(changes: &[(&str, &str)]) -> Vec<String> {
    let files = [
        (
            "lib.rs",
            "mod api; mod types; pub use api::{Domain, Domain as Group}; pub use api::calls::*;
             #[cfg(on)] mod enabled; #[cfg(on)] use enabled as implementation;
             #[cfg(not(on))] mod disabled; #[cfg(not(on))] use disabled as implementation;",
        ),
        (
            "api/mod.rs",
            "pub mod calls; mod domain; pub use domain::Domain;",
        ),
        (
            "api/calls.rs",
            "pub fn pause() {} #[macro_export] macro_rules! mark { () => {} }",
        ),
        (
            "api/domain.rs",
            "pub struct Domain(crate::implementation::Gate);",
        ),
        ("disabled.rs", "pub struct Gate;"),
        (
            "enabled/mod.rs",
            "mod runtime; mod sys; pub use runtime::Gate;",
        ),
        (
            "enabled/runtime.rs",
            "pub struct Gate(super::sys::Lock, crate::types::Event);",
        ),
        ("enabled/sys.rs", "pub struct Lock;"),
        ("types.rs", "pub struct Event;"),
    ];
    layer_violations(&read(&[&files, changes].concat()))
}

#[test]
fn downward_imports_pass() {
    assert_eq!(layered(&[]), [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let (domain, calls) = ("api/domain.rs", "api/calls.rs");
    for (code, file) in [
        ("use crate::api::domain::Domain;", domain),
        ("use crate::{api::{calls::{self}}};", calls),
        ("use crate::api::calls::*;", calls),
        ("use crate::Domain;", domain),
        ("use crate::Group as Other;", domain),
        ("use crate::pause;", calls),
        ("use crate::*; fn f() { pause() }", calls),
        ("fn f(_: Vec<crate::Domain>) {}", domain),
        ("fn f() { use crate::Domain; }", domain),
        ("fn f() { crate::Domain::new(); }", domain),
        ("fn f() { crate::mark!(); }", calls),
        ("fn f() { assert!([0..crate::pause()]); }", calls),
        ("m! { use crate::{Domain}; }", domain),
        ("macro_rules! m { () => { &$crate::pause() } }", calls),
        ("#[cfg(windows)] use crate::Domain;", domain),
        ("mod inner { use super::super::super::Domain; }", domain),
        ("fn f(_: super::Gate) {}", "enabled/runtime.rs"),
    ] {
        let found = layered(&[("enabled/sys.rs", code)]);
        let expected = format!("enabled/sys.rs imports upward from {file}: ");
        assert!(
            found.len() == 1 && found[0].starts_with(&expected),
            "{code}: {found:?}"
        );
    }
}

#[test]
fn what_only_looks_like_an_import_passes() {
    for code in [
        "/// See [`crate::Domain`].\nfn f() {}",
        "const TEXT: &str = \"crate::Domain\";",
        "#[macro_export] macro_rules! m { () => { $crate::pause() } }",
        "use crate::*; fn pause() {} fn f() { pause() }",
        "use crate::*; fn f(api: u8) -> u8 { m!(x.pause(), #pause, $pause); api }",
        "pub(in crate::enabled) fn f() { ::api::Domain::new() }",
    ] {
        assert_eq!(layered(&[("enabled/sys.rs", code)]), [""; 0], "{code}");
    }
}

#[test]
fn both_branches_of_a_renamed_module_count() {
    assert_eq!(
        layered(&[("types.rs", "use crate::implementation::Gate;")]),
        [
            "types.rs imports upward from disabled.rs: crate::implementation::Gate",
            "types.rs imports upward from enabled/runtime.rs: crate::implementation::Gate",
        ]
    );
}

#[test]
fn every_file_that_a_path_attribute_names_is_read() {
    let sys = r#"#[cfg_attr(unix, path = "sys/unix.rs")]
                 #[cfg_attr(windows, path = "sys/windows.rs")] mod native;"#;
    assert_eq!(
        layered(&[
            ("enabled/sys.rs", sys),
            ("enabled/sys/unix.rs", "use crate::pause;"),
            ("enabled/sys/windows.rs", "use crate::Domain;"),
        ]),
        [
            "enabled/sys/unix.rs imports upward from api/calls.rs: crate::pause",
            "enabled/sys/windows.rs imports upward from api/domain.rs: crate::Domain",
        ]
    );
}

#[test]
fn code_outside_the_layers_is_found() {
    assert_eq!(
        layered(&[
            ("enabled/mod.rs", "mod system; fn helper() {}"),
            ("enabled/system.rs", ""),
        ]),
        [
            "enabled/mod.rs holds more than `mod` and `use`",
            "enabled/system.rs is in no layer",
        ]
    );
}

#[test]
fn two_files_that_import_each_other_are_a_cycle() {
    let krate = read(&[
        ("lib.rs", "mod a; mod b; use a::*; use b::*;"),
        ("a.rs", "use crate::*; pub struct A(B);"),
        ("b.rs", "use crate::*; pub struct B(super::A);"),
    ]);
    assert_eq!(cycles(&krate), ["a.rs (B) -> b.rs (super::A) -> a.rs"]);
}

#[test]
fn a_longer_cycle_is_found_through_a_re_export() {
    let krate = read(&[
        ("lib.rs", "mod a; mod b; mod c;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b/mod.rs", "mod inner; pub(crate) use inner::Inner as B;"),
        ("b/inner.rs", "pub struct Inner(crate::c::C);"),
        ("c.rs", "pub struct C(crate::a::A);"),
    ]);
    assert_eq!(
        cycles(&krate),
        ["a.rs (crate::b::B) -> b/inner.rs (crate::c::C) -> c.rs (crate::a::A) -> a.rs"]
    );
}

#[test]
fn a_module_and_its_descendants_may_import_each_other() {
    let krate = read(&[
        ("lib.rs", "mod a;"),
        ("a.rs", "mod b; struct A(b::B, b::c::C);"),
        ("a/b.rs", "pub mod c; pub struct B(super::A);"),
        ("a/b/c.rs", "pub struct C(crate::a::A, super::B);"),
    ]);
    assert_eq!(cycles(&krate), [""; 0]);
}

#[test]
fn a_glob_does_not_re_export_a_private_import() {
    let krate = read(&[
        ("lib.rs", "mod a; mod b; mod c; mod d; use a::*; use b::*;"),
        ("a.rs", "use crate::c::Name;"),
        ("b.rs", "pub struct Name;"),
        ("c.rs", "pub struct Name(crate::d::D);"),
        ("d.rs", "pub struct D(crate::Name);"),
    ]);
    assert_eq!(cycles(&krate), [""; 0]);
}

fn impurities_of(code: &str) -> Vec<String> {
    let root = "#![forbid(unsafe_code)] mod a;";
    impurities(&read(&[("lib.rs", root), ("a.rs", code)]))
}

#[test]
fn unsafe_must_be_forbidden() {
    assert_eq!(
        impurities(&read(&[("lib.rs", "#![deny(unsafe_code)]")])),
        ["lib.rs lacks #![forbid(unsafe_code)]"]
    );
}

#[test]
fn each_impurity_is_found() {
    for (code, used) in [
        ("fn f() { static N: u8 = 0; }", "static"),
        ("macro_rules! m { () => { static N: u8 = 0; } }", "static"),
        ("thread_local! {}", "thread_local"),
        ("std::thread_local! {}", "std::thread_local"),
        ("use std::{env, fmt};", "std::env"),
        ("use ::std::fs::File;", "std::fs"),
        ("use std as s; fn f(_: s::net::TcpStream) {}", "std::net"),
        ("fn f() { dbg!(::std::process::id()); }", "std::process"),
        ("#[cfg(not(test))] use std::thread;", "std::thread"),
        ("#[cfg(test)] fn t() {} use std::thread;", "std::thread"),
        ("use std::time::*;", "std::time::*"),
        (
            "use std::time; type T = time::Instant;",
            "std::time::Instant",
        ),
        ("use std::time::SystemTime;", "std::time::SystemTime"),
    ] {
        assert_eq!(impurities_of(code), [format!("a.rs uses {used}")], "{code}");
    }
}

#[test]
fn pure_code_and_tests_pass() {
    for code in [
        "use std::time::Duration; const NAME: &'static str = env!(\"NAME\"); m!(&'static str);",
        "enum Kind { Instant } fn f(process: u8, thread: u8) -> Kind { Kind::Instant }",
        "#[cfg(test)] mod tests { use std::fs; static N: u8 = 0; }",
        "#[cfg(test)] static N: u8 = 0;",
    ] {
        assert_eq!(impurities_of(code), [""; 0], "{code}");
    }
}
