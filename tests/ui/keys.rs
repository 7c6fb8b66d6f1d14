use annotate::annotate;

#[annotate(colour = "red")]
fn misspelt() {}

#[annotate(level = "debug")]
fn unknown() {}

#[annotate(domain = "a", name = "b", domain = "c")]
fn repeated() {}

#[annotate("io")]
fn no_key() {}

#[annotate(5)]
fn not_a_key() {}

#[annotate(domain)]
fn no_value() {}

#[annotate(domain = , capture)]
fn empty_value() {}

#[annotate(capture = true)]
fn flag_with_value() {}

#[annotate(domain = "a" name = "b")]
fn no_comma() {}

#[annotate(domain = "")]
fn empty_domain() {}

#[annotate(crate = "annotate")]
fn quoted_crate() {}

// Every function is still there, so no call adds an error.
fn main() {
    misspelt();
    unknown();
    repeated();
    no_key();
    not_a_key();
    no_value();
    empty_value();
    flag_with_value();
    no_comma();
    empty_domain();
    quoted_crate();
}
