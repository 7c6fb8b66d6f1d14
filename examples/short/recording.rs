//! Records part of a program from code, and reads the summary: `cargo run --example recording`.

use annotate::{Recording, annotate};

#[annotate(domain = "math")]
fn count_primes(limit: u32) -> usize {
    (2..limit).filter(|&n| is_prime(n)).count()
}

#[annotate(domain = "math")]
fn is_prime(n: u32) -> bool {
    (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

fn main() -> std::io::Result<()> {
    count_primes(10); // before the recording, so not in it

    // With `.path("primes.pftrace")` it writes a trace too.
    let recording = Recording::builder().start()?;
    println!("{} primes", count_primes(1000));
    let summary = recording.finish()?;

    println!("{summary}");
    for row in summary.rows() {
        println!("calls of {}: {}", row.name(), row.calls());
    }
    Ok(())
}
