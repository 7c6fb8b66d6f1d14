// edition: 2018 2024
// ranges: step 1=1, OWN 2=1
// A name may come from the standard `format_args!`, or from a macro of that name that gives text.
#![deny(warnings)]
use annotate::annotate;

#[annotate(name = std::format_args!("step {}", number))]
fn standard(number: u8) {}

macro_rules! format_args {
    ($number:expr) => {
        String::from("OWN ") + &$number.to_string()
    };
}

#[annotate(name = format_args!(number))]
fn own(number: u8) {}

fn main() {
    standard(1);
    own(2);
}
