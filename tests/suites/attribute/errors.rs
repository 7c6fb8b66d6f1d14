//! Each mistake gets one message, at the right token. `TRYBUILD=overwrite` renews the snapshots.

use std::fs;

use crate::package::{FEATURES, Package};

#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}

#[test]
fn the_sealed_method_of_payload_cannot_be_called() {
    let package = Package::new("sealed-payload", FEATURES, "[lib]\npath = \"user.rs\"");
    let source = "pub fn peek(value: impl annotate::Payload) { value.number(); }";
    fs::write(package.join("user.rs"), source).unwrap();
    let outcome = package.cargo("build").run_unchecked();
    assert!(outcome.stderr.contains("`number` is private"), "{outcome}");
}

/// No snapshots, since the compiler quotes the library's own lines.
#[test]
fn a_value_that_the_library_refuses_gets_one_error() {
    let package = Package::new("refused-values", FEATURES, "[lib]\npath = \"user.rs\"");
    for (key, place, message) in [
        ("domain = EMPTY", "user.rs:1:1:", "the domain is empty"),
        ("payload = text", "user.rs:1:32:", "cannot be a payload"),
        (
            "fields(bytes)",
            "user.rs:1:29:",
            "cannot be the value of a field",
        ),
        ("fields(%bytes)", "user.rs:1:30:", "Display"),
        ("parent = 1", "user.rs:1:31:", "expected `RangeId`"),
        ("name = bytes", "user.rs:1:29:", "Display"),
    ] {
        let source = format!(
            "#[annotate::annotate({key})]\n\
             pub fn load(text: &str, bytes: &[u8]) -> usize {{ text.len() + bytes.len() }}\n\
             pub const EMPTY: &str = \"\";"
        );
        fs::write(package.join("user.rs"), source).unwrap();
        let build = package.cargo("build").arg("--message-format=short");
        let outcome = build.run_unchecked();
        let first = outcome.stderr.lines().next().unwrap_or_default();
        assert!(
            first.starts_with(place) && first.contains(message),
            "{outcome}"
        );
        assert!(outcome.stderr.contains("1 previous error"), "{outcome}");
    }
}
