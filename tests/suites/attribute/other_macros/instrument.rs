#![deny(warnings)]
use annotate::annotate;
use tracing::instrument;

#[annotate]
#[instrument]
fn above(n: u32) {}

#[instrument]
#[annotate]
fn below(n: u32) {}

#[annotate]
#[instrument]
async fn async_above(n: u32) {}

#[instrument]
#[annotate]
async fn async_below(n: u32) {}

struct NotDebug;

#[annotate(domain = "module", polls)]
mod inner {
    #[tracing::instrument]
    pub async fn inner(n: u32, _: super::NotDebug) {}
}

fn main() {
    above(1);
    below(1);
    futures::executor::block_on(async {
        async_above(1).await;
        async_below(1).await;
        inner::inner(1, NotDebug).await;
    });
}
