//! A service on tokio. A client sends it a word on a line, and learns how many lines of some files
//! hold that word.
//!
//! ```sh
//! ANNOTATE_TRACE=service.pftrace cargo run --release --features service --bin search-service -- [--serve] [PATH]...
//! ```
//!
//! It answers a few clients of its own, and ends. With `--serve` it prints its address instead, which
//! only this machine can reach, and runs until it is stopped.

mod service;

use std::env;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use annotate_examples::{exit_code, find_files};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use service::Service;

/// What each client asks, in turn. Its last word is in the cache by then.
const CLIENTS: [[&str; 3]; 3] = [
    ["range", "cat", "range"],
    ["thread", "dog", "thread"],
    ["trace", "the", "trace"],
];

#[tokio::main]
async fn main() -> ExitCode {
    let (serve, roots): (Vec<_>, Vec<_>) = env::args_os().skip(1).partition(|it| it == "--serve");
    let roots: Vec<_> = roots.into_iter().map(PathBuf::from).collect();
    exit_code("search-service", run(&roots, !serve.is_empty()).await)
}

async fn run(roots: &[PathBuf], serves_others: bool) -> io::Result<()> {
    let service = Arc::new(Service::load(&find_files(roots)?)?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let server = tokio::spawn(accept(listener, service));
    if serves_others {
        writeln!(io::stdout(), "listening on {address}")?;
        return server.await?;
    }
    for client in CLIENTS.map(|words| tokio::spawn(ask(address, words))) {
        write!(io::stdout(), "{}", client.await??)?;
    }
    Ok(())
}

async fn accept(listener: TcpListener, service: Arc<Service>) -> io::Result<()> {
    loop {
        let (connection, _) = listener.accept().await?;
        tokio::spawn(answer(connection, Arc::clone(&service)));
    }
}

async fn answer(mut connection: TcpStream, service: Arc<Service>) -> io::Result<()> {
    let (requests, mut replies) = connection.split();
    let mut requests = BufReader::new(requests).lines();
    while let Some(request) = requests.next_line().await? {
        let word = request.trim();
        let lines = service.handle(service.next_id(), word).await?;
        replies
            .write_all(format!("{word}: {lines}\n").as_bytes())
            .await?;
    }
    Ok(())
}

/// Returns the replies.
async fn ask(address: SocketAddr, words: [&str; 3]) -> io::Result<String> {
    let mut connection = BufReader::new(TcpStream::connect(address).await?);
    let mut replies = String::new();
    for word in words {
        connection.write_all(format!("{word}\n").as_bytes()).await?;
        connection.read_line(&mut replies).await?;
    }
    Ok(replies)
}
