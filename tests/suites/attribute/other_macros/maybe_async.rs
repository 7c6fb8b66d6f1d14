#![deny(warnings)]
use annotate::annotate;
use maybe_async::{maybe_async, must_be_async, must_be_sync};

#[annotate]
#[must_be_sync]
async fn above() {
    below().await;
}

#[must_be_sync]
#[annotate]
async fn below() {}

#[annotate(domain = "module", polls)]
mod net {
    pub struct Client;

    #[maybe_async::must_be_sync]
    impl Client {
        pub async fn get(&self) -> u32 {
            async { 1 }.await
        }
    }
}

#[annotate]
#[maybe_async]
async fn stays_async() {}

#[annotate]
#[must_be_async]
trait Fetch {
    async fn fetch(&self) {}
}

impl Fetch for net::Client {}

fn main() {
    above();
    assert_eq!(net::Client.get(), 1);
    futures::executor::block_on(stays_async());
    futures::executor::block_on(net::Client.fetch());
}
