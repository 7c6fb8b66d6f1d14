//! Each mistake gets one message, at the right token. `TRYBUILD=overwrite` renews the snapshots.

use std::fs;

use crate::package::{FEATURES, Package};

#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}

/// No snapshot, since the compiler quotes the library's own lines.
#[test]
fn an_empty_constant_domain_fails_the_build() {
    let package = Package::new("empty-domain", FEATURES, "[lib]\npath = \"user.rs\"");
    let source = "const EMPTY: &str = \"\";\n#[annotate::annotate(domain = EMPTY)]\npub fn f() {}";
    fs::write(package.join("user.rs"), source).unwrap();
    let outcome = package.cargo("build").run_unchecked();
    let explains = |text| outcome.stderr.contains(text);
    assert!(
        explains("the domain is empty") && explains("user.rs:2:"),
        "{outcome}"
    );
    assert!(!outcome.status.success());
}
