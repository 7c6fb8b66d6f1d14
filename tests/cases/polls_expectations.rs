// edition: 2021
// ranges: outer=0, inner=0, parameter=0, conditional=0
// `polls` hides some lints, and a function that expects one of them still builds.
#![deny(warnings)]
use annotate::annotate;

#[annotate(polls)]
#[expect(unused_variables)]
async fn outer(request_id: u8) {}

#[annotate(polls)]
async fn inner(request_id: u8) {
    #![expect(unused)]
}

#[annotate(polls)]
async fn parameter(#[expect(unused_variables)] request_id: u8) {}

#[cfg_attr(all(), expect(clippy::unused_async))]
#[annotate(polls)]
async fn conditional() {}

fn main() {
    drop((outer(1), inner(2), parameter(3), conditional()));
}
