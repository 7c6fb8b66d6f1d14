use annotate::annotate;

#[annotate(color = "gren")]
fn misspelt() {}

#[annotate(color = "infrared-ish hue")]
fn unknown() {}

#[annotate(color = "#12345")]
fn short() {}

#[annotate(color = "#+12345")]
fn signed() {}

#[annotate(color = 0xFF00FF00)]
fn with_alpha() {}

#[annotate(color = 255)]
fn decimal() {}

#[annotate(color = RED)]
fn constant() {}

fn main() {}
