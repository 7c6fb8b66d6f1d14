//! Keeps three steps of a hundred: `cargo run --example capture`.
//!
//! A profiler is paused and resumed by the same calls.

use annotate::{Recording, annotate};

#[annotate(domain = "train", payload = number)]
fn step(number: u32, weight: &mut f64) {
    *weight -= 0.1 * (*weight - 3.0);
}

fn main() -> std::io::Result<()> {
    let recording = Recording::builder().start()?;
    annotate::pause();

    let mut weight = 0.0;
    for number in 0..100 {
        // A capture resumes until it is dropped.
        let _capture = (10..13).contains(&number).then(annotate::capture);
        step(number, &mut weight);
    }

    println!("the weight is {weight:.3} after 100 steps");
    println!("{}", recording.finish()?);
    Ok(())
}
