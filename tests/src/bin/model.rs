//! Usage: `model SEED`. Performs that seed's random program: see [`annotate_tests::model`].

use annotate_tests::model::Plan;

fn main() {
    let seed = std::env::args().nth(1).and_then(|seed| seed.parse().ok());
    for thread in Plan::new(seed.expect("a seed")).perform() {
        println!("{thread}");
    }
}
