// edition: 2018 2024
// ranges: above=1, below=1, Client::get=1, Inner::get@outer=1, Own::get@outer=1, free@outer=1
// synchronous: above, below, Client::get, Inner::get, Own::get, free
// A function that loses its `async` gets a push/pop range, in either order.
#![deny(warnings)]
use annotate::annotate;
use stand_in_macros::must_be_sync;

#[annotate]
#[must_be_sync]
async fn above() {}

#[must_be_sync]
#[annotate]
async fn below() {}

struct Client;

#[annotate(polls)]
#[must_be_sync]
impl Client {
    async fn get(&self) {}
}

#[annotate(domain = "outer", polls)]
mod outer {
    use super::{annotate, must_be_sync};

    pub struct Inner;
    pub struct Own;

    #[cfg_attr(all(), must_be_sync)]
    impl Inner {
        pub async fn get(&self) {}
    }

    #[annotate(color = "red")]
    #[must_be_sync]
    impl Own {
        pub async fn get(&self) {}
    }

    #[must_be_sync]
    pub async fn free() {}
}

fn main() {
    above();
    below();
    Client.get();
    outer::Inner.get();
    outer::Own.get();
    outer::free();
}
