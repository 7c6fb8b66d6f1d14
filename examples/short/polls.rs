//! Tells an `async fn`'s work from its waits: `cargo run --example polls`.
//!
//! The row `handle` is the time from start to finish, and `handle (poll)` the time spent running.

use std::time::Duration;

use annotate::{Recording, annotate};

#[annotate(domain = "serve", polls, payload = id)]
async fn handle(id: u32) -> String {
    tokio::time::sleep(Duration::from_millis(50)).await;
    render(id)
}

#[annotate(domain = "serve")]
fn render(id: u32) -> String {
    format!("reply {id}")
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let recording = Recording::builder().start()?;
    let requests = [1, 2, 3].map(|id| tokio::spawn(handle(id)));
    for request in requests {
        println!("{}", request.await?);
    }
    println!("{}", recording.finish()?);
    Ok(())
}
