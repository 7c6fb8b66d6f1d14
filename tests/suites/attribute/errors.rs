//! Each mistake gets one message, at the right token. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
